"""An uncompressed Arrow IPC stream with the binary column `data`, in batches of up to 1,000 rows.
`pyarrow.ipc.open_stream` and Hugging Face's `Dataset.from_file` open it. It has no index, so random
access first reads every batch's header in each epoch, which can dominate the read amplification of
a short one.

A batch is its message, its rows' offsets and then their bytes, and stays under 2 GiB. Each row is a
span, and the seal ends it.
"""

from functools import lru_cache
from struct import pack

from storebench.errors import InputError
from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.datasets.formats.chained import Chained, exact_bytes
from storebench.workloads.datasets.formats.flatbuffer import Table, flatbuffer

BATCH_ROWS = 1000

_MAX_OFFSET = 2**31 - 1
_CONTINUE = b"\xff" * 4
_END = _CONTINUE + bytes(4)
_VERSION_5, _SCHEMA, _RECORD_BATCH, _BINARY = 4, 1, 3, 4


class Arrow(Chained):
    def __init__(self, shape: Shape, height: int, width: int) -> None:
        row_bytes = exact_bytes(shape, height, width)
        if row_bytes > _MAX_OFFSET:
            raise InputError(
                f"An Arrow row with 32-bit offsets holds under 2 GiB, not {row_bytes} bytes. "
                "Lower dataset.record_length_bytes, or use the format npy."
            )
        rows = min(BATCH_ROWS, _MAX_OFFSET // max(row_bytes, 1), shape.samples_per_file)
        self._rows, self._last_batch = rows, (shape.samples_per_file - 1) // rows
        last_rows = shape.samples_per_file - self._last_batch * rows
        full, last = _batch_head(rows, row_bytes), _batch_head(last_rows, row_bytes)
        padding = _padding(rows * row_bytes)
        self._lead, self._last_lead = padding + full, padding + last
        self._batch_bytes = len(self._lead) + rows * row_bytes
        tail = _padding(last_rows * row_bytes) + _END
        super().__init__(shape, row_bytes, row_bytes, _SCHEMA_MESSAGE + full, tail)
        self.batch_samples = rows

    def sample_range(self, sample: int) -> tuple[int, int]:
        batch, row = divmod(sample, self._rows)
        start = self._first_row(batch) + row * self.span_bytes
        return start, start + self.span_bytes

    def lead(self, sample: int) -> bytes:
        batch, row = divmod(sample, self._rows)
        if row or not batch:
            return super().lead(sample)
        return self._last_lead if batch == self._last_batch else self._lead

    def spans_before(self, offset: int) -> int:
        if offset >= self.size_bytes:
            return self.samples
        # Here a batch starts with its lead.
        batch = max(offset - self.head_bytes + len(self._lead), 0) // self._batch_bytes
        batch = min(batch, self._last_batch)
        rows = max(offset - self._first_row(batch), 0) // self.span_bytes
        return min(batch * self._rows + rows, self.samples - 1)

    def _first_row(self, batch: int) -> int:
        start = self.head_bytes + batch * self._batch_bytes
        if batch == self._last_batch:
            return start - len(self._lead) + len(self._last_lead)
        return start


def _message(kind: int, header: Table, body_bytes: int) -> bytes:
    metadata = flatbuffer({0: _VERSION_5, 1: kind, 2: header, 3: body_bytes})
    return _CONTINUE + pack("<i", len(metadata)) + metadata


# A field's name, that it may be null, its type, and its children.
_SCHEMA_MESSAGE = _message(_SCHEMA, {1: [{0: "data", 1: True, 2: _BINARY, 3: {}, 5: []}]}, 0)


@lru_cache(maxsize=256)
def _batch_head(rows: int, row_bytes: int) -> bytes:
    offsets = pack(f"<{rows + 1}i", *(row * row_bytes for row in range(rows + 1)))
    padded, values_bytes = offsets + _padding(len(offsets)), rows * row_bytes
    # No row is null, so the first buffer, which would say which are, is empty.
    buffers = ((0, 0), (0, len(offsets)), (len(padded), values_bytes))
    body_bytes = len(padded) + values_bytes + len(_padding(values_bytes))
    return _message(_RECORD_BATCH, {0: rows, 1: ((rows, 0),), 2: buffers}, body_bytes) + padded


def _padding(size_bytes: int) -> bytes:
    return bytes(-size_bytes % 8)
