"""Lets a workload read the user's folder of the same name, while all its writes go to WORK.

A user's file is thus never in a claimed folder, and a killed run leaves no doubt about who owns it.
"""

import os
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from storebench.errors import StorageError
from storebench.inputs.tree import names_below
from storebench.storage import headway
from storebench.storage.backend import Backend, check_name, defers_requests
from storebench.storage.faults import refused
from storebench.storage.files import path_of
from storebench.storage.posix import PosixBackend

WORK = ".storebench-work"

T = TypeVar("T")

_ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)


def with_users_files(backend: Backend, folder: str) -> Backend:
    """The back end for a folder below WORK. With no files of the user's, it costs nothing."""
    if not folder.startswith(f"{WORK}/"):
        return backend
    try:
        found = next(_users_files(backend, folder), None)
    except OSError as error:
        raise refused("list", path_of(backend, _users(folder)), error) from error
    return backend if found is None else cast(Backend, _Overlay(backend))


def _users(name: str) -> str:
    return name.removeprefix(f"{WORK}/")


def _users_files(backend: Backend, folder: str) -> Iterator[str]:
    """They are only read, so this listing may go through links."""
    if not isinstance(backend, PosixBackend):
        return iter(backend.list(_users(folder)))
    prefix = os.path.join(check_name(_users(folder)), "")
    return (prefix + name for name in names_below(path_of(backend, prefix), headway.note))


class _Overlay:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def open(self, name: str) -> Any:
        if defers_requests(self._backend):  # Its `open` does not notice that a name is missing.
            try:
                self._backend.size(name)
            except _ABSENT:
                name = _users(name)
        return self._either(self._backend.open, name)

    def size(self, name: str) -> int:
        return self._either(self._backend.size, name)

    def evict(self, name: str) -> Any:
        return self._either(self._backend.evict, name)

    def list(self, folder: str) -> Iterator[str]:
        ours = set(self._backend.list(folder))
        return iter(ours | {f"{WORK}/{name}" for name in _users_files(self._backend, folder)})

    def remove(self, name: str) -> None:
        self._change(self._backend.remove, name)

    def rename(self, name: str, new_name: str) -> None:
        self._change(lambda ours: self._backend.rename(ours, new_name), name)

    def _either(self, call: Callable[[str], T], name: str) -> T:
        try:
            return call(name)
        except _ABSENT:
            return call(_users(name))

    def _change(self, call: Callable[[str], None], name: str) -> None:
        try:
            call(name)
        except _ABSENT:
            self._backend.size(_users(name))
            raise StorageError(
                f"{path_of(self._backend, _users(name))} was not made by storebench, so it can "
                "only be read. Work on a copy."
            ) from None
