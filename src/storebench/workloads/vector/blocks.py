"""The timed blocks of searching and updating, which are the same for every engine."""

import itertools
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Protocol

from storebench import Rank
from storebench.workloads.vector.load import Client, QueryLoad, beside, wait_until
from storebench.workloads.vector.settings import VectorSettings

SEARCH, QUIET, UPDATE = "search", "quiet", "update"
"""The blocks that are scored."""
PEAK, PROBE = "max", "probe"
"""The blocks of `--sb-find-max`. PEAK is its closed loop, and is named so that the gate looks
there for the cause of a change in `max_queries_per_s`."""
_PAUSE_S = 0.05


class IndexSession(Protocol):
    """One rank's hold on an index."""

    def clients(self, block: str, turn: int) -> AbstractContextManager[list[Client]]:
        """The clients for one block. The caches are dropped first."""

    def counters(self) -> dict[str, float]:
        """The engine's own counts for a block, once all its queries have been answered."""
        return {}

    def update(self) -> None:
        """Insert a batch of vectors, and delete as many."""

    def merge_steps(self) -> Iterator[None]:
        """Brief steps of the work that every rank does beside updates."""
        return iter(())

    def restore(self) -> None:
        """Undo the updates. Rank 0 calls it."""


def run_blocks(
    rank: Rank, settings: VectorSettings, session: IndexSession, blocks: Sequence[str]
) -> None:
    for turn, block in enumerate(blocks):
        with session.clients(block, turn) as clients, rank.timed(block):
            load = QueryLoad(rank, settings)
            if block == UPDATE:
                _send_beside_updates(rank, settings, session, load, clients)
            else:
                load.send(clients)
            for name, amount in session.counters().items():
                rank.add(name, amount)
        if block == UPDATE and not rank.index:
            session.restore()


def _send_beside_updates(
    rank: Rank,
    settings: VectorSettings,
    session: IndexSession,
    load: QueryLoad,
    clients: Sequence[Client],
) -> None:
    stop = threading.Event()

    def work(steps: Iterator[None]) -> None:
        """It rests while the queries are stuck, or its progress would hide their stall."""
        for _ in steps:
            while load.is_stuck() and not stop.wait(_PAUSE_S):
                pass
            if stop.is_set():
                return

    tasks = [session.merge_steps()]
    if not rank.index:
        tasks.append(_update_steps(rank, settings, session, stop))
    with beside([partial(work, steps) for steps in tasks], stop):
        load.send(clients)
        rank.barrier()  # The updates go on until the last rank has ended its queries.
        stop.set()


def _update_steps(
    rank: Rank, settings: VectorSettings, session: IndexSession, stop: threading.Event
) -> Iterator[None]:
    """A batch counts for at least its interval, so the rate is never above the offered one."""
    last_s = start_s = time.perf_counter()
    for done in itertools.count(1):
        session.update()
        due_s = start_s + done * settings.update_batch / settings.updates_per_s
        before_s, last_s = last_s, max(due_s, time.perf_counter())
        rank.add("inserts", settings.update_batch)
        rank.add("inserting_s", last_s - before_s)
        wait_until(rank, due_s, stop)
        yield
