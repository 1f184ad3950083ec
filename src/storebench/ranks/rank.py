"""What a workload's function is given on each rank."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, final

from storebench.ranks.blocks import Blocks, Derive
from storebench.ranks.course import Announcement, Course
from storebench.ranks.io_counters import IoCounters
from storebench.ranks.protocol import Beat, Event, LibraryUse
from storebench.ranks.recorder import Recorder
from storebench.storage import headway
from storebench.storage.meter import Meter
from storebench.storage.overlay import with_users_files
from storebench.storage.storage import Storage
from storebench.storage.traced import traced

if TYPE_CHECKING:
    from storebench.ranks.library_watch import LibraryWatch
    from storebench.ranks.waking import Waker
    from storebench.ranks.world import World
    from storebench.storage.backend import Backend

REPAID_SHARE = 0.25
"""Each sleep is shortened by this share of the time overslept so far.

Making it all up at once would make ranks wait for each other.
"""
LARGEST_CUT = 0.5
"""No sleep is shortened by more than this share."""
HEADWAY_BYTES = 1 << 10
"""A library that moves this much between two heartbeats has not stalled."""


class Activity:
    """What a rank has been doing, for its heartbeat. It outlives each call."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.meter = Meter()
        self.course = Course()
        self.expected_bytes = 0
        self.thinking_until_s = 0.0
        self.steps = 0
        self.counters = IoCounters()
        self.is_watched = False
        self._library_bytes = self._library_steps = 0

    def beat(self) -> Beat:
        if time.perf_counter() < self.thinking_until_s:
            self.steps += 1
        if self.is_watched:
            before, self._library_bytes = self._library_bytes, sum(self.counters.own_process())
            self._library_steps += self._library_bytes - before > HEADWAY_BYTES
        events, moved_bytes = self.meter.progress()
        events += self.steps + self._library_steps + self.world.barriers + headway.steps
        waiting = self.world.waiting or bool(self.world.meeting)
        stage = None if self.world.rank else self.course.stage()
        return Beat(self.world.rank, events, moved_bytes, self.expected_bytes, waiting, stage)


@final
class Rank:
    """One of the processes of a job.

    It is the first argument of a function that `ranks.run` calls.
    """

    def __init__(
        self,
        activity: Activity,
        backend: Backend,
        folder: str,
        send: Callable[[Event], None],
        is_traced: bool = False,
        in_order: bool = False,
        libraries: LibraryUse = LibraryUse.NONE,
    ) -> None:
        watch: LibraryWatch | None = None
        if libraries:
            from storebench.ranks import library_watch

            watch = library_watch.LibraryWatch.of(activity.counters, backend)
        activity.is_watched = watch is not None
        seen = with_users_files(backend, folder)
        self._recorder: Recorder | None = None
        if is_traced:
            quiet_send = watch.chore()(send) if watch else send
            self._recorder = Recorder(activity.world.rank, folder, quiet_send)
            seen = traced(seen, self._recorder.add)
        self.index: int = activity.world.rank
        """This rank's number, from 0."""
        self.count: int = activity.world.size
        """How many ranks the job has."""
        self.storage: Storage = Storage(seen, activity.meter, folder, in_order)
        """The storage under test. What goes through it inside `timed` is counted."""
        self._meter = activity.meter  # For storebench's loaders that read by other means.
        self._activity = activity
        self._send = send
        self._blocks = Blocks(activity, backend, send, self._recorder, watch, libraries)
        self._overslept_s = 0.0

    def share(self, total: int) -> range:
        """This rank's part of `range(total)`. Each number is in the part of exactly one rank."""
        return range(self.index, total, self.count)

    def barrier(self) -> None:
        """Wait for every other rank.

        The main thread waits for the other main threads. Any other thread waits for the threads
        that are in the same timed block.
        """
        self._blocks.barrier()

    def broadcast(self, data: bytes) -> bytes:
        """Give every rank what rank 0 passed. All ranks must call it."""
        return self._activity.world.broadcast(data)

    def timed(self, name: str, *, derive: Derive | None = None) -> AbstractContextManager[None]:
        """Measure a `with` block. Each block of the same `name` is one more sample.

        On the main thread, a block starts when all ranks have reached it and ends when all have
        finished it, so every rank must have it there. On another thread, it waits up to 2 s for the
        other ranks and ends without waiting, so threads may take their blocks in any order. Every
        block must have ended when the function returns.

        Blocks may nest, or overlap on several threads. Each call counts toward the innermost block
        of its thread. A thread with no open block counts toward that of the thread which started
        it, or which submitted its task to a `ThreadPoolExecutor`.

        An outer block's time includes an inner one, but its bytes do not. CPU time is that of the
        whole rank, and a read is cold only if all that the rank read meanwhile was cold. Blocks of
        one name are scored as repeats even if they overlap, so time one block around several
        threads to get their combined rate.
        """
        # `derive` adds counters that can be worked out only from the finished measurement.
        return self._blocks.timed(name, derive)

    def think(self, duration_s: float, *, since_s: float | None = None) -> float:
        """Sleep for `duration_s` in place of compute, and return how long that really took.

        Sleeps overshoot, so later ones are cut short until the total is what was asked for.
        """
        # `since_s`, from `time.perf_counter`, is when the compute began, if that was earlier.
        slept_s = self._sleep(duration_s, since_s)
        if duration_s > 0:
            self._record_compute(slept_s)
        return slept_s

    def _record_compute(self, duration_s: float) -> None:
        """Put a span that ends now in the run's trace, if it has one."""
        if self._recorder:
            self._recorder.add(time.perf_counter_ns() - round(duration_s * 1e9), "compute")

    def _sleep(self, duration_s: float, since_s: float | None, waker: Waker | None = None) -> float:
        now_s = time.perf_counter()
        start_s = now_s if since_s is None else since_s
        if start_s + duration_s > self._activity.thinking_until_s:  # Another thread may think too.
            self._activity.thinking_until_s = start_s + duration_s
        self._activity.steps += 1
        if duration_s <= 0:
            return time.perf_counter() - start_s
        cut_s = min(self._overslept_s * REPAID_SHARE, duration_s * LARGEST_CUT)
        sleep = waker.sleep if waker else time.sleep
        sleep(max(start_s + duration_s - cut_s - now_s, 0))
        slept_s = time.perf_counter() - start_s
        self._overslept_s += slept_s - duration_s
        return slept_s

    def add(self, name: str, amount: float = 1) -> None:
        """Add `amount` to the counter `name` of the current timed block."""
        self._meter.record_value(name, amount)

    def record_latency(self, name: str, duration_s: float) -> None:
        """Add `duration_s` to the latency `name` of the current block, which gets percentiles."""
        self._activity.meter.record_timing(name, round(duration_s * 1e9))

    def expect(self, size_bytes: int) -> None:
        """Say how much more this rank will move, so that progress can show the time left."""
        activity = self._activity
        moved_bytes = activity.meter.progress()[1]  # Some may not have been announced.
        activity.expected_bytes = max(activity.expected_bytes, moved_bytes) + size_bytes
        self._send(activity.beat())

    def _expect_blocks(self, name: str, count: int, noun: str = "", **times_s: Any) -> None:
        """Say how many timed blocks of a name are to come, and what is known of their times."""
        self._activity.course.announce(name, Announcement(noun or name, count, **times_s))
