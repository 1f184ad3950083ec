"""Read a Mooncake or Azure request trace, whichever the file holds."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from operator import attrgetter
from pathlib import Path

from msgspec.structs import replace

from storebench.errors import InputError, InputWarning
from storebench.inputs.csv_cells import day_comes_first, utc_time
from storebench.inputs.csv_file import HEADER_WITHIN_LINES, CsvRow, read_csv
from storebench.inputs.lines import is_gzip, read_lines
from storebench.workloads.inference.requests.counts import TokenCounts
from storebench.workloads.inference.requests.json_lines import (
    MAX_BYTES,
    Line,
    block_tokens_of,
    json_lines,
)
from storebench.workloads.inference.requests.request import MAX_BLOCKS, Prompt, Prompts, blocks_for

MOONCAKE_BLOCK_TOKENS = 512
MAX_REQUESTS = 200_000

_AZURE_COLUMNS = {
    "timestamp": "TIMESTAMP",
    "contexttokens": "ContextTokens",
    "generatedtokens": "GeneratedTokens",
}


def read_requests(path: Path, block_tokens: int, *, is_default: bool = False) -> Prompts:
    """Return a trace's requests in order of arrival.

    A trace with ids has its own size of block, which overrides a `block_tokens` that does not fit.
    Where Mooncake's size fits too, it overrides a default.
    """
    lines: list[Line] = []
    references = 0
    for line in json_lines(path) if _is_mooncake(path) else _azure(path):
        lines.append(line)
        references += len(line[1].blocks)
        _check_size(path, line[0], len(lines), references)
    if not lines:
        raise InputError(f"{path} holds no requests. Is it the right file?")
    if references:
        likely = [MOONCAKE_BLOCK_TOKENS] * is_default + [block_tokens, MOONCAKE_BLOCK_TOKENS]
        block_tokens = block_tokens_of(path, lines, likely)
        if bare := [number for number, one in lines if one.input_tokens and not one.blocks]:
            warnings.warn(
                f"{path}:{bare[0]}: hash_ids are missing from {len(bare)} of the {len(lines)} "
                "requests. Their blocks count as new, which lowers the hit rate.",
                InputWarning,
                stacklevel=1,
            )
    items = sorted(_with_blocks(path, lines, block_tokens), key=attrgetter("arrival_s"))
    start_s = items[0].arrival_s
    shifted = (replace(r, arrival_s=round(r.arrival_s - start_s, 6)) for r in items)
    return Prompts(block_tokens, tuple(shifted))


def _with_blocks(path: Path, lines: Sequence[Line], block_tokens: int) -> Iterator[Prompt]:
    """Every block of a request with no ids is new."""
    # Sizes come first, so that a trace with too many blocks is refused before any is made.
    references, has_all_ids = 0, True
    for number, request in lines:
        references += (needed := blocks_for(request.input_tokens, block_tokens))
        has_all_ids = has_all_ids and needed == len(request.blocks)
        _check_size(path, number, 0, references)
    end = 0 if has_all_ids else 1 + max(max(r.blocks, default=-1) for _, r in lines)
    for _, request in lines:
        if request.blocks:
            yield request
        else:
            start, end = end, end + blocks_for(request.input_tokens, block_tokens)
            yield replace(request, blocks=tuple(range(start, end)))


def _check_size(path: Path, line: int, requests: int, blocks: int) -> None:
    for count, limit, kind in (requests, MAX_REQUESTS, "requests"), (blocks, MAX_BLOCKS, "blocks"):
        if count > limit:
            raise InputError(
                f"{path}:{line}: The trace has more than the limit of {limit:,} {kind}. "
                "Keep only the lines before this one."
            )


def _is_mooncake(path: Path) -> bool:
    first = None
    for number, line in islice(read_lines(path, limit_bytes=MAX_BYTES), HEADER_WITHIN_LINES):
        first = first or number
        if line.lstrip().startswith((b"{", b"[")):
            return True
        if b"contexttokens" in line.lower():
            return False
    if first is None:
        raise InputError(f"{path} holds no requests. Is it the right file?")
    raise InputError(
        f"{path}:{first}: This is not a request trace. Give Mooncake JSON lines, or an Azure CSV "
        f"with the columns {', '.join(_AZURE_COLUMNS.values())}."
    )


def _azure(path: Path) -> Iterator[Line]:
    if is_gzip(path):
        raise InputError(f"{path} is a gzipped CSV file. Unpack it with gunzip first.")
    table = read_csv(path, _AZURE_COLUMNS, limit_rows=MAX_REQUESTS)
    for key, name in _AZURE_COLUMNS.items():
        if key not in table.columns:
            raise InputError(f"{path}:{table.header_line}: The column {name} is missing. Add it.")
    counts = TokenCounts(path)
    day_first = day_comes_first(row.cells.get("timestamp", "") for row in table.rows)
    for row in table.rows:
        tokens = _tokens(path, row, "contexttokens", counts)
        output = _tokens(path, row, "generatedtokens", counts)
        yield row.line, Prompt(_time_s(path, row, day_first), tokens, output, ())


def _tokens(path: Path, row: CsvRow, key: str, counts: TokenCounts) -> int:
    try:
        return counts.read(row.line, _AZURE_COLUMNS[key], row.cells.get(key, ""))
    except ValueError as error:
        raise _bad_cell(path, row, key, str(error)) from None


def _time_s(path: Path, row: CsvRow, day_first: bool | None) -> float:
    cell = row.cells.get("timestamp", "")
    # A spreadsheet that writes dates in its own way tends to leave out the seconds.
    if cell.count(":") < (1 if cell[4:5] == "-" else 2):
        advice = "Give a date and a time with its seconds, such as 2023-11-16 18:15:46.68."
        raise _bad_cell(path, row, "timestamp", advice)
    with suppress(ValueError):  # The usual form, at a fraction of the cost.
        time = datetime.fromisoformat(cell)
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    try:
        return utc_time(cell, day_first).timestamp()
    except ValueError as error:
        raise _bad_cell(path, row, "timestamp", f"It {error}") from None


def _bad_cell(path: Path, row: CsvRow, key: str, advice: str) -> InputError:
    given = repr(row.cells[key][:40]) if key in row.cells else "empty"
    return InputError(f"{path}:{row.line}: {_AZURE_COLUMNS[key]} is {given}. {advice}")
