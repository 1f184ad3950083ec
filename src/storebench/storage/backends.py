"""From what a user types after --sb-storage to a back end."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pkgutil import resolve_name
from urllib.parse import unquote

from storebench.errors import InputError, StorebenchError, unknown
from storebench.inputs.credentials import redact, refuse_credentials
from storebench.storage.backend import Backend
from storebench.storage.objects.location import parse_location
from storebench.storage.objects.spellings import refuse_other_spelling

_OBJECTS = "storebench.storage.objects.opening:open_objects"
SCHEMES = {
    "file": "storebench.storage.posix:PosixBackend",
    "null": "storebench.storage.null:NullBackend",
    "s3": _OBJECTS,
    "gs": _OBJECTS,
    "az": _OBJECTS,
}
"""Each is imported on first use, and called as `factory(location, direct=, rank=)`."""
ENTRY_POINT_GROUP = "storebench.backends"

_RESERVED = ("file", "null", "s3")
"""No package can replace these. One that registers gs or az is used, as in release 0.1.0."""
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://(.*)", re.DOTALL)


def normalise_location(text: str) -> str:
    """An absolute folder or a URL, which means the same on every rank."""
    refuse_credentials(text, "The storage location")
    if not text.strip() or "\0" in text:
        raise InputError(
            f"{text!r} is not a storage location. "
            "Name a folder, s3://BUCKET, gs://BUCKET, az://CONTAINER or null://."
        )
    url = _URL.fullmatch(text.strip())
    if url is None:
        return _absolute_folder(text)
    scheme, rest = url[1].lower(), url[2]
    if _factory_name(scheme, where=text) == _OBJECTS and re.search(r"[?@]", rest):
        parse_location(f"{scheme}://{rest}")  # Before a result records what may be a secret.
    if scheme != "file":
        return f"{scheme}://{rest.rstrip('/')}"
    host, slash, path = rest.partition("/")
    if host not in ("", "localhost") or not slash:
        raise InputError(f"{text} names no folder on this host. Write it as file:///full/path.")
    return _absolute_folder(unquote(slash + path))


def open_backend(location: str, *, direct: bool = False, rank: int = 0) -> Backend:
    """Make the back end for a location, without changing the storage."""
    location = normalise_location(location)
    url = _URL.fullmatch(location)
    scheme = url[1] if url else "file"
    name = _factory_name(scheme, location)
    if name == SCHEMES.get(scheme):
        factory: Callable[..., Backend] = resolve_name(name)
        return factory(location, direct=direct, rank=rank)
    advice = "Repair or upgrade the package that provides it."
    try:
        backend: Backend = resolve_name(name)(location, direct=direct, rank=rank)
    except StorebenchError:
        raise
    except Exception as error:
        cause = redact(f"{type(error).__name__}: {error}")
        raise InputError(
            f"The back end for {scheme}:// ({name}) cannot be loaded: {cause}. {advice}"
        ) from error
    members = [*Backend.__annotations__, *(key for key in vars(Backend) if key[0] != "_")]
    if lacking := [member for member in members if not hasattr(backend, member)]:
        raise InputError(
            f"The back end for {scheme}:// ({name}) lacks {', '.join(lacking)}. {advice}"
        )
    return backend


def is_object_store(location: str) -> bool:
    """Whether our own object client serves it. Nothing is known of a user's own gs or az."""
    scheme, is_url, _ = location.strip().lower().partition("://")
    is_ours = is_url and SCHEMES.get(scheme) == _OBJECTS
    return bool(is_ours and _factory_name(scheme, where=f"{scheme}://") == _OBJECTS)


def endpoints_of(location: str) -> tuple[str, ...]:
    """The endpoints that ranks are spread over. A bad one is reported when the back end opens."""
    with suppress(InputError):
        if is_object_store(location):
            return parse_location(location).endpoints
    return ()


def schemes() -> set[str]:
    return {*SCHEMES, *_added()}


def refuse_missing_colon(text: str) -> None:
    scheme, slashes, _ = text.strip().partition("//")
    if slashes and scheme.lower() in SCHEMES:
        raise _broken_url(text, scheme, "its colon")


def _added() -> dict[str, str]:
    from importlib.metadata import entry_points  # Slow to import, and seldom needed.

    return {point.name.lower(): point.value for point in entry_points(group=ENTRY_POINT_GROUP)}


def _factory_name(scheme: str, where: str) -> str:
    if scheme in _RESERVED:
        return SCHEMES[scheme]
    added = _added()
    if scheme not in added:
        refuse_other_spelling(where.strip())
    if scheme not in (known := SCHEMES | added):
        raise unknown("storage scheme", scheme, [*known], where=where)
    return known[scheme]


def _absolute_folder(text: str) -> str:
    scheme, colon, rest = text.partition(":")
    if colon and scheme.lower() in (SCHEMES if rest[:1] == "/" else _RESERVED):
        raise _broken_url(text, scheme, "a slash")
    refuse_missing_colon(text)
    return os.path.abspath(os.path.expanduser(text))


def _broken_url(text: str, scheme: str, lack: str) -> InputError:
    return InputError(
        f"{text.partition('?')[0]} looks like a URL with {lack} missing. "
        f"Start it with {scheme}://, or with ./ if it is a folder."
    )
