"""Joins the logs of strace -ff, one for each task, since tasks share and inherit open files."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from storebench.inputs.lines import MAX_LINE_BYTES
from storebench.traces.events import Notes
from storebench.traces.importers.strace_clock import FINE_DIGITS, Clock, is_gap
from storebench.traces.importers.strace_log import CLONES, LINE, Syscall, read_calls
from storebench.traces.limits import unchecked_lines
from storebench.traces.ordering import Row, sort_rows

_NAME = re.compile(r"(.*)\.([1-9][0-9]{0,8})(\.gz)?", re.DOTALL)
_GIVE_DESCRIPTORS = {"open", "openat", "openat2", "creat", "dup", "fcntl", "fcntl64"}
_GAPS = (
    "If the log was made with -ff, the span and the think times are too short: strace -r then "
    "counts each gap from the last line in any task's log. Record it with -ttt -T."
)
_UNORDERED = (
    "The logs of strace -ff lack the times that would put them in order, so offsets in files "
    "that tasks share may be wrong. Record them with -ttt -T."
)


class LoggedRun(NamedTuple):
    """What one strace wrote."""

    logs: dict[int, Path]
    """By the task in each name, or under 0 if that names none."""
    is_ordered: bool = True
    """Whether the calls of all its tasks can be put in order."""


def runs_in(paths: Sequence[Path]) -> Iterator[LoggedRun]:
    apart: dict[tuple[Path, str, bool], dict[int, Path]] = {}
    for path in paths:
        if (name := _NAME.fullmatch(path.name)) and (head := _head_of_one_task(path)):
            is_fine = len(head["fraction"] or "") >= FINE_DIGITS and not is_gap(head)
            logs = apart.setdefault((path.parent, name[1], is_fine), {})
            if logs.setdefault(int(name[2]), path) is path:
                continue
        yield LoggedRun({0: path})
    for (_, _, is_fine), logs in apart.items():
        yield LoggedRun(dict(sorted(logs.items())), is_fine)


def calls_of(run: LoggedRun, notes: Notes) -> Iterator[Syscall]:
    """Where they cannot be put in order, a task's calls come after all of its parent's."""
    if 0 in run.logs:
        return read_calls(run.logs[0], notes, Clock(notes))
    calls = _task_by_task(run, notes)
    if not run.is_ordered or len(run.logs) == 1:
        return calls
    return (Syscall._make(row[1:]) for row in sort_rows(_by_effect(calls)))


def _head_of_one_task(path: Path) -> re.Match[str] | None:
    """The start of the first call, if no line names a task."""
    head = None
    for _, line in unchecked_lines(path, Notes(), MAX_LINE_BYTES):
        if head is None and (head := LINE.match(line.decode("latin-1"))) and head["plain"]:
            return None
        if line.startswith(b"[pid "):
            return None
    return head


def _task_by_task(run: LoggedRun, notes: Notes) -> Iterator[Syscall]:
    # A child's clock starts at its birth, which gives a time of day its date.
    born_ns: dict[int, int] = {}
    for task, path in run.logs.items():
        clock = Clock(notes, born_ns.pop(task, 0), is_apart=True)
        for call in read_calls(path, notes, clock, task):
            if is_birth := call.name in CLONES and call.result > 0:
                born_ns[call.result] = call.start_ns
            if clock.counts_gaps and (is_birth or (call.line == 1 and call.start_ns)):
                notes.warn(_GAPS)
            if is_birth and not run.is_ordered and call.result in run.logs:
                notes.warn(_UNORDERED)
            yield call


def _by_effect(calls: Iterator[Syscall]) -> Iterator[Row]:
    """Each call behind the time at which it counts.

    An open counts at its end, since it may get the number that another thread closed meanwhile.
    Without -T, that is taken as the start of its task's next call.
    """
    waiting: Syscall | None = None
    for call in calls:
        if waiting:
            yield (call if call.task == waiting.task else waiting).start_ns, *waiting
            waiting = None
        if call.name not in _GIVE_DESCRIPTORS:
            yield call.start_ns, *call
        elif call.duration_ns:
            yield call.start_ns + call.duration_ns, *call
        else:
            waiting = call
    if waiting:
        yield waiting.start_ns, *waiting
