"""Checks a Darshan log whole, since its library gives out records before it meets their checksum.

A log is a header, then the job's record, the files' names and one region for each module. Each
region is one or more compressed streams. The header has no checksum, so its map of the regions is
checked against the file: together they must fill it.
"""

import os
import re
import struct
from collections import deque
from pathlib import Path
from typing import BinaryIO

from storebench.errors import InputError
from storebench.traces.compressed import DamageError, unpacked

MAGIC = 6567223
_METHODS = {0: "zlib", 1: "bzip2", 2: None}
# The version says which slot of the header is DXT's, so one that never existed is not guessed at.
_SHORT_HEADERS = (b"3.10", b"3.20", b"3.21")
_FIRST_LONG_HEADER = b"3.41"


def check(path: Path) -> bool:
    """Raise DamageError unless the log is whole. Return whether it had checksums to show that."""
    try:
        with path.open("rb") as file:
            return _check(file)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def _check(file: BinaryIO) -> bool:
    method, header_bytes, mapped = _header(file)
    size_bytes = file.seek(0, os.SEEK_END)
    job = range(header_bytes, min((one.start for one in mapped), default=size_bytes))
    regions = [job, *sorted(mapped, key=lambda one: one.start)]
    if not job or any(one.stop > size_bytes for one in regions):
        raise DamageError("it is cut short, or its header places data outside the file")
    if method is None:
        if _fault(file, job, "zlib") is None:
            raise DamageError("its header calls compressed data uncompressed")
        return False
    if [one.stop for one in regions] != [*(one.start for one in regions[1:]), size_bytes]:
        raise DamageError("the regions in its header overlap, or do not fill the file")
    for region in regions:
        if fault := _fault(file, region, method):
            raise DamageError(f"in bytes {region.start:,} to {region.stop:,}: {fault}")
    return True


def _header(file: BinaryIO) -> tuple[str | None, int, list[range]]:
    """The compression, the header's size, and the regions of the names and the modules."""
    start = file.read(16)
    version = start[:8].partition(b"\0")[0]
    # After the method: the partial flags, each region's offset and length, the modules' versions.
    if version in _SHORT_HEADERS:
        fields = "B7x34Q64x"
    elif re.fullmatch(rb"3\.\d\d", version) and version >= _FIRST_LONG_HEADER:
        fields = "B15x130Q256x"
    else:
        raise DamageError(f"its version, {version.decode('latin-1')!a}, is not one that has DXT")
    layout = struct.Struct(("<" if start[8:] == MAGIC.to_bytes(8, "little") else ">") + fields)
    if len(rest := file.read(layout.size)) < layout.size:
        raise DamageError("it is cut short within its header")
    method, *places = layout.unpack(rest)
    if method not in _METHODS:
        raise DamageError("its header names no known compression")
    pairs = zip(places[::2], places[1::2], strict=True)
    return _METHODS[method], file.tell(), [range(at, at + size) for at, size in pairs if size]


def _fault(file: BinaryIO, region: range, method: str) -> str | None:
    try:
        deque(unpacked(file, region, method), maxlen=0)
    except DamageError as error:
        return str(error)
    except EOFError:
        return "the data runs past its end"
    return None
