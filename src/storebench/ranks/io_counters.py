"""Reads what the kernel has counted for a rank and its children, less storebench's own share."""

import os
import resource
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from storebench.storage import ledger


class Traffic(NamedTuple):
    read_bytes: int = 0
    """Of every read call, be it on a file, a pipe or a socket."""
    written_bytes: int = 0
    fetched_bytes: int = 0
    """From block devices, for a mapping too."""
    dirtied_bytes: int = 0
    """Bound for block devices. This counts whole pages."""

    def plus(self, other: "Traffic", times: int = 1) -> "Traffic":
        return Traffic(*(mine + times * theirs for mine, theirs in zip(self, other, strict=True)))


class Snapshot(NamedTuple):
    traffic: Traffic
    """Without the chores and the threads of storebench."""
    own_least: Traffic
    own_most: Traffic
    """The bounds on the storage's share, which differ while a call is under way."""
    children: frozenset[int]
    hidden: frozenset[int]
    """Children whose counters cannot be read, as when they have ended and are not yet reaped."""
    children_cpu_s: float


class IoCounters:
    def __init__(self) -> None:
        self.own_threads: list[int] = []
        """The native ids of threads that never do a workload's I/O."""
        self._chores = Traffic()
        self._lock = threading.Lock()

    @staticmethod
    def exist() -> bool:
        return os.access("/proc/thread-self/io", os.R_OK)

    @contextmanager
    def chore(self) -> Iterator[Traffic]:
        """Leave out what this thread reads and writes meanwhile. Chores must not nest."""
        start, _ = _read("thread-self")
        try:
            yield start
        finally:
            spent = _thread_since(start)
            with self._lock:
                self._chores = self._chores.plus(spent)

    def own_process(self) -> Traffic:
        """Quick, and without the children that are still alive."""
        return _read("self")[0].plus(self._of_own_threads(), -1)

    def snapshot(self) -> Snapshot:
        with self.chore() as start:
            while True:
                reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
                live, hidden, traffic, cpu_s = _children()
                own_threads = self._of_own_threads()
                least = Traffic(ledger.reads.done_bytes, ledger.writes.done_bytes)
                chores = self._chores.plus(_thread_since(start)).plus(own_threads)
                traffic = traffic.plus(_read("self")[0]).plus(chores, -1)
                most = Traffic(ledger.reads.begun_bytes, ledger.writes.begun_bytes)
                # A child's counts pass to the process that reaps it, and would be seen twice.
                is_steady = all(os.path.exists(f"/proc/{pid}") for pid in live)
                is_steady &= reaped == resource.getrusage(resource.RUSAGE_CHILDREN)
                if is_steady and own_threads == self._of_own_threads():
                    cpu_s += reaped.ru_utime + reaped.ru_stime
                    return Snapshot(traffic, least, most, live, hidden, cpu_s)

    def _of_own_threads(self) -> Traffic:
        total = Traffic()
        for thread in self.own_threads:
            with suppress(OSError):
                total = total.plus(Traffic(*_read(f"self/task/{thread}")[0][:2]))
        return total


def _read(task: str) -> tuple[Traffic, int]:
    """A task's counters, and what reading them has added to this thread's."""
    with open(f"/proc/{task}/io", "rb", buffering=0) as file:
        words = (text := file.read(1024)).split()
    found = dict(zip(words[::2], map(int, words[1::2]), strict=True))
    names = (b"rchar:", b"wchar:", b"read_bytes:", b"write_bytes:")
    return Traffic(*(found.get(name, 0) for name in names)), len(text)


def _thread_since(start: Traffic) -> Traffic:
    now, cost_bytes = _read("thread-self")
    return now.plus(start, -1).plus(Traffic(cost_bytes))


def _children() -> tuple[frozenset[int], frozenset[int], Traffic, float]:
    """All live descendants, those of them that are hidden, and the others' traffic and CPU time."""
    try:  # Finding children means reading all of /proc, so first ask whether there are any.
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return frozenset(), frozenset(), Traffic(), 0.0
    import psutil

    children, hidden, traffic, cpu_s = psutil.Process().children(True), set(), Traffic(), 0.0
    for child in children:
        try:
            cpu_s += sum(child.cpu_times()[:4])
            traffic = traffic.plus(_read(str(child.pid))[0])
        except (OSError, psutil.Error):
            hidden.add(child.pid)
    return frozenset(child.pid for child in children), frozenset(hidden), traffic, cpu_s
