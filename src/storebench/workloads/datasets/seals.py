"""Seals let a reader verify every byte with one pass of CRC-32C. This is a stored format.

A file is a run of spans, and each ends with a seal: the CRC of the span, started from a key that
stands for the dataset's shape and seed, the file's index and the span's number.

Chained seals are masked so that a sound span's CRC, seal included, is the next span's key. So a
span can be verified alone, and any run of spans takes one pass as well, however small they are.

A seal catches any one changed byte. It misses wider damage, a misplaced block or another dataset's
file about once in 2**32 times, and is no defence against forgery. Index files have no seals.
"""

from hashlib import shake_128
from time import perf_counter_ns

import msgspec

from storebench.storage.checksum import crc32c
from storebench.storage.payload import Payload
from storebench.workloads.datasets.dataset import Dataset
from storebench.workloads.datasets.formats.chained import Chained
from storebench.workloads.datasets.formats.layout import SEAL_BYTES, Layout

SPAN_STEP = 0x85EBCA6B
"""The step from one span's key to the next."""

_FORMAT = "storebench-dataset-file/1"


def content_id(dataset: Dataset) -> int:
    """Stands for all that decides a file's bytes, except its index."""
    shape = dataset.shape
    deciding = [
        _FORMAT,
        shape.format,
        shape.samples_per_file,
        float(shape.record_bytes).hex(),
        float(shape.record_stdev_bytes).hex(),
        shape.columns,
        shape.row_group_samples,
        str(shape.seed),
    ]
    if dataset.seed:
        deciding.append(dataset.seed)
    return int.from_bytes(shake_128(msgspec.json.encode(deciding)).digest(8))


def payload_of(content: int, index: int) -> Payload:
    """What a file holds wherever its format has put nothing else."""
    return Payload(f"{content}/{index}")


def span_key(content: int, index: int, span: int) -> int:
    # The factors are odd, so no two files share a key for a span, nor two spans of a file.
    return (content + index * 0x9E3779B1 + span * SPAN_STEP) & 0xFFFFFFFF


def seal_mask(layout: Layout, content: int, index: int, span: int) -> int:
    """What a span's CRC is XORed with to give its seal."""
    is_followed = layout.is_chained and span + 1 < layout.samples
    return span_key(content, index, span + 1) if is_followed else 0


def first_crc(layout: Layout, content: int, index: int, span: int) -> int:
    """What a span's CRC starts from."""
    if layout.is_chained and span:
        # Bytes that are followed by their own CRC drop out of the sum, which leaves the mask's.
        return crc32c(seal_mask(layout, content, index, span - 1).to_bytes(SEAL_BYTES, "little"))
    return span_key(content, index, span)


def sample_crcs(layout: Chained, content: int, index: int, sample: int) -> tuple[int, int]:
    """A sample is sound if the CRC of its range, started from the first value, is the second."""
    start = first_crc(layout, content, index, sample)
    if lead := layout.lead(sample):
        start = crc32c(lead, start)
    return start, first_crc(layout, content, index, sample + 1)


class BrokenSeal(Exception):
    def __init__(self, span: int) -> None:
        self.span = span


class SealCheck:
    """Follows a read through some spans of a file, however the requests cut them."""

    def __init__(
        self, layout: Layout, content: int, index: int, spans: range, one_in: int, is_real: bool
    ) -> None:
        """Checks one span in `one_in`. Unless `is_real`, it does the work and trusts the data."""
        self.verified_bytes = self.elapsed_ns = 0
        self._layout, self._content, self._index = layout, content, index
        self._is_real = is_real
        self._outer = self._inner = 0
        self._ending = bytearray()
        self._stop, self._one_in = spans.stop, one_in
        self._takes_runs = layout.is_chained and one_in == 1
        self._begin_span(spans.start + -(index + spans.start) % one_in)

    def feed(self, data: memoryview, offset: int) -> None:
        """Take the next request. Raises BrokenSeal."""
        start_ns = perf_counter_ns()
        while self._span < self._stop:
            start, split, seal, end = self._bounds
            start, split, seal, end = start - offset, split - offset, seal - offset, end - offset
            if self._takes_runs and end <= len(data) and self._take_run(data, offset):
                continue
            if split > 0:
                self._outer = crc32c(data[start if start > 0 else 0 : split], self._outer)
            if seal > 0 and seal > split:
                self._inner = crc32c(data[split if split > 0 else 0 : seal], self._inner)
            self._ending += data[seal if seal > 0 else 0 : end]
            if end > len(data):
                break
            outer = self._outer ^ seal_mask(self._layout, self._content, self._index, self._span)
            if self._ending == self._layout.ending(self._span, outer, self._inner):
                self.verified_bytes += (end - start) * self._is_real
            elif self._is_real:
                raise BrokenSeal(self._span)
            self._begin_span(self._span + self._one_in)
        self.elapsed_ns += perf_counter_ns() - start_ns

    @property
    def secret(self) -> bytes:
        return payload_of(self._content, self._index).secret

    def part_at(self, offset: int) -> tuple[int, int]:
        """The end of the part that holds the next byte, and its CRC so far, for another to sum."""
        if self._span >= self._stop or offset < self._bounds[0]:
            return offset, 0
        _, split, seal, _ = self._bounds
        return (split, self._outer) if offset < split else (seal, self._inner)

    def go_on(self, offset: int, crc: int, elapsed_ns: int) -> None:
        """Take back the CRC that `part_at` gave for this offset."""
        if offset < self._bounds[1]:
            self._outer = crc
        else:
            self._inner = crc
        self.elapsed_ns += elapsed_ns

    def _take_run(self, data: memoryview, offset: int) -> bool:
        """Verify at once the chained spans that end in this request, but for the file's last."""
        layout, start = self._layout, self._bounds[0]
        stop = min(layout.spans_before(offset + len(data)), self._stop, layout.samples - 1)
        if stop <= self._span or self._ending:
            return False
        span, crc = self._span, self._outer
        self._begin_span(stop)
        end = self._bounds[0]
        if crc32c(data[max(start - offset, 0) : end - offset], crc) == self._outer:
            self.verified_bytes += (end - start) * self._is_real
        elif self._is_real:
            # Going through them one by one finds the broken one.
            self._begin_span(span)
            self._outer, self._takes_runs = crc, False
        return True

    def _begin_span(self, span: int) -> None:
        self._span = span
        if span < self._layout.spans:
            self._bounds = self._layout.bounds(span)
            self._outer, self._inner = first_crc(self._layout, self._content, self._index, span), 0
            self._ending.clear()
