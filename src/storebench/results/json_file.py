"""Reads one JSON record, however it was saved, or says what is wrong with it."""

import json
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from storebench.errors import InputError
from storebench.inputs.text import read_text

MAX_RECORD_BYTES = 256 << 20
MAX_FOREIGN_BYTES = 32 << 20
MAX_DEPTH = 32
PRUNED = "PRUNED BY STAFF"
Document = TypeVar("Document")


class UnreadableError(InputError):
    """A record that is missing, broken or of another format."""


class NewerFormatError(UnreadableError):
    """A record of storebench's, in a version that this release does not know."""


class _Versioned(msgspec.Struct):
    schema: str | None = None


def read_document(path: Path, kind: type[Document], schema: str) -> Document:
    """One of storebench's own records."""
    data = document_bytes(path, schema)
    try:
        return msgspec.json.decode(data, type=kind)
    except (ValueError, RecursionError) as error:
        raise _broken(path, error) from error


def document_bytes(path: Path, schema: str) -> bytes:
    """The record as UTF-8, checked to be well-formed JSON that names that schema."""
    data, found = _versioned(path)
    if found != schema:
        if found and found.startswith(schema.partition("/")[0]):
            raise NewerFormatError(
                f"{path} has the format {found}, not {schema}; a newer storebench may read it"
            )
        if found is None:
            raise UnreadableError(f"{path} has lost the key schema, or is another tool's")
        raise UnreadableError(f"{path} has the format {found}, not {schema}")
    return data


def read_foreign(path: Path, kind: type[Document]) -> Document:
    """Another tool's record, which may hold a bare NaN, or a number as text."""
    text = record_text(path, MAX_FOREIGN_BYTES)
    try:
        content = json.loads(text)
        _check_depth(content)
        return msgspec.convert(content, kind, strict=False)
    except (ValueError, RecursionError) as error:
        raise _broken(path, error) from error


def record_text(path: Path, limit_bytes: int) -> str:
    try:
        text = read_text(path, limit_bytes=limit_bytes)
    except InputError as error:
        cause = str(error).rstrip(".") if path.exists() else f"{path} is missing"
        raise UnreadableError(cause) from error
    if text[:100].strip().startswith(PRUNED):
        raise UnreadableError(f'{path} was pruned: it holds only "{PRUNED}"')
    return text


def _versioned(path: Path) -> tuple[bytes, str | None]:
    try:
        if path.is_file() and path.stat().st_size <= MAX_RECORD_BYTES:
            data = path.read_bytes()
            return data, msgspec.json.decode(data, type=_Versioned).schema
    except (OSError, ValueError, RecursionError):
        pass  # The slower way below reads other encodings, and names what is wrong.
    data = record_text(path, MAX_RECORD_BYTES).encode()
    try:
        return data, msgspec.json.decode(data, type=_Versioned).schema
    except (ValueError, RecursionError) as error:
        raise _broken(path, error) from error


def _check_depth(content: Any) -> None:
    level = [content]
    for _ in range(MAX_DEPTH + 1):
        nested = [item for item in level if isinstance(item, dict | list)]
        if not nested:
            return
        level = [x for item in nested for x in (item.values() if isinstance(item, dict) else item)]
    raise RecursionError


def _broken(path: Path, error: Exception) -> UnreadableError:
    if isinstance(error, RecursionError):
        return UnreadableError(f"{path} is nested deeper than the limit of {MAX_DEPTH} levels")
    return UnreadableError(f"{path} is broken: {error}")
