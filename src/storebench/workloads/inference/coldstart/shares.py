"""What one rank of a replica reads of a model, and what it keeps. Does no I/O."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from storebench.results.spec import Spec
from storebench.workloads.inference.coldstart import layout
from storebench.workloads.inference.coldstart.layout import Shard, TensorSlice, Weights
from storebench.workloads.inference.coldstart.settings import LoadSettings


class ModelShare:
    def __init__(self, spec: Spec, rank: int, unit_bytes: int) -> None:
        """Reads start and end at multiples of `unit_bytes`."""
        self._settings, self._unit_bytes = spec.settings(LoadSettings), unit_bytes
        self.part = rank % self._settings.tensor_parallel
        kv_heads: int = spec.parameters["model.transformer.num_kv_heads"]
        self._place = self.part, self._settings.tensor_parallel, kv_heads

    def reads(self, shard: Shard, header: bytes) -> Iterator[tuple[TensorSlice, bool]]:
        """What it reads of a shard's body, and whether each is its own part of a tensor."""
        done, unit_bytes = len(header), self._unit_bytes
        if self._settings.pattern == "whole":
            yield from ((span, False) for span in _cut(done, shard.size_bytes, unit_bytes))
            return
        for wanted, is_own in self._wanted(header):
            start = len(header) + wanted.start
            if not wanted.size_bytes:
                continue
            if wanted.stride_bytes:
                yield replace(wanted, start=start), is_own
                continue
            end = start + wanted.size_bytes
            # Direct I/O takes whole blocks. One that came with the last tensor is not read again.
            start = max(start - start % unit_bytes, done)
            end = min(end + -end % unit_bytes, shard.size_bytes)
            if start < end:
                yield from ((span, is_own) for span in _cut(start, end, unit_bytes))
                done = end

    def kept(self, weights: Weights) -> dict[str, int]:
        """The bytes that this rank uses, grouped by who shares them: all, `part` or `kv_part`."""
        kept = Counter(kept_common_bytes=len(weights.index), kept_part_bytes=0, kept_kv_bytes=0)
        for shard in weights.shards:
            kept["kept_common_bytes"] += len(shard.header)
            for name, tensor in layout.parse_header(shard.header).items():
                own = "kv" if layout.is_kv(name) else "part"
                group = "common" if layout.is_replicated(tensor) else own
                mine = layout.slice_of(name, tensor, *self._place)
                kept[f"kept_{group}_bytes"] += mine.size_bytes
        return {**kept, "kv_part": layout.kv_part(*self._place)[0]}

    def _wanted(self, header: bytes) -> Iterator[tuple[TensorSlice, bool]]:
        for name, tensor in layout.parse_header(header).items():
            start, end = tensor.data_offsets
            whole, own = (
                TensorSlice(start, end - start),
                layout.slice_of(name, tensor, *self._place),
            )
            # A loader that makes read calls fetches whole rows, and cuts columns out in memory.
            can_cut = self._settings.access == "mmap" or not own.stride_bytes
            is_own = self._settings.pattern == "split" and can_cut and own != whole
            yield (own if is_own else whole), is_own


def _cut(start: int, end: int, unit_bytes: int) -> Iterator[TensorSlice]:
    """A header may end inside a block. That block's rest comes alone, to align what follows."""
    boundary = min(start + -start % unit_bytes, end)
    return (TensorSlice(a, b - a) for a, b in ((start, boundary), (boundary, end)) if a < b)
