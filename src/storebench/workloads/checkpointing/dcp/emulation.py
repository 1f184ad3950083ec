"""Makes DCP's requests without PyTorch. Every byte of a file is payload, the framing too."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from time import perf_counter_ns

from storebench.ranks.rank import Rank
from storebench.storage.spans import Span, SpanMover
from storebench.storage.storage import Storage, _file_seed
from storebench.storage.streams import run_streams
from storebench.workloads.checkpointing.dcp import requests
from storebench.workloads.checkpointing.dcp.files import (
    METADATA,
    UNFINISHED_METADATA,
    DcpLayout,
    SourceFile,
)
from storebench.workloads.checkpointing.settings import CheckpointSettings

Pattern = Callable[[int], Iterable[Span]]
"""A file's requests, given the size of its buffer."""


class EmulatedSaver:
    stage = None
    """It has no tensors to copy, so the staging is emulated too."""

    def __init__(
        self,
        rank: Rank,
        storage: Storage,
        layout: DcpLayout,
        settings: CheckpointSettings,
        seed: str,
    ) -> None:
        self._rank, self._storage, self._seed, self._sync = rank, storage, seed, settings.fsync
        buffer_bytes = requests.memory_for(settings, layout, storage.location, is_write=True)
        self.sizes = layout.sizes(rank.index)
        self._files = [
            (name, partial(requests.archive_writes, [shard.data_bytes for shard in shards]))
            for name, shards in layout.shards(rank.index).items()
        ]
        self._movers = [SpanMover(buffer_bytes) for _ in self._files]

    def train(self, step: int) -> None:
        """The payload follows from a file's name, so there is no state to change."""

    def save(self, folder: str) -> None:
        def write_some(turns: Iterator[int]) -> None:
            for turn in turns:
                name, pattern = self._files[turn]
                self._write(self._movers[turn], folder, name, pattern)

        start_ns, threads = perf_counter_ns(), len(self._files)
        run_streams(write_some, range(threads), threads)
        self._rank._meter.record_streams(threads, perf_counter_ns() - start_ns)
        self._rank.barrier()
        if self._rank.index == 0:
            pattern = partial(requests.pickle_writes, self.sizes[METADATA])
            self._write(self._movers[0], folder, UNFINISHED_METADATA, pattern)
            self._storage.rename(f"{folder}/{UNFINISHED_METADATA}", f"{folder}/{METADATA}")

    def _write(self, mover: SpanMover, folder: str, name: str, pattern: Pattern) -> None:
        final_name = METADATA if name == UNFINISHED_METADATA else name
        seed = _file_seed(self._seed, f"{folder}/{final_name}")
        with self._storage.writer(f"{folder}/{name}", self.sizes[final_name]) as file:
            mover.write(file, seed, pattern(requests.buffer_bytes(file.path)))
            if self._sync:
                file.sync()


class EmulatedLoader:
    def __init__(
        self,
        storage: Storage,
        layout: DcpLayout,
        sources: Sequence[SourceFile],
        settings: CheckpointSettings,
        seed: str,
    ) -> None:
        self._storage, self._seed, self._verify = storage, seed, settings.verify
        self._mover = SpanMover(
            requests.memory_for(settings, layout, storage.location, is_write=False)
        )
        size_bytes = layout.metadata_bytes()
        self._files = [(METADATA, size_bytes, partial(requests.pickle_reads, size_bytes))]
        self._files += (
            (name, size_bytes, partial(requests.archive_reads, shards, size_bytes))
            for name, size_bytes, shards, _ in sources
        )

    def load(self, folder: str, step: int) -> None:
        for name, size_bytes, pattern in self._files:
            seed = _file_seed(self._seed, f"{folder}/{name}")
            with self._storage.reader(f"{folder}/{name}") as file:
                spans = pattern(requests.buffer_bytes(file.path))
                self._mover.read(file, seed, size_bytes, spans, self._verify)
