"""The storage as a test sees it. A whole file takes one call on the deputy, for speed."""

from typing import Any

from storebench.storage import headway
from storebench.storage.backend import Backend
from storebench.storage.deputy.backend import beside
from storebench.storage.files import Bytes
from storebench.storage.meter import Meter
from storebench.storage.storage import Storage


class DeputyStorage(Storage):
    def write(self, name: str, data: Bytes, *, sync: bool = True) -> None:
        self._whole("write", name, memoryview(data).tobytes(), sync=sync)

    def read(self, name: str, offset: int = 0, size_bytes: int | None = None) -> bytes:
        return bytes(self._whole("read", name, offset, size_bytes))

    def write_payload(self, name: str, size_bytes: int, **options: Any) -> None:
        self._whole("write_payload", name, size_bytes, **options)

    def read_payload(self, name: str, size_bytes: int, **options: Any) -> None:
        self._whole("read_payload", name, size_bytes, **options)

    def _whole(self, method: str, *arguments: Any, **options: Any) -> Any:
        return beside(self._backend, _call, self._prefix, method, arguments, options)


class _Noting(Meter):
    def record(self, kind: str, elapsed_ns: int, size_bytes: int = 0) -> None:
        headway.note()


def _call(
    backend: Backend, folder: str, method: str, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    return getattr(Storage(backend, _Noting(), folder), method)(*arguments, **options)
