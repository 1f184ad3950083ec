"""The kernel's queues, through which one thread keeps several requests in flight."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from storebench import native

IO_URING, LINUX_AIO, THREADS = "io_uring", "aio", "threads"
"""What kept requests in flight together, as a record names it."""

MOST_DEPTH = 256


class Queue(NamedTuple):
    engine: str
    handle: object


_idle: defaultdict[tuple[str, int], list[Queue]] = defaultdict(list)
"""By engine and depth. They are kept, since the kernel takes tens of milliseconds to end one."""
os.register_at_fork(after_in_child=_idle.clear)


@contextmanager
def borrowed(depth: int, is_direct: bool) -> Iterator[Queue | None]:
    """A queue for the calling thread alone, or None where threads have to do the work."""
    depth = 1 << (depth - 1).bit_length()
    queue = _take(depth, is_direct)
    yield queue
    if queue:  # Not after an exception, which may be the queue's own failure.
        _idle[queue.engine, depth].append(queue)


def _take(depth: int, is_direct: bool) -> Queue | None:
    if not native.compiled:
        return None
    engines: dict[str, object] = {IO_URING: native.ring.ENGINE} if native.ring else {}
    if is_direct:
        engines[LINUX_AIO] = None
    for name in engines:
        with suppress(IndexError):
            return _idle[name, depth].pop()
        # A sandbox may forbid either, and the host limits how many there are.
        with suppress(OSError):
            return Queue(name, native.compiled.new_queue(engines[name], depth))
    return None
