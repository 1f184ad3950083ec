"""One HTTP request over a kept connection, for what obstore cannot send."""

import codecs
import errno
import os
import ssl
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import urllib3
from urllib3 import exceptions
from urllib3.connection import HTTPConnection, HTTPSConnection

from storebench.errors import InputError
from storebench.storage.faults import Refusal
from storebench.storage.objects.answers import Failure, HttpAnswer, malformed
from storebench.units import plain

Body = bytes | memoryview | None

CUT_SHORT = "the body was cut short"
IDLE_S = 4
"""Servers close idle connections, and finding that out should not count as a retry."""

_SLICE_BYTES = 1 << 20
_KEPT_CONNECTIONS = 256
_NO_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")
"""What releases of OpenSSL make of an answer in plain HTTP."""


class _Connection(HTTPConnection):
    """The pool opens it anew after a pause, in which a firewall may have dropped it in silence."""

    _used_s = 0.0

    def getresponse(self) -> Any:
        response, self._used_s = super().getresponse(), time.monotonic()
        return response

    @property
    def is_connected(self) -> bool:
        return time.monotonic() - self._used_s < IDLE_S and super().is_connected


class _SecureConnection(_Connection, HTTPSConnection):
    pass


class Wire:
    def __init__(self, ca_bundle: str | None, ca_variable: str) -> None:
        self._ca_variable = ca_variable
        self._was_answered = False
        self._pools: dict[tuple[int, str], urllib3.HTTPConnectionPool] = {}
        # The default context of Python 3.13 refuses many private authorities for their form.
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        self.authorities: bytes | None = None
        if not ca_bundle:
            self._tls.set_default_verify_paths()
            return
        try:
            self._tls.load_verify_locations(ca_bundle)
            self.authorities = Path(ca_bundle).read_bytes().removeprefix(codecs.BOM_UTF8)
        except OSError as error:
            raise InputError(
                f"Cannot use the certificates in {ca_bundle}: {error.strerror}. "
                f"Name a PEM file in {ca_variable}."
            ) from None

    def send(
        self,
        method: str,
        url: str,
        headers: dict[str, str],
        body: Body,
        timeout_s: float,
        room: memoryview | int | None = None,
    ) -> HttpAnswer:
        """Raises Failure if no answer comes. `room` is a buffer for the body, or its size limit."""
        server_url = origin(url)
        try:
            response = self._pool(server_url).urlopen(
                method,
                url.removeprefix(server_url),
                headers=headers,
                body=_slices(body) if body else None,
                timeout=timeout_s,
                redirect=False,
                assert_same_host=False,
                preload_content=False,
                decode_content=False,
            )
            self._was_answered = True
            data = _receive(response, room if response.status < 300 else None)
        except exceptions.HTTPError as error:
            raise self._explain(error, url, timeout_s) from None
        return HttpAnswer(response.status, response.headers, data)

    def _pool(self, server_url: str) -> urllib3.HTTPConnectionPool:
        """A forked child must leave its parent's connections alone."""
        if (key := (os.getpid(), server_url)) not in self._pools:
            tls = {"ssl_context": self._tls} if server_url.startswith("https:") else {}
            made = urllib3.connection_from_url(
                server_url, maxsize=_KEPT_CONNECTIONS, retries=False, **tls
            )
            made.ConnectionCls = _SecureConnection if tls else _Connection
            self._pools.setdefault(key, made)
        return self._pools[key]

    def _explain(self, error: Exception, url: str, timeout_s: float) -> Exception:
        """In words of our own, because urllib3's hold the URL, and that may hold a signature."""
        cause = error.__cause__ or (error.args[-1] if error.args else error)
        if isinstance(cause, ssl.SSLCertVerificationError):
            return Refusal(
                errno.EIO,
                f"the certificate of {origin(url)} is not trusted ({cause.verify_message})",
                f"Name its authority in {self._ca_variable}.",
            )
        if getattr(cause, "reason", None) in _NO_TLS and not self._was_answered:
            advice = "Start the endpoint with http://, or name the server's port for TLS."
            return Refusal(errno.EPROTO, f"{origin(url)} does not speak TLS", advice)
        if isinstance(cause, exceptions.IncompleteRead):
            return Failure(CUT_SHORT)
        if isinstance(cause, TimeoutError):
            return silence(timeout_s)
        return Broken(getattr(cause, "strerror", None) or type(cause).__name__)


def silence(timeout_s: float) -> Failure:
    return Failure(f"the server was silent for {plain(timeout_s)} s")


class Broken(Failure):
    def __init__(self, reason: str) -> None:
        super().__init__(f"the connection failed ({reason})")


def origin(url: str) -> str:
    return "/".join(url.split("/", 3)[:3])


def _receive(response: Any, room: memoryview | int | None) -> Any:
    if room is None:
        return response.read(decode_content=False)
    size_bytes, most_bytes = response.length_remaining, room if isinstance(room, int) else len(room)
    if (size_bytes or 0) > most_bytes:
        raise _too_long(response)
    if isinstance(room, int) or not size_bytes:
        data = response.read(most_bytes + 1, decode_content=False)
        if len(data) > most_bytes:
            raise _too_long(response)
        response.read(decode_content=False)  # Finds a body that was cut short.
        return data
    try:
        # urllib3's own `readinto` makes a copy, which costs a third more CPU.
        if (count := response._original_response.readinto(room[:size_bytes])) < size_bytes:
            raise exceptions.IncompleteRead(count, size_bytes - count)
    except (OSError, exceptions.IncompleteRead) as error:
        response.close()
        raise exceptions.ProtocolError from error
    response.release_conn()
    return room[:size_bytes]


def _too_long(response: Any) -> Refusal:
    response.close()
    return malformed("range of the size that was asked for")


def _slices(body: bytes | memoryview) -> Iterator[bytes]:
    """The timeout covers a whole `sendall`, and a slow link is not a silent one."""
    for start in range(0, len(body), _SLICE_BYTES):
        yield body[start : start + _SLICE_BYTES]  # type: ignore[misc]
