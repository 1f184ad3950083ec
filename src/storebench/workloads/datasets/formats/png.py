"""An uncompressed greyscale PNG of noise, for Pillow. Several samples are stacked into one picture.

Each block of the zlib stream is a chunk of its own. The file is one span, and its seal is a private
chunk before the end.
"""

from struct import pack

from zlib_ng.zlib_ng import adler32, crc32

from storebench.errors import InputError
from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.datasets.formats.layout import SEAL_BYTES, Layout, Output

_SIGNATURE, _ZLIB_HEADER, _SEAL = b"\x89PNG\r\n\x1a\n", b"\x78\x01", b"seAl"
_MAX_ROWS = 2**31 - 1
_BLOCK_BYTES, _BLOCK_HEADER_BYTES, _CHUNK_FRAME_BYTES, _ADLER_BYTES = 0xFFFF, 5, 12, 4


def _chunk(kind: bytes, data: bytes) -> bytes:
    return pack(">I", len(data)) + kind + data + pack(">I", crc32(kind + data))


_END = _chunk(b"IEND", b"")


class Png(Layout):
    last_ending_bytes = SEAL_BYTES + 4 + len(_END)

    def __init__(self, shape: Shape, height: int, width: int) -> None:
        self.samples = self.span_samples = shape.samples_per_file
        if (rows := height * self.samples) > _MAX_ROWS:
            raise InputError(
                f"A PNG has under 2**31 rows, not {rows}. Lower dataset.num_samples_per_file."
            )
        self._row_bytes = 1 + width
        self._picture_bytes = rows * self._row_bytes
        header = _chunk(b"IHDR", pack(">2IB4x", width, rows, 8))
        self._head = _SIGNATURE + header + _chunk(b"IDAT", _ZLIB_HEADER)
        blocks = -(-self._picture_bytes // _BLOCK_BYTES)
        framing_bytes = blocks * (_CHUNK_FRAME_BYTES + _BLOCK_HEADER_BYTES)
        tail_bytes = 2 * _CHUNK_FRAME_BYTES + _ADLER_BYTES + SEAL_BYTES + len(_END)
        self.size_bytes = len(self._head) + self._picture_bytes + framing_bytes + tail_bytes

    def ending(self, span: int, outer_crc: int, inner_crc: int) -> bytes:
        return _chunk(_SEAL, outer_crc.to_bytes(SEAL_BYTES, "little"))[8:] + _END

    def write(self, out: Output) -> None:
        out.put(self._head)
        adler, done = 1, 0
        while left := self._picture_bytes - done:
            size_bytes = min(left, _BLOCK_BYTES)
            start = b"IDAT" + pack("<?2H", size_bytes == left, size_bytes, size_bytes ^ 0xFFFF)
            out.put(pack(">I", _BLOCK_HEADER_BYTES + size_bytes) + start)
            crc = crc32(start)
            for part in out.parts(size_bytes):
                # Each row begins with its filter, which is 0 for none.
                filters = part[-done % self._row_bytes :: self._row_bytes]
                filters[:] = bytes(len(filters))
                crc, adler, done = crc32(part, crc), adler32(part, adler), done + len(part)
            out.put(pack(">I", crc))
        out.put(_chunk(b"IDAT", pack(">I", adler)) + pack(">I", SEAL_BYTES) + _SEAL)
        out.seal()
