"""Change a few rows of a long runs.csv, and pass the others through a line at a time."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from storebench.inputs.csv_file import column_key, csv_text
from storebench.reports.runs_csv.rows import RunRow, is_stale
from storebench.reports.runs_csv.schema import CORE
from storebench.results.files import replacing

_CELL = re.compile(r',("(?:[^"]|"")*+"|[^,"]*)')


class _OtherFormError(Exception):
    """The file is not as we write it: UTF-8 with commas, the core first, a row on each line."""


def patch(path: Path, ours: Sequence[RunRow]) -> bool:
    """False, with nothing changed, if the file needs a full merge."""
    try:
        with path.open(encoding="utf-8", newline="\n") as old, replacing(path.resolve()) as new:
            new.writelines(line.encode() for line in _patched(old, ours))
    except (_OtherFormError, UnicodeDecodeError):
        return False
    return True


def _patched(lines: Iterator[str], ours: Sequence[RunRow]) -> Iterator[str]:
    header = _cells(next(lines, ""))
    keys = [column_key(name.strip('"')) for name in header]
    if tuple(header[: len(CORE)]) != CORE or "run" not in keys:
        raise _OtherFormError
    names = dict.fromkeys(name for row in ours for name in row.cells)
    new = [name for name in names if column_key(name) not in keys]
    keys += map(column_key, new)
    places = {name: keys.index(column_key(name)) for name in names}

    def filled(cells: list[str], row: RunRow) -> str:
        cells += [""] * (len(keys) - len(cells))
        for name, cell in row.cells.items():
            cells[places[name]] = _written(cell)
        return ",".join(cells) + "\n"

    yield ",".join([*header, *map(_written, new)]) + "\n"
    by_run = {_written(row.cells["run"]).strip('"'): row for row in ours}
    unseen, place, end = dict(by_run), places["run"], "," * len(new) + "\n"
    for line in lines:
        cells = _cells(line)
        run = cells[place].strip('" ') if place < len(cells) else ""
        unseen.pop(run, None)
        if run in by_run and not is_stale(by_run[run], dict(zip(CORE, cells, strict=False))):
            yield filled(cells, by_run[run])
        elif cells != header:  # Files joined with cat repeat it.
            yield line[:-1] + end
    yield from (filled([], row) for row in unseen.values())


def _cells(line: str) -> list[str]:
    """The cells as they are written, so that other people's cells go back unchanged."""
    if not line.endswith("\n") or "\r" in line:
        raise _OtherFormError
    if '"' not in line:
        return line[:-1].split(",")
    cells = _CELL.findall(f",{line[:-1]}")
    if ",".join(cells) != line[:-1]:
        raise _OtherFormError
    return cells


def _written(cell: str) -> str:
    return csv_text([cell], [])[:-1].encode(errors="backslashreplace").decode()
