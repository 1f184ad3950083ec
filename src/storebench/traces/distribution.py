"""A summary of any number of whole values, in a few thousand counters at most."""

from collections import Counter

from msgspec import Struct

KEPT_BITS = 8
"""Values that share this many leading bits share a counter, so percentiles are within 1%."""


class Distribution(Struct, frozen=True):
    """A summary of many sizes or times. The percentiles are within 1%, and the rest is exact."""

    count: int = 0
    """The number of values. If it is 0, the extremes and the percentiles are null."""
    total: int = 0
    """The sum of the values."""
    min: int | None = None
    """The smallest value."""
    median: int | None = None
    """The same as `p50`, under its older name."""
    p50: int | None = None
    """The value that half of them stay within."""
    p95: int | None = None
    """The value that 95% of them stay within."""
    p99: int | None = None
    """The value that 99% of them stay within."""
    max: int | None = None
    """The largest value."""
    histogram: tuple[tuple[int, int], ...] = ()
    """Pairs of a lower bound, which is 0 or a power of two, and the number of values from that
    bound up to the next power of two."""


class Occurrences:
    def __init__(self) -> None:
        self._buckets: dict[int, list[int]] = {}  # Count, total, least and most.

    def add(self, value: int) -> None:
        shift = value.bit_length() - KEPT_BITS
        key = value >> shift << shift if shift > 0 else value
        bucket = self._buckets.get(key)
        if bucket is None:
            self._buckets[key] = [1, value, value, value]
            return
        bucket[0] += 1
        bucket[1] += value
        if value < bucket[2]:
            bucket[2] = value
        elif value > bucket[3]:
            bucket[3] = value

    def summary(self) -> Distribution:
        buckets = [self._buckets[key] for key in sorted(self._buckets)]
        if not buckets:
            return Distribution()
        powers: Counter[int] = Counter()
        for count, _, least, _ in buckets:
            powers[1 << least.bit_length() >> 1] += count
        count = powers.total()
        p50, p95, p99 = (_at_rank(buckets, -(-count * percent // 100)) for percent in (50, 95, 99))
        return Distribution(
            count=count,
            total=sum(bucket[1] for bucket in buckets),
            min=buckets[0][2],
            median=p50,
            p50=p50,
            p95=p95,
            p99=p99,
            max=buckets[-1][3],
            histogram=tuple(powers.items()),
        )


def _at_rank(buckets: list[list[int]], rank: int) -> int | None:
    for count, total, _, _ in buckets:
        rank -= count
        if rank <= 0:
            return total // count
    return None
