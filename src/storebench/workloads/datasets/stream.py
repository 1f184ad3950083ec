"""Makes a file's bytes from first to last, in one buffer."""

from collections.abc import Callable, Iterator
from struct import Struct
from time import perf_counter_ns

from zlib_ng.zlib_ng import crc32

from storebench import native
from storebench.storage.checksum import crc32c
from storebench.storage.payload import CHUNK_BYTES
from storebench.workloads.datasets.formats.layout import SEAL, SEAL_BYTES, SPLIT, Layout, Step
from storebench.workloads.datasets.seals import (
    SPAN_STEP,
    first_crc,
    payload_of,
    seal_mask,
    span_key,
)

REQUEST_BYTES = 1 << 20

_WORKED_OUT_BYTES, _ZIP_WORKED_OUT_BYTES = 32 << 10, 256 << 10
"""From these sizes, the CRC of untouched payload is worked out sooner than it is read."""

_NO_OUTER = -1

_put_seal = Struct("<I").pack_into


class FileStream:
    """The buffer is filled with payload, and a format lays its framing over that."""

    def __init__(
        self,
        layout: Layout,
        content: int,
        index: int,
        buffer: memoryview,
        write: Callable[[memoryview, int], None],
    ) -> None:
        self._layout, self._content, self._index = layout, content, index
        self._buffer, self._write = buffer[:REQUEST_BYTES], write
        self._payload = payload_of(content, index)
        self._offset = self._used = self._summed = self._span = self._write_ns = 0
        self._crc = first_crc(layout, content, index, 0)
        self._outer = _NO_OUTER

    def run(self) -> int:
        """Write the whole file, and return the nanoseconds spent on making its bytes."""
        start_ns = perf_counter_ns()
        self._fill()
        self._layout.write(self)
        self._flush()
        assert self._offset == self._layout.size_bytes
        return perf_counter_ns() - start_ns - self._write_ns

    @property
    def room_bytes(self) -> int:
        return REQUEST_BYTES - self._used

    def put(self, data: bytes) -> None:
        end = self._used + len(data)
        if end <= REQUEST_BYTES:
            self._buffer[self._used : end] = data
            self._used = end
            return
        rest = memoryview(data)
        for part in self.parts(len(data)):
            part[:], rest = rest[: len(part)], rest[len(part) :]

    def parts(self, size_bytes: int) -> Iterator[memoryview]:
        while size_bytes:
            start = self._advance(size_bytes)
            size_bytes -= self._used - start
            yield self._buffer[start : self._used]

    def in_one_part(self, size_bytes: int) -> memoryview | None:
        start, end = self._used, self._used + size_bytes
        if end > REQUEST_BYTES:
            return None
        self._used = end
        return self._buffer[start:end]

    def payload(self, size_bytes: int) -> None:
        while size_bytes:
            start = self._advance(size_bytes)
            size_bytes -= self._used - start
            if self._used - start >= _WORKED_OUT_BYTES and native.compiled:
                self._crc = self._worked_out(self._summed, start, self._crc, is_zip=False)
                self._summed = self._used

    def zipped_payload(self, size_bytes: int, crc: int) -> int:
        while size_bytes:
            self.payload(part_bytes := min(size_bytes, self.room_bytes or REQUEST_BYTES))
            size_bytes, start = size_bytes - part_bytes, self._used - part_bytes
            if part_bytes >= _ZIP_WORKED_OUT_BYTES and native.compiled:
                crc = self._worked_out(start, start, crc, is_zip=True)
            else:
                crc = crc32(self._buffer[start : self._used], crc)
        return crc

    def split(self) -> None:
        self._sum()
        self._outer, self._crc = self._crc, 0

    def seal(self) -> None:
        self._sum()
        outer, inner = (self._crc, 0) if self._outer == _NO_OUTER else (self._outer, self._crc)
        self.put(self._layout.ending(self._span, outer ^ self._mask(), inner))
        self._next_span(self._span + 1)

    def spans(self, steps: list[Step], count: int) -> None:
        place, stop = 0, count * len(steps)
        # The file's last ending may hold more than a seal.
        plain_stop = stop - (self._span + count == self._layout.spans)
        while place < stop:
            if native.compiled and (place := self._lay(steps, place, plain_stop)) == stop:
                return
            framing, payload_bytes, then = steps[place % len(steps)]
            self.put(framing)
            self.payload(payload_bytes)
            if then == SPLIT:
                self.split()
            elif then == SEAL:
                self.seal()
            place += 1

    def seal_each(self, spans: int, size_bytes: int) -> None:
        start = self._used - spans * size_bytes
        crc = crc32c(self._buffer[self._summed : start], self._crc)
        seal_run = native.compiled.seal_run if native.compiled else _seal_run
        seal_run(self._buffer[start : self._used], size_bytes, crc, self._mask(), SPAN_STEP)
        self._next_span(self._span + spans)

    def _advance(self, size_bytes: int) -> int:
        """Add as much of this as one request has room for, and return where it starts."""
        if self._used == REQUEST_BYTES:
            self._sum()
            self._flush()
            self._fill()
        start = self._used
        self._used = min(start + size_bytes, REQUEST_BYTES)
        return start

    def _lay(self, steps: list[Step], place: int, stop: int) -> int:
        """Take the steps that fit this request, and return the next one's place."""
        assert native.compiled
        cursor = (self._used, self._summed, self._crc, self._outer)
        key, secret = span_key(self._content, self._index, self._span), self._payload.secret
        place, sealed, cursor = native.compiled.lay_steps(
            self._buffer, secret, self._offset, steps, place, stop, cursor, key, SPAN_STEP
        )
        self._used, self._summed, self._crc, self._outer = cursor
        self._span += sealed
        return place

    def _worked_out(self, start: int, payload_start: int, crc: int, is_zip: bool) -> int:
        assert native.compiled
        data, framing_bytes = self._buffer[start : self._used], payload_start - start
        return native.compiled.payload_crc(
            self._payload.secret, data, framing_bytes, self._offset + start, crc, is_zip
        )

    def _mask(self) -> int:
        return seal_mask(self._layout, self._content, self._index, self._span)

    def _next_span(self, span: int) -> None:
        self._span, self._summed, self._outer = span, self._used, _NO_OUTER
        self._crc = first_crc(self._layout, self._content, self._index, span)

    def _sum(self) -> None:
        self._crc = crc32c(self._buffer[self._summed : self._used], self._crc)
        self._summed = self._used

    def _fill(self) -> None:
        rest_bytes = self._layout.size_bytes - self._offset
        # Whole chunks take one call to make.
        self._payload.fill(self._buffer[: rest_bytes + -rest_bytes % CHUNK_BYTES], self._offset)

    def _flush(self) -> None:
        start_ns = perf_counter_ns()
        self._write(self._buffer[: self._used], self._offset)
        self._write_ns += perf_counter_ns() - start_ns
        self._offset += self._used
        self._used = self._summed = 0


def _seal_run(run: memoryview, span_bytes: int, crc: int, mask: int, step: int) -> None:
    """As `Compiled.seal_run`."""
    summed = 0
    for seal in range(span_bytes - SEAL_BYTES, len(run), span_bytes):
        crc = crc32c(run[summed:seal], crc)
        _put_seal(run, seal, crc ^ mask)
        summed, mask = seal, mask + step & 0xFFFFFFFF
