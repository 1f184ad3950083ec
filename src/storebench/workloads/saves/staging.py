"""Stands in for the copy of a rank's state to host memory, in a fixed amount of memory."""

import ctypes
import mmap

from storebench.storage import buffers, headway
from storebench.units import MIB

STAGING_BYTES = 64 * MIB
"""More than a core's share of the CPU's cache, so that the copy runs at the speed of memory."""


class Staging:
    """Copies as many bytes as the share has, from one half of a buffer to the other.

    A share under 32 MiB, or a CPU cache that holds every rank's buffer, stages faster than memory
    would. The data that is written is made during the write, not here.
    """

    def __init__(self, share_bytes: int) -> None:
        self._share_bytes = share_bytes
        self._half_bytes = max(min(share_bytes, STAGING_BYTES // 2), 1)
        self._buffer = memoryview(mmap.mmap(-1, 2 * self._half_bytes, flags=mmap.MAP_PRIVATE))
        # Untouched pages are all one page of zeros, and a job reuses its staging memory too.
        ctypes.memset(buffers.address_of(self._buffer), 1, len(self._buffer))

    def __call__(self) -> None:
        source, half_bytes = buffers.address_of(self._buffer), self._half_bytes
        for done_bytes in range(0, self._share_bytes, half_bytes):
            # Unlike a slice assignment, this lets a loader's threads run meanwhile.
            size_bytes = min(half_bytes, self._share_bytes - done_bytes)
            ctypes.memmove(source + half_bytes, source, size_bytes)
            headway.note()
