"""Moves the payload to and from whole files, request by request."""

import threading
from collections.abc import Iterable, Iterator
from functools import partial
from time import perf_counter_ns

from storebench.storage import buffers
from storebench.storage.faults import corrupted, wrong_size
from storebench.storage.files import Reader, Writer
from storebench.storage.payload import Payload
from storebench.storage.streams import run_streams

SAMPLE_ONE_IN = 16


def write_payload(
    file: Writer, seed: str, size_bytes: int, streams: int, request_bytes: int
) -> int:
    """Returns the number of streams that the file was large enough for."""
    offsets = range(0, size_bytes, request_bytes)
    if streams == 1 or size_bytes <= request_bytes:
        file.payload_ns = _write_stream(file, seed, size_bytes, request_bytes, offsets)
        return 1
    stream = partial(_write_stream, file, seed, size_bytes, request_bytes)
    times_ns = run_streams(stream, offsets, streams)
    file.payload_ns = sum(times_ns)
    return len(times_ns)


def _write_stream(
    file: Writer, seed: str, size_bytes: int, request_bytes: int, offsets: Iterable[int]
) -> int:
    payload = Payload(seed)
    payload_ns = 0
    buffer = buffers.take(min(request_bytes, size_bytes))
    try:
        for offset in offsets:
            data = buffer[: min(request_bytes, size_bytes - offset)]
            start_ns = perf_counter_ns()
            payload.fill(data, offset)
            payload_ns += perf_counter_ns() - start_ns
            file.write(data, offset)
    finally:
        buffers.give_back(buffer)
    return payload_ns


def read_payload(
    file: Reader, seed: str, size_bytes: int, streams: int, request_bytes: int, verify: str
) -> int:
    """Returns the number of streams that the file was large enough for."""
    is_real = require_size(file, size_bytes)
    offsets = range(0, size_bytes, request_bytes)
    arguments = (file, seed, size_bytes, request_bytes, verify, is_real)
    if streams == 1 or size_bytes <= request_bytes:
        file.payload_ns, file.verified_bytes = _read_stream(*arguments, offsets)
        return 1
    results = run_streams(partial(_read_stream, *arguments), offsets, streams)
    file.payload_ns, file.verified_bytes = map(sum, zip(*results, strict=True))
    return len(results)


def require_size(file: Reader, size_bytes: int) -> bool:
    """Returns False on storage that keeps no data."""
    found_bytes = file.size_bytes
    if found_bytes is not None and found_bytes != size_bytes:
        raise wrong_size(file.path, found_bytes, size_bytes)
    return found_bytes is not None


def check(file: Reader, payload: Payload, data: memoryview, offset: int, is_real: bool) -> int:
    """Returns how many bytes were verified."""
    if not is_real:
        payload.rehearse(data, offset)
        return 0
    if (bad_offset := payload.first_difference(data, offset)) is not None:
        raise corrupted(file.path, bad_offset)
    return len(data)


def _read_stream(
    file: Reader,
    seed: str,
    size_bytes: int,
    request_bytes: int,
    verify: str,
    is_real: bool,
    offsets: Iterable[int],
) -> tuple[int, int]:
    payload = Payload(seed)
    payload_ns = verified_bytes = 0
    buffer = buffers.take(min(request_bytes, size_bytes))
    try:
        for offset in offsets:
            data = buffer[: min(request_bytes, size_bytes - offset)]
            if (count := file.read_into(data, offset)) < len(data):
                raise wrong_size(file.path, offset + count, size_bytes)
            if verify == "none":
                continue
            if verify == "sample":
                data, offset = sample(data, offset, offset // request_bytes)
            start_ns = perf_counter_ns()
            verified_bytes += check(file, payload, data, offset, is_real)
            payload_ns += perf_counter_ns() - start_ns
    finally:
        buffers.give_back(buffer)
    return payload_ns, verified_bytes


def warm_up(streams: int, request_bytes: int) -> None:
    Payload("")  # It loads what it needs.
    everyone = threading.Barrier(streams)

    def stream(_: Iterator[int]) -> None:
        try:
            buffer = buffers.take(request_bytes)
            payload = Payload("")
            payload.fill(buffer[:request_bytes], 0)
            payload.first_difference(buffer[:request_bytes], 0)
        finally:
            everyone.wait()  # Or one thread and one buffer would serve every stream in turn.
        buffers.give_back(buffer)

    run_streams(stream, range(streams), streams)


def sample(data: memoryview, offset: int, request: int) -> tuple[memoryview, int]:
    """A part of every request, at a place that moves from one request to the next."""
    length = -(-len(data) // SAMPLE_ONE_IN)
    start = min(request % SAMPLE_ONE_IN * length, len(data) - length)
    return data[start : start + length], offset + start
