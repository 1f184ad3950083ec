"""Moves the payload to and from whole files, request by request."""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from time import perf_counter_ns

from storebench.storage import buffers
from storebench.storage.faults import corrupted, wrong_size
from storebench.storage.files import Reader, Writer
from storebench.storage.payload import Payload
from storebench.storage.request_runs import CHECKS, WRITE_PAYLOAD, RequestRuns
from storebench.storage.streams import run_parts, run_streams, until

SAMPLE_ONE_IN = 16


def write_payload(
    file: Writer, seed: str, size_bytes: int, streams: int, request_bytes: int
) -> int:
    """Returns the number of streams that the file was large enough for."""
    stream = partial(_write_stream, file, Payload(seed), size_bytes)
    times_ns = run_parts(stream, range(0, size_bytes, request_bytes), streams)
    file.payload_ns = sum(times_ns)
    return len(times_ns)


def _write_stream(
    file: Writer, payload: Payload, size_bytes: int, offsets: range, is_stopped: Callable[[], bool]
) -> int:
    runs = RequestRuns(file, size_bytes, buffers.take(min(offsets.step, size_bytes)))
    try:
        rest = runs.move(WRITE_PAYLOAD, payload.secret, offsets, is_stopped)
        for offset in until(is_stopped, rest):
            data = runs.buffer[: min(offsets.step, size_bytes - offset)]
            start_ns = perf_counter_ns()
            payload.fill(data, offset)
            runs.payload_ns += perf_counter_ns() - start_ns
            file.write(data, offset)
    finally:
        buffers.give_back(runs.buffer)
    return runs.payload_ns


def read_payload(
    file: Reader, seed: str, size_bytes: int, streams: int, request_bytes: int, verify: str
) -> int:
    """Returns the number of streams that the file was large enough for."""
    is_real = require_size(file, size_bytes)
    stream = partial(_read_stream, file, Payload(seed), size_bytes, verify, is_real)
    results = run_parts(stream, range(0, size_bytes, request_bytes), streams)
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
    payload: Payload,
    size_bytes: int,
    verify: str,
    is_real: bool,
    offsets: range,
    is_stopped: Callable[[], bool],
) -> tuple[int, int]:
    runs = RequestRuns(file, size_bytes, buffers.take(min(offsets.step, size_bytes)))
    try:
        rest = runs.move(CHECKS[verify], payload.secret, offsets, is_stopped)
        for offset in until(is_stopped, rest):
            data = runs.buffer[: min(offsets.step, size_bytes - offset)]
            if (count := file.read_into(data, offset)) < len(data):
                raise wrong_size(file.path, offset + count, size_bytes)
            if verify == "none":
                continue
            if verify == "sample":
                data, offset = sample(data, offset, offset // offsets.step)
            start_ns = perf_counter_ns()
            runs.checked_bytes += check(file, payload, data, offset, is_real)
            runs.payload_ns += perf_counter_ns() - start_ns
    finally:
        buffers.give_back(runs.buffer)
    return runs.payload_ns, runs.checked_bytes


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
