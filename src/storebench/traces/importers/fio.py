"""Reads fio's iologs, versions 2 and 3."""

import re
from collections.abc import Iterator
from pathlib import Path

from storebench.errors import InputError
from storebench.traces.events import Event, Notes, Operation
from storebench.traces.limits import ABSURD, is_plausible, trace_lines

_HEADER = re.compile(rb"^[ \t]*fio version ([23]) iolog[ \t]*$", re.MULTILINE)
_ON_FILE: dict[bytes, Operation] = {
    b"open": "open", b"close": "close", b"sync": "sync", b"datasync": "sync",
    b"sync_file_range": "sync",
}  # fmt: skip
_TRANSFERS: dict[bytes, Operation] = {b"read": "read", b"write": "write"}
_SHORTEST_WAIT_US = 100
_CUTTING_HEADERS = (b"fio version 2 iolog", b"fio version 3 iolog")
_JOBS_FILE = re.compile(r"(.*)\.([0-9]{1,9})\.[0-9]{1,9}")
"""fio's default name for a file: the job's name, its number among --numjobs, the file's number."""
_OWN_LOGS = "Give each job its own write_iolog, and name all the logs."


def recognises(head: bytes) -> bool:
    return _HEADER.search(head) is not None


class _Jobs:
    """Each job that appends to a log writes a header, and counts time from its own start."""

    def __init__(self) -> None:
        self.count = self.thread = self.open_files = self.now_ns = 0
        self.overlap = False
        """Whether a header came while an earlier job had files open."""
        self._stamped: bool | None = None
        self._base_ns = self._end_ns = 0
        self._is_new, self._name = True, ""
        self._numbers: set[str] = set()

    def begin(self, stamped: bool) -> None:
        self._stamped, self._is_new = stamped, True
        self.overlap = self.overlap or self.open_files > 0

    def event(self, line: bytes) -> tuple[bytes, Event]:
        if self._stamped is None:
            raise ValueError("it comes before the header, which gives the version")
        stamp_us, name, action, offset, size_bytes = _fields(line, self._stamped)
        if self._is_new:
            self._place(name)
        start_ns = self._base_ns + stamp_us * 1000 if self._stamped else self.now_ns
        if operation := _TRANSFERS.get(action):
            return action, Event(start_ns, 0, 0, self.thread, operation, name, offset, size_bytes)
        self.open_files += (action == b"open") - (action == b"close")
        if action == b"wait" and offset >= _SHORTEST_WAIT_US:
            start_ns += offset * 1000
        return action, Event(start_ns, 0, 0, self.thread, _ON_FILE.get(action, "stat"), name)

    def _place(self, first_file: str) -> None:
        """Copies made by --numjobs ran together. Any other job is put after those before it."""
        self._end_ns = max(self._end_ns, self.now_ns)
        found = _JOBS_FILE.fullmatch(first_file)
        name, number = found.groups() if found else ("", "")
        if not name or name != self._name or number in self._numbers:
            self._base_ns, self._name, self._numbers = self._end_ns, name, set()
        self.count += 1
        self.thread, self.now_ns, self._is_new = len(self._numbers), self._base_ns, False
        self._numbers.add(number)


def read(path: Path, notes: Notes) -> Iterator[Event]:
    notes.warn("An fio iolog has no durations, so its gaps include the time that I/O took.")
    jobs = _Jobs()
    for number, line in trace_lines(path, notes):
        if b"iolog" in line and (header := _HEADER.match(line)):
            jobs.begin(stamped=header[1] == b"3")
            continue
        if jobs.count and line.endswith(_CUTTING_HEADERS):
            # That job was killed, or else the rest of its line comes later and is refused.
            notes.drop(f"{path}:{number}", "it is cut short by the next job's header")
            jobs.begin(stamped=line.endswith(b"3 iolog"))
            jobs.overlap = True
            continue
        try:
            action, event = jobs.event(line)
            if not is_plausible(event):
                raise ValueError(ABSURD)
        except ValueError as error:
            if jobs.overlap:
                raise _torn(path, number) from None
            notes.drop(f"{path}:{number}", str(error))
            continue
        if jobs.count > 1 and event.start_ns < jobs.now_ns:
            raise _torn(path, number)
        jobs.now_ns = event.start_ns
        if action == b"trim":
            notes.warn("The iolog's trims are left out.")
        elif action not in (b"add", b"wait"):
            yield event
    if jobs.count > 1:
        notes.warn(
            f"{path} holds the logs of {jobs.count:,} fio jobs, and does not say which ran "
            "together. Jobs whose files are named by --numjobs are taken to have, and the others "
            f"to have run in turn, so the span and the threads may be wrong. {_OWN_LOGS}"
        )


def _torn(path: Path, number: int) -> InputError:
    """Halves of two lines can join into a line that looks sound, so none can be trusted."""
    return InputError(
        f"{path}:{number}: Several fio jobs wrote to this log, and cut into each other's lines. "
        + _OWN_LOGS
    )


def _fields(line: bytes, stamped: bool) -> tuple[int, str, bytes, int, int]:
    words = line.split()
    stamp = words.pop(0) if stamped and words else b"0"
    numbers = [b"0", b"0"]
    if ranged := len(words) >= 4 and words[-1].isdigit():
        words, numbers = words[:-2], words[-2:]
    action = words.pop() if words else b""
    known = action in _ON_FILE or action == b"add"
    known = known or (ranged and (action in _TRANSFERS or action in (b"wait", b"trim")))
    if not (words and known and all(n.isdigit() and len(n) <= 20 for n in (stamp, *numbers))):
        raise ValueError(f"expected {'TIME ' * stamped}PATH ACTION [OFFSET LENGTH]")
    name = b" ".join(words).decode(errors="backslashreplace")
    return int(stamp), name, action, int(numbers[0]), int(numbers[1])
