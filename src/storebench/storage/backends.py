"""From what a user types after --sb-storage to a back end."""

import os
import re
from collections.abc import Callable
from pkgutil import resolve_name
from urllib.parse import unquote

from storebench.errors import InputError, StorebenchError, unknown
from storebench.inputs.credentials import redact, refuse_credentials
from storebench.storage.backend import Backend
from storebench.storage.s3.location import parse_location

SCHEMES = {
    "file": "storebench.storage.posix:PosixBackend",
    "null": "storebench.storage.null:NullBackend",
    "s3": "storebench.storage.s3.bucket:S3Backend",
}
"""Each is imported on first use, and called as `factory(location, direct=, rank=)`."""
ENTRY_POINT_GROUP = "storebench.backends"

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://(.*)", re.DOTALL)


def normalise_location(text: str) -> str:
    """An absolute folder or a URL, which means the same on every rank."""
    refuse_credentials(text, "The storage location")
    if not text.strip() or "\0" in text:
        raise InputError(f"{text!r} is no storage location. Name a folder, s3://BUCKET or null://.")
    url = _URL.fullmatch(text.strip())
    if url is None:
        return _absolute_folder(text)
    scheme, rest = url[1].lower(), url[2]
    _factory_name(scheme, where=text)
    if scheme == "s3" and re.search(r"[?@]", rest):
        parse_location(f"s3://{rest}")  # Before a result records what may be a secret.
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
    if scheme in SCHEMES:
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


def _factory_name(scheme: str, where: str) -> str:
    if scheme in SCHEMES:
        return SCHEMES[scheme]
    from importlib.metadata import entry_points  # Slow to import, and seldom needed.

    added = {point.name.lower(): point.value for point in entry_points(group=ENTRY_POINT_GROUP)}
    if scheme not in added:
        raise unknown("storage scheme", scheme, [*SCHEMES, *added], where=where)
    return added[scheme]


def _absolute_folder(text: str) -> str:
    scheme, colon, _ = text.partition(":")
    if colon and scheme.lower() in SCHEMES:
        raise InputError(
            f"{text} looks like a URL with a slash missing. "
            f"Start it with {scheme}://, or with ./ if it is a folder."
        )
    return os.path.abspath(os.path.expanduser(text))
