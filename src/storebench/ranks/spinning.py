"""Waits without sleeping, and leaves the interpreter and the core to any thread that wants them."""

import ctypes
import mmap
import time
import zlib
from collections.abc import Callable
from functools import cache

from msgspec import Struct

PAUSE_S = 15e-6
_LEAST_BYTES, _MOST_BYTES = 8 << 10, 1 << 20
"""zlib keeps the interpreter's lock for a piece of up to 5 KiB."""

yield_core: Callable[[], int] = ctypes.CDLL(None).sched_yield
"""Before Python 3.12.7, `os.sched_yield` keeps the interpreter's lock while another thread runs."""


class Spun(Struct):
    """What this process's spinning has taken. It is no cost of I/O, so timed blocks deduct it."""

    cpu_s: float = 0.0
    aside_s: float = 0.0
    """The time in which it stood aside for other threads."""


spent = Spun()


def work_cpu_s() -> float:
    """The process's CPU time without its spinning."""
    return time.process_time() - spent.cpu_s


def spin(until_s: float, is_done: Callable[[], bool] = lambda: False) -> bool:
    """Wait until a time of `perf_counter`, or less if `is_done`. Returns whether it is done."""
    began_s, cpu_began_s = time.perf_counter(), time.thread_time()
    while not (done := is_done()) and time.perf_counter() < until_s:
        yield_core()
        zlib.crc32(_pause_bytes())
    cpu_s = time.thread_time() - cpu_began_s
    spent.cpu_s += cpu_s
    spent.aside_s += max(time.perf_counter() - began_s - cpu_s, 0)
    return done


@cache
def _pause_bytes() -> memoryview:
    """Zeros whose checksum takes PAUSE_S. Unwritten pages take no memory, and one page of cache.

    A loop that only yielded would hold the interpreter's lock for much of its time, and a reader
    that finds the lock taken has to sleep.
    """
    zeros = memoryview(mmap.mmap(-1, _MOST_BYTES, flags=mmap.MAP_PRIVATE, prot=mmap.PROT_READ))
    size_bytes = _LEAST_BYTES
    while size_bytes < _MOST_BYTES and min(_time_s(zeros[:size_bytes]) for _ in range(3)) < PAUSE_S:
        size_bytes *= 2
    return zeros[:size_bytes]


def _time_s(piece: memoryview) -> float:
    began_s = time.thread_time()
    zlib.crc32(piece)
    return time.thread_time() - began_s
