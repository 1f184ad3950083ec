"""Generate multi-turn conversations that arrive at random, the same for a seed."""

import itertools
import math
import random
from collections.abc import Iterator

import msgspec

from storebench.errors import InputError
from storebench.workloads.inference.requests.request import (
    MAX_BLOCKS,
    Prompt,
    Prompts,
    blocks_for,
)

MAX_REQUESTS = 1_000_000
CONTINUE_PROBABILITY = 0.8
MAX_TURNS = 50


class _UserType(msgspec.Struct, frozen=True):
    """The ranges from which a conversation draws its caps."""

    context_tokens: tuple[int, int]
    output_tokens: tuple[int, int]


_USER_TYPES = (
    _UserType((512, 4096), (50, 200)),  # Chat.
    _UserType((4096, 25_000), (100, 500)),  # Coding.
    _UserType((4096, 16_384), (200, 800)),  # Documents.
)
_Turn = tuple[int, int, tuple[int, ...]]


def generate(
    seed: int,
    count: int,
    per_s: float,
    block_tokens: int,
    *,
    users: int = 16,
    system_prompts: int = 3,
    system_tokens: int = 512,
    max_tokens: int = 32_768,
) -> Prompts:
    """Return `count` requests from `users` conversations at a time, as Poisson arrivals.

    `per_s` changes the times alone, and a larger `count` only adds requests at the end.
    """
    for name, value, least, most in (
        ("count", count, 1, MAX_REQUESTS),
        ("rate", per_s, 1e-6, 1e9),
        ("block size", block_tokens, 1, 1_000_000),
        ("number of users", users, 1, MAX_REQUESTS),
        ("number of system prompts", system_prompts, 1, 1000),
        ("system prompt's length", system_tokens, 0, 1_000_000),
        ("longest prompt", max_tokens, system_tokens + 1, 10_000_000),
    ):
        if not least <= value <= most:
            raise InputError(
                f"Cannot generate requests: the {name} is {value}. Give {least:,} to {most:,}."
            )
    # Of Random's methods, only random() is promised to give the same on every Python version.
    rng = random.Random(f"requests {seed}")
    shared = system_tokens // block_tokens
    new_ids = itertools.count(system_prompts * shared)

    def user() -> Iterator[_Turn]:
        while True:
            first = _between(rng, 0, system_prompts - 1) * shared
            whole = tuple(range(first, first + shared))
            for tokens, output in _conversation(rng, system_tokens, max_tokens):
                needed = blocks_for(tokens, block_tokens) - len(whole)
                blocks = whole + tuple(itertools.islice(new_ids, needed))
                # A partial block will hold more tokens next turn, so it will be another block.
                whole = blocks[: tokens // block_tokens]
                yield tokens, output, blocks

    talking: dict[int, Iterator[_Turn]] = {}
    items = []
    mean_gaps, references = 0.0, 0
    for _ in range(count):
        speaker = _between(rng, 0, users - 1)
        if speaker not in talking:
            talking[speaker] = user()
        tokens, output, blocks = next(talking[speaker])
        if (references := references + len(blocks)) > MAX_BLOCKS:
            raise InputError(
                f"{count:,} requests have more than the limit of {MAX_BLOCKS:,} blocks. "
                "Ask for fewer requests or larger blocks."
            )
        # Rounded because log() may differ in its last bit between systems.
        items.append(Prompt(round(mean_gaps / per_s, 6), tokens, output, blocks))
        mean_gaps -= math.log(1 - rng.random())
    return Prompts(block_tokens, tuple(items))


def _conversation(
    rng: random.Random, system_tokens: int, max_tokens: int
) -> Iterator[tuple[int, int]]:
    """Yield the input and output tokens of each turn."""
    kind = _USER_TYPES[_between(rng, 0, len(_USER_TYPES) - 1)]
    context_cap = _between(rng, *kind.context_tokens)
    output_cap = _between(rng, *kind.output_tokens)
    tokens = min(system_tokens + _between(rng, context_cap // 4, context_cap), max_tokens)
    for _ in range(MAX_TURNS):
        output = _between(rng, output_cap // 4, output_cap)
        yield tokens, output
        tokens += output + _between(rng, context_cap // 32, context_cap // 8)
        if rng.random() >= CONTINUE_PROBABILITY or tokens > max_tokens:
            return


def _between(rng: random.Random, least: int, most: int) -> int:
    return least + int(rng.random() * (most - least + 1))
