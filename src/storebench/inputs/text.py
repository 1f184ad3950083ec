"""Read a user's text file, however their editor saved it."""

import json
import os
import stat
import warnings
from pathlib import Path
from typing import NamedTuple

from storebench.errors import InputError, InputWarning
from storebench.units import format_size

GUESS = "Windows-1252"
"""What a file that is not Unicode is read as, unless the user names its encoding."""
ADVICE = "Name its encoding with --encoding (--sb-encoding for pytest), or save it as UTF-8."

_named: str | None = None
_KINDS = {stat.S_IFDIR: "a folder", stat.S_IFIFO: "a pipe", stat.S_IFSOCK: "a socket"}


class EncodingError(InputError):
    """A file that may be sound text, in an encoding that the user has yet to name."""


class OtherEncoding(NamedTuple):
    """The encoding of a file that is not Unicode. It may be wrong, so keep the file's bytes."""

    name: str
    is_guess: bool


class DecodedFile(NamedTuple):
    text: str
    """With `\\n` line ends and no byte order mark."""
    encoding: OtherEncoding | None = None


def name_encoding(name: str | None, origin: str = "--encoding") -> None:
    """From now on, read files that are not Unicode in this encoding."""
    global _named
    try:
        "a".encode(GUESS if name is None else name)
    except (LookupError, ValueError):
        raise InputError(
            f"{origin}: {name!r} is not a known encoding. Name one such as cp1251 or shift_jis."
        ) from None
    _named = name


def read_text(path: Path, *, limit_bytes: int) -> str:
    return read_decoded(path, limit_bytes=limit_bytes).text


def read_decoded(path: Path, *, limit_bytes: int) -> DecodedFile:
    data = _read_bytes(path, limit_bytes)
    # Exact, by the byte order mark or the first character. Statistical detectors such as
    # charset-normalizer misread short files, even some that are valid UTF-8.
    encoding = json.detect_encoding(data)
    try:
        return DecodedFile(_plain(path, data.decode(encoding)))
    except UnicodeDecodeError:
        if encoding != "utf-8":
            raise InputError(f"{path} is not text, or is damaged. Save it as UTF-8.") from None
    return _not_unicode(path, data)


def _not_unicode(path: Path, data: bytes) -> DecodedFile:
    encoding = OtherEncoding(_named or GUESS, is_guess=not _named)
    try:
        text = _plain(path, data.decode(encoding.name))
    except UnicodeError:
        raise EncodingError(f"{path} is not text in Unicode or {encoding.name}. {ADVICE}") from None
    if encoding.is_guess:
        doubt = f"{path} is not Unicode. It was read as {GUESS}, which may garble its letters."
        warnings.warn(f"{doubt} {ADVICE}", InputWarning, stacklevel=1)
    return DecodedFile(text, encoding)


def _plain(path: Path, text: str) -> str:
    if "\0" in text:
        raise InputError(
            f"{path} holds binary data, or UTF-16 with no mark. Save it as UTF-8 text."
        )
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _read_bytes(path: Path, limit_bytes: int) -> bytes:
    too_large = InputError(
        f"{path} is larger than the limit of {format_size(limit_bytes)}. Is it the right file?"
    )
    try:
        # Looked at before it is opened: opening a pipe would wait for a writer.
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            kind = _KINDS.get(stat.S_IFMT(status.st_mode), "a device")
            raise InputError(f"{path} is {kind}, not a file. Name a regular file.")
        if status.st_size > limit_bytes:
            raise too_large
        with open(path, "rb") as file:
            data = file.read(limit_bytes + 1)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > limit_bytes:
        raise too_large
    return data
