"""Reads whole files that fit one request, and works out the CRCs that the caller checks."""

import os
from collections.abc import Callable
from time import perf_counter_ns

from storebench import native
from storebench.native.interface import Sums
from storebench.storage import ledger
from storebench.storage.backend import Backend, check_name, defers_requests
from storebench.storage.checksum import crc32c
from storebench.storage.faults import refused, wrong_size
from storebench.storage.files import path_of
from storebench.storage.meter import Meter
from storebench.storage.storage import Storage
from storebench.storage.whole_files import is_plain

NO_KEY = -1
"""For a file that is read but not summed."""

SmallFile = tuple[str, int, int, int, int]
"""Its name, its size, the outer CRC's start, and the offsets of its inner part and its ending."""

Check = Callable[[int, int, int, bytes], None]
"""Takes a file's place in the list, its outer and inner CRC and its ending. Raises if wrong."""


class SmallFiles:
    """Each thread needs its own, with a buffer that is longer than any file, in whole blocks."""

    def __init__(self, storage: Storage, buffer: memoryview) -> None:
        self._backend: Backend = storage._backend
        self._meter: Meter = storage._meter
        self._full, self._buffer = storage._full, buffer
        self._is_real, self._defers = storage.keeps_data, defers_requests(self._backend)
        self._compiled = native.compiled if is_plain(self._backend) else None
        self._root = os.path.join(storage.location, "")

    def read(self, files: list[SmallFile], check: Check) -> None:
        """Each file is one operation. Storage that keeps no data is summed, but not checked."""
        place = 0
        while place < len(files):
            if self._compiled:
                found, error = self._read_compiled(files[place:])
            else:
                found, error = [self._read_one(*files[place])], 0
            done: list[int] = []
            try:
                for filled, outer, inner, ending, sum_ns in found:
                    name, size_bytes, key, _, _ = files[place]
                    if filled != size_bytes:
                        raise self._wrong_size(name, filled, size_bytes)
                    if key != NO_KEY and self._is_real:
                        check(place, outer, inner, ending)
                        done += (sum_ns, size_bytes)
                    else:
                        done += (sum_ns, 0)
                    place += 1
            finally:
                self._meter.record_operations(done)
            if error:
                path = self._root + files[place][0]
                raise refused("read", path, OSError(error, os.strerror(error)))

    def _read_compiled(self, files: list[SmallFile]) -> tuple[list[Sums], int]:
        """Some of the files, and 0 or the errno of the one after them."""
        assert self._compiled
        for file in files:
            check_name(file[0])
        asked_bytes = sum(file[1] + 1 for file in files) if ledger.is_kept() else 0
        ledger.reads.begun_bytes += asked_bytes
        opens, reads, closes, found, error = self._compiled.read_files(
            self._buffer, self._root, files
        )
        if asked_bytes:
            ledger.reads.settle(asked_bytes, sum(reads[1::2]))
        self._meter.record_many("open", opens)
        self._meter.record_many("read", reads)
        self._meter.record_many("close", closes)
        return found, error

    def _read_one(self, name: str, size_bytes: int, key: int, split: int, seal: int) -> Sums:
        buffer, name = self._buffer, self._full(name)
        # Asking for a byte too many shows a file that is too long, with no call for its size.
        wanted = size_bytes + 1 + -(size_bytes + 1) % self._backend.alignment_bytes
        try:
            filled = self._fill(name, buffer[: wanted if self._is_real else size_bytes], size_bytes)
        except OSError as error:
            raise refused("read", path_of(self._backend, name), error) from error
        if key == NO_KEY:
            return filled, 0, 0, b"", 0
        start_ns = perf_counter_ns()
        outer, inner = crc32c(buffer[:split], key), crc32c(buffer[split:seal])
        return filled, outer, inner, bytes(buffer[seal:size_bytes]), perf_counter_ns() - start_ns

    def _fill(self, name: str, into: memoryview, size_bytes: int) -> int:
        record, filled = self._meter.record, 0
        start_ns = perf_counter_ns()
        source = self._backend.open(name)
        try:
            if not self._defers:
                record("open", perf_counter_ns() - start_ns)
            while True:
                start_ns = perf_counter_ns()
                count = source.read(into[filled:], filled)
                record("read", perf_counter_ns() - start_ns, count)
                filled += count
                if not count or filled >= size_bytes:
                    return filled
        finally:
            start_ns = perf_counter_ns()
            source.close()
            if not self._defers:
                record("close", perf_counter_ns() - start_ns)

    def _wrong_size(self, name: str, filled: int, size_bytes: int) -> Exception:
        name = self._full(name)
        try:
            found_bytes = filled if filled < size_bytes else self._backend.size(name)
        except OSError as error:
            return refused("read", path_of(self._backend, name), error)
        return wrong_size(path_of(self._backend, name), found_bytes, size_bytes)
