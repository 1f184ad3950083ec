"""The limits of a trace. An event whose figures are past them is dropped."""

import zlib
from collections.abc import Iterable, Iterator
from gzip import BadGzipFile
from itertools import takewhile
from pathlib import Path

from storebench.errors import InputError
from storebench.inputs.lines import MAX_LINE_BYTES, is_gzip, read_lines
from storebench.traces.compressed import MAX_UNPACKED_BYTES, gzip_damage
from storebench.traces.events import Event, Notes

MAX_TIME_NS = 1 << 62
MAX_DURATION_NS = 366 * 86_400 * 10**9
MAX_OFFSET = 1 << 50
MAX_REQUEST_BYTES = 1 << 40
MAX_ID = 1 << 63
MAX_PATH_CHARACTERS = 4096
ABSURD = "a time, size, offset, id or path is out of range"


def trace_lines(
    path: Path, notes: Notes, limit_line_bytes: int = MAX_LINE_BYTES
) -> Iterator[tuple[int, bytes]]:
    """Numbered lines, up to where a gzip file is cut short, or to its first damaged member."""
    try:
        damage = gzip_damage(path) if is_gzip(path) else None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if damage is None:
        return unchecked_lines(path, notes, limit_line_bytes)
    sound, cause = damage
    notes.drop(
        f"{path}:{sound + 1}",
        f"The gzip file is damaged ({cause}), so nothing from here on is used. Copy it again.",
    )
    lines = unchecked_lines(path, Notes(), limit_line_bytes) if sound else ()
    return takewhile(lambda line: line[0] <= sound, lines)


def unchecked_lines(path: Path, notes: Notes, limit_line_bytes: int) -> Iterator[tuple[int, bytes]]:
    """A gzip file's lines come before the checksum that covers them."""
    try:
        yield from read_lines(
            path, limit_bytes=MAX_UNPACKED_BYTES, limit_line_bytes=limit_line_bytes
        )
    except InputError as error:
        if not isinstance(error.__context__, EOFError | BadGzipFile | zlib.error):
            raise
        where, _, cause = str(error).partition(": ")
        notes.drop(where, cause)


def is_plausible(event: Event) -> bool:
    start_ns, duration_ns, process, thread, operation, path, offset, size_bytes, target = event
    return (
        -MAX_TIME_NS < start_ns < MAX_TIME_NS
        and 0 <= duration_ns <= MAX_DURATION_NS
        and 0 <= offset <= MAX_OFFSET
        and 0 <= size_bytes <= (MAX_OFFSET if operation == "truncate" else MAX_REQUEST_BYTES)
        and -MAX_ID <= process < MAX_ID
        and -MAX_ID <= thread < MAX_ID
        and len(path) <= MAX_PATH_CHARACTERS >= len(target)
    )


def plausible(events: Iterable[Event], where: Path, notes: Notes) -> Iterator[Event]:
    for number, event in enumerate(events, 1):
        if is_plausible(event):
            yield event
        else:
            notes.drop(f"{where}, event {number}", ABSURD)
