"""One rank's part in a load, with the counters and the evidence that go with it."""

from collections.abc import Sequence

from storebench.ranks.rank import Rank
from storebench.storage.mapped import share_pages
from storebench.storage.storage import Storage
from storebench.workloads.checkpointing.dcp import requests
from storebench.workloads.checkpointing.dcp.engines import ShardLoader
from storebench.workloads.checkpointing.dcp.files import (
    METADATA,
    STORED_BYTES,
    DcpLayout,
    SourceFile,
)


class Restore:
    def __init__(self, rank: Rank, storage: Storage, layout: DcpLayout) -> None:
        self._rank, self._storage, self._layout = rank, storage, layout
        hosts = rank._activity.world.host_names
        neighbours = [index for index, host in enumerate(hosts) if host == hosts[rank.index]]
        self._leads_host = neighbours[0] == rank.index
        self.sources: Sequence[SourceFile] = layout.sources(rank.index, rank.count, neighbours)

    def expected_bytes(self) -> int:
        """What one load will read, if Python's buffer is as large as for the folder."""
        buffer_bytes = requests.buffer_bytes(self._storage.location)
        return self._layout.metadata_bytes() + sum(
            size_bytes
            for source in self.sources
            for _, size_bytes in requests.archive_reads(
                source.shards, source.size_bytes, buffer_bytes
            )
        )

    def run(self, loader: ShardLoader, folder: str, step: int) -> None:
        rank, storage = self._rank, self._storage
        for name in (METADATA, *(source.name for source in self.sources)):
            storage.evict(f"{folder}/{name}")
        stored_bytes = sum(
            self._stored_bytes(folder, n) for n in rank.share(self._layout.state.ranks)
        )
        needed_bytes = sum(source.first_bytes for source in self.sources)
        if self._leads_host and storage.keeps_data:
            needed_bytes += storage.size(f"{folder}/{METADATA}")
        with rank.timed("read"):
            before_bytes = rank._meter.progress()[1]
            loader.load(folder, step)
            rank.add(STORED_BYTES, stored_bytes)
            # A host fetches each archive once, however often its ranks then read it.
            share_pages(storage, max(rank._meter.progress()[1] - before_bytes - needed_bytes, 0))

    def _stored_bytes(self, folder: str, saver: int) -> int:
        """The size of what one rank saved."""
        if not self._storage.keeps_data:
            return sum(self._layout.sizes(saver).values())
        return sum(self._storage.size(f"{folder}/{name}") for name in self._layout.names(saver))
