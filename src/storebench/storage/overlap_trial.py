"""Detects a mount that does each read while it is being submitted, as many FUSE mounts do.

A queue cannot overlap such reads, so threads take over. The trial's reads are timed like any other.
"""

from bisect import insort

THREAD_START_NS = 150_000
"""A read that is quicker than this gains nothing from a thread that is started for it."""
_MEMORY_NS, _COPY_NS_PER_BYTE = 20_000, 0.5
"""A read that is quicker than this came from memory, and gains nothing from any thread."""
_LEAST_READS, _MOST_READS = 4, 64


class OverlapTrial:
    """Fails if no read overlaps and the median read is slow. A single delay thus decides nothing.

    Reads of up to `quick_ns`, beside the copying of their bytes, are not worth threads.
    """

    def __init__(self, quick_ns: int = _MEMORY_NS) -> None:
        self.is_on, self.has_failed = True, False
        self._quick_ns = quick_ns
        self._waits_ns: list[float] = []

    def note_overlap(self) -> None:
        """A read has outlasted its submission."""
        self.is_on = False

    def weigh(self, time_ns: float, size_bytes: int) -> None:
        """Count a read that ended while it was submitted."""
        if not self.is_on:
            return
        insort(self._waits_ns, time_ns - size_bytes * _COPY_NS_PER_BYTE)
        count = len(self._waits_ns)
        median_ns = self._waits_ns[(count - 1) // 2]
        if count >= _MOST_READS or (count >= _LEAST_READS and median_ns > THREAD_START_NS):
            self.is_on, self.has_failed = False, median_ns > self._quick_ns
