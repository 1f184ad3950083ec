"""Reads a dataset's samples in any order, by pread or through mappings, and verifies each."""

import copy
import mmap
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from time import perf_counter_ns
from typing import Self

from storebench import native
from storebench.errors import StorageError
from storebench.storage import ledger
from storebench.storage.backend import DEFAULT_REQUEST_BYTES
from storebench.storage.faults import refused, wrong_size
from storebench.storage.files import Reader
from storebench.storage.mapped import Advice, MappedReader
from storebench.storage.mapped_memory import libc
from storebench.storage.open_files import OpenFiles, files_allowed
from storebench.storage.posix import PosixBackend
from storebench.storage.storage import Storage, Verify
from storebench.workloads.datasets.dataset import Dataset, Shape
from storebench.workloads.datasets.formats.chained import Chained
from storebench.workloads.datasets.formats.layout import Layout
from storebench.workloads.datasets.reading import DatasetReader
from storebench.workloads.datasets.seals import BrokenSeal, SealCheck
from storebench.workloads.datasets.sizes import layout_of
from storebench.workloads.datasets.span_table import Integers, SpanTable

_BROKEN_SEAL, _SHORT = -1, -2
"""The compiled loop's own error codes. Its others are values of errno."""
_LAYOUTS_KEPT = 256


def group_samples(shape: Shape) -> int:
    """How many samples make one read. Parquet stores a row group column by column."""
    return min(shape.row_group_samples, shape.samples_per_file) if shape.format == "parquet" else 1


def has_survey(dataset: Dataset) -> bool:
    """An Arrow stream has no index, so a job finds its rows by visiting every batch."""
    shape = dataset.shape
    return dataset.origin == "storebench" and shape.format == "arrow" and shape.samples_per_file > 1


def _untouched(size_bytes: int) -> memoryview:
    """A buffer that takes only as much memory as the samples fill."""
    memory = mmap.mmap(-1, size_bytes, flags=mmap.MAP_PRIVATE)
    with suppress(OSError):  # Not every kernel has huge pages.
        memory.madvise(mmap.MADV_NOHUGEPAGE)
    return memoryview(memory)


