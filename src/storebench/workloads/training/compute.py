"""The emulated accelerator's part of a step: sleep for the compute time, and meet the other ranks.

A sleep always overshoots, by about 3% at 3.5 ms, so later sleeps are cut short to repay that. A
rank that wakes late also holds up the others, which `ranks.waking` prevents by spinning. That needs
a core for each rank: with the late wake-ups of benchmarks/step_loop.py, four ranks on two cores
reach an AU of about 59% on cosmoflow.
"""

from time import perf_counter

from storebench.ranks.control_groups import cpu_quota_cores
from storebench.ranks.cores import own_cores
from storebench.ranks.rank import Rank
from storebench.ranks.waking import HostLoad, Waker

OVERLAP_S = 300e-6
OVERLAP_SHARE = 0.1
"""The barrier starts this early, so that its own cost and wake-up jitter are not idle time."""
AWAKE_MARGINS = 4
"""A rank that wakes early stays awake in the barrier for this many times as long."""


class Compute:
    def __init__(self, rank: Rank, step_s: float) -> None:
        self.step_s = step_s
        self._rank = rank
        self._overlap_s = min(OVERLAP_S, step_s * OVERLAP_SHARE)
        cores = own_cores(list(rank._activity.world.cpu_lists.values()), cpu_quota_cores())
        # A lone rank holds up no other, and its later sleeps repay a late one.
        cores = cores if rank.count > 1 else 0
        self._waker = Waker(step_s, cores, HostLoad(rank._blocks._chore).is_full)

    def step(self, fed_s: float) -> tuple[float, float]:
        """Returns the time computed since `fed_s`, and the time idle after it."""
        rank, waker, overlap_s = self._rank, self._waker, self._overlap_s
        thought_s = rank._sleep(self.step_s - overlap_s, fed_s, waker)
        arrived_s = perf_counter()
        rank._blocks.barrier(AWAKE_MARGINS * waker.early_s)
        waited_s = perf_counter() - arrived_s
        if waited_s >= overlap_s:
            return thought_s + overlap_s, waited_s - overlap_s
        return thought_s + rank._sleep(overlap_s, arrived_s, waker), 0.0
