"""An uncompressed archive for `numpy.load`, with the uint8 array `x` (height, width, samples) and
the labels `y`, which are all 0.

It is a ZIP64 file. Each member's CRC follows its data, so nothing is patched later. The file is one
span, and its seal is the archive's comment.
"""

from math import prod
from struct import Struct

from zlib_ng.zlib_ng import crc32

from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.datasets.formats.layout import SEAL_BYTES, Layout, Output
from storebench.workloads.datasets.formats.npy import HEADER_BYTES, array_header

_LOCAL = Struct("<4s5H3I2H5s2H2Q")
_DESCRIPTOR = Struct("<4sI2Q")
_CENTRAL = Struct("<4s6H3I5H2I5s2H3Q")
_END64 = Struct("<4sQ2H2I4Q")
_LOCATOR = Struct("<4sIQI")
_END = Struct("<4s4H2IH")

_MEMBER_BYTES = _LOCAL.size + HEADER_BYTES + _DESCRIPTOR.size + _CENTRAL.size
_FRAMING_BYTES = 2 * _MEMBER_BYTES + _END64.size + _LOCATOR.size + _END.size + SEAL_BYTES

_VERSION = 45
_ENTRY = (_VERSION, 0x08, 0, 0, 0x21)
"""Needs ZIP64, has a data descriptor, is stored, and dates from the start of 1980."""
_SEE_ZIP64 = 0xFFFFFFFF


class Npz(Layout):
    def __init__(self, shape: Shape, height: int, width: int) -> None:
        # The samples are the last axis, so none is whole before the array is.
        self.samples = self.span_samples = shape.samples_per_file
        self._axes = (height, width, self.samples)
        self.size_bytes = _FRAMING_BYTES + prod(self._axes) + 8 * self.samples

    def write(self, out: Output) -> None:
        crc = _begin(out, b"x.npy", "|u1", self._axes)
        crc = out.zipped_payload(prod(self._axes), crc)
        directory, offset = _finish(out, b"x.npy", crc, prod(self._axes), 0)

        labels = bytes(8 * self.samples)
        crc = crc32(labels, _begin(out, b"y.npy", "<i8", (self.samples,)))
        out.put(labels)
        entry, offset = _finish(out, b"y.npy", crc, len(labels), offset)
        directory += entry

        totals = (2, 2, len(directory))
        out.put(
            directory
            + _END64.pack(b"PK\6\6", _END64.size - 12, _VERSION, _VERSION, 0, 0, *totals, offset)
            + _LOCATOR.pack(b"PK\6\7", 0, offset + len(directory), 1)
            + _END.pack(b"PK\5\6", 0, 0, *totals, min(offset, _SEE_ZIP64), SEAL_BYTES)
        )
        out.seal()


def _begin(out: Output, name: bytes, element: str, axes: tuple[int, ...]) -> int:
    """Start a member, and return its CRC so far."""
    header = array_header(element, axes)
    unknown = (0, _SEE_ZIP64, _SEE_ZIP64)
    out.put(_LOCAL.pack(b"PK\3\4", *_ENTRY, *unknown, len(name), 20, name, 1, 16, 0, 0) + header)
    return crc32(header)


def _finish(out: Output, name: bytes, crc: int, data_bytes: int, offset: int) -> tuple[bytes, int]:
    """End the member at `offset`. Returns its directory entry and the offset after it."""
    size = HEADER_BYTES + data_bytes
    out.put(_DESCRIPTOR.pack(b"PK\7\x08", crc, size, size))
    fields = (crc, _SEE_ZIP64, _SEE_ZIP64, len(name), 28, 0, 0, 0, 0, _SEE_ZIP64)
    entry = _CENTRAL.pack(b"PK\1\2", _VERSION, *_ENTRY, *fields, name, 1, 24, size, size, offset)
    return entry, offset + _LOCAL.size + size + _DESCRIPTOR.size
