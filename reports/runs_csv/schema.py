"""The core columns, and reading a file of runs into their one spelling."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import TypedDict

from msgspec import Struct

from storebench.errors import InputError
from storebench.inputs import csv_cells
from storebench.inputs.csv_file import CsvRow, CsvTable, column_key, read_csv
from storebench.inputs.text import OtherEncoding


class CoreCells(TypedDict):
    """The columns that every benchmark's file of runs starts with."""

    timestamp: str
    """When the run began, in ISO 8601 and UTC."""
    system: str
    """The name given with `--sb-system`, or else the host's name."""
    config: str
    """The workload, model, accelerator, phases, edition, scale, direct I/O and point of a sweep,
    joined by `/`."""
    nodes: str
    """The number of hosts that ran."""
    devices: str
    """The number of ranks that ran."""
    status: str
    """`pass` if the run finished and `fail` if it did not, whatever its verdict."""
    wall_time_sec: str
    """The time inside timed blocks, which leaves out start-up."""


class OwnCells(TypedDict):
    """The columns that storebench adds after the metrics."""

    workload: str
    """The name of the suite, or of your own workload."""
    devices_emulated: str
    """Always `true`, because no accelerator was used."""
    verdict: str
    """The verdict of the latest result that the run is part of."""
    run: str
    """The run's folder, by which its row is found again."""


CORE, OWN = tuple(CoreCells.__annotations__), tuple(OwnCells.__annotations__)
LEGACY = ("configuration_name", "samples_per_sec", "iters_per_sec")
_AMOUNTS = ("nodes", "devices", "wall_time_sec")
_TEXT = ("timestamp", "system", "config", "status", "configuration_name", "error", *OWN)
_STATUS = {"pass": "pass", "passed": "pass", "fail": "fail", "failed": "fail"}


class RunsFile(Struct, frozen=True, kw_only=True):
    columns: tuple[str, ...]
    rows: tuple[CsvRow, ...]
    """A cell that has a problem is left as the file gave it."""
    problems: dict[int, list[str]]
    """By line."""
    has_title: bool
    encoding: OtherEncoding | None


def timestamp_text(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def read_runs(path: Path) -> RunsFile:
    table = read_csv(path, (*CORE, "gpus", *LEGACY, *OWN))
    columns = _to_core(table)
    measures = [c for c in columns if c not in _TEXT and (c in _AMOUNTS or _all_numbers(table, c))]
    figures = (row.cells.get(column, "") for row in table.rows for column in measures)
    mark = csv_cells.decimal_mark(figures, table.delimiter)
    day_first = csv_cells.day_comes_first(row.cells.get("timestamp", "") for row in table.rows)
    numeric = set(measures)

    def clean(column: str, cell: str) -> str:
        if column == "timestamp":
            return timestamp_text(csv_cells.utc_time(cell, day_first))
        if column == "status":
            return _status(cell)
        if column not in numeric or not (column in _AMOUNTS or _has_digit(cell)):
            return cell
        if column in _AMOUNTS:
            if cell.lower() in csv_cells.NOT_MEASURED:
                return ""
            return _amount(column, csv_cells.plain_number(cell, mark, table.delimiter))
        try:
            return csv_cells.plain_number(cell, mark, table.delimiter)
        except ValueError:
            if table.delimiter == "," and mark:
                return cell  # A list such as "0,1", in a file whose numbers have a point.
            raise

    problems = _clean_rows(table, clean)
    return RunsFile(
        columns=columns,
        rows=table.rows,
        problems=problems,
        has_title=table.has_title,
        encoding=table.encoding,
    )


def _clean_rows(table: CsvTable, clean: Callable[[str, str], str]) -> dict[int, list[str]]:
    problems: dict[int, list[str]] = {}
    for row in table.rows:
        for column, cell in list(row.cells.items()):
            try:
                row.cells[column] = clean(column, cell)
                if not row.cells[column]:
                    del row.cells[column]
            except ValueError as error:
                problem = f"{table.path}:{row.line}: {column} {cell[:60]!r} {error}"
                problems.setdefault(row.line, []).append(problem)
        if not (row.cells.get("system") and row.cells.keys() & {"config", "timestamp"}):
            problem = (
                f"{table.path}:{row.line}: The row needs a system, and a config or a timestamp."
            )
            problems.setdefault(row.line, []).append(problem)
    return problems


def _to_core(table: CsvTable) -> tuple[str, ...]:
    """Give the rows of the `gpus` and legacy forms the core's names, and return the columns.

    The legacy form names no system, so its folder's name stands for one.
    """
    columns = table.columns
    if "gpus" in columns and "devices" not in columns:
        columns = tuple("devices" if column == "gpus" else column for column in columns)
        for row in table.rows:
            if "gpus" in row.cells:
                row.cells["devices"] = row.cells.pop("gpus")
    if set(LEGACY) <= set(columns) and not set(CORE) & set(columns):
        columns = (*CORE, *columns)
        system = table.path.resolve().parent.name
        for row in table.rows:
            row.cells["system"] = system
            if "configuration_name" in row.cells:
                row.cells["config"] = row.cells["configuration_name"]
    if missing := [column for column in CORE if column not in map(column_key, columns)]:
        raise InputError(
            f"{table.path}:{table.header_line}: The header lacks {', '.join(missing)}. "
            "Add each core column, and leave it empty where it was not measured."
        )
    return columns


def _all_numbers(table: CsvTable, column: str) -> bool:
    """Words such as n/a may stand among a column's numbers, but not other things with digits."""
    cells = (row.cells[column] for row in table.rows if column in row.cells)
    return all(csv_cells.is_number(cell) for cell in cells if _has_digit(cell))


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _status(cell: str) -> str:
    if cell.lower() not in _STATUS:
        raise ValueError("is not known. Write pass or fail.")
    return _STATUS[cell.lower()]


def _amount(column: str, number: str) -> str:
    if not 0 <= float(number) < 1e15:
        raise ValueError("is out of range. Write 0 or more, or leave it empty.")
    if column == "wall_time_sec":
        return number
    if not float(number).is_integer():
        raise ValueError("is not a whole number. Write how many took part.")
    return str(int(float(number)))
