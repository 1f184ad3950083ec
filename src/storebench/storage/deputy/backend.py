"""A back end whose every call is made by the deputy."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from operator import attrgetter, methodcaller
from typing import TYPE_CHECKING, Any, TypeVar

from storebench.errors import StorageError
from storebench.results.records import CacheEvidence, StorageFacts
from storebench.storage import headway
from storebench.storage.backend import Backend, Eviction, Sink, Source, defers_requests
from storebench.storage.backends import open_backend
from storebench.storage.deputy.program import Kept, drop, enter, keep
from storebench.storage.files import path_of
from storebench.storage.locks.hold import check_hold
from storebench.storage.overlay import with_users_files

if TYPE_CHECKING:
    from storebench.storage.deputy.process import Deputy

_BATCH_NAMES = 2000

T = TypeVar("T")


def beside(backend: Backend, function: Callable[..., T], *arguments: Any) -> T:
    """Call `function(backend, *arguments)` in the process that has the real back end.

    That saves a round trip for each request. The function must call `headway.note` as it goes.
    """
    if isinstance(backend, DeputyBackend):
        return backend.deputy.call(backend.location, function, backend.kept, *arguments)
    return function(backend, *arguments)


def streamed(
    backend: Backend, folder: str, function: Callable[..., Iterator[T]], *arguments: Any
) -> Iterator[T]:
    """Like `beside`, for a generator that looks at `folder`, and may give more than can be held."""
    if not isinstance(backend, DeputyBackend):
        yield from function(backend, *arguments)
        return
    deputy, where = backend.deputy, path_of(backend, folder)
    items = deputy.call(where, keep, function, backend.kept, *arguments)
    while True:
        yield from (batch := deputy.call(where, _batch, items))
        if len(batch) < _BATCH_NAMES:
            return deputy.call(where, drop, items.number)


class DeputyBackend:
    def __init__(self, deputy: "Deputy", location: str, own_folder: str = "") -> None:
        """With a workload's `own_folder`, the user's files of that name show through."""
        self.deputy = deputy
        self._place = location, own_folder
        self._by_pid: dict[int, Kept] = {}
        described = deputy.call(location, _describe, self.kept)
        self.location, self.keeps_data, self.alignment_bytes, self.defers_requests = described
        self._held: Kept | None = None

    @property
    def kept(self) -> Kept:
        if (pid := os.getpid()) not in self._by_pid:
            arguments = _open, *self._place, dict(os.environ), sys.path
            self._by_pid[pid] = self.deputy.call(self._place[0], keep, *arguments, loads=True)
        return self._by_pid[pid]

    def create(self, name: str, size_bytes: int | None) -> Sink:
        return _DeputyFile(self, name, methodcaller("create", name, size_bytes))

    def open(self, name: str) -> Source:
        return _DeputyFile(self, name, methodcaller("open", name))

    def size(self, name: str) -> int:
        return int(self._ask("size", name))

    def list(self, folder: str) -> Iterator[str]:
        return streamed(self, folder, _listing, folder)

    def remove(self, name: str) -> None:
        self._ask("remove", name)

    def rename(self, name: str, new_name: str) -> None:
        self._ask("rename", name, new_name)

    def prune(self, folder: str) -> None:
        self._ask("prune", folder)

    def evict(self, name: str) -> Eviction:
        eviction: Eviction = self._ask("evict", name)
        return eviction

    def judge_cache(self, seen: CacheEvidence, read_bytes: int) -> CacheEvidence:
        judged: CacheEvidence = beside(self, methodcaller("judge_cache", seen, read_bytes))
        return judged

    def facts(self, results_folder: str) -> StorageFacts:
        facts: StorageFacts = beside(self, methodcaller("facts", results_folder))
        return facts

    def abandon_all(self) -> None:
        with suppress(StorageError):
            beside(self, methodcaller("abandon_all"))

    def sweep(self, folder: str, is_ours: Callable[[str], bool]) -> int:
        return int(self._ask("sweep", folder, is_ours))

    def count_retries(self, meter: object) -> None:
        """Nothing that the command itself does is measured."""

    @contextmanager
    def lock(self) -> Iterator[None]:
        self._held = self.deputy.call(self.location, enter, methodcaller("lock"), self.kept)
        try:
            with self.deputy.hurrying_on_error():
                yield
        finally:
            held, self._held = self._held, None
            with suppress(StorageError):  # A lock that is left behind gets taken over.
                self.deputy.call(self.location, drop, held.number)

    def check_lock(self, afresh: bool = True) -> None:
        """Raise if the lock was taken and is lost. Unless `afresh`, this does no I/O."""
        if self._held:
            self.deputy.call(self.location, check_hold, self._held, afresh)

    def _ask(self, method: str, name: str, *more: Any) -> Any:
        return self.deputy.call(path_of(self, name), methodcaller(method, name, *more), self.kept)


class _DeputyFile:
    record: object = None
    """A writer puts its meter here, for a back end that defers its requests."""

    def __init__(self, backend: DeputyBackend, name: str, opening: Callable[..., Any]) -> None:
        self._deputy, self._path = backend.deputy, path_of(backend, name)
        self._kept: Kept | None = self._deputy.call(self._path, keep, opening, backend.kept)

    @property
    def size_bytes(self) -> int | None:
        return self._ask(attrgetter("size_bytes"))  # type: ignore[no-any-return]

    def read(self, into: memoryview, offset: int) -> int:
        data = self.fetch(len(into), offset)
        into[: len(data)] = data
        return len(data)

    def fetch(self, size_bytes: int, offset: int) -> bytes:
        return self._ask(_fetch, size_bytes, offset)

    def write(self, data: memoryview, offset: int) -> int:
        return self._ask(_write, bytes(data), offset)

    def sync(self) -> None:
        self._ask(methodcaller("sync"))

    def close(self) -> None:
        self._end("close")

    def abandon(self) -> None:
        with suppress(StorageError):
            self._end("abandon")

    def _end(self, method: str) -> None:
        if self._kept:
            self._ask(methodcaller(method))
            kept, self._kept = self._kept, None
            self._deputy.call(self._path, drop, kept.number)

    def _ask(self, function: Callable[..., T], *arguments: Any) -> T:
        if self._kept is None:
            raise StorageError(f"{self._path} is closed. Use it inside its `with` block.")
        return self._deputy.call(self._path, function, self._kept, *arguments)


def _open(location: str, own_folder: str, environment: dict[str, str], path: list[str]) -> Backend:
    """Open it in the command's current environment, since a fixture may have set credentials."""
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment)
    sys.path += [entry for entry in path if entry not in sys.path]
    return with_users_files(open_backend(location), own_folder)


def _describe(backend: Backend) -> tuple[str, bool, int, bool]:
    return backend.location, backend.keeps_data, backend.alignment_bytes, defers_requests(backend)


def _listing(backend: Backend, folder: str) -> Iterator[str]:
    for name in backend.list(folder):
        headway.note()
        yield name


def _batch(items: Iterator[Any]) -> list[Any]:
    return list(islice(items, _BATCH_NAMES))


def _fetch(source: Source, size_bytes: int, offset: int) -> bytes:
    return bytes(source.fetch(size_bytes, offset))


def _write(sink: Sink, data: bytes, offset: int) -> int:
    return sink.write(memoryview(data), offset)
