"""Finds the one rank or host that slowed while the others did not."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean, median, median_low
from typing import NamedTuple

from storebench.reports.gate.gap import (
    MOSTLY,
    SLOWER,
    TINY_S,
    Gap,
    added_parts_s,
    exceeds,
    largest,
    ratio_of,
)
from storebench.reports.gate.profile import Profile, Spend, mean_spend
from storebench.results.spending import DATA, OTHER

Measure = Callable[[Spend], float]


class Straggler(NamedTuple):
    ranks: tuple[int, ...]
    host: str | None
    """Set if they are all of its ranks, and there are other hosts."""
    fast: Spend
    slow: Spend
    peers_ratio: float
    share: float

    @property
    def kind(self) -> str:
        return largest(added_parts_s(self.fast, self.slow))


def find_straggler(gap: Gap, time_s: Measure) -> Straggler | None:
    ranks = [rank for rank in gap.slow.by_rank if rank in gap.fast.by_rank]
    hosts = gap.slow.hosts if len(gap.slow.hosts) > 1 else ()
    suspects: list[tuple[Sequence[int], str | None]] = [(h.ranks or (), h.name) for h in hosts]
    suspects.append(([max(ranks, key=lambda rank: time_s(gap.slow.by_rank[rank]))], None))
    for own, host in suspects:
        members, peers = set(ranks).intersection(own), set(ranks).difference(own)
        if members and peers and (found := _judge(gap, time_s, sorted(members), peers, host)):
            return None if _is_luck(found) or _is_common(gap, found, peers) else found
    return None


def _judge(
    gap: Gap, time_s: Measure, members: Sequence[int], peers: set[int], host: str | None
) -> Straggler | None:
    was, now = gap.fast.by_rank, gap.slow.by_rank

    # The members must slow 1.25 times more than their peers in most blocks. A lag that moves
    # between ranks from block to block is the storage's tail latency, and no fault of one rank.
    def slowed(rank: int, spends: dict[int, Spend]) -> float:
        return ratio_of(time_s(was[rank]), time_s(spends.get(rank, was[rank])))

    def lags(profile: Profile, least: float = 0) -> list[float]:
        return [
            median_low(slowed(rank, spends) for rank in members)
            / max(median(slowed(rank, spends) for rank in peers), least)
            for spends in profile.blocks
        ]

    if fmean(lag >= SLOWER for lag in lags(gap.slow, 1)) < MOSTLY:
        return None
    peers_ratio = median(slowed(rank, now) for rank in peers)
    old_s, new_s = (max(time_s(side[rank]) for rank in (*members, *peers)) for side in (was, now))
    without_s = max(
        *(time_s(now[rank]) for rank in peers),
        *(time_s(was[rank]) * peers_ratio for rank in members),
    )
    share = min((new_s - without_s) / max(new_s - old_s, TINY_S), 1)
    if new_s <= old_s or share <= 0.5 or not exceeds(lags(gap.slow), lags(gap.fast)):
        return None
    fast, slow = (mean_spend([side[rank] for rank in members]) for side in (was, now))
    return Straggler(tuple(members), host, fast, slow, peers_ratio, share)


def _is_luck(found: Straggler) -> bool:
    """Whether a slower core, or an unlucky place in the queue for one, could explain the lag."""
    was, now = found.fast, found.slow
    if now.own_s >= 2.5 * was.own_s:
        return False
    if found.kind == OTHER:
        return (now.wait_s or 0) > now.own_s / 2
    return 2 * (now.cpu_s - was.cpu_s) / now.threads > now.named_s - was.named_s


def _is_common(gap: Gap, found: Straggler, peers: set[int]) -> bool:
    """Whether these ranks only make more of a request that is slow for all who make it."""
    kind = found.kind
    if kind in (DATA, OTHER) or kind not in found.fast.busy_s:
        return False
    was, now = gap.fast.by_rank, gap.slow.by_rank
    ratios = [
        ratio_of(was[rank].busy_s[kind], now[rank].busy_s.get(kind, 0))
        for rank in peers
        if was[rank].busy_s.get(kind)
    ]
    own = ratio_of(found.fast.busy_s[kind], found.slow.busy_s[kind])
    return not ratios or median(ratios) >= math.sqrt(own)
