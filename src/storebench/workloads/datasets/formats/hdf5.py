"""An HDF5 file for h5py, with the contiguous uint8 array `records` (samples, height, width) and
`labels`, which are all 0.

It uses version 0 of the superblock and version 1 of object headers, which have no checksums. A span
is as many samples as fit in 64 KiB, or else one. Its last four bytes are the seal.
"""

from struct import pack

from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.datasets.formats.layout import (
    SEAL,
    SEAL_BYTES,
    SPAN_BYTES,
    Layout,
    Output,
)

_NOWHERE = (1 << 64) - 1
_ROOT, _RECORDS, _LABELS, _DATA = 96, 256, 384, 512

_DATASPACE, _LINK_INFO, _DATATYPE, _FILL, _LINK, _STORAGE, _GROUP_INFO = 1, 2, 3, 5, 6, 8, 10


class Hdf5(Layout):
    head_bytes = _DATA

    def __init__(self, shape: Shape, height: int, width: int) -> None:
        self.samples = shape.samples_per_file
        self._axes = (self.samples, height, width)
        self._sample_bytes = height * width
        self.span_samples = max(SPAN_BYTES // self._sample_bytes, 1)
        self.span_bytes = self.span_samples * self._sample_bytes
        self.size_bytes = _DATA + self.samples * self._sample_bytes

    def write(self, out: Output) -> None:
        root = _object(
            (_LINK_INFO, pack("<2x2Q", _NOWHERE, _NOWHERE)),
            (_GROUP_INFO, bytes(2)),
            _link(b"records", _RECORDS),
            _link(b"labels", _LABELS),
        )
        records = _array(self._axes, 1, _DATA, self.size_bytes - _DATA)
        # An array with no storage reads as its fill value.
        labels = _array((self.samples,), 8, _NOWHERE, 8 * self.samples)
        head = _superblock(self.size_bytes)
        for part, end in ((root, _RECORDS), (records, _LABELS), (labels, _DATA)):
            head = (head + part).ljust(end, b"\0")
        out.put(head)
        out.spans([(b"", self.span_bytes - SEAL_BYTES, SEAL)], self.spans - 1)
        out.payload(self.size_bytes - _DATA - (self.spans - 1) * self.span_bytes - SEAL_BYTES)
        out.seal()


def _superblock(file_bytes: int) -> bytes:
    sizes = pack("<5x2Bx2H4x", 8, 8, 4, 16)
    addresses = pack("<4Q", 0, _NOWHERE, file_bytes, _NOWHERE)
    return b"\x89HDF\r\n\x1a\n" + sizes + addresses + pack("<2Q24x", 0, _ROOT)


def _link(name: bytes, address: int) -> tuple[int, bytes]:
    return _LINK, bytes([1, 0, len(name)]) + name + pack("<Q", address)


def _array(axes: tuple[int, ...], element_bytes: int, address: int, size_bytes: int) -> bytes:
    """Unsigned little-endian integers, in one piece."""
    return _object(
        (_DATASPACE, pack(f"<2B6x{len(axes)}Q", 1, len(axes), *axes)),
        (_DATATYPE, pack("<B3xI2H", 0x10, element_bytes, 0, 8 * element_bytes)),
        (_FILL, pack("<4BI", 2, 2, 2, 1, 0)),
        (_STORAGE, pack("<2B2Q", 3, 1, address, size_bytes)),
    )


def _object(*messages: tuple[int, bytes]) -> bytes:
    body = b""
    for kind, content in messages:
        content += bytes(-len(content) % 8)
        body += pack("<2H4x", kind, len(content)) + content
    return pack("<BxH2I4x", 1, len(messages), 1, len(body)) + body
