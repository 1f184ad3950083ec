"""The times on the lines of an strace log, in whichever form it was asked to print them.

With -r the gaps are added up. strace cuts each to a whole microsecond, so the span is short by up
to that much for each line.
"""

import re

from storebench.traces.events import Notes

_DAY_NS = 86_400 * 10**9
_GAP_COLUMNS = 6
"""-r pads its seconds to this width. No other time is padded."""
_TASK_COLUMNS = 5
FINE_DIGITS = 6
_BEST = "Record it with -ttt -T."


def nanoseconds(seconds: str, fraction: str | None) -> int:
    return int(seconds + (fraction or "").ljust(9, "0"))


class Clock:
    """Is given the start of each line, as `strace_log.LINE` matches it."""

    def __init__(self, notes: Notes, now_ns: int = 0, is_apart: bool = False) -> None:
        """`is_apart` is for a log of -ff, whose gaps count from the last line of any task."""
        self.counts_gaps = False
        """Whether the log was made with -r and no other time."""
        self._notes, self._now_ns, self._is_apart = notes, now_ns, is_apart
        self._is_set = self._refines = False

    def at(self, head: re.Match[str]) -> int:
        seconds, fraction = head.group("seconds", "fraction")
        if not self._is_set and seconds:
            self._set(head)
            if self._refines:
                self._now_ns = self._absolute_ns(seconds, fraction)
                return self._now_ns
        if self.counts_gaps:  # A gap in whole seconds, alone on its line, looks like a task.
            seconds = seconds or head["plain"]
        if seconds is None:
            self._notes.warn(f"The strace log has no times. {_BEST}")
            self._now_ns += 1
        elif self.counts_gaps and len(seconds) <= _GAP_COLUMNS:
            self._now_ns += nanoseconds(seconds, fraction)
        elif self._refines and head["gap"]:
            # The coarse time still makes up for lines that were taken out of the log.
            least_ns = self._absolute_ns(seconds, fraction) - 10 ** (9 - len(fraction or ""))
            self._now_ns = max(self._now_ns + nanoseconds(*head.group("gap", "part")), least_ns)
        else:
            self._now_ns = self._absolute_ns(seconds, fraction)
        return self._now_ns

    def _set(self, head: re.Match[str]) -> None:
        self._is_set = True
        digits, gap_digits = len(head["fraction"] or ""), len(head["part"] or "")
        self.counts_gaps = is_gap(head)
        # Of -t and -r together, the gaps are the finer.
        self._refines = digits < FINE_DIGITS <= gap_digits and not self._is_apart
        if digits < FINE_DIGITS and not self._refines:
            unit = "milliseconds" if digits else "seconds"
            effect = "far too short" if self.counts_gaps else "rough"
            self._notes.warn(
                f"The strace log's times are in whole {unit}, so its span and think times may be "
                f"{effect}. {_BEST}"
            )

    def _absolute_ns(self, seconds: str, fraction: str | None) -> int:
        if ":" not in seconds:
            return nanoseconds(seconds, fraction)
        clock_s = int(seconds[:2]) * 3600 + int(seconds[3:5]) * 60 + int(seconds[6:])
        clock_ns = nanoseconds(str(clock_s), fraction)
        return clock_ns + max(round((self._now_ns - clock_ns) / _DAY_NS), 0) * _DAY_NS


def is_gap(head: re.Match[str]) -> bool:
    """The first gap is 0, unless the log is a child's or has lost its start."""
    seconds, before = head["seconds"], head.string[: head.start("seconds")]
    if len(seconds) >= _GAP_COLUMNS:
        return False
    padding = len(before) - len(before.rstrip(" "))
    if task := head["plain"]:
        padding -= 1 + (max(_TASK_COLUMNS - len(task), 0) if "<" not in before else 0)
    return seconds == "0" or padding >= _GAP_COLUMNS - len(seconds)
