"""The emulated accelerator's part of a step: think, and meet the other ranks."""

from time import perf_counter

from storebench.ranks.control_groups import cpu_quota_cores
from storebench.ranks.cores import own_cores
from storebench.ranks.rank import Rank
from storebench.ranks.waking import Waker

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
        self._owed_s = 0.0
        cores = own_cores(list(rank._activity.world.cpu_lists.values()), cpu_quota_cores())
        # A lone rank holds up no other, and its later sleeps repay a late one.
        self._waker = Waker(step_s, cores if rank.count > 1 and step_s else 0)

    def step(self, fed_s: float, must_end: bool) -> tuple[float, float]:
        """Returns the time computed since `fed_s`, and the time idle after it.

        Each sleep is a chance to wake late. So what the barrier leaves of the overlap is added to
        the next step's sleep and credited there, unless the compute `must_end` within this step.
        """
        rank, waker, overlap_s = self._rank, self._waker, self._overlap_s
        thought_s = rank._sleep(self._owed_s + self.step_s - overlap_s, fed_s, waker)
        arrived_s = perf_counter()
        rank._blocks.barrier(AWAKE_MARGINS * waker.early_s)
        waited_s = perf_counter() - arrived_s
        self._owed_s = 0.0
        if waited_s >= overlap_s:
            return thought_s + overlap_s, waited_s - overlap_s
        if must_end:
            return thought_s + rank._sleep(overlap_s, arrived_s, waker), 0.0
        self._owed_s = overlap_s - waited_s
        return thought_s + waited_s, 0.0
