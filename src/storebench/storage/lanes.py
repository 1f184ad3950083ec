"""Tracks which thread started which, so that each call counts toward the right timed block."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

_ATTRIBUTE = "_storebench_lane"


class Lane:
    """A thread, or one task of a thread pool. Its parent started or submitted it."""

    __slots__ = ("parent",)

    def __init__(self, parent: "Lane | None" = None) -> None:
        self.parent = parent

    def lineage(self) -> Iterator["Lane"]:
        lane: Lane | None = self
        while lane:
            yield lane
            lane = lane.parent


class _Here(threading.local):
    lane: Lane | None = None
    stand_in: Lane | None = None


_here = _Here()


def current() -> Lane | None:
    """None on a thread that native code started, unless it has a stand-in."""
    if _here.lane is None:
        _here.lane = getattr(threading.current_thread(), _ATTRIBUTE, None)
    return _here.lane or _here.stand_in


def own() -> Lane:
    _here.lane = current() or Lane()
    return _here.lane


def stand_in(lane: Lane | None) -> None:
    """Count this thread's calls toward `lane`, if the thread has no lane of its own."""
    _here.stand_in = lane


@cache
def follow_threads(on_end: Callable[[], None]) -> None:
    """Python keeps no record of who started a thread or submitted a task, so ranks add one."""
    start, submit = threading.Thread.start, ThreadPoolExecutor.submit
    own()

    def start_in_lane(thread: threading.Thread) -> None:
        setattr(thread, _ATTRIBUTE, Lane(own()))
        run = thread.run

        def run_to_end() -> None:
            try:
                run()
            finally:
                del thread.run  # Or the thread would hold itself.
                on_end()

        thread.run = run_to_end  # type: ignore[method-assign]
        start(thread)

    def submit_in_lane(pool: Any, task: Any, /, *arguments: Any, **options: Any) -> Future[Any]:
        return submit(pool, _run_in, Lane(own()), task, *arguments, **options)

    threading.Thread.start = start_in_lane  # type: ignore[method-assign,assignment]
    ThreadPoolExecutor.submit = submit_in_lane  # type: ignore[method-assign]


def _run_in(lane: Lane, task: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    before, _here.lane = _here.lane, lane
    try:
        return task(*arguments, **options)
    finally:
        _here.lane = before
