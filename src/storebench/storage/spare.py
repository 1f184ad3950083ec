"""The spare buffer that a rank's direct streams share, since each needs it only briefly."""

import os
from array import array
from functools import lru_cache

from storebench.storage import buffers

OVERLAPPED_BYTES = range(128 << 10, (16 << 20) + 1)
"""A smaller request has too little work to hide, and a larger one would take too much memory."""


class Spare:
    def __init__(self, size_bytes: int) -> None:
        self._size_bytes, buffer = size_bytes, buffers.take(size_bytes)
        buffers.touch(buffer[:size_bytes])
        self._slot = array("Q", [buffers.address_of(buffer)])
        self._held = {self._slot[0]: buffer}
        """By address, the spare and the buffers of the streams that are in compiled code."""

    def enter(self, buffer: memoryview) -> int:
        """Give up a stream's buffer. Returns where compiled code finds the spare's address."""
        self._held[buffers.address_of(buffer)] = buffer
        return self._slot.buffer_info()[0]

    def leave(self, address: int) -> memoryview:
        """The buffer that the stream ended with. With 0, that one may be in use, and stays here."""
        return self._held.pop(address) if address else buffers.take(self._size_bytes)


spare_of = lru_cache(maxsize=2)(Spare)
os.register_at_fork(after_in_child=spare_of.cache_clear)
