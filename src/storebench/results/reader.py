"""Finds and reads the runs under results folders. It changes nothing in them."""

import os
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from storebench.results import files
from storebench.results.official.folder import read_official
from storebench.results.official.linking import link_official
from storebench.results.official.unrated import (
    MLPSTORAGE,
    is_inner,
    read_unrated,
    unrated_workload,
)
from storebench.results.official.vector_database import link_datagen
from storebench.results.own_folder import read_own, relink_damaged
from storebench.results.run import Collection, Note, Run

_RUN_FILES = ("_metadata.json", "_per_epoch_stats.json")


def read_results(paths: Sequence[Path]) -> Collection:
    return collect(read_folders(paths))


def read_folders(paths: Sequence[Path]) -> list[Run | Note]:
    """Each run as its own folder gives it."""
    errors: list[OSError] = []
    found = [_read(folder, names) for folder, names in _run_folders(paths, errors.append)]
    found += [
        Note(error.filename, f"The folder cannot be read: {error.strerror}.", "unreadable")
        for error in errors
        if not isinstance(error, FileNotFoundError | NotADirectoryError)
        if Path(error.filename).name != "lost+found"
    ]
    return [item for item in found if item]


def _read(folder: Path, names: set[str]) -> Run | Note | None:
    has_records = any(map(_marks_a_run, names))
    if has_records and (own := read_own(folder, names)):
        return own
    if workload := unrated_workload(folder, names):
        return read_unrated(folder, names, workload)
    return read_official(folder, names) if has_records else _emptied(folder)


def collect(found: Sequence[Run | Note]) -> Collection:
    """Put the runs in order, count each once, and fill in what only their neighbours tell."""
    runs = sorted((item for item in found if isinstance(item, Run)), key=_order)
    originals, copies = _without_copies([run for run in runs if run.tool == "storebench"])
    own = relink_damaged(originals)
    foreign = [run for run in runs if run.tool != "storebench"]
    others = link_official([run for run in foreign if run.spec.origin != MLPSTORAGE])
    others += link_datagen([run for run in foreign if run.spec.origin == MLPSTORAGE])
    notes = tuple(item for item in found if isinstance(item, Note))
    return Collection(tuple(sorted([*own, *others], key=_order)), notes + copies)


def _without_copies(runs: list[Run]) -> tuple[list[Run], tuple[Note, ...]]:
    """A backup or a package holds the same run again, and it ran only once."""
    originals: dict[object, Run] = {}
    notes = []
    for run in sorted(runs, key=lambda run: len(run.problems)):
        identity = (run.stamp, run.started_at, repr(run.spec)) if run.started_at else run.path
        if (original := originals.setdefault(identity, run)) is not run:
            notes.append(Note(run.path, f"A copy of {original.path}, counted once.", "copy"))
    return sorted(originals.values(), key=_order), tuple(notes)


def _order(run: Run) -> tuple[datetime, str]:
    """Times with no zone take their place as if in UTC. No rule compares the two kinds."""
    moment = run.started_at or files.stamp_time(run.stamp) or datetime.min
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC), run.path


def _run_folders(
    paths: Sequence[Path], on_error: Callable[[OSError], None]
) -> Iterator[tuple[Path, set[str]]]:
    seen = set()
    for path in paths:
        for folder, children, names in os.walk(path.resolve(), onerror=on_error):
            is_unrated = unrated_workload(Path(folder), names) is not None
            children[:] = sorted(
                name for name in children if name[0] != "." and not (is_unrated and is_inner(name))
            )
            is_run = is_unrated or any(map(_marks_a_run, names))
            has_log = any(name.endswith(".stdout.log") for name in names)
            if folder not in seen and (is_run or (has_log and files.stamp_time(Path(folder).name))):
                seen.add(folder)
                yield Path(folder), set(names)


def _emptied(folder: Path) -> Note:
    return Note(str(folder), "It holds a run's logs, but none of its records.", "unreadable")


def _marks_a_run(name: str) -> bool:
    return name == files.SUMMARY or (name.endswith(_RUN_FILES) and not name.startswith("."))
