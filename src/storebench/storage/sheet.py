"""A sheet holds the counts of one timed block. The meter does the locking for it."""

from collections import Counter, defaultdict
from math import log2

from storebench import native
from storebench.results.histogram import BUCKETS_PER_DOUBLING
from storebench.results.records import Tally
from storebench.storage.cache import device_read_bytes
from storebench.storage.lanes import Lane


class Pairs:
    """Pairs of a time and a size."""

    __slots__ = ("busy_ns", "count", "has_histogram", "latency", "pending", "size_bytes")

    def __init__(self, has_histogram: bool = True) -> None:
        self.has_histogram = has_histogram
        self.pending: list[int] = []
        self.latency: Counter[int] = Counter()
        self.count = self.size_bytes = self.busy_ns = 0

    def fold(self) -> None:
        batch = self.pending[:]
        del self.pending[: len(batch)]
        times_ns = batch[::2]
        self.count += len(times_ns)
        self.busy_ns += sum(times_ns)
        self.size_bytes += sum(batch[1::2])
        if self.has_histogram and native.compiled:
            counts = iter(native.compiled.count_buckets(times_ns, BUCKETS_PER_DOUBLING))
            self.latency.update(dict(zip(counts, counts, strict=True)))
        elif self.has_histogram:
            self.latency.update(
                [int(log2(ns) * BUCKETS_PER_DOUBLING) if ns > 0 else 0 for ns in times_ns]
            )

    def absorb(self, tally: Tally) -> None:
        self.count += tally.count
        self.size_bytes += tally.size_bytes
        self.busy_ns += round(tally.busy_s * 1e9)
        self.latency.update(tally.latency)

    def drain(self) -> Tally:
        self.fold()
        latency = dict(sorted(self.latency.items()))
        tally = Tally(self.count, self.size_bytes, self.busy_ns / 1e9, latency)
        self.latency.clear()
        self.count = self.size_bytes = self.busy_ns = 0
        return tally


class Sheet:
    def __init__(self, lane: Lane | None = None, earlier_read_bytes: int = 0) -> None:
        self.lane = lane
        self.earlier_read_bytes = earlier_read_bytes
        """What the whole rank had read when the block began."""
        self.requests: dict[str, Pairs] = {}
        self.timings: dict[str, Pairs] = {}
        self.operations = Pairs(has_histogram=False)
        self.values: defaultdict[str, float] = defaultdict(float)
        self.streams = 1
        self.transfers_ns: Counter[int] = Counter()
        """The time of transfers, by their number of streams."""
        self.engines: set[str] = set()
        self.device_start_bytes = device_read_bytes()
        self.repeated_bytes: int | None = None
        """None unless the block shares pages with other ranks."""

    def totals(self) -> Counter[str]:
        """Its `events`, and the bytes that it has `moved` and `read`."""
        requests = self.requests.copy()
        everything = [*requests.values(), *self.timings.copy().values(), self.operations]
        for series in everything:
            series.fold()
        return Counter(
            events=sum(series.count for series in everything),
            moved=sum(series.size_bytes for series in requests.values()),
            read=requests["read"].size_bytes if "read" in requests else 0,
        )

    def take_mean_streams(self) -> float | None:
        times_ns, self.transfers_ns = self.transfers_ns, Counter()
        whole_ns = times_ns.total()
        return (
            sum(streams * ns for streams, ns in times_ns.items()) / whole_ns if whole_ns else None
        )

    def drain(self) -> tuple[dict[str, Tally], dict[str, Tally], Tally]:
        return _drain_each(self.requests), _drain_each(self.timings), self.operations.drain()

    def take_device_bytes(self) -> int | None:
        start, end = self.device_start_bytes, device_read_bytes()
        self.device_start_bytes = end
        return None if start is None or end is None else end - start


def _drain_each(named: dict[str, Pairs]) -> dict[str, Tally]:
    tallies = {name: series.drain() for name, series in sorted(named.copy().items())}
    return {name: tally for name, tally in tallies.items() if tally.count or tally.size_bytes}
