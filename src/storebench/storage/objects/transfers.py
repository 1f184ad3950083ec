"""One try at each request that workloads make most: through obstore, or plainly."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from storebench.storage.objects.account import Account
from storebench.storage.objects.answers import Failure, HttpAnswer, malformed
from storebench.storage.objects.library import obstore_of
from storebench.storage.objects.wire import CUT_SHORT, IDLE_S, Body, Broken, silence

Piece = tuple[Any, int | None]
"""A buffer, and the size of the whole object if the answer told it."""

_PAST_THE_END = 416
_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)")
_KIND_HEADER = "x-ms-resource-type"
_A_FOLDER = HttpAnswer(404, {}, b"")
"""An Azure account with a hierarchical namespace answers for a folder as for an empty blob."""


class Declined(Exception):
    """obstore refused what the service would take, so a plain request is sent in its place.

    It refuses names with control characters, a certificate that is its own authority, and answers
    in an unusual form.
    """

    def __init__(self, was_sent: bool = False) -> None:
        self.was_sent = was_sent


class LibraryTransfers:
    """obstore's own retries are off. It does not report them, so they would hide in latencies."""

    def __init__(self, account: Account, timeout_s: float) -> None:
        self._is_azure = account.place.scheme == "az"
        try:
            self._library, self._timeout_s = obstore_of(os.getpid()), timeout_s
        except (AttributeError, ImportError, OSError):  # This host cannot load it after a fork.
            raise Declined from None
        options = {
            "allow_http": account.bucket_url.startswith("http:"),  # It follows redirects.
            "allow_invalid_certificates": False,
            "connect_timeout": timedelta(seconds=timeout_s),
            "read_timeout": timedelta(seconds=timeout_s),
            "timeout": timedelta(days=1),
            "pool_idle_timeout": timedelta(seconds=IDLE_S),
            # A proxy that no host goes through is the only way to switch off the environment's.
            "proxy_url": "http://127.0.0.1:1",
            "proxy_excludes": "*,0.0.0.0/0,::/0",
        }
        if account.wire.authorities:
            options["root_certificate"] = account.wire.authorities
        try:
            self._store = account.store(
                self._library.store, client_options=options, retry_config={"max_retries": 0}
            )
        except (self._library.exceptions.BaseError, ValueError):
            raise Declined from None

    def get(self, key: str, offset: int, size_bytes: int, wants_size: bool) -> Piece:
        end = offset + size_bytes
        try:
            if wants_size:
                result = self._library.get(self._store, key, options={"range": (offset, end)})
                piece = result.bytes(), result.meta["size"]
            else:
                piece = self._library.get_range(self._store, key, start=offset, end=end), None
        except Exception as error:
            failure = self._explain(error)
        else:
            if 0 < len(piece[0]) <= size_bytes:
                return piece
            raise malformed("range of the size that was asked for")
        if isinstance(failure, Failure):
            if failure.answer and failure.answer.status == _PAST_THE_END:
                return b"", None if offset else 0
        elif self.size(key) == 0:  # Some servers answer for an empty object with no range.
            return b"", 0
        raise failure

    def size(self, key: str) -> int:
        return int(self._call(self._library.head, key)["size"])

    def put(self, key: str, body: Body) -> None:
        self._call(self._library.put, key, body or b"", use_multipart=False)

    def delete(self, key: str) -> None:
        if self._is_azure:  # obstore would send a batch of one, whose faults have no status.
            raise Declined
        self._call(self._library.delete, key)

    def _call(self, function: Callable[..., Any], *arguments: object, **options: object) -> Any:
        try:
            return function(self._store, *arguments, **options)
        except Exception as error:
            failure = self._explain(error)
        raise failure  # Out here it has no context, whose text could hold a secret.

    def _explain(self, error: Exception) -> Failure | Declined:
        """obstore gives the status and the cause only as text, in Rust's debug format."""
        details = str(error).rpartition("\nDebug source:\n")[2]
        if isinstance(error, ValueError | TypeError) and "RetryError" not in details:
            return Declined()
        if status := re.search(r"^ +status: (\d{3}),$", details, re.MULTILINE):
            return Failure(HttpAnswer(int(status[1]), {}, details.encode(errors="replace")))
        if _KIND_HEADER in details:
            return Failure(_A_FOLDER)
        kind = re.search(r"HttpError \{\s+kind: (\w+)", details)
        if not kind or "InvalidCertificate" in details:
            return Declined(was_sent=True)
        if kind[1] == "Timeout":
            return silence(self._timeout_s)
        if "IncompleteBody" in details:
            return Failure(CUT_SHORT)
        reason = re.search(r'^ +message: "([\w ]+)",$', details, re.MULTILINE)
        return Broken(reason[1] if reason else kind[1])


class PlainTransfers:
    def __init__(self, send: Callable[..., HttpAnswer]) -> None:
        self._send = send

    def get(self, key: str, offset: int, size_bytes: int, wants_size: bool) -> Piece:
        return self._get(key, offset, size_bytes, size_bytes)

    def fill(self, key: str, offset: int, into: memoryview) -> Piece:
        data, whole_bytes = self._get(key, offset, len(into), into)
        if isinstance(data, bytes):  # The answer did not say how long it was.
            into[: len(data)] = data
        return data, whole_bytes

    def _get(self, key: str, offset: int, size_bytes: int, room: memoryview | int) -> Piece:
        wanted = {"Range": f"bytes={offset}-{offset + size_bytes - 1}"}
        answer = self._send("GET", key, headers=wanted, accept=(_PAST_THE_END,), room=room)
        if answer.status == _PAST_THE_END:
            return b"", None if offset else 0
        found = _RANGE.fullmatch(answer.headers.get("Content-Range", ""))
        if found and int(found[1]) == offset and 0 < len(answer.body) <= size_bytes:
            return answer.body, int(found[2])
        if answer.status == 200 and len(answer.body) <= (0 if offset else size_bytes):
            return answer.body, len(answer.body)
        raise malformed("range that starts where it was asked to")

    def size(self, key: str) -> int:
        headers = self._send("HEAD", key).headers
        if headers.get(_KIND_HEADER) == "directory":
            raise Failure(_A_FOLDER)
        with suppress(KeyError, ValueError):
            return int(headers["Content-Length"])
        raise malformed("size")

    def put(self, key: str, body: Body) -> None:
        self._send("PUT", key, body=body or b"")

    def delete(self, key: str) -> None:
        self._send("DELETE", key)
