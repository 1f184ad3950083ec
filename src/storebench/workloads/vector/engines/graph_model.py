"""Where a DiskANN index keeps its nodes, and how many of them a search reads in each round."""

import math
from dataclasses import dataclass

from storebench.workloads.vector.settings import MOST_SHARDS, VectorSettings

SECTOR_BYTES = 4096
"""Also the size of a file's header."""
SHARD_VECTORS = 1_000_000


@dataclass(frozen=True)
class GraphLayout:
    """A slot is what one read fetches: a sector of small nodes, or the sectors of a large one."""

    slot_bytes: int
    slots: int
    shards: int
    """Slot n is in the file n modulo this."""

    @classmethod
    def of(cls, settings: VectorSettings) -> "GraphLayout":
        # A node holds its vector, the ids of its neighbours and their count, at 4 bytes each.
        node_bytes = 4 * settings.dimensions + 4 * (settings.degree + 1)
        slots = math.ceil(settings.count / max(SECTOR_BYTES // node_bytes, 1))
        shards = settings.shards or min(math.ceil(settings.count / SHARD_VECTORS), MOST_SHARDS)
        return cls(node_bytes + -node_bytes % SECTOR_BYTES, slots, min(shards, slots))

    @property
    def files(self) -> dict[str, int]:
        """Their sizes by name."""
        slots = (len(range(shard, self.slots, self.shards)) for shard in range(self.shards))
        return {f"shard-{n}.index": SECTOR_BYTES + s * self.slot_bytes for n, s in enumerate(slots)}


def round_widths(settings: VectorSettings) -> list[int]:
    """The number of reads in each round of one query.

    They are within 3% of those counted of diskannpy 0.7.0 on 20,000 vectors, with search lists of
    50 to 200, beams of 1 to 8, and none or a tenth of the nodes cached.
    """
    beam, cached = settings.beam_width, min(settings.cached_nodes, settings.count)
    visits = min(settings.search_list + 2 * beam, settings.count)
    rounds = [1, *(min(beam, visits - done) for done in range(1, visits, beam))]
    # The cache holds the nodes nearest to the entry point, and so all of the first hops.
    first_hops = 1 + beam * math.log(cached, settings.degree) if cached else 0
    widths: list[int] = []
    visited = read = 0
    for width in rounds:
        visited += width
        due = int(max(visited - first_hops, 0) * (1 - cached / settings.count) + 0.5)
        widths += [due - read] * (due > read)
        read = due
    return widths
