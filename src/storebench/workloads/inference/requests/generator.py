"""Generate multi-turn conversations that arrive at random, the same for a seed.

The caps on tokens, the probability of another turn and the limit on turns follow MLPerf Storage's
KV-cache test. The rest is storebench's own.
"""

import itertools
import math
import random
from collections.abc import Iterator

import msgspec

from storebench.errors import InputError
from storebench.workloads.inference.requests.request import MAX_BLOCKS, Prompt, Prompts, blocks_for

USERS = 16
SYSTEM_PROMPTS = 3
SYSTEM_TOKENS = 512
MAX_TOKENS = 32_768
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


def generate(seed: int, count: int, per_s: float, block_tokens: int) -> Prompts:
    """Return `count` requests from `USERS` conversations at a time, as Poisson arrivals.

    `per_s` changes the times alone, and a larger `count` only adds requests at the end.
    """
    # Of Random's methods, only random() is promised to give the same on every Python version.
    rng = random.Random(f"requests {seed}")
    shared = SYSTEM_TOKENS // block_tokens
    new_ids = itertools.count(SYSTEM_PROMPTS * shared)

    def user() -> Iterator[_Turn]:
        while True:
            first = _between(rng, 0, SYSTEM_PROMPTS - 1) * shared
            whole = tuple(range(first, first + shared))
            for tokens, output in _conversation(rng):
                needed = blocks_for(tokens, block_tokens) - len(whole)
                blocks = whole + tuple(itertools.islice(new_ids, needed))
                # A partial block will hold more tokens next turn, so it will be another block.
                whole = blocks[: tokens // block_tokens]
                yield tokens, output, blocks

    talking: dict[int, Iterator[_Turn]] = {}
    items = []
    mean_gaps, references = 0.0, 0
    for _ in range(count):
        speaker = _between(rng, 0, USERS - 1)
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


def _conversation(rng: random.Random) -> Iterator[tuple[int, int]]:
    """Yield the input and output tokens of each turn."""
    kind = _USER_TYPES[_between(rng, 0, len(_USER_TYPES) - 1)]
    context_cap = _between(rng, *kind.context_tokens)
    output_cap = _between(rng, *kind.output_tokens)
    tokens = min(SYSTEM_TOKENS + _between(rng, context_cap // 4, context_cap), MAX_TOKENS)
    for _ in range(MAX_TURNS):
        output = _between(rng, output_cap // 4, output_cap)
        yield tokens, output
        tokens += output + _between(rng, context_cap // 32, context_cap // 8)
        if rng.random() >= CONTINUE_PROBABILITY or tokens > MAX_TOKENS:
            return


def _between(rng: random.Random, least: int, most: int) -> int:
    return least + int(rng.random() * (most - least + 1))
