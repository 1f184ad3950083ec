"""Wraps a back end, to tell a listener of every call that succeeds."""

import builtins
from collections.abc import Callable, Iterator
from time import perf_counter_ns
from typing import Any, cast

from storebench.storage.backend import Backend

Listener = Callable[[int, str, str, int, int, str], None]
"""Takes the start from `perf_counter_ns`, the operation, name, offset, bytes and new name."""


def traced(backend: Backend, listener: Listener) -> Backend:
    return cast(Backend, _Backend(backend, listener))


class _Wrapper:
    def __init__(self, inner: Any, listener: Listener, name: str = "") -> None:
        vars(self).update(_inner=inner, _tell=listener, _name=name)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._inner, name, value)

    def _call(self, operation: str, name: str, call: Callable[..., Any], *arguments: Any) -> Any:
        start_ns = perf_counter_ns()
        result = call(*arguments)
        self._tell(start_ns, operation, name, 0, 0, arguments[1] if operation == "rename" else "")
        return result


class _Backend(_Wrapper):
    def create(self, name: str, size_bytes: int | None) -> "_TracedFile":
        sink = self._call("create", name, self._inner.create, name, size_bytes)
        return _TracedFile(sink, self._tell, name)

    def open(self, name: str) -> "_TracedFile":
        return _TracedFile(self._call("open", name, self._inner.open, name), self._tell, name)

    def size(self, name: str) -> Any:
        return self._call("stat", name, self._inner.size, name)

    def list(self, folder: str) -> Iterator[str]:
        yield from self._call("list", folder, lambda: builtins.list(self._inner.list(folder)))

    def remove(self, name: str) -> None:
        self._call("remove", name, self._inner.remove, name)

    def rename(self, name: str, new_name: str) -> None:
        self._call("rename", name, self._inner.rename, name, new_name)


class _TracedFile(_Wrapper):
    def read(self, into: memoryview, offset: int) -> int:
        start_ns = perf_counter_ns()
        count: int = self._inner.read(into, offset)
        self._tell(start_ns, "read", self._name, offset, count, "")
        return count

    def fetch(self, size_bytes: int, offset: int) -> bytes:
        start_ns = perf_counter_ns()
        data: bytes = self._inner.fetch(size_bytes, offset)
        self._tell(start_ns, "read", self._name, offset, len(data), "")
        return data

    def write(self, data: memoryview, offset: int) -> int:
        start_ns = perf_counter_ns()
        count: int = self._inner.write(data, offset)
        self._tell(start_ns, "write", self._name, offset, count, "")
        return count

    def sync(self) -> None:
        self._call("sync", self._name, self._inner.sync)

    def close(self) -> None:
        self._call("close", self._name, self._inner.close)
