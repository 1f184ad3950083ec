"""The storage as workloads see it. Every completed call is counted as one operation."""

import builtins
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from time import perf_counter_ns
from typing import Literal, TypeVar, get_args

from storebench.errors import InputError, unknown
from storebench.storage import transfer
from storebench.storage.backend import DEFAULT_REQUEST_BYTES, Backend, check_name, defers_requests
from storebench.storage.faults import refused
from storebench.storage.files import Bytes, Reader, Writer, path_of
from storebench.storage.meter import Meter
from storebench.storage.payload_files import PayloadFiles
from storebench.storage.request_runs import CHECKS, WRITE_PAYLOAD, warm_up_overlap
from storebench.storage.s3_access import S3Access
from storebench.storage.standard_files import ReadableFile, WritableFile
from storebench.storage.whole_files import WholeFiles, whole_files

Verify = Literal["all", "sample", "none"]

MAX_STREAMS = 256
MAX_REQUEST_BYTES = 1 << 30
UNCOMMITTED = ".storebench-tmp"
"""Ends the name of a folder that is to be renamed. Payload there is that of the name to come."""

_VERIFY_CHOICES = get_args(Verify)

T = TypeVar("T")


class Storage:
    """The storage under test: the `storage` fixture, and `rank.storage`.

    Names are relative to its folder, with `/` between their parts. Any number of threads may call
    it at once. Faults are raised as StorageError.

    Your workload writes to `.storebench-work/WORKLOAD/`. Your own files in `WORKLOAD/` are listed
    and read as if they were there too, through any symbolic links, and are never changed. A written
    file hides yours of the same name. Finding one of yours first costs a failed lookup in the other
    folder, which is part of the measured time.
    """

    def __init__(
        self, backend: Backend, meter: Meter | None = None, folder: str = "", in_order: bool = False
    ) -> None:
        """`in_order` marks a mount that was found to refuse random writes."""
        self._backend, self._in_order = backend, in_order
        self._meter = meter or Meter()
        self._prefix = _as_prefix(folder)
        self._defers = defers_requests(backend)
        if meter and self._defers:
            backend.count_retries(meter)  # type: ignore[attr-defined]

    @property
    def location(self) -> str:
        """The folder's full path or URL."""
        if not self._prefix:
            return self._backend.location
        return path_of(self._backend, self._prefix[:-1])

    @property
    def keeps_data(self) -> bool:
        """False on null://, where writes and reads succeed but no file exists."""
        return self._backend.keeps_data

    @property
    def alignment_bytes(self) -> int:
        """Requests at multiples of this need no extra copy."""
        return self._backend.alignment_bytes

    def s3_access(self) -> S3Access | None:
        """On a rank with `s3://` storage, what a library's own client needs. Otherwise None."""
        try:
            found: S3Access | None = getattr(self._backend, "s3_access", lambda: None)()
        except OSError as error:
            raise refused("reach", self.location, error) from error
        return found

    def at(self, folder: str) -> "Storage":
        """The same storage, with names that are relative to `folder`."""
        prefix = self._prefix + _as_prefix(folder)
        return type(self)(self._backend, self._meter, prefix, self._in_order)

    def open(self, name: str) -> ReadableFile:
        """Open `name` for reading, as a standard binary file. Closing it counts one operation."""
        return ReadableFile(self._backend, self._meter, self._full(name))

    def create(self, name: str, size_bytes: int | None = None) -> WritableFile:
        """Open `name` for writing, as a standard binary file. `size_bytes` is only a hint."""
        full_name = self._full(name)
        return WritableFile(self._backend, self._meter, full_name, size_bytes, self._in_order)

    def reader(self, name: str) -> Reader:
        """Like `open`, for reads at offsets alone, which saves some microseconds for each file."""
        return Reader(self._backend, self._meter, self._full(name))

    def writer(self, name: str, size_bytes: int | None = None) -> Writer:
        """Like `create`, for writes at offsets alone."""
        return Writer(self._backend, self._meter, self._full(name), size_bytes)

    def write(self, name: str, data: Bytes, *, sync: bool = True) -> None:
        """Make the file `name` of `data`, with any folders above it, replacing an older one.

        With `sync`, the file is durable when the call returns.
        """
        self._write(name, memoryview(data).cast("B"), sync)

    def read(self, name: str, offset: int = 0, size_bytes: int | None = None) -> bytes:
        """Read the file `name` from `offset`, up to its end or for at most `size_bytes`."""
        with Reader(self._backend, self._meter, self._full(name)) as file:
            return file.read(offset, size_bytes)

    def write_payload(
        self,
        name: str,
        size_bytes: int,
        *,
        seed: str = "",
        streams: int = 1,
        request_bytes: int = DEFAULT_REQUEST_BYTES,
        sync: bool = True,
    ) -> None:
        """Make a file of incompressible data, which `read_payload` can verify.

        The data depends only on `seed` and `name`, not on the folder, the rank or the run. Equal
        data flatters storage that deduplicates, so pass a new seed for each write of a name. Use
        `folder.id`, or `folder.seeds` for repeats, and add `rank.index` if ranks write the same
        name in folders of their own.

        Args:
            name: The file to make or replace.
            size_bytes: Its size.
            seed: Any text.
            streams: How many threads write parts of the file at once.
            request_bytes: The size of each write request.
            sync: Whether to wait until the file is durable.
        """
        self._check_transfer(size_bytes, streams, request_bytes)
        seed = _file_seed(seed, name)
        if 0 < size_bytes <= request_bytes and (whole := self._whole_files()):
            whole.move_payload(name, size_bytes, seed, WRITE_PAYLOAD, sync)
            return
        with self.writer(name, size_bytes) as file:
            start_ns = perf_counter_ns()
            used = transfer.write_payload(
                file, seed, size_bytes, streams, request_bytes, self._in_order
            )
            self._meter.record_streams(used, perf_counter_ns() - start_ns)
            if sync:
                file.sync()

    def read_payload(
        self,
        name: str,
        size_bytes: int,
        *,
        seed: str = "",
        streams: int = 4,
        request_bytes: int = DEFAULT_REQUEST_BYTES,
        verify: Verify = "all",
    ) -> None:
        """Read a file that `write_payload` made, and raise StorageError if it has changed.

        Args:
            name: The name that it was written with.
            size_bytes: The size that it was written with.
            seed: The seed that it was written with.
            streams: How many threads read parts of the file at once.
            request_bytes: The size of each read request.
            verify: Whether to check all of the data, a sixteenth of every request, or none.
        """
        self._check_transfer(size_bytes, streams, request_bytes)
        if verify not in _VERIFY_CHOICES:
            raise unknown("way to verify", str(verify), _VERIFY_CHOICES)
        seed = _file_seed(seed, name)
        if 0 < size_bytes <= request_bytes and (whole := self._whole_files()):
            whole.move_payload(name, size_bytes, seed, CHECKS[verify], sync=False)
            return
        with self.reader(name) as file:
            start_ns = perf_counter_ns()
            used = transfer.read_payload(file, seed, size_bytes, streams, request_bytes, verify)
            self._meter.record_streams(used, perf_counter_ns() - start_ns)

    @contextmanager
    def open_payloads(self, sizes: Mapping[str, int], *, seed: str = "") -> Iterator[PayloadFiles]:
        """Open files that `write_payload` made with `seed`, for scattered reads in a `with` block.

        `sizes` gives each file's size by its name. The files are numbered from 0 in that order.
        """
        with ExitStack() as stack:
            files = [
                (stack.enter_context(self.reader(name)), _file_seed(seed, name), size_bytes)
                for name, size_bytes in sizes.items()
            ]
            yield PayloadFiles(files, self._meter, self.alignment_bytes)

    def warm_up(self, *, streams: int = 4, request_bytes: int = DEFAULT_REQUEST_BYTES) -> None:
        """Prepare for payloads before a timed block, so that its first call is not slower.

        It loads the code, and readies `streams` threads with buffers of `request_bytes`. It does no
        I/O.
        """
        self._check_transfer(0, streams, request_bytes)
        warm_up_overlap(self._backend, request_bytes)
        transfer.warm_up(streams, request_bytes)

    def size(self, name: str) -> int:
        """The size of the file `name`, in bytes."""
        return self._request("stat", "find", self._backend.size, self._full(name))

    def exists(self, name: str) -> bool:
        """Whether there is a file called `name`. A folder does not count."""
        return self._request("stat", "find", self._is_file, self._full(name))

    def list(self, folder: str = "") -> builtins.list[str]:
        """The sorted names of all files below `folder`, at any depth, as `read` takes them."""
        full_folder = (self._prefix + _as_prefix(folder)).removesuffix("/")
        return self._request("list", "list", self._names_below, full_folder)

    def remove(self, name: str) -> None:
        """Remove the file `name`."""
        self._request("remove", "remove", self._backend.remove, self._full(name))

    def rename(self, name: str, new_name: str) -> None:
        """Give the file `name` a `new_name`, so that readers see all of it or none."""
        target = self._full(new_name)
        self._request(
            "rename", "rename", lambda full: self._backend.rename(full, target), self._full(name)
        )

    def evict(self, name: str) -> None:
        """Drop the file `name` from this host's cache, so that the next read of it can be cold."""
        full_name = self._full(name)
        try:
            self._meter.record_eviction(self._backend.evict(full_name))
        except OSError as error:
            raise refused("read", path_of(self._backend, full_name), error) from error
        self._meter.record_operation()

    def _whole_files(self) -> WholeFiles | None:
        return whole_files(self._backend, self._meter, self._prefix)

    def _write(self, name: str, data: memoryview, sync: bool, payload_ns: int = 0) -> None:
        with self.writer(name, len(data)) as file:
            file.payload_ns = payload_ns
            file.write(data, 0)
            if sync:
                file.sync()

    def _prune(self, folder: str) -> None:
        """Remove a folder if it is empty."""
        self._backend.prune(self._full(folder))

    def _full(self, name: str) -> str:
        # The back end checks the rest; the prefix would hide a leading slash from it.
        return check_name(name) if name[:1] == "/" else self._prefix + name

    def _request(self, kind: str, action: str, call: Callable[[str], T], full_name: str) -> T:
        start_ns = perf_counter_ns()
        try:
            result = call(full_name)
        except OSError as error:
            raise refused(action, path_of(self._backend, full_name), error) from error
        self._meter.record(kind, perf_counter_ns() - start_ns)
        self._meter.record_operation()
        return result

    def _is_file(self, full_name: str) -> bool:
        try:
            self._backend.size(full_name)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return False
        return True

    def _names_below(self, full_folder: str) -> builtins.list[str]:
        return sorted(name[len(self._prefix) :] for name in self._backend.list(full_folder))

    def _check_transfer(self, size_bytes: int, streams: int, request_bytes: int) -> None:
        """Refuse a size, a number of streams or a request that this storage cannot use."""
        if size_bytes < 0:
            raise InputError(f"A file cannot have {size_bytes} bytes. Use 0 or more.")
        if not 1 <= streams <= MAX_STREAMS:
            raise InputError(f"Cannot use {streams} streams. Use 1 to {MAX_STREAMS}.")
        if not 1 <= request_bytes <= MAX_REQUEST_BYTES:
            raise InputError(
                f"Cannot use requests of {request_bytes} bytes. Use 1 to {MAX_REQUEST_BYTES}."
            )
        if request_bytes % self._backend.alignment_bytes:
            raise InputError(
                f"Requests of {request_bytes} bytes are not aligned for {self.location}. "
                f"Use a multiple of {self._backend.alignment_bytes}."
            )


def _as_prefix(folder: str) -> str:
    return "".join(f"{part}/" for part in check_name(folder).split("/") if part not in ("", "."))


def _file_seed(seed: str, name: str) -> str:
    return f"{seed}\0{name.replace(f'{UNCOMMITTED}/', '/')}"
