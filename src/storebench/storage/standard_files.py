"""What `Storage.open` and `Storage.create` give: binary files that any library takes.

They have no descriptor and no name, so a library cannot get around the meter. A call with an offset
goes straight to the back end. The others share a position and a buffer, made on first use.
"""

import io
import os
import weakref
from contextlib import suppress
from types import TracebackType
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from storebench.errors import StorageError
from storebench.storage.backend import Backend
from storebench.storage.files import Bytes, Reader, Writer
from storebench.storage.meter import Meter
from storebench.storage.raw_files import AlignedWriter, RawReader, RawWriter

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

READ_AHEAD_BYTES = 1 << 20
"""For direct I/O and object stores, where no kernel reads ahead."""

_ABSENT: Any = object()

Buffered = TypeVar("Buffered", io.BufferedReader, io.BufferedWriter)


class FileClosed(StorageError, ValueError):
    """A ValueError too, as Python's own files raise."""


class _StandardFile(io.BufferedIOBase, Generic[Buffered]):
    _buffered: Buffered | None = None
    _is_closed = False

    if TYPE_CHECKING:

        @property
        def path(self) -> str: ...

    @property
    def closed(self) -> bool:
        return self._is_closed

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        return self._stream().seek(offset, whence)

    def tell(self) -> int:
        return self._stream().tell()

    def close(self) -> None:
        self.__exit__(None, None, None)

    def __del__(self) -> None:
        if self._buffered is not None:
            self.close()

    def _stream(self) -> Buffered:
        if self._is_closed:
            raise FileClosed(f"{self.path} is closed. Use it inside its `with` block.")
        if self._buffered is None:
            # Weakly, so that a file which is dropped is closed at once. One thread's buffer wins.
            made: Buffered = vars(self).setdefault("_buffered", self._buffer(weakref.proxy(self)))
            return made
        return self._buffered

    def _buffer(self, file: Any) -> Buffered:
        raise NotImplementedError


class ReadableFile(Reader, _StandardFile[io.BufferedReader]):
    """What `storage.open` gives: a standard binary file whose requests are counted and timed.

    It is buffered like a file from Python's `open`. With direct I/O or in an object store, a small
    read fetches 1 MiB, and the bytes counted are those that the storage moved. There is no
    `fileno()`, so it cannot be mapped. On `null://` it reads as empty, except at an offset.

    Calls in a forked child, such as a `DataLoader`'s worker, count only as bytes, and only where
    the storage is a folder.
    """

    mode = "rb"

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(
        self, size: int | None = None, /, size_bytes: int | None = _ABSENT, *, offset: int = _ABSENT
    ) -> bytes:
        """`read(size)` reads that many bytes from the position, as in any file.

        `read(offset, size_bytes)` and `read(offset=)` read at `offset`. They are not buffered, and
        do not move the position.
        """
        if size_bytes is _ABSENT and offset is _ABSENT:
            return self._stream().read(size)
        start = (size or 0) if offset is _ABSENT else offset
        return Reader.read(self, start, None if size_bytes is _ABSENT else size_bytes)

    def read1(self, size: int = -1, /) -> bytes:
        return self._stream().read1(size)

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        return self._stream().readinto(buffer)

    def readline(self, size: int | None = -1, /) -> bytes:
        return self._stream().readline(size)

    def peek(self, size: int = 0, /) -> bytes:
        return self._stream().peek(size)

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        if not self._is_closed:
            self._is_closed = True
            Reader.__exit__(self, kind, error, traceback)

    def _buffer(self, file: Any) -> io.BufferedReader:
        is_bare = self._defers or self._backend.alignment_bytes > 1
        raw = RawReader(file, self._backend.keeps_data)
        return io.BufferedReader(raw, READ_AHEAD_BYTES if is_bare else io.DEFAULT_BUFFER_SIZE)


class WritableFile(Writer, _StandardFile[io.BufferedWriter]):
    """What `storage.create` gives: a standard binary file whose requests are counted and timed.

    If its `with` block raises, the file is removed. It cannot be read, mapped or truncated.
    """

    mode = "wb"

    def __init__(
        self, backend: Backend, meter: Meter, name: str, size_bytes: int | None, in_order: bool
    ) -> None:
        Writer.__init__(self, backend, meter, name, size_bytes)
        self._in_order = in_order
        self.end = 0

    def writable(self) -> bool:
        return True

    def seekable(self) -> bool:
        """False in an object store, with direct I/O, or on a mount that refuses random writes.

        `zipfile` and `numpy.savez` then write in order.
        """
        # An upload cannot go back, nor can direct I/O rewrite a part of a block.
        return not (self._in_order or self._defers or self._backend.alignment_bytes > 1)

    def write(self, data: Bytes, offset: int | None = None) -> int:  # type: ignore[override]
        """Store all of `data` at the position, or at `offset`, which leaves the position alone."""
        if offset is None:
            return self._stream().write(data)
        if self._buffered is not None:
            self._drain()
        return self.write_at(data, offset)

    def write_at(self, data: Bytes, offset: int) -> int:
        """Past the buffer."""
        Writer.write(self, data, offset)
        if size_bytes := memoryview(data).nbytes:
            self.end = max(self.end, offset + size_bytes)
        return size_bytes

    def flush(self) -> None:
        """Pass on what the back end can take so far. Only `sync` makes it durable."""
        if self._buffered is not None or self._is_closed:
            self._stream().flush()

    def sync(self) -> None:
        """Return once everything written is durable. Closing the file does not do this."""
        self._drain()
        Writer.sync(self)

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        if self._is_closed:
            if kind is not None:  # A wrapper, such as a text file, closed it on its way out.
                with suppress(OSError):
                    self._backend.remove(self._name)
            return
        try:
            if kind is None and self._buffered is not None:
                self._drain()
        except BaseException:
            self._sink.abandon()
            raise
        finally:
            self._is_closed = True
            if self._buffered is not None:
                self._buffered.raw.close()  # Whatever the buffer still holds is dropped.
        Writer.__exit__(self, kind, error, traceback)

    def _drain(self) -> None:
        self.flush()
        if self._buffered is not None and isinstance(self._buffered.raw, AlignedWriter):
            self._buffered.raw.drain()

    def _buffer(self, file: Any) -> io.BufferedWriter:
        if (alignment_bytes := self._backend.alignment_bytes) > 1:
            return io.BufferedWriter(AlignedWriter(file, alignment_bytes))
        return io.BufferedWriter(RawWriter(file, self.seekable()))
