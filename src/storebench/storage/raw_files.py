"""Gives a position to reads and writes at offsets, so that `io` can buffer them."""

import errno
import io
import os
from typing import TYPE_CHECKING

from storebench.storage import buffers, lanes
from storebench.storage.backend import DEFAULT_REQUEST_BYTES
from storebench.storage.files import Reader

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

    from storebench.storage.standard_files import WritableFile


class _Cursor(io.RawIOBase):
    def __init__(self) -> None:
        self._position = 0
        self._lane = lanes.current()  # A library's native threads count toward this lane.

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        if whence == os.SEEK_CUR:
            offset += self._position
        elif whence == os.SEEK_END:
            offset += self._end()
        if offset < 0 or whence not in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END):
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = offset
        return offset

    def _end(self) -> int:
        raise NotImplementedError


class RawReader(_Cursor):
    """On storage that keeps no data the file is empty, or a reader would never find its end."""

    def __init__(self, file: Reader, keeps_data: bool) -> None:
        super().__init__()
        self._file, self._keeps_data = file, keeps_data

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        if not self._keeps_data:
            return 0
        lanes.stand_in(self._lane)
        count = self._file.read_into(memoryview(buffer), self._position)
        self._position += count
        return count

    def readall(self) -> bytes:
        data = self._file.read(self._position, None) if self._keeps_data else b""
        self._position += len(data)
        return data

    def _end(self) -> int:
        return self._file.size_bytes or 0


class RawWriter(_Cursor):
    def __init__(self, file: "WritableFile", can_seek: bool) -> None:
        super().__init__()
        self._file, self._can_seek = file, can_seek

    def writable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._can_seek

    def write(self, data: "ReadableBuffer", /) -> int:
        view = memoryview(data)
        lanes.stand_in(self._lane)
        self._file.write_at(view, self._position)
        self._position += view.nbytes
        return view.nbytes

    def _end(self) -> int:
        return self._file.end


class AlignedWriter(RawWriter):
    """Gathers writes of any size into whole blocks, in memory that direct I/O can take."""

    def __init__(self, file: "WritableFile", alignment_bytes: int) -> None:
        super().__init__(file, can_seek=False)
        self._alignment_bytes = alignment_bytes
        self._request_bytes = DEFAULT_REQUEST_BYTES + -DEFAULT_REQUEST_BYTES % alignment_bytes
        self._buffer = buffers.take(self._request_bytes)
        self._stored = 0

    def write(self, data: "ReadableBuffer", /) -> int:
        start = self._position % self._request_bytes
        part = memoryview(data)[: self._request_bytes - start]
        self._buffer[start : start + len(part)] = part
        self._position += len(part)
        if start + len(part) == self._request_bytes:
            self.drain()
        return len(part)

    def drain(self) -> None:
        """A last block that is not full stays, and is written again once it has grown."""
        if self._stored < self._position:
            offset = self._stored - self._stored % self._alignment_bytes
            start = offset % self._request_bytes
            lanes.stand_in(self._lane)
            self._file.write_at(self._buffer[start : start + self._position - offset], offset)
            self._stored = self._position

    def close(self) -> None:
        if not self.closed:
            buffers.give_back(self._buffer)
        super().close()
