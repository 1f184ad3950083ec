"""Stream the lines of a large text file, plain or gzipped, within limits."""

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from storebench.errors import InputError
from storebench.inputs.text import read_text
from storebench.units import format_size

MAX_LINE_BYTES = 1 << 20
_CHUNK_BYTES = 256 << 10
_GZIP_MARK = b"\x1f\x8b"


def read_lines(
    path: Path, *, limit_bytes: int, limit_line_bytes: int = MAX_LINE_BYTES
) -> Iterator[tuple[int, bytes]]:
    """Yield the number, from 1, and the bytes of each line that is not blank.

    Lines come without their ends or a byte order mark. UTF-16 and UTF-32 become UTF-8; other
    bytes are passed on unchecked. `limit_bytes` applies to the unpacked size. A gzip file that
    stops early raises InputError, after every whole line before that point.
    """
    number, rest, after_cr = 1, b"", False
    try:
        for chunk in _to_line_ends(_as_utf8(_chunks(path, limit_bytes)), limit_line_bytes):
            if after_cr:  # The two bytes of a CRLF may fall in different chunks.
                chunk = chunk.removeprefix(b"\n")
            after_cr = chunk.endswith(b"\r")
            data = _plain(rest + chunk)
            if data.isspace():  # Spares a step for each line of a file that is all blank.
                number += data.count(b"\n")
                data = data.rpartition(b"\n")[2]
            lines = data.split(b"\n")
            if len(data) > limit_line_bytes and max(map(len, lines)) > limit_line_bytes:
                number += next(i for i, line in enumerate(lines) if len(line) > limit_line_bytes)
                raise InputError(
                    f"{path}:{number}: The line is longer than the limit of "
                    f"{format_size(limit_line_bytes)}. Put one record on each line."
                )
            rest = lines.pop()
            if all(map(bytes.strip, lines)):
                yield from enumerate(lines, number)
            else:
                yield from (pair for pair in enumerate(lines, number) if pair[1].strip())
            number += len(lines)
    except EOFError:
        raise InputError(
            f"{path}:{number}: The gzip file is truncated here. Copy or record it again."
        ) from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InputError(
            f"{path}:{number}: The gzip file is damaged ({error}). Copy it again."
        ) from None
    except UnicodeError:
        raise InputError(
            f"{path} is binary data or damaged text, at or after line {number}. "
            "Save it as UTF-8 text, plain or gzipped."
        ) from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if rest.strip():
        yield number, rest


def is_gzip(path: Path) -> bool:
    """Tell by its content whether a file is gzipped."""
    try:
        if not path.is_file():
            read_text(path, limit_bytes=0)  # Raises, naming what is there in place of a file.
        with open(path, "rb") as file:
            return file.read(2) == _GZIP_MARK
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def _plain(data: bytes) -> bytes:
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"\xef" in data:  # Files joined with cat have a mark each.
        data = data.replace(b"\n" + codecs.BOM_UTF8, b"\n").removeprefix(codecs.BOM_UTF8)
    return data


def _to_line_ends(chunks: Iterator[bytes], limit_bytes: int) -> Iterator[bytes]:
    """Joins the chunks of a long line once, where joining at each would take quadratic time."""
    waiting = bytearray()
    for chunk in chunks:
        waiting += chunk
        if b"\n" in chunk or b"\r" in chunk or len(waiting) > limit_bytes:
            yield bytes(waiting)
            waiting.clear()
    yield bytes(waiting)


def _chunks(path: Path, limit_bytes: int) -> Iterator[bytes]:
    too_large = InputError(
        f"{path} holds more than the limit of {format_size(limit_bytes)} of text. Split it."
    )
    packed = is_gzip(path)
    if not packed and path.stat().st_size > limit_bytes:
        raise too_large
    with open(path, "rb") as file:
        stream: io.BufferedIOBase = gzip.GzipFile(fileobj=file) if packed else file
        # read() would drop what it had unpacked on meeting a truncated end.
        while chunk := stream.read1(_CHUNK_BYTES):
            if (limit_bytes := limit_bytes - len(chunk)) < 0:
                raise too_large
            yield chunk


def _as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    head = next(chunks, b"")
    encoding = json.detect_encoding(head)
    whole: Iterator[bytes] = chain([head], chunks)
    if not encoding.startswith("utf-8"):
        whole = (text.encode() for text in codecs.iterdecode(whole, encoding))
    head = next(whole, b"")
    if b"\0" in head[:4096]:
        raise UnicodeError
    return chain([head], whole)
