"""Makes DCP's requests without PyTorch. Every byte of a file is payload, the framing too."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from time import perf_counter_ns

from storebench.ranks.rank import Rank
from storebench.storage import transfer
from storebench.storage.storage import Storage, _file_seed
from storebench.storage.streams import run_streams
from storebench.storage.transfer import Span
from storebench.workloads.checkpointing.dcp import requests
from storebench.workloads.checkpointing.dcp.files import (
    METADATA,
    UNFINISHED_METADATA,
    Layout,
    Source,
)
from storebench.workloads.checkpointing.settings import CheckpointSettings

Pattern = Callable[[int], Iterable[Span]]
"""A file's requests, given the size of its buffer."""


class EmulatedSaver:
    stage = None
    """It has no tensors to copy, so the staging is emulated too."""

    def __init__(
        self, rank: Rank, storage: Storage, layout: Layout, settings: CheckpointSettings, seed: str
    ) -> None:
        self._rank, self._storage, self._seed, self._sync = rank, storage, seed, settings.fsync
        self._largest_bytes = requests.largest_request_bytes(
            settings, layout, storage.location, True
        )
        self.sizes = layout.sizes(rank.index)
        self._files = [
            (name, partial(requests.archive_writes, [shard.data_bytes for shard in shards]))
            for name, shards in layout.shards(rank.index).items()
        ]
        storage.warm_up(streams=layout.threads, request_bytes=self._largest_bytes)

    def train(self, step: int) -> None:
        """The payload follows from a file's name, so there is no state to change."""

    def save(self, folder: str) -> None:
        def write_some(turns: Iterator[int]) -> None:
            for name, pattern in (self._files[turn] for turn in turns):
                self._write(folder, name, name, pattern)

        start_ns, threads = perf_counter_ns(), len(self._files)
        run_streams(write_some, range(threads), threads)
        self._rank._meter.record_streams(threads, perf_counter_ns() - start_ns)
        self._rank.barrier()
        if self._rank.index == 0:
            pattern = partial(requests.pickle_writes, self.sizes[METADATA])
            self._write(folder, UNFINISHED_METADATA, METADATA, pattern)
            self._storage.rename(f"{folder}/{UNFINISHED_METADATA}", f"{folder}/{METADATA}")

    def _write(self, folder: str, name: str, final_name: str, pattern: Pattern) -> None:
        seed = _file_seed(self._seed, f"{folder}/{final_name}")
        with self._storage.writer(f"{folder}/{name}", self.sizes[final_name]) as file:
            spans = _at_most(pattern(requests.buffer_bytes(file.path)), self._largest_bytes)
            file.payload_ns = transfer.write_spans(file, seed, spans, self._largest_bytes)
            if self._sync:
                file.sync()


class EmulatedLoader:
    def __init__(
        self,
        storage: Storage,
        layout: Layout,
        sources: Sequence[Source],
        settings: CheckpointSettings,
        seed: str,
    ) -> None:
        self._storage, self._seed, self._verify = storage, seed, settings.verify
        self._largest_bytes = requests.largest_request_bytes(
            settings, layout, storage.location, False
        )
        size_bytes = layout.metadata_bytes()
        self._files = [(METADATA, size_bytes, partial(requests.pickle_reads, size_bytes))]
        self._files += (
            (name, size_bytes, partial(requests.archive_reads, shards, size_bytes))
            for name, size_bytes, shards, _ in sources
        )
        storage.warm_up(streams=1, request_bytes=self._largest_bytes)

    def load(self, folder: str, step: int) -> None:
        for name, size_bytes, pattern in self._files:
            seed = _file_seed(self._seed, f"{folder}/{name}")
            with self._storage.reader(f"{folder}/{name}") as file:
                is_real = transfer.require_size(file, size_bytes)
                spans = _at_most(pattern(requests.buffer_bytes(file.path)), self._largest_bytes)
                file.payload_ns, file.verified_bytes = transfer.read_spans(
                    file, seed, size_bytes, spans, self._largest_bytes, self._verify, is_real
                )


def _at_most(spans: Iterable[Span], largest_bytes: int) -> Iterator[Span]:
    """A larger request goes in equal parts. One buffer, used over and over, would repeat data."""
    for span in spans:
        offset, size_bytes = span
        if size_bytes <= largest_bytes:
            yield span
            continue
        each_bytes = -(-size_bytes // -(-size_bytes // largest_bytes))
        for done in range(0, size_bytes, each_bytes):
            yield offset + done, min(each_bytes, size_bytes - done)
