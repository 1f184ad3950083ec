"""What a storage back end provides. Names are relative, with `/` between their parts."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Protocol

from msgspec import Struct

from storebench.errors import InputError
from storebench.results.records import CacheEvidence, StorageFacts

DEFAULT_REQUEST_BYTES = 2 << 20
"""One huge page. Smaller requests cost more Python, and larger ones outgrow the CPU's cache."""


def check_name(name: str) -> str:
    """Return `name`, unless it would lead out of the storage."""
    if name[:1] == "/" or "\0" in name or (".." in name and ".." in name.split("/")):
        raise InputError(
            f"{name!r} is not a name inside the storage. Use a relative name with no '..' in it."
        )
    return name


def defers_requests(backend: "Backend") -> bool:
    """Whether opening sends nothing, and writes are gathered into requests that are sent later.

    Such a back end has `count_retries(meter)`, and its sinks report through their `record`.
    """
    return getattr(backend, "defers_requests", False)


class Eviction(Struct, frozen=True):
    size_bytes: int
    resident_bytes: int | None
    """What the client still caches of the file, or None when that cannot be seen."""


class Sink(Protocol):
    """A file being written. Several threads may write to it at once."""

    def write(self, data: memoryview, offset: int) -> int:
        """Store some or all of `data` with one request, and return how many bytes."""

    def sync(self) -> None:
        """Return once everything written is durable."""

    def close(self) -> None: ...

    def abandon(self) -> None:
        """Give up after a failure, and release whatever the unfinished file holds."""


class Source(Protocol):
    """A file being read. Several threads may read from it at once."""

    @property
    def size_bytes(self) -> int | None:
        """None when the back end keeps no data."""

    def read(self, into: memoryview, offset: int) -> int:
        """Fill some or all of `into` with one request, and return how many bytes; 0 at the end."""

    def fetch(self, size_bytes: int, offset: int) -> bytes:
        """Like `read`, for a caller that wants new bytes and so should not pay for a copy."""

    def close(self) -> None: ...


class Backend(Protocol):
    """Faults are raised as OSError; a missing name is a FileNotFoundError."""

    location: str
    keeps_data: bool
    alignment_bytes: int
    """Writes start at multiples of this, and all but a file's last end at one."""

    def create(self, name: str, size_bytes: int | None) -> Sink:
        """Start a file, with any folders above it, replacing one of that name."""

    def open(self, name: str) -> Source: ...

    def size(self, name: str) -> int: ...

    def list(self, folder: str) -> Iterator[str]:
        """The names of all files below `folder`, at any depth, in no set order."""

    def remove(self, name: str) -> None: ...

    def rename(self, name: str, new_name: str) -> None:
        """Publish a file under another name, so that readers see all of it or none."""

    def prune(self, folder: str) -> None:
        """Remove `folder` if it is empty."""

    def evict(self, name: str) -> Eviction:
        """Drop a file from the client's cache."""

    def judge_cache(self, seen: CacheEvidence, read_bytes: int) -> CacheEvidence:
        """Fill in the state and reason for a window that read this much."""

    def facts(self, results_folder: str) -> StorageFacts:
        """Describe the storage without changing it."""

    def abandon_all(self) -> None:
        """Give up every unfinished upload of this process. Quick, and never raises."""

    def sweep(self, folder: str, is_ours: Callable[[str], bool]) -> int:
        """Abort and count our unfinished uploads. `is_ours` takes a name relative to `folder`."""

    def lock(self) -> AbstractContextManager[object]:
        """Keep other runs out, or raise StorageError naming the one that is in."""
