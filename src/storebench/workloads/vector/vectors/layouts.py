"""Where the vectors lie in a file of each format, going by its first bytes and its size."""

import io
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib import format as npy

HEAD_BYTES = 16_384
"""More than the longest header that numpy reads."""

_FLOAT32 = np.dtype("<f4")
_COPY_AGAIN = "Copy or write it again, and check that its suffix names its format."
_SAVE = "Save an array of shape (vectors, dimensions) with numpy.save."
_DISGUISES = {
    (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "is compressed. Unpack it first.",
    (b"PK\x03\x04",): "is a zip or .npz archive. Unzip it, and name the file of vectors in it.",
    (b"\x89HDF",): f"is an HDF5 file. {_SAVE}",
    (b"version https://git-lfs",): "is a Git LFS pointer. Fetch the file with git lfs pull.",
    (b"\xff\xfe", b"\xfe\xff"): f"holds text. {_SAVE}",
}


class LayoutError(Exception):
    """Its text follows the file's name, and gives the cause and the next step."""


@dataclass(frozen=True)
class FileShape:
    rows: int
    dimensions: int
    dtype: np.dtype[Any] = _FLOAT32
    header_bytes: int = 0
    prefix_bytes: int = 0
    """Before each row, where it repeats the number of dimensions."""
    is_by_column: bool = False

    @property
    def row_bytes(self) -> int:
        return self.prefix_bytes + self.dimensions * self.dtype.itemsize


def layout_of(suffix: str, head: bytes, size_bytes: int) -> FileShape:
    if not head:
        raise LayoutError("is empty. Copy or write it again.")
    try:
        return _FORMATS.get(suffix.lower(), _unknown)(head, size_bytes)
    except LayoutError:
        # Only now, because a sound .fbin file may begin with any of these marks.
        if disguise := _disguise(head, suffix):
            raise LayoutError(disguise) from None
        raise


def _disguise(head: bytes, suffix: str) -> str | None:
    if head.startswith(npy.MAGIC_PREFIX):
        return None if suffix.lower() == ".npy" else "is in numpy's format. End its name in .npy."
    for marks, problem in _DISGUISES.items():
        if head.startswith(marks):
            return problem
    is_text = all(byte >= 32 or byte in b"\t\r\n" for byte in head)
    return f"holds text. {_SAVE}" if is_text else None


def _npy(head: bytes, size_bytes: int) -> FileShape:
    """Only the header goes through numpy's reader, so nothing is ever unpickled."""
    stream = io.BytesIO(head)
    try:
        # Version 3 differs from 2 only in the encoding of fields' names.
        is_first = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, is_by_column, dtype = read_header(stream)
        if not all(0 <= length < 1 << 63 for length in shape):
            raise ValueError
    except Exception:  # The header is a Python literal, and its parser fails in many ways.
        raise LayoutError(f"has no valid .npy header. {_COPY_AGAIN}") from None
    if dtype.kind not in "fiu":
        raise LayoutError(
            f"holds values of type {dtype}, not real numbers. Save it again as float32."
        )
    if len(shape) != 2:
        raise LayoutError(f"holds a {len(shape)}-D array of shape {shape}. {_SAVE}")
    rows, dimensions = shape
    layout = FileShape(rows, dimensions, dtype, stream.tell(), is_by_column=is_by_column)
    return _of_size(layout, size_bytes)


def _fbin(head: bytes, size_bytes: int) -> FileShape:
    """The numbers of rows and dimensions as uint32, then float32 rows, all little-endian."""
    if len(head) < 8:
        raise LayoutError(f"ends within its header. {_COPY_AGAIN}")
    rows, dimensions = struct.unpack_from("<II", head)
    return _of_size(FileShape(rows, dimensions, header_bytes=8), size_bytes)


def _fvecs(head: bytes, size_bytes: int) -> FileShape:
    """No header. A row is its dimensions as int32, then its float32 values, all little-endian."""
    dimensions = int.from_bytes(head[:4], "little")
    rows, rest = divmod(size_bytes, 4 + 4 * dimensions)
    if rest:
        raise LayoutError(
            f"is cut short or mixes dimensions: its {size_bytes:,} bytes are no whole number of "
            f"vectors with the {dimensions:,} dimensions of the first. {_COPY_AGAIN}"
        )
    return FileShape(rows, dimensions, prefix_bytes=4)


def _unknown(_head: bytes, _size_bytes: int) -> FileShape:
    raise LayoutError(f"does not end in one of {', '.join(_FORMATS)}. Rename or convert it.")


def _of_size(layout: FileShape, size_bytes: int) -> FileShape:
    expected_bytes = layout.header_bytes + layout.rows * layout.row_bytes
    if size_bytes != expected_bytes:
        problem = "is cut short" if size_bytes < expected_bytes else "is too long"
        raise LayoutError(
            f"{problem}: its header gives {layout.rows:,} vectors of {layout.dimensions:,} "
            f"dimensions, which make {expected_bytes:,} bytes, not {size_bytes:,}. {_COPY_AGAIN}"
        )
    return layout


_FORMATS: dict[str, Callable[[bytes, int], FileShape]] = {
    ".npy": _npy,
    ".fvecs": _fvecs,
    ".fbin": _fbin,
}
