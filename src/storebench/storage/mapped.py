"""Reads files of a folder through a memory mapping. Each access is metered as one read."""

import errno
import mmap
import os
from contextlib import suppress
from time import perf_counter_ns
from types import TracebackType
from typing import Literal

from storebench import native
from storebench.errors import InputError, StorageError
from storebench.storage.faults import NOT_OFFERED, Refusal, refused
from storebench.storage.files import Reader
from storebench.storage.mapped_memory import copy, libc, map_file
from storebench.storage.payload import Payload
from storebench.storage.posix_files import plain_descriptor
from storebench.storage.storage import MAX_REQUEST_BYTES, Storage

Advice = Literal["normal", "random", "sequential"]

_ADVICE = {"random": mmap.MADV_RANDOM, "sequential": mmap.MADV_SEQUENTIAL}
_WITHOUT = "Read without mmap, or choose another --sb-storage."
_PEEK_BYTES = 16


def require_mappable(location: str, direct: bool, setting: str, instead: str) -> None:
    """Refuse `setting`, with no I/O, where only `instead` can work."""
    if "://" in location:
        raise InputError(
            f"{setting} needs a folder, and the files of {location} cannot be mapped into memory. "
            f"Use {instead}, or give --sb-storage a folder."
        )
    if direct:
        raise InputError(
            f"{setting} reads through the page cache, which --sb-direct bypasses. "
            f"Use {instead}, or leave out --sb-direct."
        )


def share_pages(storage: Storage, repeated_bytes: int = 0) -> None:
    """Inside a timed block: ranks read parts of the same files, so judge each host as a whole.

    `repeated_bytes` of this rank's reads are ones that its host has to fetch anyway.
    """
    if storage.alignment_bytes == 1:
        storage._meter.record_sharing(repeated_bytes)


