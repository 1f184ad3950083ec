"""The kernel's queues, through which one thread keeps several requests in flight."""

import errno
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from storebench import native

IO_URING, LINUX_AIO, THREADS = "io_uring", "aio", "threads"
"""The I/O engines, as a record names them. That one ran does not show that requests overlapped."""

MOST_DEPTH = 256
_SWITCH = Path("/proc/sys/kernel/io_uring_disabled")


class Queue(NamedTuple):
    engine: str
    handle: object


_idle: defaultdict[tuple[str, int], list[Queue]] = defaultdict(list)
"""By engine and depth. They are kept, since the kernel takes tens of milliseconds to end one."""
os.register_at_fork(after_in_child=_idle.clear)
_refused: dict[str, int] = {}
"""The errno of each engine that is not worth asking for again."""
_LASTING = (errno.EPERM, errno.EACCES, errno.ENOSYS, errno.EINVAL)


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
        try:
            if name not in _refused:
                return Queue(name, native.compiled.new_queue(engines[name], depth))
        except OSError as error:  # A sandbox may forbid either, and the host limits their number.
            if error.errno in _LASTING:
                _refused[name] = error.errno
    return None


def lack_of_io_uring() -> str | None:
    """Why this process cannot use it, what runs in its place, and what to do. None if it can."""
    with borrowed(1, is_direct=True) as queue:
        if queue and queue.engine == IO_URING:
            return None
    cause, advice = _cause()
    instead = "Linux AIO takes its place for direct I/O, and threads for the rest"
    return f"{cause}. {instead if queue else 'Threads take its place'}. {advice}."


def _cause() -> tuple[str, str]:
    if not native.compiled:
        return (
            "it needs the compiled inner loops",
            "Install a C compiler and liburing's headers, and reinstall storebench",
        )
    if not native.ring:
        advice = "Install liburing-dev or liburing-devel, 2.1 or later, and reinstall storebench"
        return (
            "liburing was missing or too old when storebench was built, or is missing now",
            advice,
        )
    if (number := _refused.get(IO_URING)) is None:
        return "the kernel had no room for a queue", "Raise ulimit -l and ulimit -n"
    if number == errno.EINVAL:
        return "the kernel is older than Linux 5.15", "Use a newer kernel"
    with suppress(OSError):
        if number == errno.EPERM and (value := _SWITCH.read_text().strip()) != "0":
            group = ", or to add you to kernel.io_uring_group" if value == "1" else ""
            return f"kernel.io_uring_disabled is {value}", f"Ask root to set it to 0{group}"
    advice = "Allow io_uring_setup, io_uring_enter and io_uring_register in the container's profile"
    if number == errno.ENOSYS:
        return "the kernel lacks it, or a sandbox hides it", f"{advice}, or use another kernel"
    return "a seccomp filter or a security module forbids it", advice
