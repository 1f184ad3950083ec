"""What the ranks do with a real index, whichever library keeps it."""

import io
import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from uuid import uuid4

import numpy as np

from storebench import Folder, Rank, Storage
from storebench.workloads.vector.blocks import SEARCH, UPDATE, IndexSession, run_blocks
from storebench.workloads.vector.engines.choice import library_of
from storebench.workloads.vector.engines.computing import computing
from storebench.workloads.vector.engines.protocol import Index, Lookup
from storebench.workloads.vector.load import Client
from storebench.workloads.vector.settings import VectorSettings
from storebench.workloads.vector.vectors.choice import source_of
from storebench.workloads.vector.vectors.exact import nearest
from storebench.workloads.vector.vectors.source import Rows, Vector

CALLS_LIBRARIES = True
_INDEX, _JUDGED = "index", "neighbours.npz"
_Judged = tuple[Vector, set[int]]
"""A query, and the ids of its exact neighbours."""


def build(rank: Rank, settings: VectorSettings, folder: Folder) -> int:
    """Rank 0 does it all, and returns the size of the index."""
    if rank.index:
        with rank.timed("build"):
            return 0
    storage, source = rank.storage.at(folder.name), source_of(settings)
    with computing(rank):
        # First, so that a faulty file of vectors is found before hours of indexing.
        queries, saved = source.judged(), io.BytesIO()
        np.savez(saved, queries=queries, ids=nearest(source.stored(), queries, settings.distance))
        storage.write(_JUDGED, saved.getbuffer())
        with library_of(settings).opened(storage.at(_INDEX), settings) as index:
            with rank.timed("build"):
                index.build(_timing(rank, source.stored()))
            return index.size_bytes()


def search(
    rank: Rank, settings: VectorSettings, folder: Folder, blocks: list[str], direct: bool
) -> list[tuple[int, int]]:
    """Returns the true neighbours found, and the queries judged, for each block."""
    storage = rank.storage.at(folder.name)
    judged = _read_judged(storage) if SEARCH in blocks else []
    if rank.index:
        rank.barrier()
    with ExitStack() as stack:
        with computing(rank):  # A server may have to recover from a kill.
            index = stack.enter_context(library_of(settings).opened(storage.at(_INDEX), settings))
        session = _RealIndex(rank, settings, index, judged)
        if not rank.index:
            session.restore()  # An update may have been killed.
            rank.barrier()
        run_blocks(rank, settings, session, blocks)
    return session.recalled


def _read_judged(storage: Storage) -> list[_Judged]:
    with np.load(io.BytesIO(storage.read(_JUDGED))) as saved:
        return list(zip(saved["queries"], map(set, saved["ids"].tolist()), strict=True))


def _timing(rank: Rank, batches: Iterator[Rows]) -> Iterator[Rows]:
    """Making or reading the vectors is no part of the build time."""
    while True:
        start_s = time.perf_counter()
        batch = next(batches, None)
        rank.add("source_s", time.perf_counter() - start_s)
        if batch is None:
            return
        yield batch


class _RealIndex(IndexSession):
    def __init__(
        self,
        rank: Rank,
        settings: VectorSettings,
        index: Index,
        judged: Sequence[_Judged],
    ) -> None:
        self._rank, self._settings, self._index, self._judged = rank, settings, index, judged
        self._source = source_of(settings)
        self.recalled: list[tuple[int, int]] = []
        self._hits: list[int] = []
        self._inserts, self._next_id = self._source.fresh(uuid4().hex), settings.count
        self._remote_bytes: int | None = None

    @contextmanager
    def clients(self, block: str, turn: int) -> Iterator[list[Client]]:
        """The queries with known neighbours are dealt out among the scored blocks and the ranks."""
        share = self._judged[turn :: self._settings.repeats] if block == SEARCH else ()
        judged = iter(share[self._rank.index :: self._rank.count])
        with ExitStack() as stack:
            clients = []
            for _ in range(self._settings.clients):
                lookup = stack.enter_context(self._index.client())
                fresh = self._source.fresh(uuid4().hex)
                lookup(next(fresh))  # The first query loads code and plans.
                clients.append(self._client(lookup, judged, fresh))
            if block == UPDATE and not self._rank.index:
                self._insert()  # So that the first timed batch has one to delete.
            self._hits, self._remote_bytes = [], self._index.remote_bytes()
            yield clients
            for vector, exact in judged:  # Or recall would depend on the storage's speed.
                self._judge(lookup, vector, exact)
                self._rank.think(0)
            self.recalled.append((sum(self._hits), len(self._hits)))

    def counters(self) -> dict[str, float]:
        if self._remote_bytes is None:
            return {}
        return {"remote_bytes": (self._index.remote_bytes() or 0) - self._remote_bytes}

    def update(self) -> None:
        """It deletes its own last batch, so that the build's vectors stay for later searches."""
        last = range(self._next_id - self._settings.update_batch, self._next_id)
        self._insert()
        self._index.delete(last)

    def restore(self) -> None:
        with computing(self._rank):
            self._index.restore()

    def _insert(self) -> None:
        vectors = list(itertools.islice(self._inserts, self._settings.update_batch))
        self._index.insert(self._next_id, np.stack(vectors))
        self._next_id += len(vectors)

    def _client(
        self,
        lookup: Lookup,
        judged: Iterator[_Judged],
        fresh: Iterator[Vector],
    ) -> Client:
        for vector, exact in itertools.chain(judged, ((each, None) for each in fresh)):
            self._index.forget()
            if exact is None:
                yield partial(lookup, vector)
            else:
                yield partial(self._judge, lookup, vector, exact)

    def _judge(self, lookup: Lookup, vector: Vector, exact: set[int]) -> None:
        self._hits.append(len(exact.intersection(lookup(vector))))
