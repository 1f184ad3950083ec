"""Uncompressed row groups of the model's columns, for pyarrow. A column with a length is a list,
and 16-bit integers are stored as pairs of bytes.

Each row group is a span, and its seal lies in a gap after it.
"""

from functools import cached_property, lru_cache

from storebench.errors import InputError
from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.datasets.formats.layout import GO_ON, SEAL, SEAL_BYTES, Layout, Output
from storebench.workloads.datasets.formats.parquet_columns import Column, padded_offset
from storebench.workloads.datasets.formats.thrift import STRUCT, i32, i64, items, struct, text

_MAGIC = b"PAR1"
_MAX_FOOTER_BYTES = 64 << 20


class _RowGroup:
    def __init__(self, columns: list[Column], rows: int) -> None:
        chunks = [column.chunk(rows) for column in columns]
        *pages, last = (page for chunk in chunks for page in chunk.pages)
        self.steps = [*((*page, GO_ON) for page in pages), (*last, SEAL)]
        self._offsets: list[int] = []
        self.size_bytes = 0
        for chunk in chunks:
            self._offsets += [self.size_bytes + offset for offset in chunk.offsets]
            self.size_bytes += chunk.size_bytes
        self._entries, self._rows = [chunk.entry for chunk in chunks], rows

    def entry(self, start: int) -> bytes:
        """Its entry in the footer, whose length does not depend on `start`."""
        offsets = tuple([padded_offset(start + offset) for offset in self._offsets])
        kind, chunks = items([(STRUCT, b"")] * len(self._entries))
        chunks += b"".join(self._entries) % offsets
        return struct({1: (kind, chunks), 2: i64(self.size_bytes), 3: i64(self._rows)})[1]


class Parquet(Layout):
    head_bytes = len(_MAGIC)

    def __init__(self, shape: Shape) -> None:
        described = shape.columns or (("data", "uint8", max(int(shape.record_bytes), 1)),)
        self._columns = [Column(*column) for column in described]
        self.samples = shape.samples_per_file
        self.span_samples = min(shape.row_group_samples, self.samples)
        before = self.spans - 1
        full = _RowGroup(self._columns, self.span_samples)
        last = _RowGroup(self._columns, self.samples - before * self.span_samples)
        self.span_bytes = full.size_bytes + SEAL_BYTES
        entries_bytes = before * len(full.entry(0)) + len(last.entry(0))
        if entries_bytes > _MAX_FOOTER_BYTES:
            raise InputError(
                f"{self.spans} row groups of {len(described)} columns need a Parquet footer of "
                "over 64 MiB. Use larger row groups, or lower dataset.num_samples_per_file."
            )
        self._groups = [full] * before + [last]
        footer_bytes = len(self._footer_of([b""] * self.spans)) + entries_bytes
        self.last_ending_bytes = SEAL_BYTES + footer_bytes
        data_bytes = before * self.span_bytes + last.size_bytes
        self.size_bytes = self.head_bytes + data_bytes + self.last_ending_bytes

    def ending(self, span: int, outer_crc: int, inner_crc: int) -> bytes:
        seal = outer_crc.to_bytes(SEAL_BYTES, "little")
        return seal + self._footer if span == self.spans - 1 else seal

    def write(self, out: Output) -> None:
        out.put(_MAGIC)
        for group in self._groups:
            out.spans(group.steps, 1)

    @cached_property
    def _footer(self) -> bytes:
        starts = range(self.head_bytes, self.size_bytes, self.span_bytes)
        return self._footer_of([g.entry(at) for g, at in zip(self._groups, starts, strict=False)])

    def _footer_of(self, entries: list[bytes]) -> bytes:
        root = struct({4: text("schema"), 5: i32(len(self._columns))})
        schema = [root, *(part for column in self._columns for part in column.schema())]
        groups = items([(STRUCT, entry) for entry in entries])
        _, metadata = struct(
            {1: i32(2), 2: items(schema), 3: i64(self.samples), 4: groups, 6: text("storebench")}
        )
        return metadata + len(metadata).to_bytes(4, "little") + _MAGIC


@lru_cache(maxsize=4)
def layout(shape: Shape, height: int, width: int) -> Parquet:
    """The columns decide the size, so all files share one layout."""
    return Parquet(shape)
