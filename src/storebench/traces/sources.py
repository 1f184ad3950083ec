"""Opens traces of any supported format as one stream of events."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from storebench.errors import InputError
from storebench.traces import store
from storebench.traces.events import Event, Notes
from storebench.traces.importers import darshan, dftracer, fio, strace
from storebench.traces.limits import plausible, trace_lines, unchecked_lines
from storebench.traces.ordering import in_order

HEAD_BYTES = 16 << 10

_ReadAll = Callable[[Sequence[Path], Notes], Iterator[Event]]


class Importer(NamedTuple):
    recognises: Callable[[bytes], bool]
    """Is given the start of the file, unpacked."""
    read_all: _ReadAll
    """Gives the events of several files in start order."""


def _file_by_file(read: Callable[[Path, Notes], Iterator[Event]], apart: bool = False) -> _ReadAll:
    """`apart` is for formats with no process ids, where each file is a process."""

    def one(place: int, path: Path, notes: Notes) -> Iterator[Event]:
        events = plausible(read(path, notes), path, notes)
        return (event._replace(process=place) for event in events) if apart and place else events

    return lambda paths, notes: in_order(
        chain.from_iterable(one(place, path, notes) for place, path in enumerate(paths))
    )


IMPORTERS = {
    "storebench": Importer(store.recognises, _file_by_file(store.read_trace)),
    "darshan": Importer(darshan.recognises, _file_by_file(darshan.read)),
    "fio": Importer(fio.recognises, _file_by_file(fio.read, apart=True)),
    "dftracer": Importer(dftracer.recognises, dftracer.read_all),
    "strace": Importer(strace.recognises, strace.read_all),
}
_FORMATS = "Name a DFTracer, Darshan DXT, strace, fio iolog or storebench trace."


def open_traces(paths: Sequence[Path], notes: Notes) -> Iterator[Event]:
    """The events of files, and of the files in folders, in start order.

    A trace with no usable I/O raises InputError in place of ending.
    """
    found = _by_format(paths, notes)
    streams = [IMPORTERS[name].read_all(files, notes) for name, files in found.items()]
    events = streams[0] if len(streams) == 1 else heapq.merge(*streams, key=itemgetter(0))
    first = next(events, None)
    notes.source = notes.source or "+".join(found)
    if len(found) > 1:
        notes.warn(f"The files are of several formats ({', '.join(found)}): clocks may differ.")
    return _with_io(chain([first] if first else [], events), paths, notes)


def _with_io(events: Iterator[Event], paths: Sequence[Path], notes: Notes) -> Iterator[Event]:
    usable = False
    for event in events:
        yield event
        if event.operation != "compute":
            usable = True
            break
    yield from events
    if not usable:
        reasons = list(notes.warnings)
        if notes.dropped:
            reasons.append(f"{notes.dropped:,} could not be read; the first is {notes.first_bad}")
        raise InputError(
            f"{', '.join(map(str, paths))} holds no usable I/O. "
            + (" ".join(reasons) or "It has no successful call on a file. Record it again.")
        )


def _by_format(paths: Sequence[Path], notes: Notes) -> dict[str, list[Path]]:
    found: dict[str, dict[Path, Path]] = {}
    for path in paths:
        for name, file in _in_folder(path, notes) if path.is_dir() else [(_format(path), path)]:
            found.setdefault(name, {}).setdefault(file.resolve(), file)
    if not found:
        raise InputError(f"No trace was named. {_FORMATS}")
    return {name: list(files.values()) for name, files in found.items()}


def _in_folder(folder: Path, notes: Notes) -> list[tuple[str, Path]]:
    try:
        files = sorted(f for f in folder.iterdir() if f.is_file() and not f.name.startswith("."))
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}.") from None
    known, refusals = [], []
    for file in files:
        try:
            known.append((_format(file), file))
        except InputError as error:
            refusals.append(error)
    first = f" The first: {refusals[0]}" if refusals else ""
    if not known:
        raise InputError(f"The folder {folder} holds no trace.{first or ' ' + _FORMATS}")
    if refusals:
        notes.warn(f"Skipped {len(refusals)} of the files in {folder}.{first}")
    return known


def _format(path: Path) -> str:
    head = _head(path)
    for name, importer in IMPORTERS.items():
        if importer.recognises(head):
            return name
    trace_lines(path, damage := Notes())
    if damage.first_bad:
        raise InputError(damage.first_bad)
    raise InputError(f"{path} is {'in no known trace format' if head else 'empty'}. {_FORMATS}")


def _head(path: Path) -> bytes:
    try:
        if path.is_file():
            with path.open("rb") as file:
                if darshan.recognises(raw := file.read(16)):
                    return raw
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    head, damage = bytearray(), Notes()
    for _, line in unchecked_lines(path, damage, store.MAX_LINE_BYTES):
        head += line[:HEAD_BYTES] + b"\n"
        if len(head) >= HEAD_BYTES:
            break
    if damage.first_bad and not head:
        raise InputError(damage.first_bad)
    return bytes(head)
