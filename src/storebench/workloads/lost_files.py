"""Finds out, after the clock has stopped, whether a writer still has the files that it wrote."""

import errno
from collections.abc import Callable, Iterable, Iterator

from storebench.errors import StorageError
from storebench.storage.storage import Storage
from storebench.storage.streams import run_streams

FilesOf = Callable[[int], Iterable[tuple[str, int]]]
"""The names and sizes of the files that a number stands for."""

_THREADS = 4


def confirm_files(storage: Storage, numbers: range, files_of: FilesOf) -> None:
    """Raise StorageError unless every file is there with its size."""

    def confirm(share: Iterator[int]) -> None:
        for number in share:
            for name, size_bytes in files_of(number):
                if (found_bytes := _size_on_server(storage, name)) != size_bytes:
                    raise _lost(f"{storage.location}/{name}", found_bytes, size_bytes)

    if storage.keeps_data:
        run_streams(confirm, numbers, _THREADS)


def _size_on_server(storage: Storage, name: str) -> int | None:
    """An NFS or FUSE client may answer `stat` from its cache, but it passes an open on."""
    try:
        with storage.open(name) as file:
            return file.size_bytes
    except StorageError as error:
        cause = error.__cause__
        is_stale = isinstance(cause, OSError) and cause.errno == errno.ESTALE
        if is_stale or isinstance(cause, FileNotFoundError | NotADirectoryError):
            return None
        raise


def _lost(path: str, found_bytes: int | None, size_bytes: int) -> StorageError:
    fate = "is gone" if found_bytes is None else f"has {found_bytes} bytes, not {size_bytes}"
    return StorageError(
        f"{path} was written by this run, and now {fate}: something else removed or changed it "
        "during the run. Make sure that no other run, `storebench clean` or purge uses this "
        "folder, from any host, then run again."
    )
