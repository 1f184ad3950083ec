"""Read a Mooncake or Azure request trace, whichever the file holds."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Annotated

import msgspec

from storebench.errors import InputError
from storebench.inputs.csv_file import HEADER_WITHIN_LINES, CsvRow, read_csv
from storebench.inputs.lines import is_gzip, read_lines
from storebench.workloads.inference.requests.request import MAX_BLOCKS, Prompt, Prompts, blocks_for

MOONCAKE_BLOCK_TOKENS = 512
MAX_BYTES = 128 << 20
MAX_REQUESTS = 200_000
MAX_TOKENS = 10_000_000

_AZURE_COLUMNS = {
    "timestamp": "TIMESTAMP",
    "contexttokens": "ContextTokens",
    "generatedtokens": "GeneratedTokens",
}
_Tokens = Annotated[int, msgspec.Meta(ge=0, le=MAX_TOKENS)]
_Line = tuple[int, Prompt]


class _Mooncake(msgspec.Struct, frozen=True):
    timestamp: Annotated[float, msgspec.Meta(ge=0, le=1e15)]
    input_length: _Tokens
    output_length: _Tokens
    hash_ids: tuple[Annotated[int, msgspec.Meta(ge=0)], ...]


def read_requests(path: Path, block_tokens: int) -> Prompts:
    """Return a trace's requests in order of arrival. Mooncake's blocks override `block_tokens`."""
    if _is_mooncake(path):
        block_tokens, lines = MOONCAKE_BLOCK_TOKENS, _mooncake(path)
    else:
        lines = _azure(path, block_tokens)
    items: list[Prompt] = []
    references = 0
    for line, request in lines:
        items.append(request)
        references += len(request.blocks)
        _check_size(path, line, len(items), references)
    if not items:
        raise InputError(f"{path} holds no requests. Is it the right file?")
    items.sort(key=attrgetter("arrival_s"))
    start_s = items[0].arrival_s
    shifted = (msgspec.structs.replace(r, arrival_s=round(r.arrival_s - start_s, 6)) for r in items)
    return Prompts(block_tokens, tuple(shifted))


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


def _mooncake(path: Path) -> Iterator[_Line]:
    decode = msgspec.json.Decoder(_Mooncake, strict=False).decode
    for number, line in read_lines(path, limit_bytes=MAX_BYTES):
        try:
            found = decode(line)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise InputError(
                f"{path}:{number}: The line is not a Mooncake request ({error}). Each line must be "
                "one JSON object with timestamp, input_length, output_length and hash_ids."
            ) from None
        tokens, ids = found.input_length, found.hash_ids
        if len(ids) != (needed := blocks_for(tokens, MOONCAKE_BLOCK_TOKENS)):
            raise InputError(
                f"{path}:{number}: input_length {tokens} needs {needed} hash_ids, not {len(ids)}. "
                f"Give one for each block of {MOONCAKE_BLOCK_TOKENS} tokens."
            )
        yield number, Prompt(found.timestamp / 1000, tokens, found.output_length, ids)


def _azure(path: Path, block_tokens: int) -> Iterator[_Line]:
    if is_gzip(path):
        raise InputError(f"{path} is a gzipped CSV file. Unpack it with gunzip first.")
    table = read_csv(path, _AZURE_COLUMNS, limit_rows=MAX_REQUESTS)
    for key, name in _AZURE_COLUMNS.items():
        if key not in table.columns:
            raise InputError(f"{path}:{table.header_line}: The column {name} is missing. Add it.")
    # Sizes come first, so that a trace with too many blocks is refused before any is made.
    sized = []
    end = 0
    for row in table.rows:
        tokens = _tokens(path, row, "contexttokens")
        start, end = end, end + blocks_for(tokens, block_tokens)
        _check_size(path, row.line, 0, end)
        sized.append((row, tokens, range(start, end)))
    for row, tokens, ids in sized:
        output = _tokens(path, row, "generatedtokens")
        yield row.line, Prompt(_time_s(path, row), tokens, output, tuple(ids))


def _tokens(path: Path, row: CsvRow, key: str) -> int:
    # Not "1.000", which may be a thousand.
    found = re.fullmatch(r"([0-9]{1,12})(\.00?)?", row.cells.get(key, ""))
    if not found or int(found[1]) > MAX_TOKENS:
        raise _bad_cell(path, row, key, f"a whole number from 0 to {MAX_TOKENS}, in digits alone")
    return int(found[1])


def _time_s(path: Path, row: CsvRow) -> float:
    cell = row.cells.get("timestamp", "")
    try:
        time = datetime.fromisoformat(cell)
    except ValueError:
        time = None
    if time is None or ":" not in cell:
        raise _bad_cell(path, row, "timestamp", "a date and time such as 2023-11-16 18:15:46.68")
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _bad_cell(path: Path, row: CsvRow, key: str, wanted: str) -> InputError:
    given = repr(row.cells[key][:40]) if key in row.cells else "empty"
    return InputError(f"{path}:{row.line}: {_AZURE_COLUMNS[key]} is {given}. Give {wanted}.")
