"""The time that a slower profile adds to a faster one, and how much of it each suspect covers."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from statistics import fmean, median, median_low
from typing import NamedTuple

from storebench.reports.gate.profile import Profile, Spend, mean_spend
from storebench.results.spending import DATA, OTHER

SLOWER = 1.2
"""From this ratio on, a rank or a kind of request counts as slowed."""
MOSTLY = 0.75
_TINY_S = 1e-9


class Straggler(NamedTuple):
    ranks: tuple[int, ...]
    host: str | None
    """Set if they are all of its ranks, and there are other hosts."""
    fast: Spend
    slow: Spend
    times_s: tuple[float, float]
    peers_ratio: float
    share: float


class Gap:
    def __init__(self, fast: Profile, slow: Profile) -> None:
        self.fast, self.slow = fast, slow
        self.was, self.now = fast.typical, slow.typical
        self.added = added_parts_s(self.was, self.now)
        self._own_s = self.now.own_s - self.was.own_s
        named_s = sum(s for kind, s in self.added.items() if kind != OTHER and s > 0)
        self.whole_s = max(self._own_s, named_s, _TINY_S)
        """Requests that hide behind compute, or keep a pace, add more than the block does."""
        self.has_waits = self.now.wait_s is not None

    def share(self, added_s: float) -> float:
        return min(max(added_s / self.whole_s, 0), 1)

    @cached_property
    def was_alike(self) -> Spend:
        """The ranks that are slowest now, as they were. Another rank may make other requests."""
        return mean_spend([self.fast.by_rank.get(r, self.was) for r in self.slow.slowest_ranks])

    @property
    def is_newly_crowded(self) -> bool:
        return self.slow.is_crowded and not self.fast.is_crowded

    @cached_property
    def threads(self) -> float:
        """What CPU time and waits are spread over. Python's threads take turns on one core."""
        is_serial = all(
            0.85 * s.own_s <= s.cpu_s <= 1.3 * s.own_s - (s.wait_s or 0)
            for s in (self.was, self.now)
        )
        return 1 if is_serial else max(self.was.threads, self.now.threads)

    @property
    def cpu_s(self) -> float:
        return (self.now.cpu_s - self.was.cpu_s) / self.threads

    @property
    def wait_s(self) -> float:
        """The least that waits for a core added."""
        if self.now.wait_s is None:
            return 0
        if self.was.wait_s is None:  # At worst, its threads waited whenever they had no core.
            return max(self.now.wait_s / self.threads - max(self.was.off_cpu_s, 0), 0)
        return (self.now.wait_s - self.was.wait_s) / self.threads

    @property
    def most_wait_s(self) -> float:
        """One thread's wait can hold up the rest. With no rivals, ranks wait for each other."""
        if not self.is_newly_crowded or self.now.wait_s is None:
            return self.wait_s
        if self.was.wait_s is None:
            return self.now.wait_s / self.threads
        return max(self.now.wait_s - self.was.wait_s, self.wait_s)

    def is_clear(self, kind: str) -> bool:
        """Whether the requests slowed by more than they vary from block to block."""
        ratio = _ratio(self.was.parts_s.get(kind, 0), self.now.parts_s[kind])
        if not self.has_waits:  # A starved client slows everything alike.
            rest = (spend.named_s - spend.parts_s.get(kind, 0) for spend in (self.was, self.now))
            if _ratio(*rest) > math.sqrt(ratio):
                return False
        measures: list[Callable[[Spend], float]] = [lambda spend: spend.parts_s.get(kind, 0)]
        if self.has_waits and self.was.wait_s is not None:
            measures.append(lambda spend: spend.off_cpu_s)
        # A server on a starved host is starved too, and its waits cannot be seen.
        least = 4 if self.is_newly_crowded else SLOWER
        return ratio >= least and any(
            median(map(measure, self.slow.slowest)) > _high(list(map(measure, self.fast.slowest)))
            for measure in measures
        )

    def straggler(self) -> Straggler | None:
        ranks = [rank for rank in self.slow.by_rank if rank in self.fast.by_rank]
        hosts = self.slow.hosts if len(self.slow.hosts) > 1 else ()
        suspects: list[tuple[Sequence[int], str | None]] = [(h.ranks or (), h.name) for h in hosts]
        suspects.append(([max(ranks, key=lambda r: self._time_s(self.slow.by_rank[r]))], None))
        found = (self._as_straggler(ranks, *suspect) for suspect in suspects)
        return next(filter(None, found), None)

    def _time_s(self, spend: Spend) -> float:
        return spend.own_s if 2 * self._own_s >= self.whole_s else spend.named_s

    def _as_straggler(
        self, ranks: Sequence[int], suspects: Sequence[int], host: str | None
    ) -> Straggler | None:
        was, now = self.fast.by_rank, self.slow.by_rank
        members = [rank for rank in suspects if rank in ranks]
        peers = sorted(set(ranks).difference(members))
        if not (members and peers):
            return None

        def slowed(rank: int, spends: dict[int, Spend]) -> float:
            return _ratio(self._time_s(was[rank]), self._time_s(spends.get(rank, was[rank])))

        def stands_out(spends: dict[int, Spend]) -> bool:
            usual = median(slowed(rank, spends) for rank in peers)
            return median_low(slowed(rank, spends) for rank in members) >= SLOWER * max(usual, 1)

        if fmean(map(stands_out, self.slow.blocks)) < MOSTLY:
            return None
        peers_ratio = median(slowed(rank, now) for rank in peers)
        old_s, new_s = (max(self._time_s(side[rank]) for rank in ranks) for side in (was, now))
        without_s = max(
            *(self._time_s(now[rank]) for rank in peers),
            *(self._time_s(was[rank]) * peers_ratio for rank in members),
        )
        share = min((new_s - without_s) / max(new_s - old_s, _TINY_S), 1)
        fast, slow = (mean_spend([side[rank] for rank in members]) for side in (was, now))
        if new_s <= old_s or share <= 0.5 or self._is_common(fast, slow, peers):
            return None
        times_s = self._time_s(fast), self._time_s(slow)
        return Straggler(tuple(members), host, fast, slow, times_s, peers_ratio, share)

    def _is_common(self, fast: Spend, slow: Spend, peers: Sequence[int]) -> bool:
        """Whether these ranks only make more of a request that is slow for all who make it."""
        kind = largest(added_parts_s(fast, slow))
        if kind in (DATA, OTHER) or kind not in fast.busy_s:
            return False
        was, now = self.fast.by_rank, self.slow.by_rank
        ratios = [
            _ratio(was[rank].busy_s[kind], now[rank].busy_s.get(kind, 0))
            for rank in peers
            if was[rank].busy_s.get(kind)
        ]
        own = _ratio(fast.busy_s[kind], slow.busy_s[kind])
        return not ratios or median(ratios) >= math.sqrt(own)


def added_parts_s(was: Spend, now: Spend) -> dict[str, float]:
    added = {k: now.parts_s.get(k, 0) - was.parts_s.get(k, 0) for k in now.parts_s | was.parts_s}
    if "close" in now.parts_s and "close" not in was.parts_s:  # 0.1.0 left it among the rest.
        known_s = min(now.parts_s["close"], was.parts_s[OTHER])
        added |= {"close": added["close"] - known_s, OTHER: added[OTHER] + known_s}
    return added


def largest(added: dict[str, float]) -> str:
    return max(added, key=added.__getitem__)


def _ratio(was_s: float, now_s: float) -> float:
    return max(now_s, _TINY_S) / max(was_s, _TINY_S)


def _high(values: list[float]) -> float:
    return sorted(values)[int(0.9 * len(values))]