class MappedReader(Reader):
    """A whole file, mapped until the `with` block ends. Its pages cannot be evicted until then.

    No thread may still be reading when the block ends.
    """

    def __init__(
        self, storage: Storage, name: str, advice: Advice = "normal", *, private: bool = False
    ) -> None:
        """numpy and Arrow make shared mappings, and safetensors makes private ones."""
        require_mappable(storage.location, storage.alignment_bytes > 1, "mmap", "plain reads")
        super().__init__(storage._backend, storage._meter, storage._full(name))
        self._tell = getattr(self._source, "_tell", None)  # A trace is being recorded.
        descriptor = plain_descriptor(getattr(self._source, "_inner", self._source))
        if descriptor is None:
            self._source.close()
            raise InputError(f"The files of {storage.location} cannot be mapped. {_WITHOUT}")
        self._descriptor = descriptor
        self._address = self._size_bytes = 0
        start_ns = perf_counter_ns()
        try:
            self._map(advice, mmap.MAP_PRIVATE if private else mmap.MAP_SHARED)
        except OSError as error:
            self._source.close()
            raise refused("map", self.path, _explained(error)) from error
        self._meter.record("map", perf_counter_ns() - start_ns)

    @property
    def size_bytes(self) -> int:
        """As it was when the file was mapped."""
        return self._size_bytes

    def widen_read_ahead(self) -> None:
        """Advise that the file, not the mapping, is read in order. Linux doubles its read-ahead."""
        with suppress(OSError):
            os.posix_fadvise(self._descriptor, 0, self._size_bytes, os.POSIX_FADV_SEQUENTIAL)

    def read(self, offset: int = 0, size_bytes: int | None = None) -> bytes:
        if (size_bytes or 0) < 0:
            raise self._negative(size_bytes or 0)
        data = bytearray(self._clip(offset, size_bytes))
        self.read_into(data, offset)
        return bytes(data)

    def read_into(self, buffer: bytearray | memoryview, offset: int = 0) -> int:
        if offset < 0:
            raise self._negative(offset)
        into = memoryview(buffer).cast("B")[: max(self._size_bytes - offset, 0)]
        if 0 < len(into) <= MAX_REQUEST_BYTES:
            self._access(into, offset, 1, 0)
        else:
            for done in range(0, len(into), MAX_REQUEST_BYTES):
                self._access(into[done : done + MAX_REQUEST_BYTES], offset + done, 1, 0)
        return len(into)

    def first_difference(
        self, payload: Payload, room: memoryview, offset: int, pieces: int, stride_bytes: int
    ) -> tuple[int | None, int]:
        """Read equal pieces that together would fill `room`, and compare them with the payload.

        Returns the offset of the first wrong byte, and the nanoseconds spent comparing.
        """
        piece_bytes = len(room) // pieces
        end = offset + (pieces - 1) * stride_bytes + piece_bytes
        if offset < 0 or end > self._size_bytes:
            raise ValueError(f"the pieces from offset {offset} do not lie inside {self.path}")
        if not native.compiled:
            self._access(room, offset, pieces, stride_bytes)
            start_ns = perf_counter_ns()
            found = (
                payload.first_difference(room[at : at + piece_bytes], offset + n * stride_bytes)
                for n, at in enumerate(range(0, len(room), piece_bytes))
            )
            return next((at for at in found if at is not None), None), perf_counter_ns() - start_ns
        start_ns = perf_counter_ns()
        is_whole, fetch_ns, wrong_offset = native.compiled.check_mapped(
            payload.secret, self._address, offset, piece_bytes, pieces, stride_bytes
        )
        payload_ns = perf_counter_ns() - start_ns - fetch_ns
        if not is_whole or wrong_offset is not None:
            self._require_intact(end, is_whole)
        self._count(start_ns, fetch_ns, offset, piece_bytes, pieces, stride_bytes)
        return wrong_offset, payload_ns

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        size_bytes, self._size_bytes = self._size_bytes, 0
        if size_bytes:
            start_ns = perf_counter_ns()
            libc.munmap(self._address, size_bytes)
            self._meter.record("unmap", perf_counter_ns() - start_ns)
        super().__exit__(kind, error, traceback)

    def _map(self, advice: Advice, flags: int) -> None:
        if size_bytes := self._source.size_bytes:
            self._address = map_file(self._descriptor, size_bytes, flags)
            self._size_bytes = size_bytes
            if advice != "normal":
                libc.madvise(self._address, size_bytes, _ADVICE[advice])

    def _access(self, into: memoryview, offset: int, pieces: int, stride_bytes: int) -> None:
        piece_bytes = len(into) // pieces
        end = offset + (pieces - 1) * stride_bytes + piece_bytes
        start_ns = perf_counter_ns()
        try:
            is_whole = copy(into, self._address + offset, pieces, stride_bytes)
            elapsed_ns = perf_counter_ns() - start_ns
            is_in_doubt = not is_whole or (not into[-1] and self._may_end_before(end))
        except OSError as error:
            raise refused("read", self.path, error) from error
        if is_in_doubt:
            self._require_intact(end, is_whole)
        self._count(start_ns, elapsed_ns, offset, piece_bytes, pieces, stride_bytes)

    def _count(
        self, start_ns: int, took_ns: int, offset: int, piece_bytes: int, pieces: int, stride: int
    ) -> None:
        self._meter.record("read", took_ns, piece_bytes * pieces)
        if self._tell:
            for piece in range(pieces):
                at = offset + piece * stride
                self._tell(start_ns, "read", self._name, at, piece_bytes, "")
                start_ns = perf_counter_ns()

    def _may_end_before(self, end: int) -> bool:
        """The page in which a file was cut reads as zeros from there on, with no fault.

        Looking further along that page spares most reads a `stat`, which may go to a server.
        """
        after = memoryview(bytearray(min(-end % mmap.PAGESIZE, _PEEK_BYTES)))
        return not (after and copy(after, self._address + end) and any(after))

    def _require_intact(self, end: int, is_whole: bool) -> None:
        found_bytes = super().size_bytes or 0
        if found_bytes < (end if is_whole else self._size_bytes):
            raise StorageError(
                f"{self.path} was cut short while it was mapped: it has {found_bytes} bytes, not "
                f"{self._size_bytes}. Find what else changes it, then write the data again."
            )
        if not is_whole:
            raise StorageError(
                f"Cannot read {self.path}: a mapped page before byte offset {end} could not be "
                "fetched, because of an I/O error or because the file was being rewritten. "
                "Check the storage's health and its logs."
            )


def _explained(error: OSError) -> OSError:
    if error.errno in (errno.ENODEV, errno.EINVAL, errno.EPERM, errno.EACCES, *NOT_OFFERED):
        return Refusal(error.errno, "the mount does not offer mmap", _WITHOUT)
    if error.errno == errno.ENOMEM:
        advice = "Raise `ulimit -v` or vm.max_map_count, or read without mmap."
        return Refusal(error.errno, "the process has reached its limit of mapped memory", advice)
    return error
