"""Open files on a file system, buffered and direct."""

import errno
import mmap
import os
import stat
import threading
from contextlib import suppress
from typing import NamedTuple

from storebench.errors import StorageError
from storebench.storage import buffers, devices, ledger
from storebench.storage.faults import NOT_OFFERED, NoSync, Refusal
from storebench.storage.mounts import nearest_existing

_SMALLEST_BLOCK_BYTES = 4096
_BOUNCE_BYTES = 8 << 20
_NO_TRUNCATE = (
    "direct I/O pads a file's last block, and the mount cannot truncate the file to its true size",
    "Leave out --sb-direct, or add `-o sb_direct=false` if the workload uses it by default.",
)


def direct_alignment_bytes(location: str) -> int:
    """A device takes only whole sectors. Without one, as on Lustre, it may take whole pages."""
    sector_bytes = devices.sector_bytes(nearest_existing(location))
    return max(_SMALLEST_BLOCK_BYTES, sector_bytes or mmap.PAGESIZE)


def size_of(status: os.stat_result) -> int:
    if stat.S_ISDIR(status.st_mode):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    return status.st_size


class FileSource:
    __slots__ = ("_descriptor",)

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    @property
    def size_bytes(self) -> int:
        return size_of(os.fstat(self._descriptor))

    def read(self, into: memoryview, offset: int) -> int:
        return ledger.calls.preadv(self._descriptor, (into,), offset)

    def fetch(self, size_bytes: int, offset: int) -> bytes:
        return ledger.calls.pread(self._descriptor, size_bytes, offset)

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)


def plain_descriptor(source: object) -> int | None:
    """The descriptor of a plain buffered file, for compiled code or mmap. Otherwise None."""
    return source._descriptor if type(source) is FileSource else None


def direct_descriptor(source: object) -> int | None:
    """The same for a file that bypasses the page cache, and so takes only aligned reads."""
    return source._descriptor if type(source) is DirectSource else None


class FileSink:
    def __init__(self, descriptor: int, path: str) -> None:
        self._descriptor = descriptor
        self._path = path

    def write(self, data: memoryview, offset: int) -> int:
        return ledger.calls.pwrite(self._descriptor, data, offset)

    def sync(self) -> None:
        try:
            os.fsync(self._descriptor)
        except OSError as error:
            if error.errno in (errno.EINVAL, *NOT_OFFERED):
                raise NoSync(*error.args) from error
            raise

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)

    def abandon(self) -> None:
        with suppress(OSError):
            self.close()
        with suppress(OSError):
            os.unlink(self._path)


class DirectSource(FileSource):
    """Reads that are not aligned fetch the whole blocks around them."""

    __slots__ = ("_block_bytes", "_in_memory")

    def __init__(self, descriptor: int, block_bytes: int, in_memory: bool = False) -> None:
        self._descriptor, self._block_bytes, self._in_memory = descriptor, block_bytes, in_memory

    def read(self, into: memoryview, offset: int) -> int:
        if _is_aligned(into, offset, self._block_bytes):
            return super().read(into, offset)
        data = self.fetch(len(into), offset)
        into[: len(data)] = data
        return len(data)

    def fetch(self, size_bytes: int, offset: int) -> bytes:
        skip = offset % self._block_bytes
        length = min(_whole_blocks(skip + size_bytes, self._block_bytes), _BOUNCE_BYTES)
        bounce = buffers.take(length)
        try:
            count = super().read(bounce[:length], offset - skip)
            return bytes(bounce[skip : min(count, skip + size_bytes)])
        finally:
            buffers.give_back(bounce)


class DirectSink(FileSink):
    """The last block is padded to be written, and the padding is cut off before the sync."""

    def __init__(
        self, descriptor: int, path: str, block_bytes: int, in_memory: bool = False
    ) -> None:
        super().__init__(descriptor, path)
        self._block_bytes, self._in_memory = block_bytes, in_memory
        self._lock = threading.Lock()
        self._end = 0
        self._is_padded = False

    def write(self, data: memoryview, offset: int) -> int:
        end = offset + len(data)
        is_ragged = end % self._block_bytes != 0
        with self._lock:
            if offset % self._block_bytes or (is_ragged and end < self._end):
                raise StorageError(
                    f"Cannot write {len(data)} bytes at offset {offset} of {self._path}: direct "
                    f"I/O needs multiples of {self._block_bytes} bytes, except at the "
                    "file's end. Align the requests, or leave out --sb-direct."
                )
            self._end = max(self._end, end)
            self._is_padded |= is_ragged
        if _is_aligned(data, offset, self._block_bytes):
            return super().write(data, offset)
        count = min(len(data), _BOUNCE_BYTES)
        length = _whole_blocks(count, self._block_bytes)
        bounce = buffers.take(length)
        try:
            bounce[:count] = data[:count]
            bounce[count:length] = bytes(length - count)
            return min(super().write(bounce[:length], offset), count)
        finally:
            buffers.give_back(bounce)

    def sync(self) -> None:
        self._trim()
        super().sync()

    def close(self) -> None:
        try:
            self._trim()
        finally:
            super().close()

    def _trim(self) -> None:
        with self._lock:
            if self._is_padded:
                self._is_padded = False
                try:
                    os.ftruncate(self._descriptor, self._end)
                except OSError as error:
                    if error.errno in (errno.EPERM, *NOT_OFFERED):
                        raise Refusal(error.errno, *_NO_TRUNCATE) from error
                    raise


class BareFile(NamedTuple):
    descriptor: int
    block_bytes: int = 1
    is_copied: bool = True
    """Whether the calling thread's CPU moves the data, to or from the page cache."""


def bare_file(file: object) -> BareFile | None:
    """A source or a sink as compiled code can use it, unless a back end has extended it."""
    if type(file) is FileSource or type(file) is FileSink:
        return BareFile(file._descriptor)
    if type(file) is DirectSource or type(file) is DirectSink:
        return BareFile(file._descriptor, file._block_bytes, file._in_memory)
    return None


def _whole_blocks(size_bytes: int, block_bytes: int) -> int:
    return size_bytes + -size_bytes % block_bytes


def _is_aligned(buffer: memoryview, offset: int, block_bytes: int) -> bool:
    if buffer.readonly or not buffer:
        return False
    # No device asks more of the memory than that it starts on a block, or on a page.
    start = buffers.address_of(buffer) % min(block_bytes, mmap.PAGESIZE)
    return not (start or (len(buffer) | offset) % block_bytes)
