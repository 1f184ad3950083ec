"""Gives a long computation, such as indexing, its cores, and keeps it from seeming a stall."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from storebench import Rank, describe_host
from storebench.workloads.vector.load import beside

INTERVAL_S = 1.0
BUSY_SHARE = 0.1
"""Of one core."""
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


@contextmanager
def on_every_core() -> Iterator[None]:
    """For work that serves the whole job, in a rank that may be kept to one NUMA node."""
    own, spans = os.sched_getaffinity(0), describe_host().cpu_list.split(",")
    bounds = ([int(end) for end in span.split("-")] for span in spans)
    os.sched_setaffinity(0, [core for ends in bounds for core in range(ends[0], ends[-1] + 1)])
    try:
        yield
    finally:
        os.sched_setaffinity(0, own)


def _work() -> tuple[float, int]:
    own, cpu_s, disk_bytes = psutil.Process(), 0.0, 0
    for process in (own, *own.children(recursive=True)):
        with suppress(psutil.Error):
            cpu_s += sum(process.cpu_times()[:4])
            counters = process.io_counters()
            disk_bytes += counters.read_bytes + counters.write_bytes
    return cpu_s, disk_bytes
