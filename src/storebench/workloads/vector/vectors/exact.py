"""The true nearest neighbours, against which recall is counted."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from storebench.workloads.vector.settings import NEIGHBOURS
from storebench.workloads.vector.vectors.source import Rows

_BLOCK_ROWS = 1024
"""The queries, and the vectors, in one matrix product. Its scores then take 8 MiB."""

_Doubles = NDArray[np.float64]
_Ids = NDArray[np.int64]


def nearest(batches: Iterable[Rows], queries: Rows, distance: str) -> _Ids:
    """For each query, the ids of its ten nearest vectors, with the nearest first.

    A score is the squared distance less the query's squared length. That is a small difference of
    large products, so it is taken in float64, and with the origin moved to the queries' mean.
    """
    targets = _points(queries, distance)
    origin = targets.mean(axis=0)
    targets -= origin
    targets *= -2
    best = np.full((len(queries), NEIGHBOURS), np.inf)
    ids = np.full(best.shape, -1, np.int64)
    first_id = 0
    for batch in batches:
        for rows in _blocks(len(batch)):
            points = _points(batch[rows], distance)
            points -= origin
            squares = np.einsum("ij,ij->i", points, points)
            for some in _blocks(len(targets)):
                scores = targets[some] @ points.T
                scores += squares
                _keep_lowest(best[some], ids[some], scores, first_id)
            first_id += len(points)
    return ids


def _blocks(count: int) -> Iterator[slice]:
    return (slice(start, start + _BLOCK_ROWS) for start in range(0, count, _BLOCK_ROWS))


def _points(rows: Rows, distance: str) -> _Doubles:
    """A copy in which the straight distance gives the right order."""
    points = rows.astype(np.float64)
    if distance == "cosine":
        points /= np.sqrt(np.einsum("ij,ij->i", points, points))[:, None]
    return points


def _keep_lowest(best: _Doubles, ids: _Ids, scores: _Doubles, first_id: int) -> None:
    """Merge a block's scores into `best` and `ids`. Most blocks improve on few queries."""
    improved = np.flatnonzero(scores.min(axis=1) < best[:, -1])
    scores = scores[improved]
    kept = min(NEIGHBOURS, scores.shape[1])
    columns = np.argpartition(scores, kept - 1, axis=1)[:, :kept]
    all_scores = np.hstack([best[improved], np.take_along_axis(scores, columns, axis=1)])
    all_ids = np.hstack([ids[improved], columns + first_id])
    order = np.argsort(all_scores, axis=1, kind="stable")[:, :NEIGHBOURS]
    best[improved] = np.take_along_axis(all_scores, order, axis=1)
    ids[improved] = np.take_along_axis(all_ids, order, axis=1)
