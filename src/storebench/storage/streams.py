"""Runs the parts of one transfer side by side, on threads that are kept between files."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise, takewhile
from typing import TypeVar

_MAX_THREADS = 1024

T = TypeVar("T")


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MAX_THREADS, thread_name_prefix="stream")


os.register_at_fork(after_in_child=_threads.cache_clear)


def run_streams(stream: Callable[[Iterator[int]], T], offsets: range, streams: int) -> list[T]:
    """Give each stream a contiguous part of `offsets`. One that fails stops the others."""
    return run_parts(lambda part, is_stopped: stream(until(is_stopped, part)), offsets, streams)


def never() -> bool:
    return False


def until(is_stopped: Callable[[], bool], offsets: range) -> Iterator[int]:
    return takewhile(lambda _: not is_stopped(), offsets)


def run_parts(
    stream: Callable[[range, Callable[[], bool]], T], offsets: range, streams: int
) -> list[T]:
    """The same for a stream that takes its part whole, and asks whether another has failed."""
    streams = min(streams, len(offsets))
    if streams <= 1:
        return [stream(offsets, never)]
    failed = threading.Event()

    def run(part: range) -> T:
        try:
            return stream(part, failed.is_set)
        except BaseException:
            failed.set()
            raise

    bounds = [len(offsets) * index // streams for index in range(streams + 1)]
    first, *others = (offsets[start:end] for start, end in pairwise(bounds))
    futures = []
    try:
        for part in others:
            futures.append(_threads().submit(run, part))
        return [run(first), *(future.result() for future in futures)]
    except BaseException:
        # The caller closes the file next, so no stream may still be using it.
        failed.set()
        wait(futures)
        raise
