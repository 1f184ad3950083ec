"""What a real index provides. Its module is a `Library`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from storebench import Storage
    from storebench.workloads.vector.settings import VectorSettings
    from storebench.workloads.vector.vectors.source import Rows, Vector

Lookup = Callable[["Vector"], Sequence[int]]
"""The ids of the nearest vectors that the index finds."""


class Index(Protocol):
    """Faults are raised as StorageError or InputError, in words that a user can act on."""

    def build(self, batches: Iterable[Rows]) -> None:
        """Store the vectors under the ids 0, 1, 2 and so on, index them, and make it durable."""

    def size_bytes(self) -> int:
        """The size of the vectors and their index on the storage."""

    def client(self) -> AbstractContextManager[Lookup]:
        """For one thread at a time. Entering it is outside the clock, and does all setting up."""

    def forget(self) -> None:
        """Drop what the last query left in the client's caches. Any thread may call it."""

    def remote_bytes(self) -> int | None:
        """What it has fetched from object storage so far, by its own count. None in a folder."""

    def insert(self, first_id: int, vectors: Rows) -> None:
        """Insert them durably, and so that the next query can find them."""

    def delete(self, ids: range) -> None: ...

    def restore(self) -> None:
        """Remove every vector that the build did not store. It is quick if there is none."""


class Library(Protocol):
    """Importing the module loads neither numpy nor the engine."""

    FILES: int
    """About how many files an index has."""

    def require(self, settings: VectorSettings, location: str) -> None:
        """Raise InputError if it cannot serve these settings on that `--sb-storage`. No I/O."""

    def estimated_bytes(self, settings: VectorSettings) -> int:
        """The most that it will hold on the storage."""

    def memory_bytes(self, settings: VectorSettings) -> int:
        """About what a build takes, if the host has it."""

    def opened(self, storage: Storage, settings: VectorSettings) -> AbstractContextManager[Index]:
        """The index in that folder, which is empty before a build."""
