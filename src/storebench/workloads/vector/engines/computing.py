"""Keeps a long computation, such as indexing, from being taken for a stall."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from storebench import Rank
from storebench.workloads.vector.load import beside

INTERVAL_S = 1.0
BUSY_SHARE = 0.1
"""Using more than this share of one core counts as work."""
BUSY_BYTES = 1 << 16


@contextmanager
def computing(rank: Rank) -> Iterator[None]:
    """It counts as progress only while the rank or a server of its own really works."""
    done = threading.Event()

    def watch() -> None:
        cpu_s, disk_bytes = _work()
        while not done.wait(INTERVAL_S):
            before_s, before_bytes = cpu_s, disk_bytes
            cpu_s, disk_bytes = _work()
            if cpu_s - before_s > BUSY_SHARE * INTERVAL_S or disk_bytes - before_bytes > BUSY_BYTES:
                rank.think(0)

    with beside([watch], done):
        yield
        done.set()


def _work() -> tuple[float, int]:
    own, cpu_s, disk_bytes = psutil.Process(), 0.0, 0
    for process in (own, *own.children(recursive=True)):
        with suppress(psutil.Error):
            cpu_s += sum(process.cpu_times()[:4])
            counters = process.io_counters()
            disk_bytes += counters.read_bytes + counters.write_bytes
    return cpu_s, disk_bytes
