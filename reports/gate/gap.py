"""The time that a slower profile adds to a faster one, and how much of it each suspect covers."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property
from statistics import fmean, median

from storebench.reports.gate.profile import Profile, Spend, mean_spend
from storebench.results.spending import OTHER

SLOWER = 1.25
"""From this ratio on, a rank or a kind of request counts as slowed."""
GROSS = 20
"""A request that takes this many times as long counts as slowed, however noisy the blocks."""
MORE_WORK = 0.15
"""Other processes count as rivals once their share of the cores has grown by this much."""
MOSTLY = 0.75
TINY_S = 1e-9


class Gap:
    def __init__(self, fast: Profile, slow: Profile) -> None:
        self.fast, self.slow = fast, slow
        self.was, self.now = fast.typical, slow.typical
        self.added = added_parts_s(self.was, self.now)
        self._own_s = self.now.own_s - self.was.own_s
        named_s = sum(s for kind, s in self.added.items() if kind != OTHER and s > 0)
        self.whole_s = max(self._own_s, named_s, TINY_S)
        """The added time. Requests that overlap compute can grow by more than the block does."""
        self.has_waits = self.now.wait_s is not None

    def share(self, added_s: float) -> float:
        return min(max(added_s / self.whole_s, 0), 1)

    @cached_property
    def was_alike(self) -> Spend:
        """The earlier time of the ranks that are now slowest, as ranks differ in their requests."""
        return mean_spend([self.fast.by_rank.get(r, self.was) for r in self.slow.slowest_ranks])

    @property
    def is_newly_crowded(self) -> bool:
        return bool(self.slow.rival and not self.fast.rival)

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
        """The most that waits for a core added, since one thread's wait can hold up the rest.

        If no other process took the cores, the ranks only waited for each other: use the least.
        """
        has_rivals = self.slow.others_share - self.fast.others_share >= MORE_WORK
        if not (has_rivals or self.is_newly_crowded) or self.now.wait_s is None:
            return self.wait_s
        if self.was.wait_s is None:
            return self.now.wait_s / self.threads
        return max(self.now.wait_s - self.was.wait_s, self.wait_s)

    def has_grown(self, measure: Callable[[Spend], float]) -> bool:
        """Whether it rose by more than it varies from block to block."""
        return exceeds(list(map(measure, self.slow.slowest)), list(map(measure, self.fast.slowest)))

    def is_clear(self, kind: str) -> bool:
        """Whether the requests slowed by more than they vary from block to block."""
        ratio = ratio_of(self.was.parts_s.get(kind, 0), self.now.parts_s[kind])
        if not self.has_waits:  # A starved client slows everything alike.
            rest = (spend.named_s - spend.parts_s.get(kind, 0) for spend in (self.was, self.now))
            if ratio_of(*rest) > math.sqrt(ratio):
                return False
        measures: list[Callable[[Spend], float]] = [lambda spend: spend.parts_s.get(kind, 0)]
        if self.has_waits and self.was.wait_s is not None:
            measures.append(lambda spend: spend.off_cpu_s)
        # A server on a starved host is starved too, and its waits cannot be seen.
        least = 4 if self.is_newly_crowded else SLOWER
        return ratio >= GROSS or (ratio >= least and any(map(self.has_grown, measures)))

    def time_s(self, spend: Spend) -> float:
        """The block's time, or its requests' time where compute or pacing hides their growth."""
        return spend.own_s if 2 * self._own_s >= self.whole_s else spend.named_s


def added_parts_s(was: Spend, now: Spend) -> dict[str, float]:
    added = {k: now.parts_s.get(k, 0) - was.parts_s.get(k, 0) for k in now.parts_s | was.parts_s}
    if "close" in now.parts_s and "close" not in was.parts_s:  # 0.1.0 left it among the rest.
        known_s = min(now.parts_s["close"], was.parts_s[OTHER])
        added |= {"close": added["close"] - known_s, OTHER: added[OTHER] + known_s}
    return added


def largest(added: dict[str, float]) -> str:
    return max(added, key=added.__getitem__)


def ratio_of(was_s: float, now_s: float) -> float:
    return max(now_s, TINY_S) / max(was_s, TINY_S)


def exceeds(slow: Sequence[float], fast: Sequence[float]) -> bool:
    """Whether `slow` is larger than `fast` by more than the noise.

    It must be larger in three quarters of all pairings of their values, or in more if the values
    are few (Mann and Whitney). A shift of ten times their median deviations also counts.
    """
    spread = _deviation(slow) + _deviation(fast)
    if min(len(slow), len(fast)) > 3 and median(slow) - median(fast) > 10 * spread:
        return True
    ordered = sorted(fast)
    share = fmean(bisect_left(ordered, value) for value in slow) / len(fast)
    noise = math.sqrt((1 / len(slow) + 1 / len(fast)) / 12)
    return share >= min(max(0.5 + 3 * noise, MOSTLY), 1)


def _deviation(values: Sequence[float]) -> float:
    middle = median(values)
    return median(abs(value - middle) for value in values)
