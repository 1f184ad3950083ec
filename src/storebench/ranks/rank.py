"""What a workload's function is given on each rank."""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, final

from msgspec.structs import asdict, replace

from storebench.errors import InputError
from storebench.ranks.protocol import Beat, Event, Timed
from storebench.ranks.recorder import Recorder
from storebench.results.records import Window
from storebench.storage import headway
from storebench.storage.meter import Meter
from storebench.storage.overlay import with_users_files
from storebench.storage.storage import Storage
from storebench.storage.traced import traced

if TYPE_CHECKING:
    from storebench.ranks.world import World
    from storebench.storage.backend import Backend

REPAID_SHARE = 0.25
"""Of the time overslept, per sleep. Repaying it at once would make ranks wait for each other."""
LARGEST_CUT = 0.5
"""Of one sleep."""


class Activity:
    """What a rank has been doing, for its heartbeat. It outlives each call."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.meter = Meter()
        self.expected_bytes = 0
        self.thinking_until_s = 0.0
        self.steps = 0

    def beat(self) -> Beat:
        if time.perf_counter() < self.thinking_until_s:
            self.steps += 1
        events, moved_bytes = self.meter.progress()
        events += self.steps + self.world.barriers + headway.steps
        return Beat(self.world.rank, events, moved_bytes, self.expected_bytes, self.world.waiting)


@final
class Rank:
    """One of the processes of a job."""

    def __init__(
        self,
        activity: Activity,
        backend: Backend,
        folder: str,
        send: Callable[[Event], None],
        is_traced: bool = False,
        in_order: bool = False,
    ) -> None:
        seen = with_users_files(backend, folder)
        self._recorder = Recorder(activity.world.rank, folder, send) if is_traced else None
        if self._recorder:
            seen = traced(seen, self._recorder.add)
        self.index: int = activity.world.rank
        """This rank's number, from 0."""
        self.count: int = activity.world.size
        """How many ranks the job has."""
        self.storage: Storage = Storage(seen, activity.meter, folder, in_order)
        """The storage under test. What goes through it inside `timed` is counted."""
        self._meter = activity.meter  # For storebench's loaders that read by other means.
        self._activity = activity
        self._backend = backend
        self._send = send
        self._timing: str | None = None
        self._values: defaultdict[str, float] = defaultdict(float)
        self._values_lock = threading.Lock()
        self._overslept_s = 0.0

    def share(self, total: int) -> range:
        """This rank's part of `range(total)`. The parts of all ranks cover it once."""
        return range(self.index, total, self.count)

    def barrier(self) -> None:
        """Wait for every other rank."""
        self._activity.world.barrier()

    def broadcast(self, data: bytes) -> bytes:
        """Give every rank what rank 0 passed. All ranks must call it."""
        return self._activity.world.broadcast(data)

    @contextmanager
    def timed(
        self, name: str, *, derive: Callable[[Window], Mapping[str, float]] | None = None
    ) -> Iterator[None]:
        """Measure a block that every rank enters together. Repeat a name to take more samples.

        `derive` adds counters that can be worked out only from the finished measurement.
        """
        if self._timing is not None:
            raise InputError(
                f"rank.timed({name!r}) is inside rank.timed({self._timing!r}). "
                "Put the blocks one after the other."
            )
        self._timing = name
        # A long wait is polled lazily, so a second barrier releases the ranks closer together.
        self.barrier()
        self._values.clear()
        self._activity.meter.begin()
        if self._recorder:
            self._recorder.is_on = True
        self.barrier()
        started_at = datetime.now(UTC)
        cpu_start_s, start_s = self._cpu_s(), time.monotonic()
        try:
            yield
        finally:
            self._timing = None
        duration_s, cpu_s = time.monotonic() - start_s, self._cpu_s() - cpu_start_s
        # The bookkeeping comes after a barrier, so that it takes no CPU from slower ranks.
        self.barrier()
        if self._recorder:
            self._recorder.stop()
        window = Window(
            name=name,
            started_at=started_at,
            start_monotonic_s=start_s,
            duration_s=duration_s,
            cpu_s=cpu_s,
            values=dict(self._values),
            **asdict(self._activity.meter.finish(self._backend)),
        )
        if derive:
            window = replace(window, values={**window.values, **derive(window)})
        self._send(Timed(self.index, window))

    def think(self, duration_s: float, *, since_s: float | None = None) -> float:
        """Sleep in place of compute, and return how long that really took.

        Sleeps overshoot, so later ones are cut short until the total is what was asked for.
        `since_s`, from `time.perf_counter`, is when the compute began, if that was earlier.
        """
        slept_s = self._sleep(duration_s, since_s)
        if duration_s > 0:
            self._record_compute(slept_s)
        return slept_s

    def _record_compute(self, duration_s: float) -> None:
        """Put a span that ends now in the run's trace, if it has one."""
        if self._recorder:
            self._recorder.add(time.perf_counter_ns() - round(duration_s * 1e9), "compute")

    def _sleep(self, duration_s: float, since_s: float | None) -> float:
        now_s = time.perf_counter()
        start_s = now_s if since_s is None else since_s
        self._activity.thinking_until_s = start_s + duration_s
        self._activity.steps += 1
        if duration_s <= 0:
            return time.perf_counter() - start_s
        cut_s = min(self._overslept_s * REPAID_SHARE, duration_s * LARGEST_CUT)
        time.sleep(max(start_s + duration_s - cut_s - now_s, 0))
        slept_s = time.perf_counter() - start_s
        self._overslept_s += slept_s - duration_s
        return slept_s

    def add(self, name: str, amount: float = 1) -> None:
        """Add to a counter of the current timed block."""
        with self._values_lock:
            self._values[name] += amount

    def record_latency(self, name: str, duration_s: float) -> None:
        """Add one time to a latency histogram of the current timed block."""
        self._activity.meter.record_timing(name, round(duration_s * 1e9))

    def expect(self, size_bytes: int) -> None:
        """Say how much more this rank will move, so that progress can show the time left."""
        self._activity.expected_bytes += size_bytes
        self._send(self._activity.beat())

    def _cpu_s(self) -> float:
        return time.process_time() + self._activity.meter.absorbed_cpu_s
