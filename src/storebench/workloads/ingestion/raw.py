"""The raw files' names and sizes. Any rank can tell them for any file, from its index alone."""

from functools import cache
from math import exp
from statistics import NormalDist, fmean

from storebench.workloads.ingestion.settings import IngestionSettings

PLACE = "raw"
PATTERN = r"[0-9]{6,}/[0-9]{10}\.raw"
"""The names below PLACE."""

SMALLEST_BYTES = 16
_SIZES = 1021
_STRIDE = 631
"""Near the golden section of _SIZES, so that any run of files has sizes from the whole range."""


class RawFiles:
    """Each shard's files are in a folder of their own, and all shards have about as many."""

    def __init__(self, settings: IngestionSettings) -> None:
        self.count, self.shards = settings.files, settings.shards
        self._sizes_bytes = _log_normal(settings.mean_bytes, settings.spread)
        self.largest_bytes = max(self._sizes_bytes)

    def of_shard(self, shard: int) -> range:
        start, end = (-(-edge * self.count // self.shards) for edge in (shard, shard + 1))
        return range(start, end)

    def folder(self, shard: int) -> str:
        return f"{PLACE}/{shard:06d}"

    def name(self, index: int) -> str:
        return f"{PLACE}/{index * self.shards // self.count:06d}/{index:010d}.raw"

    def size_bytes(self, index: int) -> int:
        return self._sizes_bytes[index % _SIZES]

    def total_bytes(self, indexes: range | None = None) -> int:
        """The size of a run of consecutive files; by default, of all files."""
        indexes = range(self.count) if indexes is None else indexes
        rounds, rest = divmod(len(indexes), _SIZES)
        return rounds * sum(self._sizes_bytes) + sum(map(self.size_bytes, indexes[:rest]))


@cache
def _log_normal(mean_bytes: int, spread: float) -> tuple[int, ...]:
    """Evenly spaced quantiles, out of order, and scaled to have that mean."""
    shares = ((turn * _STRIDE % _SIZES + 0.5) / _SIZES for turn in range(1, _SIZES + 1))
    weights = [exp(spread * NormalDist().inv_cdf(share)) for share in shares]
    unit_bytes = mean_bytes / fmean(weights)
    return tuple(max(round(weight * unit_bytes), SMALLEST_BYTES) for weight in weights)
