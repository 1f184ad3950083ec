"""Checks compressed data against its checksums before any of it is used.

A checksum comes at the end of its stream, and a wrong bit can unpack to plausible records.
"""

import bz2
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from zlib_ng import zlib_ng

from storebench.errors import InputError
from storebench.units import format_size

MAX_UNPACKED_BYTES = 64 << 30
UNPACKERS: dict[str, Callable[[], Any]] = {
    "zlib": zlib_ng.decompressobj,
    "gzip": partial(zlib_ng.decompressobj, 16 + zlib_ng.MAX_WBITS),
    "bzip2": bz2.BZ2Decompressor,
}
_BAD_DATA: tuple[Any, ...] = (zlib_ng.error, OSError)
_PACKED_BYTES, _UNPACKED_BYTES = 32 << 10, 256 << 10
_LIKE_SIZE_BYTES = 1 << 20


class DamageError(Exception):
    """Its text says what is wrong with the data."""


def unpacked(file: BinaryIO, region: range, method: str) -> Iterator[bytes | None]:
    """The pieces of the streams that fill a region, and None after each stream that is sound.

    Raises EOFError if the region ends within a stream.
    """
    pieces = (
        os.pread(file.fileno(), min(_PACKED_BYTES, region.stop - offset), offset)
        for offset in region[::_PACKED_BYTES]
    )
    data, total_bytes = b"", 0
    while data or (data := next(pieces, b"")):
        if method == "gzip" and not (data := data.lstrip(b"\0")):  # It allows padding.
            continue
        stream = UNPACKERS[method]()
        while not stream.eof:
            try:
                piece = stream.decompress(data, _UNPACKED_BYTES)
            except _BAD_DATA as error:
                raise DamageError(str(error).rpartition(": ")[2]) from None
            if (total_bytes := total_bytes + len(piece)) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{file.name} unpacks to more than the limit of "
                    f"{format_size(MAX_UNPACKED_BYTES)}. Record a shorter trace."
                )
            data = getattr(stream, "unconsumed_tail", b"")  # bzip2 keeps its own.
            if piece:
                yield piece
            elif not (stream.eof or data or (data := next(pieces, b""))):
                raise EOFError
        yield None
        data = stream.unused_data


def gzip_damage(path: Path) -> tuple[int, str] | None:
    """How many whole lines come before the first damaged member, and what is wrong with it.

    A file that is only cut short is not damaged.
    """
    sound_lines = lines = member_bytes = 0
    with path.open("rb") as file:
        size_bytes = file.seek(0, os.SEEK_END)
        try:
            for piece in unpacked(file, range(size_bytes), "gzip"):
                if piece is None:
                    sound_lines, member_bytes = lines, 0
                else:
                    lines += piece.count(b"\n")
                    member_bytes += len(piece)
        except DamageError as error:
            return sound_lines, str(error)
        except EOFError:
            # A wrong bit can hide the end of the data. The file then still ends in about its size.
            file.seek(max(size_bytes - 4, 0))
            stated_bytes = int.from_bytes(file.read(), "little")
            if abs(stated_bytes - member_bytes % (1 << 32)) <= _LIKE_SIZE_BYTES:
                return sound_lines, "the data runs past its end"
    return None
