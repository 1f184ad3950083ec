"""Open files whose requests are metered, continued when short, and explained when they fail."""

from time import perf_counter_ns
from types import TracebackType
from typing import Self

from storebench.errors import InputError
from storebench.storage.backend import Backend, defers_requests
from storebench.storage.faults import TAKES_NO_MORE, NoSync, refused
from storebench.storage.meter import Meter

Bytes = bytes | bytearray | memoryview

_SMALL_READ_BYTES = 16 << 20
"""A larger read asks for the file's size first, so as not to allocate more than it holds."""


def path_of(backend: Backend, name: str) -> str:
    """The name as users should see it."""
    return f"{backend.location.removesuffix('/')}/{name}"


class _MeteredFile:
    _backend: Backend
    _name: str

    @property
    def path(self) -> str:
        return path_of(self._backend, self._name)

    def __enter__(self) -> Self:
        return self

    def _negative(self, value: int) -> InputError:
        return InputError(f"Offsets and sizes in {self.path} must be 0 or more, not {value}.")


class Reader(_MeteredFile):
    """A file open for reading, by any number of threads. Its `with` block is one operation."""

    def __init__(self, backend: Backend, meter: Meter, name: str) -> None:
        self._backend, self._meter, self._name = backend, meter, name
        self._defers = defers_requests(backend)
        self.payload_ns = self.verified_bytes = 0
        start_ns = perf_counter_ns()
        try:
            self._source = backend.open(name)
        except OSError as error:
            raise refused("read", self.path, error) from error
        if not self._defers:
            meter.record("open", perf_counter_ns() - start_ns)

    @property
    def size_bytes(self) -> int | None:
        """The size of the file, or None on storage that keeps no data."""
        try:
            return self._source.size_bytes
        except OSError as error:
            raise refused("read", self.path, error) from error

    def read(self, offset: int = 0, size_bytes: int | None = None) -> bytes:
        """This many bytes, or fewer at the end of the file; by default all the rest."""
        if offset < 0 or (size_bytes or 0) < 0:
            raise self._negative(min(offset, size_bytes or 0))
        parts = []
        if size_bytes is None and self._defers:  # The first read tells the size for nothing.
            parts.append(self.read(offset, _SMALL_READ_BYTES))
            offset += _SMALL_READ_BYTES
        if size_bytes is None or size_bytes > _SMALL_READ_BYTES:
            size_bytes = self._clip(offset, size_bytes)
        while size_bytes > 0:
            start_ns = perf_counter_ns()
            try:
                data = self._source.fetch(size_bytes, offset)
            except OSError as error:
                raise refused("read", self.path, error) from error
            count = len(data)
            self._meter.record("read", perf_counter_ns() - start_ns, count)
            parts.append(data)
            if count in (size_bytes, 0):
                break
            offset += count
            size_bytes = self._clip(offset, size_bytes - count)
        return b"".join(parts)

    def read_into(self, buffer: bytearray | memoryview, offset: int = 0) -> int:
        """Fill `buffer` and return the count, which is smaller only at the end of the file."""
        if offset < 0:
            raise self._negative(offset)
        rest = memoryview(buffer).cast("B")
        filled = 0
        while rest:
            start_ns = perf_counter_ns()
            try:
                count = self._source.read(rest, offset + filled)
            except OSError as error:
                raise refused("read", self.path, error) from error
            self._meter.record("read", perf_counter_ns() - start_ns, count)
            filled += count
            if count in (len(rest), 0):
                break
            rest = rest[count : count + self._clip(offset + filled, len(rest) - count)]
        return filled

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        start_ns = perf_counter_ns()
        try:
            self._source.close()
        except OSError as failure:
            if kind is None:
                raise refused("close", self.path, failure) from failure
        if kind is None:
            if not self._defers:
                self._meter.record("close", perf_counter_ns() - start_ns)
            self._meter.record_operation(self.payload_ns, self.verified_bytes)

    def _clip(self, offset: int, size_bytes: int | None) -> int:
        file_bytes = self.size_bytes
        if file_bytes is None:
            return size_bytes or 0
        rest_bytes = max(file_bytes - offset, 0)
        return rest_bytes if size_bytes is None else min(size_bytes, rest_bytes)


class Writer(_MeteredFile):
    """A new file, written by any number of threads. Its `with` block is one operation.

    The file is removed if the block raises.
    """

    def __init__(self, backend: Backend, meter: Meter, name: str, size_bytes: int | None) -> None:
        self._backend, self._meter, self._name = backend, meter, name
        self._defers = defers_requests(backend)
        self.payload_ns = 0
        start_ns = perf_counter_ns()
        try:
            self._sink = backend.create(name, size_bytes)
        except OSError as error:
            raise refused("write", self.path, error) from error
        if self._defers:
            self._sink.record = meter.record  # type: ignore[attr-defined]
        else:
            meter.record("open", perf_counter_ns() - start_ns)

    def write(self, data: Bytes, offset: int) -> None:
        """Store all of `data` at `offset`."""
        if offset < 0:
            raise self._negative(offset)
        rest = memoryview(data).cast("B")
        while rest:
            start_ns = perf_counter_ns()
            try:
                count = self._sink.write(rest, offset)
                if not count:
                    raise OSError(*TAKES_NO_MORE)
            except OSError as error:
                raise refused("write", self.path, error) from error
            if not self._defers:
                self._meter.record("write", perf_counter_ns() - start_ns, count)
            rest = rest[count:]
            offset += count

    def sync(self) -> None:
        """Return once everything written is durable. Closing the file does not do this.

        On a mount that has no fsync, the file is counted as unsynced, and the result says so.
        """
        start_ns, kind = perf_counter_ns(), "fsync"
        try:
            self._sink.sync()
        except NoSync:
            kind = "unsynced"
        except OSError as error:
            raise refused("sync", self.path, error) from error
        self._meter.record(kind, perf_counter_ns() - start_ns)

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        if kind is not None:
            self._sink.abandon()
            return
        start_ns = perf_counter_ns()
        try:
            self._sink.close()
        except OSError as failure:
            self._sink.abandon()
            raise refused("write", self.path, failure) from failure
        if not self._defers:
            self._meter.record("close", perf_counter_ns() - start_ns)
        self._meter.record_operation(self.payload_ns)
