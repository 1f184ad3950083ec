"""Which file holds each shard, and which shards a rank reads to restore its own rows."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from storebench.workloads.checkpointing.dcp.archive import archive_bytes
from storebench.workloads.checkpointing.dcp.tensors import State, StateTensor, state_of
from storebench.workloads.checkpointing.settings import CheckpointSettings

METADATA = ".metadata"
UNFINISHED_METADATA = f"{METADATA}.tmp"
STORED_BYTES = "checkpoint_bytes"
"""The counter that adds up, over the ranks of a load, to the size of the checkpoint's files."""

# Fitted to the pickles of PyTorch 2.13.
_METADATA_BASE_BYTES, _METADATA_TENSOR_BYTES, _METADATA_SHARD_BYTES = 900, 150, 124
_BLOCK_BYTES = 4096
_NAME = attrgetter("name")


class SavedShard(NamedTuple):
    tensor: StateTensor
    rows: range
    data_bytes: int


class SourceFile(NamedTuple):
    """A file that a rank loads from."""

    name: str
    size_bytes: int
    shards: list[tuple[int, int]]
    """In the order of reading: each archive's offset, and the size of the tensor in it."""
    first_bytes: int
    """The size of those archives that no lower rank of the same host reads."""


def file_name(rank: int, thread: int) -> str:
    return f"__{rank}_{thread}.distcp"


