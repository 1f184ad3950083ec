"""DLIO's indexed binary files, which hold the samples back to back. Two indexes give their offsets
and sizes.

Both indexes hold a little-endian 64-bit number for each sample. Each sample is a span, and ends
with its seal.
"""

from collections.abc import Iterator
from struct import pack

from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.datasets.formats.chained import Chained, exact_bytes
from storebench.workloads.datasets.formats.layout import index_steps

NAMES = ("indexed_binary", "mmap_indexed_binary")
"""They differ only in their files' suffix, by which DLIO lists a dataset."""


class IndexedBinary(Chained):
    def __init__(self, shape: Shape, height: int, width: int) -> None:
        sample_bytes = exact_bytes(shape, height, width)
        super().__init__(shape, sample_bytes, sample_bytes)

    @property
    def index_bytes(self) -> int:
        return 8 * self.samples

    def indexes(self) -> tuple[Iterator[bytes], ...]:
        offsets = range(0, self.size_bytes, self.span_bytes)
        return (
            (pack(f"<{len(some)}Q", *some) for some in index_steps(offsets)),
            (pack("<Q", self.span_bytes) * len(some) for some in index_steps(offsets)),
        )
