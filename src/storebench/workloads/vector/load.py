"""Sends one timed block's queries, in a closed loop or at a fixed rate, and times each one."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from storebench import Rank
from storebench.workloads.vector.settings import VectorSettings

QUERY = "query"
"""The name of the latencies."""
PATIENCE = 2
"""A block at a fixed rate stops sending queries after this many times its duration."""
BACKLOG_SHARE = 0.1
"""A rank has not kept up if its last query is late by more than this share of the block."""
_ENDLESS = 1 << 62
_TICK_S = 0.25

Client = Iterator[Callable[[], object]]
"""Gives its queries, ready to be sent. What it does between them is not part of their latency."""


@contextmanager
def beside(tasks: Sequence[Callable[[], None]], failed: threading.Event) -> Iterator[None]:
    """Run tasks on threads during the block, and wait for them. Any fault sets the event."""

    def run(task: Callable[[], None]) -> None:
        try:
            task()
        except BaseException:
            failed.set()
            raise

    with ThreadPoolExecutor(len(tasks) or 1) as threads:
        futures = [threads.submit(run, task) for task in tasks]
        try:
            yield
        except BaseException:
            failed.set()
            raise
    for future in futures:
        future.result()


def wait_until(rank: Rank, due_s: float, stop: threading.Event) -> bool:
    """False if the event came first. A long wait is not taken for a stall."""
    while (left_s := due_s - time.perf_counter()) > 0 and not stop.wait(min(left_s, _TICK_S)):
        rank.think(0)
    return not stop.is_set()


class QueryLoad:
    """Query n of the whole job is due n intervals after the start, and ranks take them in turn."""

    def __init__(self, rank: Rank, settings: VectorSettings) -> None:
        """Make it inside a timed block. Its clock starts now."""
        self._failed = threading.Event()
        self._rank, self._rate = rank, settings.queries_per_s
        self._target_s, self._duration_s = settings.p99_target_ms / 1000, settings.duration_s
        by_time = math.ceil(self._rate * settings.duration_s) if self._rate else _ENDLESS
        self._total = settings.queries or by_time
        self._numbers = iter(rank.share(self._total))
        self._start_s = self._moved_s = time.perf_counter()
        self._backlog_s = 0.0
        """How late the last query was sent."""
        length_s = settings.duration_s * (PATIENCE if self._rate else 1)
        self._end_s = math.inf if settings.queries else self._start_s + length_s

    def send(self, clients: Sequence[Client]) -> None:
        """Each client has a thread."""
        with beside([partial(self._serve, client) for client in clients[1:]], self._failed):
            self._serve(clients[0])
        if self._rate:
            self._finish(self._rate)

    def is_stuck(self) -> bool:
        """Whether no query has been due or answered for the duration of a whole block."""
        return time.perf_counter() > self._moved_s + self._duration_s

    def _serve(self, client: Client) -> None:
        answered = late = 0
        for number in self._numbers:
            ask = next(client)
            due_s = self._start_s + number / self._rate if self._rate else time.perf_counter()
            self._moved_s = max(self._moved_s, due_s)
            if not wait_until(self._rank, due_s, self._failed):
                return
            self._backlog_s = time.perf_counter() - due_s
            ask()
            now_s = time.perf_counter()
            self._rank.record_latency(QUERY, now_s - due_s)
            self._moved_s = max(self._moved_s, now_s)
            answered += 1
            late += now_s - due_s > self._target_s
            if now_s >= self._end_s:
                break
        self._rank.add("queries", answered)
        self._rank.add("late", late)

    def _finish(self, rate: float) -> None:
        """Queries that were never sent count with the time that they had waited by now."""
        taken_s, schedule_s = time.perf_counter() - self._start_s, self._total / rate
        unsent = late = 0
        for number in self._numbers:
            self._rank.record_latency(QUERY, waited_s := taken_s - number / rate)
            unsent += 1
            late += waited_s > self._target_s
        counters = {
            "unsent": unsent,
            "late": late,
            "behind": int(unsent > 0 or self._backlog_s > BACKLOG_SHARE * schedule_s),
            "sending_s": taken_s if unsent else schedule_s + self._backlog_s,
        }
        if not self._rank.index:
            counters |= {"offered": self._total, "schedule_s": schedule_s}
        for name, amount in counters.items():
            self._rank.add(name, amount)
        self._moved_s = max(self._moved_s, self._start_s + schedule_s)
        wait_until(self._rank, self._start_s + schedule_s, self._failed)
