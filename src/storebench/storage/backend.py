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
    """Return `name`, or raise InputError if it would lead out of the storage."""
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
    """What `Backend.evict` achieved."""

    size_bytes: int
    """The size of the file."""
    resident_bytes: int | None
    """What the client still caches of the file, or None when that cannot be seen."""


class Sink(Protocol):
    """A file being written. Several threads may write to it at once."""

    def write(self, data: memoryview, offset: int) -> int:
        """Store some or all of `data` at `offset` with one request, and return how many bytes."""

    def sync(self) -> None:
        """Return once everything written is durable."""

    def close(self) -> None:
        """Finish the file, so that it can be read."""

    def abandon(self) -> None:
        """Give up after a failure, and release whatever the unfinished file holds."""


class Source(Protocol):
    """A file being read. Several threads may read from it at once."""

    @property
    def size_bytes(self) -> int | None:
        """The size of the file, or None if the back end keeps no data."""

    def read(self, into: memoryview, offset: int) -> int:
        """Fill some or all of `into` from `offset` with one request.

        Return how many bytes were read, which is 0 at the end of the file.
        """

    def fetch(self, size_bytes: int, offset: int) -> bytes:
        """Like `read`, but return up to `size_bytes` from `offset` as new bytes, with no copy."""

    def close(self) -> None:
        """Release whatever the open file holds."""


class Backend(Protocol):
    """A kind of storage. Many threads call it at once, and storebench times each call.

    Names are relative, with `/` between their parts. Raise faults as OSError, and a missing name as
    FileNotFoundError.
    """

    location: str
    """The storage's URL, as messages show it."""
    keeps_data: bool
    """False if what is written cannot be read back, so that nothing is verified."""
    alignment_bytes: int
    """Writes start at multiples of this, and all but a file's last end at one."""

    def create(self, name: str, size_bytes: int | None) -> Sink:
        """Start the file `name`, with any folders above it, replacing an older one.

        `size_bytes` is the size that it is expected to reach, if that is known.
        """

    def open(self, name: str) -> Source:
        """Open the file `name` for reading."""

    def size(self, name: str) -> int:
        """The size of the file `name`, in bytes."""

    def list(self, folder: str) -> Iterator[str]:
        """The names of all files below `folder`, at any depth, in no set order."""

    def remove(self, name: str) -> None:
        """Remove the file `name`."""

    def rename(self, name: str, new_name: str) -> None:
        """Give the file `name` a `new_name`, so that readers see all of it or none."""

    def prune(self, folder: str) -> None:
        """Remove `folder` if it is empty."""

    def evict(self, name: str) -> Eviction:
        """Drop the file `name` from the client's cache."""

    def judge_cache(self, seen: CacheEvidence, read_bytes: int) -> CacheEvidence:
        """Return `seen` with its state and reason, for a timed block that read `read_bytes`."""

    def facts(self, results_folder: str) -> StorageFacts:
        """Describe the storage without changing it. `results_folder` is where results are saved."""

    def abandon_all(self) -> None:
        """Give up every unfinished upload of this process. It must be quick, and never raise."""

    def sweep(self, folder: str, is_ours: Callable[[str], bool]) -> int:
        """Abort storebench's unfinished uploads below `folder`, and return how many there were.

        `is_ours` says which those are, given a name that is relative to `folder`.
        """

    def lock(self) -> AbstractContextManager[object]:
        """Keep other runs out for a `with` block, or raise StorageError that names the holder."""
