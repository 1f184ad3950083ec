"""The I/O of a DiskANN index, on payload in place of vectors."""

import itertools
import math
import random
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import uuid4

from storebench import Folder, PayloadFiles, Rank
from storebench.workloads.vector.blocks import IndexSession, run_blocks
from storebench.workloads.vector.engines.graph_model import SECTOR_BYTES, GraphLayout, round_widths
from storebench.workloads.vector.load import Client
from storebench.workloads.vector.settings import VectorSettings

PIECE_BYTES = 64 << 20
"""DiskANN writes its index in pieces of this size."""
MERGE_BYTES, MERGE_READ_BYTES = 8 << 20, 2 << 20
"""A merge reads and writes in turns, which are brief so that slow storage gets both."""
KEPT_PIECES = 32
"""The pieces of the merged index that a rank keeps. Overwriting older ones bounds the space."""
_UPDATES = "updates"
_WARM_UP_ROUNDS = 12
_WORD = (1 << 64) - 1
_MULTIPLIER, _INCREMENT = 6364136223846793005, 1442695040888963407


def build(rank: Rank, settings: VectorSettings, folder: Folder) -> int:
    """Returns the size of this rank's part."""
    storage, files = rank.storage.at(folder.name), list(GraphLayout.of(settings).files.items())
    mine = dict(files[index] for index in rank.share(len(files)))
    if mine:
        storage.warm_up(streams=1, request_bytes=PIECE_BYTES)
    with rank.timed("build"):
        for name, size_bytes in mine.items():
            storage.write_payload(name, size_bytes, seed=folder.id, request_bytes=PIECE_BYTES)
    with storage.open_payloads(mine):  # Fails if a file was removed or cut meanwhile.
        return sum(mine.values())


def search(
    rank: Rank, settings: VectorSettings, folder: Folder, blocks: list[str], direct: bool
) -> None:
    layout, storage = GraphLayout.of(settings), rank.storage.at(folder.name)
    with storage.open_payloads(layout.files, seed=folder.id) as files:
        evicts = storage.keeps_data and not (direct or settings.cache)
        run_blocks(rank, settings, _Graph(rank, settings, folder, files, evicts), blocks)


class _Graph(IndexSession):
    def __init__(
        self,
        rank: Rank,
        settings: VectorSettings,
        folder: Folder,
        files: PayloadFiles,
        evicts: bool,
    ) -> None:
        self._rank, self._settings, self._files, self._evicts = rank, settings, files, evicts
        self._layout, self._widths = GraphLayout.of(settings), round_widths(settings)
        self._index = rank.storage.at(folder.name)
        self._scratch = self._index.at(f"{_UPDATES}/{rank.index}")
        self._seed, self._segments = uuid4().hex, itertools.count()
        for _ in range(math.ceil(_WARM_UP_ROUNDS / (len(self._widths) or 1))):
            self._query()  # Chooses and starts the threads or the kernel's queue.

    @contextmanager
    def clients(self, block: str, turn: int) -> Iterator[list[Client]]:
        for name in self._layout.files if self._evicts else ():
            self._index.evict(name)
        yield [itertools.repeat(self._query) for _ in range(self._settings.clients)]

    def update(self) -> None:
        """One segment of the log: the new vectors with their ids, and the ids of deleted ones."""
        size_bytes = self._settings.update_batch * (4 * self._settings.dimensions + 16)
        self._scratch.write_payload(f"log-{next(self._segments)}", size_bytes, seed=self._seed)

    def merge_steps(self) -> Iterator[None]:
        """Read this rank's part of the index in order and write as much, as FreshDiskANN does."""
        for turn, (shard, start, end) in enumerate(self._pieces()):
            for offset in range(start, end, MERGE_READ_BYTES):
                self._files.read([(shard, offset)], min(MERGE_READ_BYTES, end - offset))
                yield
            name = f"merged-{turn % KEPT_PIECES}"
            self._scratch.write_payload(name, end - start, seed=uuid4().hex)
            self._rank.add("merged_bytes", end - start)
            yield

    def restore(self) -> None:
        """Remove the updates' files, with any that a killed run left."""
        for name in self._index.list(_UPDATES):
            self._index.remove(name)

    def _query(self) -> None:
        """Each round's places follow from the bytes of the last, so nothing can be read ahead."""
        slot_bytes, slots, shards = self._layout.slot_bytes, self._layout.slots, self._layout.shards
        state = random.getrandbits(64)
        for width in self._widths:
            places = []
            for _ in range(width):
                state = (state * _MULTIPLIER + _INCREMENT) & _WORD
                row, shard = divmod(state * slots >> 64, shards)
                places.append((shard, SECTOR_BYTES + row * slot_bytes))
            state ^= self._files.read(places, slot_bytes)

    def _pieces(self) -> Iterator[tuple[int, int, int]]:
        """Endless. Ranks take turns, or share pieces where there are fewer of those."""
        sizes = list(self._layout.files.values())
        total = math.ceil(sizes[0] / MERGE_BYTES) * len(sizes)
        for number in itertools.count(self._rank.index, self._rank.count):
            row, shard = divmod(number % total, len(sizes))
            start = min(row * MERGE_BYTES, sizes[shard] - SECTOR_BYTES)
            yield shard, start, min(start + MERGE_BYTES, sizes[shard])
