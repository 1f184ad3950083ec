"""Requests to a language model, as far as a KV cache sees them."""

import msgspec

MAX_BLOCKS = 20_000_000
"""The most block references in a set of requests, all of which are held in memory."""


class Prompt(msgspec.Struct, frozen=True):
    """One prompt and its answer.

    `blocks` has an id for each block of the prompt, of which the last may be partial.
    Equal ids mean an equal prefix.
    """

    arrival_s: float
    input_tokens: int
    output_tokens: int
    blocks: tuple[int, ...]


class Prompts(msgspec.Struct, frozen=True):
    """Requests in order of arrival, the first at 0 s."""

    block_tokens: int
    items: tuple[Prompt, ...]


def blocks_for(tokens: int, block_tokens: int) -> int:
    """Return how many blocks hold `tokens`, a partial one included."""
    return -(-tokens // block_tokens)
