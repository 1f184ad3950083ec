"""Turns the lines of an strace log into whole calls."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from storebench.traces.events import Notes
from storebench.traces.importers.strace_clock import Clock, nanoseconds
from storebench.traces.limits import trace_lines

CLONES = ("clone", "clone3", "fork", "vfork")
EXIT = "+++"
CLOSING = "close..."
"""The start of a close that ends on a later line. Another thread may get its number before then."""
MAX_HELD_CALLS = 10_000
LINE = re.compile(
    r" *+(?:\[pid +(?P<bracketed>\d{1,9})(?:<[^>]*+>)?\] ++"  # -f, and -Y
    r"|(?P<plain>[1-9]\d{0,8})(?:<[^>]*+>)? ++)?"  # The same, with -o
    r"(?:(?P<seconds>\d{1,10}|\d\d:\d\d:\d\d)(?:\.(?P<fraction>\d{1,9}))? ++"  # -t, or -r
    r"(?:\(\+ *+(?P<gap>\d{1,10})(?:\.(?P<part>\d{1,9}))?\) ++)?)?"  # -r, after -t
    r"(?:\[ *+[0-9a-f?]{1,20}\] ++){0,2}"  # -n and -i
    r"(?:(?P<name>\w++)\(|<\.\.\. (?P<resumed>\w++) resumed> ?|(?P<mark>\+\+\+|---) )",
    re.ASCII,
)
_DETAIL = re.compile(r" *+(?:> |\| [0-9a-f]{5}|\* \d++ bytes in buffer)")
"""A frame of a stack (-k), or dumped data (--read and --write)."""
_RESULT = re.compile(r"(-?\d{1,19}|0x[0-9a-f]{1,16})(?:<([^>]*)>)?(?=$|[ (>])")
_DURATION = re.compile(r"(\d{1,9})(?:\.(\d{1,9}))?>")
_END = re.compile(r"\) += (?=[-?\d])")
_NO_RETURN = re.compile(r"\) += \?")
_NOTICE = re.compile(r"strace: Process \d+ (?:at|de)tached.*")
# What is never closed takes the rest, or each of many openings would be followed to the end.
_ARGUMENT = re.compile(
    r'(?:[^,"<\[{]++|"(?:[^"\\]++|\\.)*+"?|<[^<>]*+>|\[[^\]]*+\]?|\{[^}]*+\}?|<)++'
)


class Syscall(NamedTuple):
    line: int
    task: int
    start_ns: int
    duration_ns: int
    name: str
    text: str
    """The arguments."""
    result: int
    result_path: str = ""

    def arguments(self) -> list[str]:
        return [argument.strip() for argument in _ARGUMENT.findall(self.text)]


def unescape(text: str) -> str:
    if "\\" in text:
        text = text.encode("latin-1").decode("unicode_escape")
    return text if text.isascii() else os.fsdecode(text.encode("latin-1"))


def read_calls(path: Path, notes: Notes, clock: Clock, first: int = 0) -> Iterator[Syscall]:
    """Calls in the order they ended, except that a task's come after the call that made it.

    `first` is the task of the lines that name none.
    """
    cloning: set[int] = set()
    known: set[int] = set()
    held: dict[int, list[Syscall]] = {}
    held_calls = 0

    def admit(calls: list[Syscall]) -> Iterator[Syscall]:
        calls.reverse()
        while calls:
            yield (call := calls.pop())
            (known.discard if call.name == EXIT else known.add)(call.task)
            if call.name in CLONES and call.result > 0:
                known.add(call.result)
                calls += reversed(held.pop(call.result, []))

    for call in _joined(path, notes, clock, first, cloning):
        if call.task not in known and (held or cloning):
            held.setdefault(call.task, []).append(call)
            held_calls += 1
        elif call.task in known and call.name != EXIT and call.name not in CLONES:
            yield call
        else:
            yield from admit([call])
        if not held:
            held_calls = 0
        elif held_calls > MAX_HELD_CALLS or not cloning:
            while held:
                yield from admit(held.pop(next(iter(held))))
    while held:
        yield from admit(held.pop(next(iter(held))))


def _joined(
    path: Path, notes: Notes, clock: Clock, first: int, cloning: set[int]
) -> Iterator[Syscall]:
    """`cloning` is kept to the tasks whose unfinished call makes another."""
    pending: dict[int, tuple[int, str, str]] = {}
    for number, line, head in _lines(path, notes):
        bracketed, plain, seconds, _, _, _, name, resumed, mark = head.groups()
        start_ns = clock.at(head)
        if seconds is None and clock.counts_gaps:
            plain = None
        task, text = int(bracketed or plain or first), line[head.end() :]
        if mark:
            if mark == EXIT:
                pending.pop(task, None)
                cloning.discard(task)
                yield Syscall(number, task, start_ns, 0, EXIT, "", 0)
            continue
        if resumed:
            owner = task if task in pending or plain else _owner(pending, first, task)
            start_ns, name, before = pending.pop(owner, (0, "", ""))
            cloning.discard(owner)
            if name != resumed:
                notes.drop(f"{path}:{number}", f"{resumed} resumes, but never began")
                continue
            task, text = owner, before + text
        if text.endswith(("<unfinished ...>", "<detached ...>")):
            if not resumed:  # A call resumes only once.
                pending[task] = start_ns, name, text.rpartition("<")[0]
                (cloning.add if name in CLONES else cloning.discard)(task)
                if name == "close":
                    yield Syscall(number, task, start_ns, 0, CLOSING, pending[task][2], 0)
            continue
        if call := _ended(number, task, start_ns, name, text):
            yield call
        elif not _NO_RETURN.search(text):
            notes.drop(f"{path}:{number}", "the call has no result")


def _owner(pending: Collection[int], first: int, task: int) -> int:
    """Without -o, lines have no task id while there is only one task."""
    return first if first in pending else next(iter(pending), task)


def _ended(line: int, task: int, start_ns: int, name: str, text: str) -> Syscall | None:
    # The last is right, unless it lies inside the path that follows a new descriptor.
    ends = list(_END.finditer(text))[:-9:-1]
    end = next((one for one in ends if _outside_path(text, one)), None)
    result = _RESULT.match(text, end.end()) if end else None
    if not end or not result:
        return None
    took = _DURATION.fullmatch(text.rpartition("<")[2])
    duration_ns = nanoseconds(*took.groups()) if took else 0
    value = int(result[1], 16 if "x" in result[1] else 10)
    arguments = text[: end.start()]
    return Syscall(line, task, start_ns, duration_ns, name, arguments, value, result[2] or "")


def _outside_path(text: str, end: re.Match[str]) -> bool:
    closing = text.find(">", end.end())
    return closing < 0 or "<" in text[end.end() : closing]


def _lines(path: Path, notes: Notes) -> Iterator[tuple[int, str, re.Match[str]]]:
    before = ""
    for number, raw in trace_lines(path, notes):
        line, before = before + raw.decode("latin-1").rstrip(), ""
        if "strace: " in line and (notice := _NOTICE.search(line)):
            before = line[: notice.start()][:4096]  # It cuts into the call under way.
        elif head := LINE.match(line):
            yield number, line, head
        elif not _DETAIL.match(line):
            notes.drop(f"{path}:{number}", "not a line of strace")
