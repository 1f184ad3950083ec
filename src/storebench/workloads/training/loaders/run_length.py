"""Decides how many files a reader takes at once, which is called a run.

A run saves CPU time, but its files wait for each other, so storage that stalls now and then would
score less than it should. Hence there are runs only while files are quick and the rank is busy.
"""

from time import perf_counter

from storebench.ranks.spinning import work_cpu_s

_RUN_S = 5e-3
"""A reader takes as many files as it expects to read in this time."""
_LOOK_S = 0.02
_BUSY_CORES = 0.8


class RunLength:
    """Shared by a rank's readers, which hold one lock around every use."""

    _longest = 32

    def __init__(self) -> None:
        self._is_busy = False
        self.begin_epoch(1)

    def begin_epoch(self, most: int) -> None:
        """The rank counts as busy as it last was, whatever it did between epochs."""
        self._most = min(max(most, 1), self._longest)
        self._since_s, self._cpu_s = perf_counter(), work_cpu_s()

    def after(self, length: int, file_s: float) -> int:
        """For a reader that was last given `length`, and took `file_s` for each file."""
        if (now_s := perf_counter()) - self._since_s >= _LOOK_S:
            cpu_s = work_cpu_s()
            self._is_busy = cpu_s - self._cpu_s >= _BUSY_CORES * (now_s - self._since_s)
            self._since_s, self._cpu_s = now_s, cpu_s
        if not self._is_busy:
            return 1
        return self._grown(length, file_s)

    def _grown(self, length: int, file_s: float) -> int:
        longest = min(2 * length, self._most)
        return longest if longest * file_s <= _RUN_S else max(int(_RUN_S / file_s), 1)


class SampleRunLength(RunLength):
    """A framework's worker reads a batch's samples one after another, however idle it is."""

    _longest = 256

    def after(self, length: int, file_s: float) -> int:
        return self._grown(length, file_s)
