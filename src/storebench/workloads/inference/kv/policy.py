"""What the cache does for each request. It depends on their order alone, never on timing."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from itertools import count

from msgspec import Struct

from storebench.workloads.inference.requests.request import Prompt


class Step(Struct, frozen=True, gc=False):
    """One request's I/O. Files are numbered, and a block that is stored again gets a new one."""

    references: int
    hits: int
    reads: tuple[int, ...]
    writes: tuple[tuple[int, int | None], ...]
    """Each new file, with the one that must be removed to make room for it."""


def steps(
    requests: Iterable[Prompt], memory_blocks: int, storage_blocks: int | None
) -> Iterator[Step]:
    """New blocks go to both tiers, and each tier drops its least recently used."""
    memory: OrderedDict[int, None] = OrderedDict()
    stored: OrderedDict[int, int] = OrderedDict()
    files = count()
    for request in requests:
        blocks, hits, reads = request.blocks, 0, []
        for block in blocks:
            if block not in memory:
                if block not in stored:
                    break
                reads.append(stored[block])
            hits += 1

        kept = blocks[:storage_blocks]
        for block in kept:  # Out of eviction's way while the request uses them.
            if block in stored:
                stored.move_to_end(block)
        writes = []
        for block in kept:
            if block not in stored:
                victim = stored.popitem(last=False)[1] if len(stored) == storage_blocks else None
                stored[block] = next(files)
                writes.append((stored[block], victim))

        # A block is of no use without those before it, so a prompt's end ages first.
        for block in reversed(kept):
            stored.move_to_end(block)
        for block in reversed(blocks[:memory_blocks]):
            memory[block] = None
            memory.move_to_end(block)
        while len(memory) > memory_blocks:
            memory.popitem(last=False)
        yield Step(len(blocks), hits, tuple(reads), tuple(writes))
