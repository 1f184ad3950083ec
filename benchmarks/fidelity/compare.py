"""Traces both sides with strace, and sets their files, bytes and requests side by side.

A trace shows no requests for a mapped file, so its bytes are those that the job used.
"""

import os
import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from benchmarks.command import CHECKOUT, run_command
from benchmarks.harness import Options, Row, require_program, run, scratch
from storebench.results.reader import read_results
from storebench.results.run import Run
from storebench.traces.events import Notes
from storebench.traces.store import read_trace
from storebench.units import KIB, MIB, format_size

TOTALS_WITHIN, REQUESTS_WITHIN, AMPLIFICATION_WITHIN = 0.05, 0.10, 0.15
SIZE_CLASSES = (512, 4 * KIB, 8 * KIB, 64 * KIB, MIB, 16 * MIB)
"""The largest request of each class. One more class holds the rest."""

IsData = Callable[[str], bool]
"""Takes a name below the traced folder, and tells the work's files from manifests and locks."""


class Traced(Struct, frozen=True):
    files: int
    """Those that were read or written, or only opened, as a mapped file is."""
    size_bytes: Counter[str]
    requests: Counter[tuple[str, int]]
    """By operation and size class. A read that finds the file's end moves nothing, and is none."""


def trace_program(command: Sequence[str], folder: Path, is_data: IsData) -> Traced:
    with scratch(folder.parent) as own:
        run([*_recorder(folder, own), *command], CHECKOUT, os.environ)
        return _summary(own, is_data)


def trace_suite(
    suite: str, arguments: Sequence[str], folder: Path, is_data: IsData, options: Options
) -> tuple[Traced, tuple[Run, ...]]:
    """Run a suite with `folder` as its storage. Returns the trace, and what the suite recorded."""
    with scratch(options.disk) as own:
        arguments = [*arguments, f"--sb-storage={folder}"]
        run_command(suite, arguments, own / "results", options, under=_recorder(folder, own))
        return _summary(own, is_data), read_results([own / "results"]).runs


def trace_rows(work: str, ours: Traced, real: Traced) -> Iterator[Row]:
    yield _row(f"{work}: files", [ours.files], [real.files], TOTALS_WITHIN)
    for operation in sorted(ours.size_bytes | real.size_bytes):
        mib = ([side.size_bytes[operation] / MIB] for side in (ours, real))
        yield _row(f"{work}: MiB in {operation}s", *mib, TOTALS_WITHIN)
    for key in sorted(ours.requests | real.requests):
        name = f"{work}: {key[0]}s {_class_name(key[1])}"
        yield _row(name, [ours.requests[key]], [real.requests[key]], REQUESTS_WITHIN)


def amplification_row(work: str, ours: Sequence[float], real: Sequence[float]) -> Row:
    """One figure for each round."""
    return _row(f"{work}: read amplification", ours, real, AMPLIFICATION_WITHIN)


def evict(folder: Path) -> None:
    """Make the real library's reads cold, as storebench makes its own."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _row(name: str, ours: Sequence[float], real: Sequence[float], within: float) -> Row:
    return Row(name, ours, "real", real, at_least=1 - within, at_most=1 + within)


def _recorder(folder: Path, own: Path) -> list[str]:
    require_program("strace")
    record = [sys.executable, "-m", "storebench.cli", "trace", "record"]
    return [*record, f"--under={folder}", f"--output={own / 'trace'}", "--"]


def _summary(own: Path, is_data: IsData) -> Traced:
    files: set[str] = set()
    size_bytes: Counter[str] = Counter()
    requests: Counter[tuple[str, int]] = Counter()
    for event in read_trace(own / "trace", Notes()):
        if event.operation in ("open", "create", "read", "write") and is_data(event.path):
            files.add(event.path)
            if event.size_bytes:
                size_bytes[event.operation] += event.size_bytes
                requests[event.operation, bisect_left(SIZE_CLASSES, event.size_bytes)] += 1
    return Traced(len(files), size_bytes, requests)


def _class_name(index: int) -> str:
    if index == len(SIZE_CLASSES):
        return f"over {format_size(SIZE_CLASSES[-1])}"
    return f"up to {format_size(SIZE_CLASSES[index])}"
