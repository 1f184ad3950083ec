"""Megatron's token files, which its `IndexedDataset` and `numpy.memmap` open. The tokens are random
int32 values, so a loader can read them but a model cannot embed them.

The tokens lie back to back, and a sample's size is rounded down to whole tokens. In the index, each
sample is one sequence and one document. Its last token is the seal.
"""

from collections.abc import Iterator
from struct import Struct, pack

from storebench.errors import InputError
from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.datasets.formats.chained import Chained, exact_bytes
from storebench.workloads.datasets.formats.layout import index_steps

TOKEN_BYTES = 4

_MAX_TOKENS = 2**31 - 1
_HEADER = Struct("<9sQB2Q")
_VERSION, _INT32 = 1, 4


class Tokens(Chained):
    def __init__(self, shape: Shape, height: int, width: int) -> None:
        self._tokens = exact_bytes(shape, height, width) // TOKEN_BYTES
        if self._tokens > _MAX_TOKENS:
            raise InputError(
                f"A Megatron sequence holds under 2**31 tokens, not {self._tokens}. "
                "Lower dataset.record_length_bytes or dataset.record_length_bytes_stdev."
            )
        super().__init__(shape, self._tokens * TOKEN_BYTES, self._tokens * TOKEN_BYTES)

    @property
    def index_bytes(self) -> int:
        return _HEADER.size + (4 + 8 + 8) * self.samples + 8

    def indexes(self) -> tuple[Iterator[bytes], ...]:
        return (self._index(),)

    def _index(self) -> Iterator[bytes]:
        yield _HEADER.pack(b"MMIDIDX", _VERSION, _INT32, self.samples, self.samples + 1)
        for samples in index_steps(range(self.samples)):
            yield pack("<i", self._tokens) * len(samples)
        offsets, documents = range(0, self.size_bytes, self.span_bytes), range(self.samples + 1)
        for table in (offsets, documents):
            for values in index_steps(table):
                yield pack(f"<{len(values)}q", *values)
