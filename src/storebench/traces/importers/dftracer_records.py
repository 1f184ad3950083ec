"""Decodes the lines of all three generations of DFTracer's files."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct, field

from storebench.traces.events import Notes
from storebench.traces.limits import trace_lines


class EventArguments(Struct, gc=False):
    fname: str | None = None
    fhash: int | str | None = None
    hostname: str | None = None
    hhash: int | str | None = None
    fd: int | None = None
    ret: int | None = None
    offset: int | None = None
    whence: int = 0
    size: int = 1
    length: int = 0
    flags: int = 0
    mode: int | str = ""
    name: int | str | None = None
    value: int | str | None = None
    newpath: str | None = None
    newpath_hash: int | str | None = None
    oldpath: str | None = None
    oldpath_hash: int | str | None = None


class _Line(Struct, gc=False):
    name: str
    ph: int | str
    cat: str = ""
    id: int | None = None
    pid: int = 0
    tid: int = 0
    ts: int | None = None
    dur: int = 0


class Record(_Line, gc=False):
    args: EventArguments = field(default_factory=EventArguments)


def records(path: Path, notes: Notes) -> Iterator[tuple[int, Record]]:
    """Each record with its line's number, repeats included."""
    # Not strict, because the first generation puts its numbers in quotes.
    decode = msgspec.json.Decoder(Record, strict=False).decode
    for number, line in trace_lines(path, notes):
        try:
            yield number, decode(line)
        except (ValueError, RecursionError):
            try:
                if bare := line.strip(b"[], \t"):
                    yield number, _leniently(bare.decode(errors="replace"))
            except (ValueError, RecursionError) as error:
                notes.drop(f"{path}:{number}", str(error))


def _leniently(text: str) -> Record:
    try:
        return msgspec.json.decode(text, type=Record, strict=False)
    except msgspec.ValidationError:
        # A program's own spans may give the names of arguments other meanings.
        line = msgspec.json.decode(text, type=_Line, strict=False)
        if line.cat in ("POSIX", "STDIO") or line.name == "FH":
            raise
        return Record(**msgspec.structs.asdict(line))
