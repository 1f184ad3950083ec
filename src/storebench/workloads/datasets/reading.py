"""Reads a dataset's files through the metered storage, and verifies those that storebench made."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import get_args

from storebench.errors import StorageError, unknown
from storebench.storage import buffers
from storebench.storage.backend import DEFAULT_REQUEST_BYTES
from storebench.storage.faults import wrong_size
from storebench.storage.files import Reader
from storebench.storage.request_runs import CHECK_NONE, NO_SECRET, SUM, RequestRuns, warm_up_overlap
from storebench.storage.small_files import NO_KEY, SmallFiles
from storebench.storage.storage import Storage, Verify
from storebench.storage.transfer import SAMPLE_ONE_IN, require_size
from storebench.workloads.datasets.dataset import Dataset
from storebench.workloads.datasets.formats.layout import Layout
from storebench.workloads.datasets.names import namer
from storebench.workloads.datasets.seals import BrokenSeal, SealCheck, content_id, span_key
from storebench.workloads.datasets.sizes import layout_of, shared_layout

HEADER_READ_BYTES = 4096


class DatasetReader:
    """Reads the files of a dataset, and verifies those that storebench made.

    It holds the buffer for one request, so each thread needs its own reader.

    Args:
        storage: The rank's storage.
        dataset: What the `datasets` fixture gave.
        request_bytes: The size of each read request.
        verify: Whether to check all of the data, a sixteenth of it, or none.
        header_reads: How many reads of 4 KiB each file starts with, as when a library parses a
            header.
    """

    def __init__(
        self,
        storage: Storage,
        dataset: Dataset,
        *,
        request_bytes: int = DEFAULT_REQUEST_BYTES,
        verify: Verify = "all",
        header_reads: int = 0,
    ) -> None:
        storage._check_transfer(0, 1, request_bytes)
        if verify not in get_args(Verify):
            raise unknown("way to verify", str(verify), get_args(Verify))
        self._storage, self._shape = storage.at(dataset.folder), dataset.shape
        self._name = namer(dataset)
        self._is_ours, self._is_real = dataset.origin == "storebench", storage.keeps_data
        self._one_in = {"all": 1, "sample": SAMPLE_ONE_IN, "none": 0}[verify]
        self._alignment_bytes = storage.alignment_bytes
        self._buffer = buffers.take(request_bytes)[:request_bytes]
        buffers.touch(self._buffer)
        if dataset.shape.record_bytes > 2 * request_bytes:
            warm_up_overlap(storage._backend, request_bytes)
        self._header_read_bytes = self._aligned(HEADER_READ_BYTES)
        self._header_bytes = header_reads * self._header_read_bytes
        self._content = content_id(dataset)
        self._layout = shared_layout(dataset.shape) if self._is_ours else None
        self._small = SmallFiles(self._storage, self._buffer)

    def read(self, index: int, first_sample: int = 0, samples: int | None = None) -> Iterator[int]:
        """Read part of a file. After each request, yields how many more samples are complete."""
        total = self._shape.samples_per_file
        last = total if samples is None else first_sample + samples
        if not 0 <= first_sample <= last <= total:
            raise ValueError(f"A file of {total} samples has no samples {first_sample} to {last}.")
        if first_sample == last:
            return
        if not self._is_ours:
            yield from self._read_foreign(index, first_sample, last)
            return
        layout = self._layout or layout_of(self._shape, index)
        if self._is_small(layout):
            self._read_small((index,), layout)
            yield last - first_sample
        else:
            yield from self._read_spans(index, layout, first_sample, last)

    def read_file(self, index: int) -> None:
        """Read all of the file with the number `index`, which counts from 0."""
        self._read_files((index,))

    def evict(self, index: int) -> None:
        """Drop the file with the number `index` from this host's cache."""
        self._storage.evict(self._name(index))

    def survey(self, indexes: Iterable[int]) -> Iterator[int]:
        """Find the samples of these files. A reader that goes through them has no need to."""
        return iter(())

    def take_spare_bytes(self) -> int:
        """What random access has read since the last call, beyond the samples that were used."""
        return 0

    def release(self) -> None:
        """Close any files that were kept open."""

    def _read_files(self, indexes: Sequence[int]) -> None:
        """Small files of one size cost less together than one by one."""
        if self._layout and self._is_small(self._layout):
            self._read_small(indexes, self._layout)
            return
        for index in indexes:
            for _ in self.read(index):
                pass

    def _is_small(self, layout: Layout) -> bool:
        """Whether the file is one span and one request."""
        is_one_request = layout.size_bytes < len(self._buffer) and not self._header_bytes
        return is_one_request and layout.spans == 1

    def _read_small(self, indexes: Sequence[int], layout: Layout) -> None:
        def check(place: int, outer: int, inner: int, ending: bytes) -> None:
            if ending != layout.ending(0, outer, inner):
                raise self._damage(indexes[place], layout, 0)

        _, split, seal, end = layout.bounds(0)
        name, content, one_in = self._name, self._content, self._one_in
        keys = [span_key(content, n, 0) if one_in and not n % one_in else NO_KEY for n in indexes]
        files = [(name(n), end, key, split, seal) for n, key in zip(indexes, keys, strict=True)]
        self._small.read(files, check)

    def _read_spans(self, index: int, layout: Layout, first: int, last: int) -> Iterator[int]:
        spans = range(first // layout.span_samples, -(-last // layout.span_samples))
        start, end = layout.bounds(spans[0])[0], layout.bounds(spans[-1])[-1]
        check = None
        if self._one_in:
            check = SealCheck(layout, self._content, index, spans, self._one_in, self._is_real)
        with self._storage.reader(self._name(index)) as file:
            require_size(file, layout.size_bytes)
            skip = partial(self._read_run, file, layout, check)
            for data, offset in self._requests(file, start, end, layout.size_bytes, skip):
                if check:
                    try:
                        check.feed(data, offset)
                    except BrokenSeal as broken:
                        raise self._damage(index, layout, broken.span) from None
                    file.payload_ns, file.verified_bytes = check.elapsed_ns, check.verified_bytes
                if offset + len(data) < end:
                    whole = layout.spans_before(offset + len(data)) * layout.span_samples
                    yield max(whole - first, 0)
                    first = max(whole, first)
        # The file is closed and counted first, for a caller that stops at its last sample.
        yield last - first

    def _read_foreign(self, index: int, first: int, last: int) -> Iterator[int]:
        total = self._shape.samples_per_file
        with self._storage.reader(self._name(index)) as file:
            size_bytes = file.size_bytes
            if size_bytes is None:
                size_bytes = round(total * self._shape.record_bytes)
            start, end = size_bytes * first // total, size_bytes * last // total
            for data, offset in self._requests(file, start, end, size_bytes):
                if offset + len(data) < end:
                    whole = (offset + len(data)) * total // size_bytes
                    yield max(whole - first, 0)
                    first = max(whole, first)
        yield last - first

    def _read_run(self, file: Reader, layout: Layout, check: SealCheck | None, offset: int) -> int:
        """Let compiled code make the requests inside a span's part. Returns the next offset."""
        step = len(self._buffer)
        if not check and layout.spans > 1:  # The caller counts each span's samples.
            return offset
        end, crc = check.part_at(offset) if check else (layout.size_bytes, 0)
        if len(offsets := range(offset, end - step, step)) < 2:
            return offset
        runs = RequestRuns(file, layout.size_bytes, self._buffer)
        runs.crc = crc
        try:
            way, secret = (SUM, check.secret) if check else (CHECK_NONE, NO_SECRET)
            rest = runs.move(way, secret, offsets)
        finally:
            if runs.buffer is not self._buffer:
                self._buffer = runs.buffer[:step]
                self._small = SmallFiles(self._storage, self._buffer)
        if check:
            check.go_on(offset, runs.crc, runs.payload_ns)
        return rest.start

    def _requests(
        self,
        file: Reader,
        start: int,
        end: int,
        size_bytes: int,
        skip: Callable[[int], int] | None = None,
    ) -> Iterator[tuple[memoryview, int]]:
        """`skip` may read some requests by itself, though never the last."""
        offset = start - start % self._alignment_bytes
        while offset < end:
            if skip and offset >= self._header_bytes:
                offset = skip(offset)
            buffer = self._buffer
            wanted = min(len(buffer), end - offset)
            if offset < self._header_bytes:
                wanted = min(wanted, self._header_read_bytes)
            if (count := file.read_into(buffer[: self._aligned(wanted)], offset)) < wanted:
                raise wrong_size(file.path, offset + count, size_bytes)
            yield buffer[:wanted], offset
            offset += wanted

    def _aligned(self, size_bytes: int) -> int:
        return size_bytes + -size_bytes % self._alignment_bytes

    def _damage(self, index: int, layout: Layout, span: int) -> StorageError:
        # Imported here, because only this needs numpy.
        from storebench.workloads.datasets.damage import describe_damage

        with self._storage.open(self._name(index)) as file:
            return describe_damage(file, layout, self._content, index, span)
