"""Counts the bytes of storebench's own system calls, to tell them from a library's.

The meter cannot say this: direct I/O moves whole blocks, and a call is metered only some time after
the kernel has counted it. So a call is counted both before it is made and after it has returned.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

calls = os
"""Provides `pread`, `preadv` and `pwrite`. It is this module while calls are being counted."""


class Entries:
    """The kernel's count for these calls lies between `done_bytes` and `begun_bytes`."""

    __slots__ = ("begun_bytes", "done_bytes")

    def __init__(self) -> None:
        self.begun_bytes = self.done_bytes = 0

    def settle(self, asked_bytes: int, moved_bytes: int) -> None:
        self.begun_bytes += moved_bytes - asked_bytes
        self.done_bytes += moved_bytes


reads, writes = Entries(), Entries()


@contextmanager
def kept() -> Iterator[None]:
    global calls
    calls = sys.modules[__name__]
    try:
        yield
    finally:
        calls = os


def is_kept() -> bool:
    return calls is not os


def pread(descriptor: int, size_bytes: int, offset: int) -> bytes:
    data = b""
    reads.begun_bytes += size_bytes
    try:
        return (data := os.pread(descriptor, size_bytes, offset))
    finally:
        reads.settle(size_bytes, len(data))


def preadv(descriptor: int, buffers: Sequence[memoryview], offset: int) -> int:
    size_bytes, count = len(buffers[0]), 0
    reads.begun_bytes += size_bytes
    try:
        return (count := os.preadv(descriptor, buffers, offset))
    finally:
        reads.settle(size_bytes, count)


def pwrite(descriptor: int, data: memoryview, offset: int) -> int:
    size_bytes, count = len(data), 0
    writes.begun_bytes += size_bytes
    try:
        return (count := os.pwrite(descriptor, data, offset))
    finally:
        writes.settle(size_bytes, count)
