"""Moves the payload to and from whole files, request by request."""

import threading
from collections.abc import Iterable, Iterator
from time import perf_counter_ns

from storebench.storage import buffers
from storebench.storage.faults import corrupted, wrong_size
from storebench.storage.files import Reader, Writer
from storebench.storage.payload import Payload
from storebench.storage.streams import run_streams

SAMPLE_ONE_IN = 16

Span = tuple[int, int]
"""An offset and a size."""


def write_payload(
    file: Writer, seed: str, size_bytes: int, streams: int, request_bytes: int
) -> int:
    """Returns the number of streams that the file was large enough for."""

    def stream(offsets: Iterable[int]) -> int:
        spans = ((offset, min(request_bytes, size_bytes - offset)) for offset in offsets)
        return write_spans(file, seed, spans, min(request_bytes, size_bytes))

    times_ns = run_streams(stream, range(0, size_bytes, request_bytes), streams)
    file.payload_ns = sum(times_ns)
    return len(times_ns)


def write_spans(file: Writer, seed: str, spans: Iterable[Span], largest_bytes: int) -> int:
    """One request for each span. Returns the time that making the data took."""
    payload = Payload(seed)
    payload_ns = 0
    buffer = buffers.take(largest_bytes)
    try:
        for offset, size_bytes in spans:
            data = buffer[:size_bytes]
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

    def stream(offsets: Iterable[int]) -> tuple[int, int]:
        spans = ((offset, min(request_bytes, size_bytes - offset)) for offset in offsets)
        return read_spans(file, seed, size_bytes, spans, request_bytes, verify, is_real)

    results = run_streams(stream, range(0, size_bytes, request_bytes), streams)
    file.payload_ns, file.verified_bytes = map(sum, zip(*results, strict=True))
    return len(results)


def require_size(file: Reader, size_bytes: int) -> bool:
    """Returns False on storage that keeps no data."""
    found_bytes = file.size_bytes
    if found_bytes is not None and found_bytes != size_bytes:
        raise wrong_size(file.path, found_bytes, size_bytes)
    return found_bytes is not None


def read_spans(
    file: Reader,
    seed: str,
    file_bytes: int,
    spans: Iterable[Span],
    largest_bytes: int,
    verify: str,
    is_real: bool,
) -> tuple[int, int]:
    """One request for each span. Returns the time that checking took, and the bytes verified."""
    payload = Payload(seed)
    payload_ns = verified_bytes = 0
    buffer = buffers.take(min(largest_bytes, file_bytes))
    try:
        for offset, size_bytes in spans:
            data = buffer[:size_bytes]
            if (count := file.read_into(data, offset)) < size_bytes:
                raise wrong_size(file.path, offset + count, file_bytes)
            if verify == "none":
                continue
            if verify == "sample":
                data, offset = _sample(data, offset, offset // largest_bytes)
            start_ns = perf_counter_ns()
            if not is_real:
                payload.rehearse(data, offset)
            elif (bad_offset := payload.first_difference(data, offset)) is not None:
                raise corrupted(file.path, bad_offset)
            else:
                verified_bytes += len(data)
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


def _sample(data: memoryview, offset: int, request: int) -> tuple[memoryview, int]:
    """A part of every request, at a place that moves from one request to the next."""
    length = -(-len(data) // SAMPLE_ONE_IN)
    start = min(request % SAMPLE_ONE_IN * length, len(data) - length)
    return data[start : start + length], offset + start
