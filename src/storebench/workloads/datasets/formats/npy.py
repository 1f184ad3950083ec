"""One uint8 array with a row for each sample, which `numpy.load` can read or map.

Each row is a span, and ends with its seal. DLIO takes the last axis for the samples. It still reads
every byte, but it stops at a file that has more samples than a sample has bytes.
"""

from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.datasets.formats.chained import Chained, exact_bytes

HEADER_BYTES = 128


class Npy(Chained):
    def __init__(self, shape: Shape, height: int, width: int) -> None:
        row_bytes = exact_bytes(shape, height, width)
        head = array_header("|u1", (shape.samples_per_file, row_bytes))
        super().__init__(shape, row_bytes, row_bytes, head)


def array_header(element: str, axes: tuple[int, ...]) -> bytes:
    text = f"{{'descr': '{element}', 'fortran_order': False, 'shape': {axes}, }}".encode()
    text = text.ljust(HEADER_BYTES - 11) + b"\n"
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text
