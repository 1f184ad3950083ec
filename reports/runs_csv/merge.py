"""Check and merge files of runs from any benchmark."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from storebench.errors import InputError
from storebench.inputs.csv_file import NUMBER, column_key, csv_text
from storebench.inputs.text import OtherEncoding
from storebench.reports.runs_csv.schema import CORE, read_runs

_IDENTITY = ("timestamp", "system", "config", "nodes", "devices")
_MAX_COMPARED = 100
"""Rows of one identity that a new row is compared with, so that merging stays linear."""


class Merged(Struct, frozen=True):
    columns: tuple[str, ...]
    rows: list[dict[str, str]]
    problems: list[str]
    encodings: dict[Path, OtherEncoding | None]

    def text(self, *, gpus: bool = False) -> str:
        if not gpus:
            return csv_text(self.columns, self.rows)
        names = {"devices": "gpus", "gpus": "gpus_as_given"}
        rows = [{names.get(name, name): cell for name, cell in row.items()} for row in self.rows]
        return csv_text([names.get(name, name) for name in self.columns], rows)


class _Entry(Struct, frozen=True):
    cells: dict[str, str]
    origins: dict[str, str]


def files_under(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        found = sorted(filter(_holds_runs, path.rglob("*"))) if path.is_dir() else [path]
        yield from found


def _holds_runs(path: Path) -> bool:
    name = path.name.lower()
    is_summary = name.startswith("summary") and name.endswith(".txt")
    if name == "report.csv":  # One row per result, from `storebench report`, and not per run.
        return False
    return not name.startswith(".") and (is_summary or name.endswith((".csv", ".tsv")))


def merge_files(files: Sequence[Path]) -> Merged:
    columns = {name: name for name in CORE}
    entries: dict[tuple[object, ...], list[_Entry]] = {}
    problems: list[str] = []
    encodings = {}
    for path in {path.resolve(): path for path in files}.values():
        try:
            found = read_runs(path)
        except InputError as error:
            problems.append(str(error))
            continue
        encodings[path.resolve()] = found.encoding
        spelled = {name: columns.setdefault(column_key(name), name) for name in found.columns}
        for row in found.rows:
            if row.line in found.problems:
                problems += found.problems[row.line]
                continue
            cells = {spelled[name]: cell for name, cell in row.cells.items()}
            entry = _Entry(cells, dict.fromkeys(cells, f"{path}:{row.line}"))
            problems += _add(entry, entries.setdefault(_identity(cells), []))
    rows = [entry.cells for same in entries.values() for entry in same]
    rows.sort(key=lambda row: [row.get(name, "").removesuffix("Z") for name in _IDENTITY[:3]])
    return Merged(tuple(columns.values()), rows, problems, encodings)


def _identity(cells: dict[str, str]) -> tuple[object, ...]:
    if "timestamp" not in cells:
        # With no time, two rows of one config may be two runs: only equal rows are one.
        return tuple((name, _value(cells[name])) for name in sorted(cells))
    return tuple(cells.get(name) for name in _IDENTITY)


def _value(cell: str) -> str | float:
    # Long runs of digits are ids, which a float would round together.
    return float(cell) if NUMBER.fullmatch(cell) and not (cell.isdigit() and cell[15:]) else cell


def _add(new: _Entry, same: list[_Entry]) -> list[str]:
    """Fold the row into one that agrees with it, or else keep both and name the conflict."""
    conflicts = []
    for old in same[:_MAX_COMPARED]:
        shared = (name for name in new.cells if name in old.cells)
        differing = [name for name in shared if _value(old.cells[name]) != _value(new.cells[name])]
        if not differing:
            old.cells.update(new.cells | old.cells)
            old.origins.update(new.origins | old.origins)
            return []
        if "run" not in differing:
            name = differing[0]
            conflicts.append(
                f"{new.origins[name]}: {name} is {new.cells[name][:60]!r}, but "
                f"{old.origins[name]} gives {old.cells[name][:60]!r} for the same run. "
                "Both rows are kept; correct or remove one."
            )
    same.append(new)
    return conflicts[:1]