class SampleReader(DatasetReader):
    """Keeps its files open until `release`. It is one of `readers`, which share the limits."""

    def __init__(
        self,
        storage: Storage,
        dataset: Dataset,
        *,
        mapped: Advice | None = None,
        readers: int = 1,
        request_bytes: int = DEFAULT_REQUEST_BYTES,
        verify: Verify = "all",
    ) -> None:
        super().__init__(storage, dataset, request_bytes=request_bytes, verify=verify)
        shape = dataset.shape
        self._mapped, self._meter, self._group = mapped, storage._meter, group_samples(shape)
        self._layout_of = lru_cache(_LAYOUTS_KEPT)(partial(layout_of, shape))
        self._sizes_bytes: dict[int, int] = {}
        self._spare_bytes = 0
        file_bytes = (dataset.size_bytes or 0) // shape.files
        file_bytes = file_bytes or round(shape.samples_per_file * shape.record_bytes)
        slots = min(files_allowed(file_bytes if mapped else 0) // readers, shape.files)
        is_read_once = self._group == shape.samples_per_file
        self._slots = 1 if is_read_once else max(slots, 1)
        self._keeps_all_open = not is_read_once and slots == shape.files
        self._files = OpenFiles(self._slots, self._open)
        # Compiled code would bypass a back end that extends this one, and also the ledger.
        is_plain = type(storage._backend) is PosixBackend and (mapped or not ledger.is_kept())
        self._compiled = native.compiled if is_plain else None
        self._table: SpanTable | None = None
        if self._compiled and self._layout and self._layout.span_samples == self._group == 1:
            self._table = SpanTable(self._layout, self._content, self._one_in)

    def read(self, index: int, first_sample: int = 0, samples: int | None = None) -> Iterator[int]:
        """Read the group that starts at `first_sample`, of which that many samples are used."""
        samples = samples or self._group
        file = self._files.get(index)
        if self._is_ours:
            layout = self._layout or self._layout_of(index)
            span = first_sample // layout.span_samples
            start, _, _, end = layout.bounds(span)
            held = min(layout.span_samples, layout.samples - span * layout.span_samples)
            yield from self._read_span(file, index, layout, span, start, end)
        else:
            total, size_bytes = self._shape.samples_per_file, self._sizes_bytes[index % self._slots]
            held = min(self._group, total - first_sample)
            start, end = (size_bytes * n // total for n in (first_sample, first_sample + held))
            for _ in self._pieces(file, start, end, size_bytes):
                yield 0
            self._meter.record_operation()
        self._spare_bytes += (end - start) * (held - samples) // held
        yield samples

    def rows_for(self, files: Integers, groups: Integers) -> Integers | None:
        """What `read_rows` takes, from any reader of the dataset. None if only `read` will do."""
        return self._table.rows(files, groups) if self._table else None

    def read_rows(self, rows: Integers, samples: Integers, place: int, stop: int) -> None:
        """Like `read` for each row from `place`. `samples` has each one's number in its file."""
        while place < stop:
            done = self._read_compiled(rows, samples, place, stop) if self._compiled else 0
            place += done
            if done:
                continue
            if (index := int(rows[place, 0])) not in self._files:
                self._files.get(index)
            else:
                sum(self.read(index, int(samples[place]), 1))
                place += 1

    def twins(self, count: int) -> list[Self]:
        """Readers for so many further threads, which stay within this one's share of open files."""
        twins = [copy.copy(self) for _ in range(count)]
        for twin in twins:
            twin._buffer, twin._spare_bytes = _untouched(len(self._buffer)), 0
        if not self._keeps_all_open:  # One thread must not close a file that another is reading.
            self.release()
            slots = max(self._slots // (count + 1), 1)
            for each in (self, *twins):
                each._slots, each._sizes_bytes = slots, {}
                each._files = OpenFiles(slots, each._open)
        return twins

    def survey(self, indexes: Iterable[int]) -> Iterator[int]:
        """Read the framing that tells where these files' samples are. None of it is a sample."""
        for index in indexes:
            file, layout = self._files.get(index), self._layout or self._layout_of(index)
            assert isinstance(layout, Chained)
            for batch, (start, end) in enumerate(layout.opening_ranges()):
                if isinstance(file, MappedReader):
                    last = min((batch + 1) * layout.batch_samples, layout.samples) - 1
                    self._ask_for(file, start, layout.sample_range(last)[1])
                pieces = self._pieces(file, start, end, layout.size_bytes)
                found, first = b"".join(bytes(d) for d, _ in pieces), batch * layout.batch_samples
                is_checked = bool(self._one_in) and self._is_real
                if is_checked and found != layout.lead(first):
                    raise self._damage(index, layout, first)
                self._meter.record_operation(0, len(found) * is_checked)
                self._spare_bytes += len(found)
                yield 0

    def take_spare_bytes(self) -> int:
        spare_bytes, self._spare_bytes = self._spare_bytes, 0
        return spare_bytes

    def release(self) -> None:
        self._files.close()

    def _open(self, index: int) -> Reader:
        name = self._name(index)
        if self._mapped:
            file: Reader = MappedReader(self._storage, name, self._mapped)
        else:
            file = self._storage.reader(name)
        if not self._is_ours:
            nominal_bytes = round(self._shape.samples_per_file * self._shape.record_bytes)
            found = file.size_bytes
            self._sizes_bytes[index % self._slots] = nominal_bytes if found is None else found
        # Where the open is deferred, the size would cost a request. A short reply shows it too.
        elif not file._defers:
            size_bytes = (self._layout or self._layout_of(index)).size_bytes
            if (found := file.size_bytes) not in (None, size_bytes):
                with file:
                    raise wrong_size(file.path, found or 0, size_bytes)
        return file

    def _ask_for(self, file: MappedReader, start: int, end: int) -> None:
        """pyarrow advises this for each batch that it visits. Linux fetches the first few MiB."""
        start_ns, start = perf_counter_ns(), start - start % mmap.PAGESIZE
        libc.madvise(file._address + start, end - start, mmap.MADV_WILLNEED)
        self._meter.record("advise", perf_counter_ns() - start_ns)

    def _read_span(
        self, file: Reader, index: int, layout: Layout, span: int, start: int, end: int
    ) -> Iterator[int]:
        check = None
        if self._one_in and not (index + span) % self._one_in:
            check = SealCheck(layout, self._content, index, range(span, span + 1), 1, self._is_real)
        for data, offset in self._pieces(file, start, end, layout.size_bytes):
            try:
                if check:
                    check.feed(data, offset)
            except BrokenSeal:
                raise self._damage(index, layout, span) from None
            if offset + len(data) < end:
                yield 0
        self._meter.record_operation(*(check.elapsed_ns, check.verified_bytes) if check else ())

    def _pieces(
        self, file: Reader, offset: int, end: int, size_bytes: int
    ) -> Iterator[tuple[memoryview, int]]:
        """Direct I/O widens the first and last to whole blocks. The rest are aligned as it is."""
        while offset < end:
            into = self._buffer[
                : min(len(self._buffer) - offset % self._alignment_bytes, end - offset)
            ]
            if file.read_into(into, offset) < len(into):
                raise wrong_size(file.path, file.size_bytes or 0, size_bytes)
            yield into, offset
            offset += len(into)

    def _read_compiled(self, rows: Integers, samples: Integers, place: int, stop: int) -> int:
        """Returns how many rows were read. The next may need its file opened, or Python."""
        assert self._compiled
        reads, checks, fault = self._compiled.read_samples(
            self._buffer,
            rows[place:stop],
            self._files.table,
            self._alignment_bytes,
            bool(self._mapped),
        )
        self._meter.record_many("read", reads)
        self._meter.record_operations(checks)
        place += (done := len(checks) // 2)
        if fault:
            raise self._explain(fault, int(rows[place, 0]), int(samples[place]))
        return done

    def _explain(self, fault: int, index: int, span: int) -> StorageError:
        assert self._layout
        file = self._files.get(index)
        try:
            if isinstance(file, MappedReader):
                file._require_intact(self._layout.bounds(span)[3], fault == _BROKEN_SEAL)
        except OSError as error:
            return refused("read", file.path, error)
        if fault == _BROKEN_SEAL:
            return self._damage(index, self._layout, span)
        if fault == _SHORT:
            return wrong_size(file.path, file.size_bytes or 0, self._layout.size_bytes)
        return refused("read", file.path, OSError(fault, os.strerror(fault)))
