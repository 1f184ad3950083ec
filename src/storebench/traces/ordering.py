"""Sorts any number of events by their start, or keeps them for another pass, in bounded memory."""

import heapq
import marshal
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from operator import itemgetter
from tempfile import TemporaryFile, gettempdir
from typing import IO, Any

from zlib_ng import zlib_ng

from storebench.errors import InputError
from storebench.traces.events import Event

RUN_EVENTS = 250_000
_BLOCK_ROWS = 1024
_START = itemgetter(0)

Row = tuple[Any, ...]


def in_order(events: Iterable[Event], run_events: int = RUN_EVENTS) -> Iterator[Event]:
    """Stable. It has read all of `events` before it gives the first."""
    return map(Event._make, sort_rows(map(tuple, events), run_events))


def sort_rows(rows: Iterable[Row], run_rows: int = RUN_EVENTS) -> Iterator[Row]:
    """The same for plain tuples of numbers and text, by their first item."""
    rest = iter(rows)
    run = sorted(islice(rest, run_rows), key=_START)
    if len(run) < run_rows:
        yield from run
        return
    with _scratch_file() as file:
        runs = []
        while run:
            runs.append(_spill(file, run))
            run.clear()
            run = sorted(islice(rest, run_rows), key=_START)
        file.flush()
        yield from heapq.merge(*(_load(file, blocks) for blocks in runs), key=_START)


@contextmanager
def kept(events: Iterable[Event]) -> Iterator[Callable[[], Iterator[Event]]]:
    """Reads all of `events`, and gives a function that streams them again at each call."""
    with _scratch_file() as file:
        rest, blocks = map(tuple, events), []
        while run := list(islice(rest, _BLOCK_ROWS)):
            blocks += _spill(file, run)
        file.flush()
        yield lambda: map(Event._make, _load(file, blocks))


@contextmanager
def _scratch_file() -> Iterator[IO[bytes]]:
    try:
        with TemporaryFile(prefix="storebench-sort-") as file:
            yield file
    except OSError as error:
        raise InputError(
            f"Cannot sort the trace in {gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a folder with room."
        ) from error


def _spill(file: IO[bytes], run: list[Row]) -> list[tuple[int, int]]:
    blocks = []
    for first in range(0, len(run), _BLOCK_ROWS):
        offset = file.tell()
        packed = zlib_ng.compress(marshal.dumps(run[first : first + _BLOCK_ROWS]), 1)
        blocks.append((file.write(packed), offset))
    return blocks


def _load(file: IO[bytes], blocks: list[tuple[int, int]]) -> Iterator[Row]:
    for size_bytes, offset in blocks:
        yield from marshal.loads(zlib_ng.decompress(os.pread(file.fileno(), size_bytes, offset)))
