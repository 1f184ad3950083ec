"""Turns the lines of an strace log into whole calls."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from storebench.traces.events import Notes
from storebench.traces.limits import trace_lines

CLONES = ("clone", "clone3", "fork", "vfork")
EXIT = "+++"
MAX_HELD_CALLS = 10_000
_DAY_NS = 86_400 * 10**9
LINE = re.compile(
    r" *(?:\[pid +(\d{1,9})(?:<.*?>)?\] +|(\d{1,9})(?:<.*?>)? +)?"
    r"(?:(\d{1,10}|\d\d:\d\d:\d\d)(?:\.(\d{1,9}))? +)?"
    r"(?:(\w+)\(|<\.\.\. (\w+) resumed> ?|(\+\+\+|---) )"
)
_RESULT = re.compile(r"(\?|-?\d{1,19}|0x[0-9a-f]{1,16})(?:<([^>]*)>)?(?=$|[ (>])")
_DURATION = re.compile(r"(\d{1,9})\.(\d{1,9})>")
_END = re.compile(r"\) += (?=[-?\d])")
_NOTICE = re.compile(r"strace: Process \d+ (?:at|de)tached.*")
_ARGUMENT = re.compile(
    r'(?:[^,"<\[{]++|"(?:[^"\\]++|\\.)*+"|<[^>]*+>|\[[^\]]*+\]|\{[^}]*+\}|[^,])++'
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


def read_calls(path: Path, notes: Notes) -> Iterator[Syscall]:
    """Calls in the order they ended, except that a task's come after the call that made it."""
    pending: dict[int, tuple[int, str, str]] = {}
    known: set[int] = set()
    held: list[Syscall] = []

    def cloning() -> bool:
        return any(name in CLONES for _, name, _ in pending.values())

    def admit(call: Syscall) -> Iterator[Syscall]:
        yield call
        if call.name == EXIT:
            known.discard(call.task)
        elif call.name in CLONES and call.result > 0:
            known.add(call.result)
            early = [one for one in held if one.task == call.result]
            held[:] = [one for one in held if one.task != call.result]
            for one in early:
                yield from admit(one)

    for call in _joined(path, notes, pending):
        if call.task not in known and (held or cloning()):
            held.append(call)
        else:
            known.add(call.task)
            yield from admit(call)
        if held and (len(held) > MAX_HELD_CALLS or not cloning()):
            while held:
                known.add(held[0].task)
                yield from admit(held.pop(0))
    yield from held


def _joined(
    path: Path, notes: Notes, pending: dict[int, tuple[int, str, str]]
) -> Iterator[Syscall]:
    # strace -ff names each file after its task.
    first = int(path.suffix[1:]) if re.fullmatch(r"\.[0-9]{1,9}", path.suffix) else 0
    last_ns = 0
    for number, line in _lines(path, notes):
        if not (head := LINE.match(line)):
            notes.drop(f"{path}:{number}", "not a line of strace")
            continue
        bracketed, plain, seconds, fraction, name, resumed, mark = head.groups()
        task, text = int(bracketed or plain or first), line[head.end() :]
        if seconds is None:
            notes.warn("The strace log has no times. Record it with -ttt -T.")
        start_ns = last_ns = _stamp_ns(seconds, fraction or "", last_ns) if seconds else last_ns + 1
        if mark:
            if mark == EXIT:
                pending.pop(task, None)
                yield Syscall(number, task, start_ns, 0, EXIT, "", 0)
            continue
        if resumed:
            # Without -o, lines have no task id while there is only one task.
            owner = task if task in pending or plain else first
            if owner not in pending and not plain:
                owner = next(iter(pending), task)
            start_ns, name, before = pending.pop(owner, (0, "", ""))
            if name != resumed:
                notes.drop(f"{path}:{number}", f"{resumed} resumes, but never began")
                continue
            task, text = owner, before + text
        if text.endswith(("<unfinished ...>", "<detached ...>")):
            pending[task] = start_ns, name, text.rpartition("<")[0]
            continue
        # The last is right, unless it lies inside the path that follows a new descriptor.
        ends = list(_END.finditer(text))[:-9:-1]
        end = next((one for one in ends if _outside_path(text, one)), None)
        result = _RESULT.match(text, end.end()) if end else None
        if not end or not result:
            notes.drop(f"{path}:{number}", "the call has no result")
        elif result[1] != "?":
            took = _DURATION.fullmatch(text.rpartition("<")[2])
            duration_ns = _nanoseconds(*took.groups()) if took else 0
            value = int(result[1], 16 if "x" in result[1] else 10)
            arguments = text[: end.start()]
            yield Syscall(
                number, task, start_ns, duration_ns, name, arguments, value, result[2] or ""
            )


def _outside_path(text: str, end: re.Match[str]) -> bool:
    closing = text.find(">", end.end())
    return closing < 0 or "<" in text[end.end() : closing]


def _lines(path: Path, notes: Notes) -> Iterator[tuple[int, str]]:
    before = ""
    for number, raw in trace_lines(path, notes):
        line, before = before + raw.decode("latin-1").rstrip(), ""
        if "strace: " in line and (notice := _NOTICE.search(line)):
            before = line[: notice.start()][:4096]  # It cuts into the call under way.
        else:
            yield number, line


def _stamp_ns(seconds: str, fraction: str, last_ns: int) -> int:
    if ":" not in seconds:
        return _nanoseconds(seconds, fraction)
    clock_s = int(seconds[:2]) * 3600 + int(seconds[3:5]) * 60 + int(seconds[6:])
    clock_ns = _nanoseconds(str(clock_s), fraction)
    return clock_ns + max(round((last_ns - clock_ns) / _DAY_NS), 0) * _DAY_NS


def _nanoseconds(seconds: str, fraction: str) -> int:
    return int(seconds + fraction.ljust(9, "0"))