class DcpLayout:
    """The files of one checkpoint. Nothing here visits every rank, or holds every shard."""

    def __init__(self, state: State, threads: int) -> None:
        self.state, self.threads = state, threads
        self._stages: list[list[StateTensor]] = [[] for _ in state.savers]
        self._sole_savers: dict[str, int] = {}
        turns: Counter[int] = Counter()
        for tensor in state.tensors:
            self._stages[tensor.stage].append(tensor)
            if not tensor.shape:
                # DCP saves one copy, on the rank with least to save, which is never the first.
                savers = state.savers[tensor.stage][1:] or state.savers[tensor.stage]
                self._sole_savers[tensor.name] = savers[turns[tensor.stage] % len(savers)]
                turns[tensor.stage] += 1

    def shards(self, rank: int) -> dict[str, list[SavedShard]]:
        """A rank's shards by file, in writing order. Threads share them out, largest first."""
        stage = rank // len(self.state.savers[0])
        shards = [each for tensor in self._stages[stage] for each in self._shard(tensor, rank)]
        if self.threads == 1:
            return {file_name(rank, 0): shards}
        files: list[list[SavedShard]] = [[] for _ in range(self.threads)]
        sizes = [0] * self.threads
        for shard in sorted(shards, key=lambda shard: -_whole_bytes(shard.tensor)):
            thread = sizes.index(min(sizes))
            files[thread].append(shard)
            sizes[thread] += _whole_bytes(shard.tensor)
        return {file_name(rank, thread): file for thread, file in enumerate(files)}

    def sizes(self, rank: int) -> dict[str, int]:
        """The sizes of the files that a rank writes, by name. Rank 0 writes the metadata too."""
        sizes = {name: _file_bytes(shards) for name, shards in self.shards(rank).items()}
        return sizes | {METADATA: self.metadata_bytes()} if rank == 0 else sizes

    def names(self, rank: int) -> list[str]:
        return [file_name(rank, thread) for thread in range(self.threads)] + [METADATA] * (not rank)

    def file_count(self) -> int:
        return self.state.ranks * self.threads + 1

    def total_bytes(self) -> int:
        return self.archives_bytes("") + self.metadata_bytes()

    def archives_bytes(self, prefix: str) -> int:
        """The size of the archives of all tensors whose names start with `prefix`."""
        tensors = (tensor for tensor in self.state.tensors if tensor.name.startswith(prefix))
        return sum(n * archive_bytes(size) for each in tensors for n, size in self._census(each))

    def shard_count(self) -> int:
        return sum(count for tensor in self.state.tensors for count, _ in self._census(tensor))

    def largest_shard_bytes(self) -> int:
        return max(size for tensor in self.state.tensors for _, size in self._census(tensor))

    def metadata_bytes(self) -> int:
        """An estimate. Each shard's entry repeats its tensor's name."""
        size_bytes = _METADATA_BASE_BYTES + sum(
            _METADATA_TENSOR_BYTES
            + (_METADATA_SHARD_BYTES + len(tensor.name)) * sum(n for n, _ in self._census(tensor))
            for tensor in self.state.tensors
        )
        # It cannot tell how full the last block is, which sets a read's size. On average, half.
        return size_bytes - size_bytes % _BLOCK_BYTES + _BLOCK_BYTES // 2

    def sources(self, rank: int, ranks: int, neighbours: Collection[int]) -> list[SourceFile]:
        """What one of `ranks` loads: every shard that overlaps its rows, whole.

        `neighbours` are the ranks of its host.
        """
        # DCP loads in the order of the tensors' names, and opens each file when it first needs it.
        turns: dict[str, int] = {}
        savers: set[int] = set()
        held = {tensor.name: rows for tensor, rows in self.state.held_by(rank, ranks)}
        for tensor in sorted((t for t in self.state.tensors if t.name in held), key=_NAME):
            turns[tensor.name] = len(turns)
            if tensor.shape:
                savers.update(tensor.holders_of(held[tensor.name], self.state.savers[tensor.stage]))
            else:
                savers.add(self._sole_savers[tensor.name])
        holders, lower = self.state.holders(ranks), [n for n in neighbours if n < rank]
        nearest = max(lower, default=-1)
        found = []
        for saver in sorted(savers):
            for name, shards in self.shards(saver).items():
                offset, first_bytes, wanted = 0, 0, []
                for tensor, rows, data_bytes in shards:
                    own, size_bytes = held[tensor.name], archive_bytes(data_bytes)
                    if max(own.start, rows.start) < min(own.stop, rows.stop):
                        wanted.append((turns[tensor.name], offset, data_bytes))
                        readers = tensor.holders_of(rows, holders[tensor.stage])
                        first_bytes += size_bytes * (nearest not in readers)
                    offset += size_bytes
                if wanted:
                    wanted.sort()
                    source = SourceFile(name, offset, [each[1:] for each in wanted], first_bytes)
                    found.append((wanted[0][0], source))
        return [source for _, source in sorted(found, key=lambda each: each[0])]

    def _shard(self, tensor: StateTensor, rank: int) -> Iterator[SavedShard]:
        savers = self.state.savers[tensor.stage]
        rows = tensor.rows_of(rank, savers)
        if tensor.shape:  # Empty shards are all alike to DCP, so it saves only the first.
            is_saved = bool(rows or tensor.rows_of(rank - 1, savers))
        else:
            is_saved = self._sole_savers[tensor.name] == rank
        if is_saved:
            yield SavedShard(tensor, rows, len(rows) * tensor.row_bytes)

    def _census(self, tensor: StateTensor) -> Iterator[tuple[int, int]]:
        """How many of its shards have each size."""
        savers = self.state.savers[tensor.stage]
        each = tensor.rows_each(savers)
        full, rest = divmod(tensor.rows, each)
        yield full, each * tensor.row_bytes
        if rest:
            yield 1, rest * tensor.row_bytes
        if tensor.shape and full + bool(rest) < len(savers):
            yield 1, 0


@lru_cache(maxsize=4)
def layout_of(settings: CheckpointSettings, ranks: int, scale: float) -> DcpLayout:
    return DcpLayout(state_of(settings, ranks, scale), settings.write_streams)


def _file_bytes(shards: list[SavedShard]) -> int:
    return sum(map(archive_bytes, map(attrgetter("data_bytes"), shards)))


def _whole_bytes(tensor: StateTensor) -> int:
    """DCP balances its threads by the size of the whole tensor, not of the shard."""
    return tensor.rows * tensor.row_bytes
