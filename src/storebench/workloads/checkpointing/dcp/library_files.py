"""Gives DCP the storage as its file system, so that each request is timed and counted."""

import io
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath

from torch.distributed.checkpoint import CheckpointException
from torch.distributed.checkpoint.filesystem import FileSystem

from storebench.errors import StorageError, StorebenchError
from storebench.storage import lanes
from storebench.storage.raw_files import RawReader, RawWriter
from storebench.storage.storage import Storage
from storebench.workloads.checkpointing.dcp.files import METADATA
from storebench.workloads.checkpointing.dcp.requests import buffer_bytes


class MeteredFiles(FileSystem):  # type: ignore[misc]
    """One checkpoint's files, buffered as Python's `open` would buffer them."""

    def __init__(self, sizes: dict[str, int], sync: bool = False) -> None:
        """The size of each file that is written is put into `sizes`."""
        self._sizes, self._sync = sizes, sync
        self._is_open = threading.Event()
        self._failure: BaseException | None = None

    @contextmanager
    def opened_in(self, storage: Storage, action: str) -> Iterator[None]:
        """Wrap the library's call, in the timed block. A background save waits for this."""
        self._storage, self._lane = storage, lanes.own()
        self._is_open.set()
        try:
            yield
        except CheckpointException as error:  # It gathers the exceptions of all ranks.
            self._failure = self._failure or next(iter(error.failures.values()))[0]
        if isinstance(cause := self._failure, StorebenchError):
            raise cause
        if cause:
            said = re.split(r"\. This is |; rank local |\n", f"{type(cause).__name__}: {cause}")[0]
            raise StorageError(
                f"PyTorch could not {action} {storage.location}: {said.rstrip('.')}. "
                "Check the storage's health, then write the checkpoints again."
            ) from cause

    def mkdir(self, path: PurePath) -> None:
        """A save's first call. The storage makes the folder with the first file."""
        self._is_open.wait()
        if lanes.own() is not self._lane:  # The library's thread works for the block from now on.
            lanes.own().parent = self._lane

    @contextmanager
    def create_stream(self, path: PurePath, mode: str) -> Iterator[io.IOBase]:
        """Keeps any failure: DCP drops that of a writing thread, and goes on to commit."""
        try:
            with self._stream(path, mode) as stream:
                yield stream
        except Exception as error:
            cause = _storage_fault(error) or error
            # When the metadata is damaged, DCP looks for a rank's own, which is never written.
            if path.name == METADATA or not path.name.endswith(METADATA):
                self._failure = self._failure or cause
            raise cause from None

    @contextmanager
    def _stream(self, path: PurePath, mode: str) -> Iterator[io.IOBase]:
        if mode == "rb":
            with self._storage.reader(path.name) as source:
                yield io.BufferedReader(RawReader(source, True), buffer_bytes(source.path))
            return
        with self._storage.create(path.name) as file:
            with io.BufferedWriter(RawWriter(file, True), buffer_bytes(file.path)) as stream:
                yield stream
            if self._sync:  # The library would need a descriptor to do it.
                file.sync()
        self._sizes[path.name] = file.end

    def exists(self, path: PurePath) -> bool:
        return self._storage.exists(path.name)

    def rename(self, path: PurePath, new_path: PurePath) -> None:
        self._storage.rename(path.name, new_path.name)
        self._sizes[new_path.name] = self._sizes.pop(path.name)

    def rm_file(self, path: PurePath) -> None:
        self._storage.remove(path.name)


def _storage_fault(error: BaseException | None) -> StorebenchError | None:
    """After a failed write, `torch.save` raises an error of its own that hides the cause."""
    if error is None or isinstance(error, StorebenchError):
        return error
    return _storage_fault(error.__context__)
