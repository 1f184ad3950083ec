"""storebench's own trace format: gzipped JSON lines, with the events in columns."""

import gzip
import heapq
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate, islice, pairwise
from pathlib import Path
from typing import Annotated, BinaryIO

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from storebench.errors import InputError
from storebench.results.files import replacing
from storebench.traces.events import Event, Notes, Operation, encodable
from storebench.traces.limits import trace_lines

SCHEMA = "storebench-trace/1"
SUFFIX = ".sbtrace"
BATCH_EVENTS = 4096
MAX_LINE_BYTES = 64 << 20
MAX_MAPPED_FILES = 10_000

_Counts = list[Annotated[int, Meta(ge=0)]]


class Header(Struct, tag="header"):
    """The first line of a trace."""

    schema: str
    """The name and version of this format, `storebench-trace/1`."""


class Batch(Struct, tag="events"):
    """Up to 4,096 events, in columns of equal length.

    Each batch stands alone, so a damaged one costs only its own events. An event that is past one
    of the limits below is dropped when the trace is read.
    """

    paths: list[str]
    """The names that `path` and `target` refer to, each of at most 4,096 characters."""
    start_ns: list[int]
    """The first event's start on the tracer's clock, and then each start less the one before. A
    start must be below 2^62 ns."""
    duration_ns: _Counts
    """How long each call took, up to 366 days."""
    process: list[int]
    """The id of the process that made each call, in at most 64 bits."""
    thread: list[int]
    """The id of the thread that made each call, in at most 64 bits."""
    operation: list[Operation]
    """The kind of each event. `create` opens a new or emptied file, and `compute` is a span that
    the program marked as computation."""
    path: _Counts
    """Each event's file, as an index into `paths`."""
    offset: _Counts
    """Where in the file each read or write began, up to 1 PiB."""
    size_bytes: _Counts
    """The bytes that each read or write really moved, up to 1 TiB. For `truncate` it is the new
    size."""
    target: _Counts
    """The new name in a `rename`, as an index into `paths`. Other events point to an empty name."""


class Ending(Struct, tag="end"):
    """The last line of a trace. A file without it was cut short."""

    notes: Notes
    """Where the events came from, and what their import dropped or warned of."""


def recognises(head: bytes) -> bool:
    return b'"storebench-trace/' in head.partition(b"\n")[0]


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A file that the user named. It appears only if the block succeeds."""
    try:
        with replacing(path) as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another place.") from error


def write_trace(path: Path, events: Iterable[Event], notes: Notes, level: int = 6) -> int:
    """Write atomically, and return how many events there were."""
    count = 0
    with whole_file(path) as raw, gzip.GzipFile("", "wb", level, raw, mtime=0) as file:
        file.write(msgspec.json.encode(Header(SCHEMA)) + b"\n")
        rest = iter(events)
        while some := list(islice(rest, BATCH_EVENTS)):
            file.write(msgspec.json.encode(_batch(some)) + b"\n")
            count += len(some)
        file.write(msgspec.json.encode(_ending(notes)) + b"\n")
    return count


def read_trace(path: Path, notes: Notes) -> Iterator[Event]:
    """Stream the events in their stored order, and add the stored notes to `notes`."""
    decoder = msgspec.json.Decoder(Header | Batch | Ending)
    number, ended, damage = 0, False, Notes()
    for number, line in trace_lines(path, damage, MAX_LINE_BYTES):
        try:
            record = decoder.decode(line)
            events = _events(record) if isinstance(record, Batch) else []
        except (ValueError, IndexError, RecursionError) as error:
            notes.drop(f"{path}:{number}", str(error))
            continue
        if isinstance(record, Header) and record.schema != SCHEMA:
            raise InputError(f"{path} is {record.schema}, not {SCHEMA}. Upgrade storebench.")
        ended = isinstance(record, Ending)
        if isinstance(record, Ending):
            _merge(notes, record.notes)
        yield from events
    _merge(notes, damage)
    if not ended and not damage.dropped:
        notes.drop(f"{path}:{number + 1}", "the file is cut short")


def _merge(notes: Notes, stored: Notes) -> None:
    notes.source = notes.source or stored.source
    notes.dropped += stored.dropped
    notes.first_bad = notes.first_bad or stored.first_bad
    for warning in stored.warnings:
        notes.warn(warning)
    for path, size_bytes in stored.mapped_bytes.items():
        notes.add_mapping(path, size_bytes)
    if notes.stop_ns is None:
        notes.stop_ns, notes.unkept_calls = stored.stop_ns, stored.unkept_calls


def _ending(notes: Notes) -> Ending:
    """It is one line, so it names only the largest of very many mapped files."""
    sizes = notes.mapped_bytes
    largest = heapq.nlargest(MAX_MAPPED_FILES, sizes, key=sizes.__getitem__)
    return Ending(replace(notes, mapped_bytes={path: sizes[path] for path in largest}))


def _batch(events: list[Event]) -> Batch:
    starts, durations, processes, threads, operations, paths, offsets, sizes, targets = map(
        list, zip(*events, strict=True)
    )
    places = {name: place for place, name in enumerate(dict.fromkeys(paths + targets))}
    return Batch(
        paths=list(map(encodable, places)),
        start_ns=[starts[0], *(later - earlier for earlier, later in pairwise(starts))],
        duration_ns=durations,
        process=processes,
        thread=threads,
        operation=operations,
        path=[places[name] for name in paths],
        offset=offsets,
        size_bytes=sizes,
        target=[places[name] for name in targets],
    )


def _events(batch: Batch) -> list[Event]:
    name = batch.paths.__getitem__
    columns = (
        accumulate(batch.start_ns),
        batch.duration_ns,
        batch.process,
        batch.thread,
        batch.operation,
        map(name, batch.path),
        batch.offset,
        batch.size_bytes,
        map(name, batch.target),
    )
    return list(map(Event._make, zip(*columns, strict=True)))
