"""Reads the kernel's counts of what kept a rank from its cores: run queues, quotas and steal."""

import os
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache

from storebench.ranks.control_groups import limited_groups, throttled_s
from storebench.ranks.cores import given_cores
from storebench.results.records import Contention

_TICK_S = 1 / os.sysconf("SC_CLK_TCK")
_groups = cache(limited_groups)
_open: set["ContentionWatch"] = set()
os.register_at_fork(after_in_child=_open.clear)


def run_queue_s(task: str = "thread-self") -> float | None:
    """A process's own file counts only its first thread."""
    with suppress(OSError), open(f"/proc/{task}/schedstat", "rb", buffering=0) as file:
        _, waited_ns, turns = map(int, file.read(128).split())
        return waited_ns / 1e9 if turns else None  # A kernel that does not count gives zeros.
    return None


def note_ending_thread() -> None:
    """Keep this thread's wait for a core, which the kernel forgets when the thread ends."""
    for watch in tuple(_open):
        watch.note_thread()


class ContentionWatch:
    """Covers a timed block and its barriers, which only the block's own thread waits in."""

    def __init__(
        self, own_threads: Collection[int], chore: Callable[[], AbstractContextManager[None]]
    ) -> None:
        self._own_threads, self._chore = own_threads, chore
        self._first_s: dict[int, float | None] = {}
        self._last_s: dict[int, float | None] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        with self._chore():
            self._first_s, self._first = self._threads(), _host_counts()
        _open.add(self)
        try:
            yield
            with self._chore():
                self._last_s, self._last = self._threads() | self._last_s, _host_counts()
        finally:
            _open.discard(self)

    def restart_thread(self) -> None:
        with self._chore():
            self._first_s[threading.get_native_id()] = run_queue_s()

    def note_thread(self, aside_s: float = 0.0) -> None:
        """Count this thread's wait for a core, less the time that it yielded while spinning."""
        with self._chore():
            waited_s = run_queue_s()
            self._last_s[threading.get_native_id()] = waited_s and waited_s - aside_s

    def contention(self, elsewhere_s: float, cpu_s: float) -> Contention:
        """The wait of the processes that worked for the rank, and the block's whole CPU time."""
        waits_s = [
            max(last_s - (self._first_s.get(thread) or 0), 0)
            for thread, last_s in self._last_s.copy().items()
            if last_s is not None
        ]
        both = self._first.keys() & self._last.keys()
        counts = {name: max(self._last[name] - self._first[name], 0) for name in both}
        counts["process_s"] = max(counts["process_s"], cpu_s)
        return Contention(run_queue_s=sum(waits_s) + elsewhere_s if waits_s else None, **counts)

    def _threads(self) -> dict[int, float | None]:
        with suppress(OSError):
            ids = set(map(int, os.listdir("/proc/self/task"))).difference(self._own_threads)
            return {thread: run_queue_s(f"self/task/{thread}") for thread in ids}
        return {}


def _host_counts() -> dict[str, float]:
    counts = {"process_s": time.process_time()}
    with suppress(OSError):
        counts["throttled_s"] = sum(map(throttled_s, _groups()), 0.0)
    return counts | core_counts()


def core_counts() -> dict[str, float]:
    """Running totals for the ranks' cores, named as in `Contention`. Empty if they are hidden."""
    counts = {}
    names = {b"cpu%d" % core for core in given_cores()}
    with suppress(OSError, ValueError), open("/proc/stat", "rb") as lines:
        rows = [map(int, row[1:9]) for line in lines if (row := line.split(None, 9))[0] in names]
        *_, idle, iowait, _, _, steal = ticks = list(map(sum, zip(*rows, strict=True)))
        counts["cores_s"], counts["steal_s"] = sum(ticks) * _TICK_S, steal * _TICK_S
        counts["busy_s"] = (sum(ticks) - idle - iowait - steal) * _TICK_S
    return counts
