"""A rank's timed blocks, which may be inside one another or on several threads at once."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

from storebench.errors import InputError
from storebench.ranks import spinning
from storebench.ranks.contention import ContentionWatch
from storebench.ranks.forks import last_forked_call
from storebench.ranks.protocol import Event, LibraryUse, Timed
from storebench.results.records import UNSEEN, Unmetered, Window
from storebench.storage import lanes

if TYPE_CHECKING:
    from storebench.ranks.library_watch import LibraryWatch
    from storebench.ranks.rank import Activity
    from storebench.ranks.recorder import Recorder
    from storebench.storage.backend import Backend

PATIENCE_S = 2.0
"""How long a thread's block waits for the other ranks. Their threads may take another order."""
IN_CHILDREN = Unmetered(None, None, "child processes called the storage, which is not a folder")
OWN_CLIENT = Unmetered(None, None, "a library's own client cannot be seen")

Derive = Callable[[Window], Mapping[str, float]]


class _Waited(threading.local):
    total_s = 0.0


class Blocks:
    def __init__(
        self,
        activity: Activity,
        backend: Backend,
        send: Callable[[Event], None],
        recorder: Recorder | None,
        watch: LibraryWatch | None,
        libraries: LibraryUse,
    ) -> None:
        self._activity, self._watch, self._libraries = activity, watch, libraries
        self._is_blind = libraries and watch is None and backend.keeps_data
        self._world, self._meter = activity.world, activity.meter
        self._forked = last_forked_call(self._meter) if libraries and watch is None else b""
        self._backend, self._send, self._recorder = backend, send, recorder
        self._lock = threading.Lock()
        self._turns: Counter[str] = Counter()
        self._open: dict[tuple[str, int], lanes.Lane] = {}
        self._waited = _Waited()

    def barrier(self, awake_s: float = 0.0, is_timed: bool = True) -> None:
        """Wait for the other ranks.

        A main thread waits for their main threads. Any other thread waits for those that are in the
        same timed block, or in none if it is in none.
        """
        began_s = time.monotonic()
        with self._waiting():
            if _is_main():
                self._world.barrier(awake_s, is_timed)
            else:
                self._world.meet(self._topic())
        self._waited.total_s += time.monotonic() - began_s

    @contextmanager
    def timed(self, name: str, derive: Derive | None) -> Iterator[None]:
        with self._lock:
            turn = self._turns[name]
            self._turns[name] += 1
        self._open[name, turn] = lanes.own()
        place = self._activity.course.enter(name)
        try:
            with self._measure(name, turn, derive):
                yield
        finally:
            del self._open[name, turn]
            self._activity.course.leave(place)

    def require_closed(self) -> None:
        if names := sorted({name for name, _ in self._open.copy()}):
            raise InputError(
                f"The function returned while rank.timed({names[0]!r}) was still open. "
                "Wait for the thread that is in it."
            )

    @contextmanager
    def _measure(self, name: str, turn: int, derive: Derive | None) -> Iterator[None]:
        is_main = _is_main()
        if is_main:
            self.barrier()
        else:
            with self._waiting():
                self._world.meet(f"into {name}", PATIENCE_S)
        watch, steps, forked = self._watch, self._activity.steps, self._forked[:]
        with self._chore():
            sheet = self._meter.enter()
        if self._recorder:
            self._recorder.start()
        cores = ContentionWatch(self._activity.counters.own_threads, self._chore)
        try:
            with cores.watching(), watch.share() if watch else nullcontext() as share:
                # A long wait is polled lazily, so one more releases the ranks closer together.
                if is_main:  # Reading the counters has spread them out again.
                    self.barrier()
                    self.barrier()
                cores.restart_thread()
                waited_s, absorbed_s = self._waited.total_s, self._meter.absorbed_run_queue_s
                aside_s = spinning.spent.aside_s
                started_at = datetime.now(UTC)
                cpu_start_s, start_s = self._cpu_s(), time.monotonic()
                yield
                duration_s, cpu_s = time.monotonic() - start_s, self._cpu_s() - cpu_start_s
                barrier_s = self._waited.total_s - waited_s
                cores.note_thread(spinning.spent.aside_s - aside_s)
                if is_main:  # So that the bookkeeping takes no CPU from slower ranks.
                    self.barrier(is_timed=len(self._open) > 1)  # Another block may be timing.
        except BaseException:
            self._meter.discard(sheet)
            raise
        finally:
            if self._recorder:
                self._recorder.stop()
        with self._chore():
            evicted = self._meter.evicted
            window = Window(
                name=name,
                turn=turn,
                started_at=started_at,
                start_monotonic_s=start_s,
                duration_s=duration_s,
                cpu_s=cpu_s,
                contention=cores.contention(self._meter.absorbed_run_queue_s - absorbed_s, cpu_s),
                barrier_s=barrier_s,
                **asdict(self._meter.finish(self._backend, sheet)),
            )
            if watch and share:
                window = watch.complete(window, share, evicted)
                if window.cache:
                    self._meter.forget_evictions()
            if unseen := self._unseen(window, steps, forked):
                window = replace(window, unmetered=unseen)
            if derive:
                window = replace(window, values={**window.values, **derive(window)})
            self._send(Timed(self._world.rank, window))

    def _unseen(self, window: Window, steps: int, forked: bytes) -> Unmetered | None:
        """Why some of a block's I/O may be uncounted, where the kernel's counters cannot be used.

        `steps` and `forked` are from the block's start.
        """
        if self._forked[:] != forked:
            return IN_CHILDREN
        if self._is_blind and self._libraries is LibraryUse.CERTAIN:
            return OWN_CLIENT
        is_idle = not (window.requests or window.operations) and steps == self._activity.steps
        return UNSEEN if self._is_blind and is_idle else None

    def _chore(self) -> AbstractContextManager[None]:
        return self._watch.chore() if self._watch else nullcontext()

    def _topic(self) -> str:
        blocks = self._open.copy()
        for lane in lanes.own().lineage():
            if lane.parent and (found := [key for key, owner in blocks.items() if owner is lane]):
                return f"in {found[-1]}"
        return "outside"

    def _waiting(self) -> AbstractContextManager[object]:
        if self._watch and self._world.spans_hosts:
            return self._watch.waiting()
        return nullcontext()

    def _cpu_s(self) -> float:
        return spinning.work_cpu_s() + self._meter.absorbed_cpu_s


def _is_main() -> bool:
    return threading.get_ident() == threading.main_thread().ident
