"""The lines of a request trace in Mooncake's form, and the size of its blocks."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

from storebench.errors import InputError, InputWarning
from storebench.inputs.lines import read_lines
from storebench.inputs.typed import parse_int
from storebench.workloads.inference.requests.counts import MAX_TOKENS, TokenCounts, is_shortened
from storebench.workloads.inference.requests.request import Prompt, blocks_for

MAX_BYTES = 128 << 20
_BAILIAN_KEYS = {"chat_id", "parent_chat_id", "type", "turn"}
"""Qwen-Bailian's traces have these too, and their times are in seconds."""

Line = tuple[int, Prompt]
"""A line's number and its request, which has no blocks if the trace gives it no ids."""

_Tokens = Annotated[int, msgspec.Meta(ge=0, le=MAX_TOKENS)]


class _Record(msgspec.Struct, frozen=True):
    timestamp: Annotated[float, msgspec.Meta(ge=0, le=1e15)]
    input_length: _Tokens
    output_length: _Tokens
    hash_ids: tuple[Annotated[int, msgspec.Meta(ge=0)], ...] | None = None


def _unambiguous(number: str) -> str:
    """Keep a number as text, to see later whether it is whole. In JSON, 1.000 is always 1."""
    return number.removesuffix(".000")


_plain = msgspec.json.Decoder(_Record).decode
_untyped = msgspec.json.Decoder(dict[str, Any], float_hook=_unambiguous).decode


def json_lines(path: Path) -> Iterator[Line]:
    counts, per_second = TokenCounts(path), 0
    for number, line in read_lines(path, limit_bytes=MAX_BYTES):
        try:
            found = _record(line, number, counts)
            if not per_second:
                per_second = 1 if (first := _untyped(line)).keys() >= _BAILIAN_KEYS else 1000
                _warn_of_other_ids(path, first)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path}:{number}: The line is not a Mooncake request. {str(error).rstrip('.')}. "
                "Each line must be one JSON object with timestamp, input_length, output_length "
                "and, for the prompt's blocks, hash_ids."
            ) from None
        arrival_s = found.timestamp / per_second
        yield (
            number,
            Prompt(arrival_s, found.input_length, found.output_length, found.hash_ids or ()),
        )


def _warn_of_other_ids(path: Path, first: dict[str, Any]) -> None:
    lists = (key for key, value in first.items() if isinstance(value, list) and value)
    if "hash_ids" not in first and (other := next(lists, None)):
        doubt = f"{path} has no hash_ids, so every block is new."
        warnings.warn(
            f"{doubt} If {other[:40]!r} holds them, rename it.", InputWarning, stacklevel=1
        )


def _record(line: bytes, number: int, counts: TokenCounts) -> _Record:
    try:
        if (found := _plain(line)).hash_ids is not None:
            return found
    except msgspec.ValidationError:
        pass
    fields = _untyped(line)
    # A slip in the name would pass for a trace with no prefixes.
    slips = (key for key in fields if "hash" in key.lower() and "hash_ids" not in fields)
    if slip := next(slips, None):
        raise ValueError(f"It has {slip[:40]!r} but no hash_ids. Rename or remove that key")
    for key in ("input_length", "output_length"):
        if isinstance(text := fields.get(key), str):
            try:
                fields[key] = counts.read(number, key, text)
            except ValueError as error:
                raise ValueError(f"{key} is {text[:40]!r}. {error}") from None
    if isinstance(ids := fields.get("hash_ids"), list):
        fields["hash_ids"] = [_id(one) if isinstance(one, str) else one for one in ids]
    return msgspec.convert(fields, _Record, strict=False)


def _id(text: str) -> int:
    """Ids that were rounded to the same number would make hits that never were."""
    if is_shortened(text):
        raise ValueError(f"The id {text[:40]} lacks its last digits. Write all of them")
    try:
        return parse_int(text)
    except ValueError:
        raise ValueError(f"The id {text[:40]!r} is not a whole number") from None


def block_tokens_of(path: Path, lines: Sequence[Line], likely: Sequence[int]) -> int:
    """The first likely size that fits every line's ids, or else the only power of two or size."""
    least, most, misfits = 1, MAX_TOKENS, {}
    for number, request in lines:
        if not (ids := len(request.blocks)):
            continue
        tokens, before = request.input_tokens, (least, most)
        least = max(least, blocks_for(tokens, ids))
        most = min(most, (tokens - 1) // (ids - 1) if ids > 1 else MAX_TOKENS * bool(tokens))
        if (least, most) != before:
            misfits[before] = number, request
        if least > most:
            break
    fitting = range(least, most + 1)
    if (size := _usual(fitting, likely)) is not None:
        return size
    # The line to blame is the one that rules out the size that held longest.
    for (low, high), (number, request) in reversed(misfits.items()):
        if (size := _usual(range(low, high + 1), likely)) is not None:
            other = f", or set kv.block_tokens to the trace's own size, from {least} to {most}"
            raise InputError(
                f"{path}:{number}: input_length {request.input_tokens} needs "
                f"{blocks_for(request.input_tokens, size)} hash_ids, not {len(request.blocks)}. "
                f"Give one for each block of {size} tokens{other if fitting else ''}."
            )
    raise AssertionError("Every likely size fits a trace with no ids.")


def _usual(sizes: range, likely: Sequence[int]) -> int | None:
    powers = [1 << bits for bits in range(MAX_TOKENS.bit_length()) if 1 << bits in sizes]
    only = [*powers[: len(powers) == 1], *sizes[: len(sizes) == 1]]
    return next((size for size in (*likely, *only) if size in sizes), None)
