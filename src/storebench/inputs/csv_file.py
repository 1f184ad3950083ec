"""Read a user's CSV file however it was saved, and write CSV that a spreadsheet cannot run."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from msgspec import Struct

from storebench.errors import InputError
from storebench.inputs.text import OtherEncoding, read_decoded

MAX_BYTES = 32 << 20
MAX_ROWS = 200_000
MAX_COLUMNS = 1000
MAX_CELLS = 10_000_000
HEADER_WITHIN_LINES = 50

NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_FORMULA = re.compile(r"['\s]*[=+\-@]")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_DELIMITERS = ",;\t|"


class CsvRow(Struct, frozen=True):
    line: int
    cells: dict[str, str]
    """By column, without padding. Empty cells are left out."""


class CsvTable(Struct, frozen=True, kw_only=True):
    path: Path
    delimiter: str
    header_line: int
    columns: tuple[str, ...]
    """Known columns under their own names, and the others as the file spells them."""
    rows: tuple[CsvRow, ...]
    has_title: bool
    encoding: OtherEncoding | None


def column_key(name: str) -> str:
    """What spellings of one column share: `Wall time (sec)` gives `wall_time_sec`."""
    return re.sub(r"[\s_()-]+", "_", name.casefold()).strip("_") or name


def read_csv(path: Path, known: Collection[str], *, limit_rows: int = MAX_ROWS) -> CsvTable:
    """The table under the first line that names the most `known` columns."""
    text, encoding = read_decoded(path, limit_bytes=MAX_BYTES)
    if text.count("\n") > 2 * limit_rows + HEADER_WITHIN_LINES:
        raise _too_many(str(path), 2 * limit_rows, "lines")
    stream = io.StringIO(text)
    head = list(islice(stream, HEADER_WITHIN_LINES))
    above, delimiter = _find_header(path, head, known)
    stream.seek(sum(map(len, head[:above])))
    records = _records(path, stream, delimiter, above)
    header_line, header = next(records)
    names = _names(f"{path}:{header_line}", header, known)
    rows: list[CsvRow] = []
    for line, cells in records:
        if any(cells[len(names) :]):
            raise InputError(
                f"{path}:{line}: The row has {len(cells)} cells and the header {len(names)}. "
                f"Put quotes round any cell that holds {delimiter!r}."
            )
        if cells not in (header, ["```"]):  # Files joined with cat, or pasted from Markdown.
            rows.append(
                CsvRow(line, {n: _unguard(c) for n, c in zip(names, cells, strict=False) if c})
            )
        if len(rows) > limit_rows:
            raise _too_many(f"{path}:{line}", limit_rows, "rows")
    used = {name for row in rows for name in row.cells}
    return CsvTable(
        path=path,
        delimiter=delimiter,
        header_line=header_line,
        columns=tuple(n for n, given in zip(names, header, strict=True) if given or n in used),
        rows=tuple(rows),
        has_title=any(line.strip(_DELIMITERS + " \n") and not _hint(line) for line in head[:above]),
        encoding=encoding,
    )


def csv_text(columns: Sequence[str], rows: Collection[dict[str, str]]) -> str:
    if len(columns) * len(rows) > MAX_CELLS:
        raise _too_many("The table to write", MAX_CELLS, "cells")
    lines = [columns, *([row.get(column, "") for column in columns] for row in rows)]
    return "".join(",".join(map(_written, line)) + "\n" for line in lines)


def _written(cell: str) -> str:
    if _FORMULA.match(cell) and not NUMBER.fullmatch(cell):
        cell = "'" + cell
    # Semicolons and tabs too, or a spreadsheet that splits on them would find a formula inside.
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _hint(line: str) -> str | None:
    found = re.match(r'"?sep=(.)"?[,;\s]*$', line, re.IGNORECASE)
    return found[1] if found and found[1] != '"' else None


def _find_header(path: Path, head: Sequence[str], known: Collection[str]) -> tuple[int, str]:
    hinted = _hint(head[0]) if head else None
    most, best = 0, (0, ",")
    for index, line in enumerate(head):
        for delimiter in hinted or _DELIMITERS:
            cells = line[:100_000].split(delimiter, MAX_COLUMNS)
            count = len({column_key(cell.strip().strip('"')) for cell in cells} & set(known))
            if count > most:
                most, best = count, (index, delimiter)
    if most < min(2, len(known)):
        raise InputError(
            f"{path} is unreadable as a table: none of its first {HEADER_WITHIN_LINES} lines is a "
            f"header with columns such as {', '.join(islice(known, 7))}. Put its figures in a CSV."
        )
    return best


def _records(
    path: Path, lines: Iterable[str], delimiter: str, above: int
) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the line on which it starts."""
    quoted = rf'((?:^|{re.escape(delimiter)}) *"(?:[^"]|"")*") +(?={re.escape(delimiter)}|$)'
    unpadded = (re.sub(quoted, r"\1", line) if '" ' in line else line for line in lines)
    reader = csv.reader(unpadded, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for cells in reader:
            if len(cells) > MAX_COLUMNS:
                raise _too_many(f"{path}:{line}", MAX_COLUMNS, "columns")
            if any(stripped := [cell.strip() for cell in cells]):
                yield line, stripped
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}:{line}: The row cannot be read ({error}). Check that its quotes are closed."
        ) from None


def _names(where: str, header: Sequence[str], known: Collection[str]) -> list[str]:
    names: dict[str, str] = {}
    for number, given in enumerate(header, start=1):
        name = _unguard(given) or f"column_{number}"
        if (key := column_key(name)) in names:
            raise InputError(f"{where}: The column {name!r} appears twice. Rename or remove one.")
        names[key] = key if key in known else name
    return list(names.values())


def _too_many(where: str, limit: int, things: str) -> InputError:
    return InputError(f"{where}: There are more than the limit of {limit:,} {things}. Split it.")
