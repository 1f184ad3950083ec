"""Moves the payload in requests of given offsets and sizes, one request at a time.

A large request outgrows the CPU's cache, where making or checking its data would take a quarter of
the time. So a second thread does that during the request before or after, if both fit the buffer.
"""

import mmap
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import tee
from time import perf_counter_ns

from storebench.storage import buffers, transfer
from storebench.storage.faults import wrong_size
from storebench.storage.files import Reader, Writer
from storebench.storage.payload import Payload

Span = tuple[int, int]
"""An offset and a size."""

SMALL_BYTES = 1 << 20
"""Up to this size, handing the work to another thread would cost more than it saves."""


class SpanMover:
    """For one thread, and one file after another. Only its waits count as time for the payload."""

    def __init__(self, buffer_bytes: int) -> None:
        """A request that is larger than the buffer goes in equal parts."""
        self._large = buffers.take(buffer_bytes)[:buffer_bytes]
        small_bytes = min(SMALL_BYTES, buffer_bytes // 8)
        self._small = buffers.take(small_bytes)[:small_bytes]
        self._helper = ThreadPoolExecutor(1, "payload")
        self._at_front = False
        for buffer in (self._small, self._large):  # Touch the memory, and start the thread.
            self._helper.submit(Payload("").fill, buffer, 0).result()

    def write(self, file: Writer, seed: str, spans: Iterable[Span]) -> None:
        payload, small_bytes = Payload(seed), len(self._small)
        spans, ahead = tee(self._parts(spans))
        large = (span for span in ahead if span[1] > small_bytes)
        next(large, None)
        made: Future[memoryview] | None = None
        for offset, size_bytes in spans:
            start_ns = perf_counter_ns()
            if size_bytes <= small_bytes:
                payload.fill(data := self._small[:size_bytes], offset)
            else:
                data = made.result() if made else _made(payload, self._place(size_bytes), offset)
                coming, made = next(large, None), None
                if coming and self._both_fit(size_bytes, coming[1]):
                    made = self._helper.submit(_made, payload, self._place(coming[1]), coming[0])
            file.payload_ns += perf_counter_ns() - start_ns
            file.write(data, offset)

    def read(
        self, file: Reader, seed: str, file_bytes: int, spans: Iterable[Span], verify: str
    ) -> None:
        payload, small_bytes = Payload(seed), len(self._small)
        is_real = transfer.require_size(file, file_bytes)
        checking: Future[int] | None = None
        checking_bytes = 0
        for number, (offset, size_bytes) in enumerate(self._parts(spans)):
            is_small = size_bytes <= small_bytes
            if not (is_small or self._both_fit(checking_bytes, size_bytes)):
                _settle(file, checking)
                checking = None
            data = self._small[:size_bytes] if is_small else self._place(size_bytes)
            if (count := file.read_into(data, offset)) < size_bytes:
                raise wrong_size(file.path, offset + count, file_bytes)
            if verify == "none":
                continue
            if verify == "sample":
                data, offset = transfer.sample(data, offset, number)
            if is_small:
                start_ns = perf_counter_ns()
                file.verified_bytes += transfer.check(file, payload, data, offset, is_real)
                file.payload_ns += perf_counter_ns() - start_ns
            else:
                _settle(file, checking)
                checking = self._helper.submit(transfer.check, file, payload, data, offset, is_real)
                checking_bytes = size_bytes
        _settle(file, checking)

    def _place(self, size_bytes: int) -> memoryview:
        """At the buffer's two ends in turn."""
        self._at_front = not self._at_front
        spare_bytes = len(self._large) - size_bytes
        start = 0 if self._at_front else spare_bytes - spare_bytes % mmap.PAGESIZE
        return self._large[start : start + size_bytes]

    def _both_fit(self, one_bytes: int, other_bytes: int) -> bool:
        return one_bytes + other_bytes + mmap.PAGESIZE <= len(self._large)

    def _parts(self, spans: Iterable[Span]) -> Iterator[Span]:
        """One request over a repeated buffer would write repeated data, and lose what it read."""
        largest_bytes = len(self._large)
        for span in spans:
            offset, size_bytes = span
            if size_bytes <= largest_bytes:
                yield span
                continue
            each_bytes = -(-size_bytes // -(-size_bytes // largest_bytes))
            for done in range(0, size_bytes, each_bytes):
                yield offset + done, min(each_bytes, size_bytes - done)


def _made(payload: Payload, data: memoryview, offset: int) -> memoryview:
    payload.fill(data, offset)
    return data


def _settle(file: Reader, checking: Future[int] | None) -> None:
    if checking:
        start_ns = perf_counter_ns()
        file.verified_bytes += checking.result()
        file.payload_ns += perf_counter_ns() - start_ns
