"""Ends a rank's steps on time, on a host that wakes sleepers late.

A rank that is late holds all the others at the barrier, and no later sleep can repay that. So it
learns how late it wakes, asks to be woken that much earlier, and spins for the rest.
"""

import time
from collections import deque
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from msgspec import Struct

from storebench.ranks import spinning
from storebench.ranks.contention import core_counts

USUAL_SLACK_NS = 50_000
KEPT_SLEEPS = 256
REVIEW_SLEEPS = 16
ON_TIME_S = 150e-6
"""A quiet host wakes a sleeper within this, and the barrier's early start absorbs it."""
TOLERATED_SHARE = 0.01
"""A rank does not spin if its mean lateness is under this share of a step."""
AIMED_SHARE = 0.002
"""Spinning aims to leave a mean lateness of this share of a step."""
LONGEST_SHARE = 0.8
"""At most this share of a step is spun. The sleep before shows when the host is quiet again."""
BUSY_SHARE = 0.5
"""A rank that uses more than this share of its cores is late through its own load."""
BUSY_INTERPRETER_CORES = 0.8
ASIDE_SHARE = 0.5
"""If a rank yields for more than this share of its spinning, others need the core."""
FULL_SHARE = 0.95
"""The host is full at this share of its CPU time. Yielding does not help other sessions' work."""
LOOK_S = 0.2
"""The kernel counts that time in ticks of 10 ms, and is slow to list it on a large host."""
SHORTEST_REST, LONGEST_REST = 1, 64
"""How many reviews pass without spinning once others need the core. It doubles while they do."""


class Usage(Struct, frozen=True):
    """Running totals."""

    elapsed_s: float
    work_s: float
    spun_s: float
    aside_s: float

    @classmethod
    def now(cls) -> "Usage":
        spent = spinning.spent
        return cls(time.perf_counter(), spinning.work_cpu_s(), spent.cpu_s, spent.aside_s)


class HostLoad:
    def __init__(self, chore: Callable[[], AbstractContextManager[None]]) -> None:
        """`chore` keeps the reading of the kernel's counts from being taken for a library's I/O."""
        self._chore = chore
        self._is_full = False
        self._look()

    def is_full(self) -> bool:
        if time.perf_counter() - self._looked_s >= LOOK_S:
            before = self._counts
            self._look()
            if before and self._counts:
                busy_s, cores_s = (self._counts[k] - before[k] for k in ("busy_s", "cores_s"))
                self._is_full = busy_s > FULL_SHARE * cores_s
        return self._is_full

    def _look(self) -> None:
        with self._chore():
            self._looked_s, self._counts = time.perf_counter(), core_counts()


class Waker:
    """For the sleeps of one thread's steps."""

    def __init__(self, step_s: float, cores: float, is_host_full: Callable[[], bool]) -> None:
        """`cores` is how many the rank has to itself. With less than one, it never spins."""
        self.early_s = 0.0
        """How long before its time a sleep is to end."""
        self._step_s, self._cores, self._is_host_full = step_s, cores, is_host_full
        self._late_s: deque[float] = deque(maxlen=KEPT_SLEEPS)
        self._sleeps = self._resting = 0
        self._rest = SHORTEST_REST
        self._usage = Usage.now()

    def sleep(self, duration_s: float) -> None:
        began_s = time.perf_counter()
        if (asleep_s := duration_s - self.early_s) > 0:
            time.sleep(asleep_s)
            self._late_s.append(time.perf_counter() - began_s - asleep_s)
        self._sleeps += 1
        if self._cores >= 1 and self._sleeps % REVIEW_SLEEPS == 0:
            self._review()
        if self.early_s:
            spinning.spin(began_s + duration_s)
        elif (left_s := began_s + duration_s - time.perf_counter()) > 0:
            time.sleep(left_s)  # The review has just ended the spinning.

    def _review(self) -> None:
        before, now = self._usage, Usage.now()
        self._usage = now
        spun_s, aside_s = now.spun_s - before.spun_s, now.aside_s - before.aside_s
        if aside_s > ASIDE_SHARE * (spun_s + aside_s):
            self._resting, self._rest = self._rest, min(2 * self._rest, LONGEST_REST)
        elif self._resting:
            self._resting -= 1
        elif spun_s:
            self._rest = max(self._rest // 2, SHORTEST_REST)
        busy_cores = min(BUSY_SHARE * self._cores, BUSY_INTERPRETER_CORES)
        is_busy = now.work_s - before.work_s > busy_cores * (now.elapsed_s - before.elapsed_s)
        early_s = 0.0 if is_busy or self._resting else margin_s(self._late_s, self._step_s)
        self.early_s = 0.0 if early_s and self._is_host_full() else early_s


def margin_s(late_s: Collection[float], step_s: float) -> float:
    """How much earlier to wake after these delays. 0 if they cost too little to spin for."""
    longest_s = LONGEST_SHARE * step_s
    # One hiccup says nothing of the host, so the worst is left out.
    delays_s = sorted((min(s, longest_s) for s in late_s if s > ON_TIME_S), reverse=True)[1:]
    if sum(delays_s) - len(delays_s) * ON_TIME_S <= TOLERATED_SHARE * step_s * len(late_s):
        return 0.0
    allowed_s, total_s = AIMED_SHARE * step_s * len(late_s), 0.0
    margins_s = []
    for count, delay_s in enumerate(delays_s, 1):
        total_s += delay_s
        margins_s.append((total_s - allowed_s) / count)  # What leaves these no more than allowed.
    return max(margins_s)


def limit_timer_slack(file: Path = Path("/proc/self/timerslack_ns")) -> None:
    """A service manager can pass down a slack by which the kernel may prolong every sleep."""
    with suppress(OSError, ValueError):
        if int(file.read_text()) > USUAL_SLACK_NS:
            file.write_text(str(USUAL_SLACK_NS))
