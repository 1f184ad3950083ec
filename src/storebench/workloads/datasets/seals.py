"""Seals let a reader verify every byte with one pass of CRC-32C. This is a stored format.

A file is a run of spans, and each ends with a seal: the CRC of the span, started from a key that
stands for the dataset's shape and seed, the file's index and the span's number.
"""

from hashlib import shake_128
from time import perf_counter_ns

import msgspec

from storebench.storage.checksum import crc32c
from storebench.workloads.datasets.dataset import Dataset
from storebench.workloads.datasets.formats.layout import Layout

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


def span_key(content: int, index: int, span: int) -> int:
    # The factors are odd, so no two files share a key for a span, nor two spans of a file.
    return (content + index * 0x9E3779B1 + span * 0x85EBCA6B) & 0xFFFFFFFF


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
        self._spans = iter(spans[-(index + spans.start) % one_in :: one_in])
        self._begin_span()

    def feed(self, data: memoryview, offset: int) -> None:
        """Take the next request. Raises BrokenSeal."""
        start_ns = perf_counter_ns()
        while self._span >= 0:
            start, split, seal, end = self._bounds
            start, split, seal, end = start - offset, split - offset, seal - offset, end - offset
            if split > 0:
                self._outer = crc32c(data[start if start > 0 else 0 : split], self._outer)
            if seal > 0 and seal > split:
                self._inner = crc32c(data[split if split > 0 else 0 : seal], self._inner)
            self._ending += data[seal if seal > 0 else 0 : end]
            if end > len(data):
                break
            expected = self._layout.ending(self._span, self._outer, self._inner)
            if self._ending == expected and self._is_real:
                self.verified_bytes += end - start
            elif self._is_real:
                raise BrokenSeal(self._span)
            self._begin_span()
        self.elapsed_ns += perf_counter_ns() - start_ns

    def _begin_span(self) -> None:
        self._span = span = next(self._spans, -1)
        if span >= 0:
            self._bounds = self._layout.bounds(span)
            self._outer, self._inner = span_key(self._content, self._index, span), 0
            self._ending.clear()
