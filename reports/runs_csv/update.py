"""Bring each system's runs.csv up to date, keeping whatever else is in it.

A file that cannot be read, or has a title, is first copied to `runs.csv.kept-1`. A file that is
not Unicode keeps its own encoding, or is left alone if an update could garble its letters.
"""

import fcntl
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from storebench.errors import InputError, InputWarning
from storebench.inputs.csv_file import column_key, csv_text
from storebench.inputs.names import folder_name
from storebench.inputs.text import ADVICE, EncodingError
from storebench.reports.report import Report
from storebench.reports.runs_csv.patch import patch
from storebench.reports.runs_csv.rows import RunRow, is_stale, run_rows
from storebench.reports.runs_csv.schema import CORE, OWN, RunsFile, read_runs
from storebench.results.files import keep_copy, write_atomically
from storebench.workloads.registry import built_in_names

FILE_NAME = "runs.csv"
_APART = "@system"


def update_runs(report: Report, folder: Path) -> list[Path]:
    """Returns the files written, and any copy kept of one that could not be carried over."""
    rows = run_rows(report, folder)
    workloads = {*built_in_names(), *(row.run.spec.workload for row in rows)}
    if is_partial := any(note.kind == "older" for note in report.notes):
        # The workload whose name a system has may be among the runs that were not read.
        workloads |= {path.name.removesuffix(_APART) for path in folder.glob(f"*{_APART}")}
    by_system: dict[str, list[RunRow]] = {}
    for row in rows:
        by_system.setdefault(system_folder(row.cells["system"], workloads), []).append(row)
    saved = []
    for name, ours in by_system.items():
        (folder / name).mkdir(exist_ok=True)
        with _locked(folder / name):
            saved += _update(folder / name / FILE_NAME, ours, is_partial)
    return saved


def system_folder(system: str, workloads: Collection[str]) -> str:
    """A system that is named like a workload gets a folder such as `training@system`."""
    name = folder_name(system)
    taken = name.lower() in map(str.lower, workloads) or name.lower().startswith("report.")
    return name + _APART if taken else name


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with open(folder / f".{FILE_NAME}.lock", "a") as lock:
        # Where the file system has no locks, the next run restores a row that a race lost.
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _update(path: Path, ours: Sequence[RunRow], is_partial: bool) -> list[Path]:
    if is_partial and path.is_file() and patch(path, ours):
        return [path]
    old, needs_copy = None, False
    if path.exists() and path.stat().st_size:
        try:
            old = read_runs(path)
        except EncodingError:
            return _left_alone(path)
        except InputError:
            pass
        needs_copy = old is None or old.has_title
    text = _merged(old, ours)
    data = text.encode(errors="backslashreplace")
    if old and old.encoding:
        if own := _in_its_own_bytes(text, path, old.encoding.name):
            data = own
        elif old.encoding.is_guess:
            return _left_alone(path)
        else:
            needs_copy = True
    saved = [path, keep_copy(path)] if needs_copy else [path]
    write_atomically(path.resolve(), data)
    return saved


def _left_alone(path: Path) -> list[Path]:
    doubt = f"{path} was left as it is: it is not Unicode, and an update could garble its letters."
    warnings.warn(f"{doubt} {ADVICE}", InputWarning, stacklevel=1)
    return []


def _in_its_own_bytes(text: str, path: Path, encoding: str) -> bytes | None:
    """None if a byte beyond ASCII would be added or lost, since the encoding may be wrong."""
    with suppress(UnicodeError):
        data, ascii_bytes = text.encode(encoding), bytes(range(128))
        new, old = (sorted(each.translate(None, ascii_bytes)) for each in (data, path.read_bytes()))
        if new == old:
            return data
    return None


def _merged(old: RunsFile | None, ours: Sequence[RunRow]) -> str:
    metrics = dict.fromkeys(name for row in ours for name in row.cells if name not in OWN)
    columns = {column_key(name): name for name in (*CORE, *metrics, *OWN)}
    spelled = {n: columns.setdefault(column_key(n), n) for n in (old.columns if old else ())}
    rows = [{spelled[n]: c for n, c in row.cells.items()} for row in (old.rows if old else ())]
    by_run = {cells["run"]: cells for cells in rows if "run" in cells}
    for row in ours:
        cells = by_run.get(row.cells["run"])
        if cells is None:
            rows.append(row.cells)
        elif not is_stale(row, cells):
            cells.update(row.cells)
    return csv_text(list(columns.values()), rows)
