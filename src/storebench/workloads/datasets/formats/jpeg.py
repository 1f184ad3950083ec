"""A baseline greyscale JPEG of noise, with one byte a pixel in whole blocks of 8 by 8. Pillow and
libjpeg open it.

The entropy-coded data is the payload. The Huffman tables give a coefficient of n bits a code of 8 -
n bits. So every byte up to 0xFD is one whole coefficient, and any 64 of them are a block. One byte
in each block is fixed, to keep the brightness in range. The file is one span, and its seal is in a
comment after the scan.
"""

from functools import cache
from struct import pack
from typing import TYPE_CHECKING

from storebench import native
from storebench.errors import InputError
from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.datasets.formats.layout import SEAL_BYTES, Layout, Output

if TYPE_CHECKING:
    from numpy import uint8
    from numpy.typing import NDArray

_MAX_SIDE = 65500
"""libjpeg's limit, a little under the format's."""
_BLOCK_BYTES = 64
_STEP_BYTES = 512 << 10
_LARGEST_COEFFICIENT = 0xFD
_SAME_BRIGHTNESS = 0xFE


def _segment(marker: int, content: bytes) -> bytes:
    return pack(">BBH", 0xFF, marker, len(content) + 2) + content


_CODES = bytes([1] * 8 + [0] * 8 + [7, 6, 5, 4, 3, 2, 1, 0])
_TABLES = (
    b"\xff\xd8"
    + _segment(0xE0, b"JFIF\0\1\1\0\0\1\0\1\0\0")
    + _segment(0xDB, b"\0" + b"\1" * 64)
    + _segment(0xC4, b"\x00" + _CODES + b"\x10" + _CODES)
)
_SCAN = _segment(0xDA, b"\1\1\0\0\x3f\0")
_COMMENT = _segment(0xFE, bytes(SEAL_BYTES))[:-SEAL_BYTES]
_END = b"\xff\xd9"


class Jpeg(Layout):
    last_ending_bytes = SEAL_BYTES + len(_END)

    def __init__(self, shape: Shape, height: int, width: int) -> None:
        self.samples = self.span_samples = shape.samples_per_file
        height *= self.samples
        if max(height, width) > _MAX_SIDE:
            raise InputError(
                f"A JPEG has at most {_MAX_SIDE} pixels a side, not {width} by {height}. Lower "
                "dataset.record_length_bytes or dataset.num_samples_per_file, or use npz."
            )
        frame = _segment(0xC0, pack(">BHH4B", 8, height, width, 1, 1, 0x11, 0))
        self._head = _TABLES + frame + _SCAN
        self.framing = (self._head, _COMMENT, _END)
        self._scan_bytes = -(-height // 8) * -(-width // 8) * _BLOCK_BYTES
        framing_bytes = len(self._head) + len(_COMMENT) + self.last_ending_bytes
        self.size_bytes = self._scan_bytes + framing_bytes

    def ending(self, span: int, outer_crc: int, inner_crc: int) -> bytes:
        return outer_crc.to_bytes(SEAL_BYTES, "little") + _END

    def write(self, out: Output) -> None:
        make_scan = native.compiled.jpeg_scan if native.compiled else _make_scan
        out.put(self._head)
        done = 0
        for part in out.parts(self._scan_bytes):
            make_scan(part, done)
            done += len(part)
        out.put(_COMMENT)
        out.seal()


def _make_scan(part: memoryview, done: int) -> None:
    """As `Compiled.jpeg_scan`."""
    import numpy as np

    data = np.frombuffer(part, np.uint8)
    for start in range(0, len(data), _STEP_BYTES):
        step = data[start : start + _STEP_BYTES]
        np.minimum(step, _ceiling()[: len(step)], out=step)
    # Random steps in brightness would add up and leave the legal range.
    data[-done % _BLOCK_BYTES :: _BLOCK_BYTES] = _SAME_BRIGHTNESS


@cache
def _ceiling() -> "NDArray[uint8]":
    """An array, because numpy's minimum with a scalar does not use vector instructions."""
    import numpy as np

    return np.full(_STEP_BYTES, _LARGEST_COEFFICIENT, np.uint8)
