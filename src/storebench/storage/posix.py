"""The back end for a folder on any mounted file system."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import cached_property, partial

from storebench.errors import StorageError
from storebench.results.records import CacheEvidence, StorageFacts
from storebench.storage import headway
from storebench.storage.backend import Eviction, Sink, Source, check_name
from storebench.storage.cache import IN_MEMORY
from storebench.storage.cache_witness import CacheWitness
from storebench.storage.faults import NO_INODES, NOT_OFFERED, Refusal
from storebench.storage.locks import LOCK_NAME
from storebench.storage.locks.folder import lock_folder
from storebench.storage.mounts import Mount, mount_of, nearest_existing
from storebench.storage.posix_files import (
    DirectSink,
    DirectSource,
    FileSink,
    FileSource,
    direct_alignment_bytes,
    size_of,
)

# Writing through a link would overwrite a file that storebench did not make.
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW


class PosixBackend:
    keeps_data = True

    def __init__(self, location: str, *, direct: bool = False, rank: int = 0) -> None:
        self.location = location
        self.alignment_bytes = block_bytes = direct_alignment_bytes(location) if direct else 1
        self._root = os.path.join(location, "")
        self._direct = os.O_DIRECT if direct else 0
        self._source: Callable[[int], Source] = FileSource
        self._sink: Callable[[int, str], Sink] = FileSink
        self.bypasses_cpu = direct and self._mount.filesystem not in IN_MEMORY
        """Whether something other than the calling thread moves the data."""
        if direct:
            in_memory = not self.bypasses_cpu
            self._source = partial(DirectSource, block_bytes=block_bytes, in_memory=in_memory)
            self._sink = partial(DirectSink, block_bytes=block_bytes, in_memory=in_memory)
        self._witness = CacheWitness(location, direct)

    def create(self, name: str, size_bytes: int | None) -> Sink:
        path = self._path(name)
        try:
            return self._sink(self._create(path), path)
        except OSError as error:
            raise with_cause(path, error) from None

    def open(self, name: str) -> Source:
        self.note_read(path := self._root + check_name(name))
        return self._source(self._open(path, os.O_RDONLY))

    def note_read(self, path: str) -> None:
        """The cache's evidence covers the mounts of the files that were read."""
        self._witness.files.append(path)

    def size(self, name: str) -> int:
        return size_of(os.stat(self._path(name)))

    def list(
        self, folder: str, on_link: Callable[[str], None] = lambda name: None
    ) -> Iterator[str]:
        """`on_link` gets each link that leads to no file. None of them is entered."""
        pending = [os.path.join(check_name(folder), "")]
        while pending:
            prefix = pending.pop()
            headway.note()
            try:
                entries = os.scandir(self._root + prefix)
            except FileNotFoundError:
                continue
            except PermissionError:
                if prefix != "lost+found/":  # It is root's, at the top of many a mount.
                    raise
                continue
            with entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{prefix}{entry.name}/")
                    elif _is_file(entry):
                        if not entry.name.startswith(LOCK_NAME):
                            yield prefix + entry.name
                    elif entry.is_symlink():
                        on_link(prefix + entry.name)

    def remove(self, name: str) -> None:
        os.unlink(self._path(name))

    def rename(self, name: str, new_name: str) -> None:
        path, new_path = self._path(name), self._path(new_name)
        try:
            os.replace(path, new_path)
        except FileNotFoundError:
            if not os.path.lexists(path):
                raise
            os.makedirs(os.path.dirname(new_path), exist_ok=True)
            os.replace(path, new_path)

    def prune(self, folder: str) -> None:
        with suppress(OSError):
            os.rmdir(self._path(folder))

    def evict(self, name: str) -> Eviction:
        return self._witness.evict(self._path(name))

    def judge_cache(self, seen: CacheEvidence, read_bytes: int) -> CacheEvidence:
        return self._witness.judge(seen, read_bytes)

    def facts(self, results_folder: str) -> StorageFacts:
        folder = nearest_existing(self.location)
        space = _space(folder)
        results_device = os.stat(nearest_existing(results_folder)).st_dev
        return StorageFacts(
            kind="posix",
            filesystem=self._mount.filesystem,
            # Some FUSE file systems and ramfs report no size at all, and btrfs no inodes.
            free_bytes=space.f_bavail * space.f_frsize if space and space.f_blocks else None,
            free_inodes=space.f_ffree if space and space.f_files and space.f_ffree >= 0 else None,
            shares_results_filesystem=os.stat(folder).st_dev == results_device,
        )

    def abandon_all(self) -> None:
        pass

    def sweep(self, folder: str, is_ours: Callable[[str], bool]) -> int:
        return 0

    def lock(self) -> AbstractContextManager[object]:
        return lock_folder(self.location)

    @cached_property
    def _mount(self) -> Mount:
        return mount_of(nearest_existing(self.location))

    def _path(self, name: str) -> str:
        return self._root + check_name(name)

    def _create(self, path: str) -> int:
        try:
            return self._open(path, _CREATE)
        except OSError as error:
            make_way(path, error)
        return self._open(path, _CREATE)

    def _open(self, path: str, flags: int) -> int:
        try:
            return os.open(path, flags | self._direct, 0o666)
        except OSError as error:
            if not self._direct or error.errno != errno.EINVAL:
                raise
            if os.path.isdir(path):
                raise OSError(errno.EISDIR, os.strerror(errno.EISDIR)) from error
            with suppress(OSError):  # Linux makes the file before it refuses the flag.
                if flags & os.O_CREAT and not os.path.getsize(path):
                    os.unlink(path)
            raise StorageError(
                f"Cannot open {path}: {self._mount.filesystem or 'its file system'} has no "
                "direct I/O. Leave out --sb-direct, or choose another storage. "
                "Add `-o sb_direct=false` if the workload uses it by default."
            ) from error


def make_way(path: str, error: OSError) -> None:
    """Remove the cause of a failed create so that it can be tried again, or raise the error."""
    if isinstance(error, FileNotFoundError):
        os.makedirs(os.path.dirname(path), exist_ok=True)
    elif error.errno in (errno.EPERM, *NOT_OFFERED) and os.path.isfile(path):
        os.unlink(path)  # A gateway to an object store may delete what it would not overwrite.
    else:
        raise error


def with_cause(path: str, error: OSError) -> OSError:
    """The error of a file that could not be created, or one that says that inodes are lacking."""
    is_lacking = error.errno == errno.ENOSPC and _lacks_inodes(path)
    return Refusal(errno.ENOSPC, *NO_INODES) if is_lacking else error


def _is_file(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_file()
    except OSError:
        if entry.is_symlink():  # It leads to itself, or to where this user may not look.
            return False
        raise


def _space(folder: str) -> os.statvfs_result | None:
    with suppress(OSError):
        return os.statvfs(folder)
    return None


def _lacks_inodes(path: str) -> bool:
    space = _space(nearest_existing(path))
    return bool(space and space.f_files and space.f_bavail and not space.f_ffree)
