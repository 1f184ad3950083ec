"""A user's vectors: which rows are stored, which are queries, and the settings that follow."""

import hashlib
import os
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from storebench.workloads.vector.settings import CONTENT, MOST_VECTORS, NEIGHBOURS, VectorSettings
from storebench.workloads.vector.vectors.reader import VectorFile
from storebench.workloads.vector.vectors.source import FRESH_ROWS, Rows, Vector, generator

_POOL_BATCHES = 16
_NUDGE = (0.05, 0.25)
"""The least and the most of the way from one stored vector to another that a fresh one lies."""


class FileVectors:
    def __init__(self, settings: VectorSettings) -> None:
        self._settings = settings
        self._base, self._queries = _opened(settings)
        if self._base.dimensions != settings.dimensions:
            raise self._base.fault(
                f"has vectors of {self._base.dimensions:,} dimensions, but vector.dimensions is "
                f"{settings.dimensions:,}. Give every host the same file, and run again."
            )
        self._stored, self._judged = _divided(
            self._base, self._queries, settings.count, settings.recall_queries
        )

    def stored(self) -> Iterator[Rows]:
        for rows in self._base.batches(self._stored):
            yield self._base.usable(rows, self._settings.distance)

    def judged(self) -> Rows:
        return self._gathered(self._queries, list(self._queries.batches(self._judged)))

    def fresh(self, stream: str) -> Iterator[Vector]:
        """It reads its sample now, since a read between queries would count as the index's I/O."""
        return _nudged(self._pool, generator(self._settings.seed, f"fresh {stream}"))

    @cached_property
    def _pool(self) -> Rows:
        return self._gathered(self._base, self._base.sample(self._stored, _POOL_BATCHES))

    def _gathered(self, file: VectorFile, runs: list[range]) -> Rows:
        return np.concatenate([file.usable(rows, self._settings.distance) for rows in runs])


def parameters_of(settings: VectorSettings, count_is_set: bool) -> dict[str, Any]:
    base, queries = _opened(settings)
    most_queries = max(1, base.rows // 10) if queries is base else queries.rows
    stored, judged = _divided(
        base,
        queries,
        settings.count if count_is_set else None,
        min(settings.recall_queries, most_queries),
    )
    for file, used in ((base, stored), (queries, judged)):
        for rows in file.sample(used, 1):
            file.usable(rows, settings.distance)
    return {
        "vector.dimensions": base.dimensions,
        "vector.count": len(stored),
        "vector.recall_queries": len(judged),
        "vector.file": base.path,
        "vector.query_file": "" if queries is base else queries.path,
        CONTENT: _digest([base] if queries is base else [base, queries]),
    }


def _opened(settings: VectorSettings) -> tuple[VectorFile, VectorFile]:
    """The files of the stored vectors and of the queries. One object may be both."""
    if not settings.file:
        raise VectorFile("vector.query_file", settings.query_file).fault(
            "holds only queries. Name the vectors to store with vector.file, or leave it out."
        )
    base = VectorFile("vector.file", settings.file)
    if not settings.query_file:
        return base, base
    queries = VectorFile("vector.query_file", settings.query_file)
    if os.path.realpath(queries.path) == os.path.realpath(base.path):
        raise queries.fault(
            "is also vector.file, so each query would find itself. Leave out vector.query_file, "
            "and the last rows are held out as queries."
        )
    if queries.dimensions != base.dimensions:
        raise queries.fault(
            f"has vectors of {queries.dimensions:,} dimensions, but those of {base.path} have "
            f"{base.dimensions:,}. Name the queries that belong to that file."
        )
    return base, queries


def _divided(
    base: VectorFile, queries: VectorFile, count: int | None, query_count: int
) -> tuple[range, range]:
    """The rows to store, which are all that remain if there is no count, and those to ask for."""
    if query_count > queries.rows:
        raise queries.fault(
            f"holds {queries.rows:,} vectors, but vector.recall_queries is {query_count:,}. "
            "Give every host the same file, and run again."
        )
    held_out = query_count if queries is base else 0
    most = base.rows - held_out
    holds = f"holds {most:,} vectors" + (f" and {held_out:,} for queries" if held_out else "")
    if most < NEIGHBOURS:
        raise base.fault(f"{holds}, but a query asks for {NEIGHBOURS}. Name a larger file.")
    if count is not None and count > most:
        raise base.fault(f"{holds}, but vector.count is {count:,}. Lower it, or leave it out.")
    judged = range(most, base.rows) if held_out else range(query_count)
    return range(count or min(most, MOST_VECTORS)), judged


def _digest(files: list[VectorFile]) -> str:
    """It covers each file's shape and up to 4 MiB of its rows, so a large file is not read."""
    digest = hashlib.sha256()
    for file in files:
        digest.update(f"{file.rows} {file.dimensions};".encode())
        for rows in file.sample(range(file.rows), 1):
            digest.update(file.read(rows).astype("<f4").tobytes())
    return digest.hexdigest()[:16]


def _nudged(pool: Rows, random: np.random.Generator) -> Iterator[Vector]:
    """A step towards another vector suits data of any scale, and stays within its range."""
    while True:
        starts = random.integers(len(pool), size=FRESH_ROWS)
        ends = (starts + random.integers(1, len(pool), size=FRESH_ROWS)) % len(pool)
        shares = random.uniform(*_NUDGE, size=(FRESH_ROWS, 1)).astype(np.float32)
        yield from pool[starts] + shares * (pool[ends] - pool[starts])
