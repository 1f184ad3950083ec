"""Every parameter of vector search, under its dotted key."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from storebench import Role

NEIGHBOURS = 10
"""The number of nearest vectors that a query asks for."""
MOST_VECTORS = 1_000_000_000
MOST_DIMENSIONS = 16_000
MOST_SHARDS = 256
CONTENT, FIND_MAX = "vector.content", "vector.find_max"
"""Parameters that are only recorded: a digest of the user's files, and `--sb-find-max`."""

_Rate = Annotated[float, Meta(ge=0.001, le=1_000_000)]


class VectorSettings(Struct, frozen=True, kw_only=True, rename=lambda name: f"vector.{name}"):
    engine: Annotated[Literal["graph", "lancedb", "pgvector"], Role.DATA] = "graph"
    """What answers the queries. `graph` emulates the reads of DiskANN, while `lancedb` and
    `pgvector` are real indexes. A parameter that the chosen engine does not use is refused."""
    count: Annotated[int, Meta(ge=NEIGHBOURS, le=MOST_VECTORS), Role.SIZE] = 1_000_000
    """The number of vectors in the index."""
    dimensions: Annotated[int, Meta(ge=2, le=MOST_DIMENSIONS), Role.DATA] = 1536
    """The number of values in each vector. `pgvector` takes at most 2,000. `graph` reads a vector
    and its list of neighbours in whole sectors of 4 KiB, which makes 8 KiB at the defaults."""
    distance: Annotated[Literal["cosine", "l2"], Role.DATA] = "cosine"
    """How a real engine measures the distance between two vectors."""
    seed: Annotated[int, Meta(ge=0), Role.DATA] = 0
    """Another seed gives a real engine other synthetic vectors."""
    file: Annotated[str, Role.INCIDENTAL] = ""
    """Your own vectors for a real engine, as `.npy` (one 2-D array of numbers), `.fvecs` or
    `.fbin`. All of them are stored unless `vector.count` or `--sb-scale` asks for fewer. Inserts,
    and queries beyond those that measure recall, lie a short way from one of your vectors toward
    another."""
    query_file: Annotated[str, Role.INCIDENTAL] = ""
    """Your own queries, of which the first `vector.recall_queries` are asked once each. Without
    this file, the last rows of `vector.file` are the queries, and are not stored."""
    recall_queries: Annotated[int, Meta(ge=1, le=100_000), Role.DATA] = 1000
    """The number of queries on which recall is measured. It is at most the rows of
    `vector.query_file`, or else a tenth of `vector.file`. The build finds their exact neighbours by
    brute force, which took 4.7 s of one core for 50,000 vectors of 1,536 dimensions."""

    degree: Annotated[int, Meta(ge=4, le=512), Role.DATA] = 64
    """The number of neighbours that each node of the index lists, in `graph` and `pgvector`. For
    `pgvector` it is twice HNSW's `m`, so it must be even, and at most 200."""
    build_list: Annotated[int, Meta(ge=4, le=1000), Role.DATA] = 200
    """The number of candidates that `pgvector` examines for each vector that it indexes
    (`ef_construction`). It must be at least `vector.degree`."""
    shards: Annotated[int, Meta(ge=1, le=MOST_SHARDS), Role.DATA] | None = None
    """The number of files in the `graph` index. The default is one for each million vectors, up
    to 256."""
    partitions: Annotated[int, Meta(ge=1, le=1 << 20), Role.DATA] | None = None
    """The number of lists into which `lancedb` divides the vectors. The default is a quarter of the
    square root of `vector.count`."""

    search_list: Annotated[int, Meta(ge=NEIGHBOURS, le=100_000)] = 200
    """The number of candidates that a query examines. More candidates give better recall, and cost
    more reads. For `pgvector` this is `ef_search`, and is at most 1,000."""
    beam_width: Annotated[int, Meta(ge=1, le=256)] = 4
    """The number of reads that a `graph` query makes at once, in one round."""
    cached_nodes: Annotated[int, Meta(ge=0, le=MOST_VECTORS)] = 0
    """The number of nodes that `graph` treats as held in a server's memory. They spare a query its
    first hops and their share of the later reads, but they take no real memory."""
    probes: Annotated[int, Meta(ge=1, le=1 << 20)] | None = None
    """The number of partitions that a `lancedb` query scans. The default is 4 plus the square root
    of `vector.partitions`. At the defaults, recall on the synthetic vectors was 0.98 or more at
    five sizes from 5,000 to a million."""
    cache: bool = False
    """Lets the engine answer from memory, as it does with its own default settings. This also turns
    off the direct I/O that `graph` uses in a folder. For cold reads without direct I/O, pass
    `-o sb_direct=false` instead."""

    clients: Annotated[int, Meta(ge=1, le=256)] = 1
    """The number of threads that send queries in each rank. By default `graph` runs on 2 ranks and
    the real engines on 1. `pgvector` allows only one rank, so this is its number of connections."""
    queries_per_s: _Rate | None = None
    """A fixed rate of queries, over all ranks together. Without it, each client sends its next
    query when the last has returned. A block that falls behind the rate stops at twice
    `vector.duration_s`."""
    duration_s: Annotated[float, Meta(ge=0.01, le=86_400)] = 30.0
    """The length of one timed block of queries. A trial shortens it."""
    queries: Annotated[int, Meta(ge=1, le=1_000_000_000)] | None = None
    """Ends each timed block after this many queries over all ranks, in place of
    `vector.duration_s`."""
    repeats: Annotated[int, Meta(ge=1, le=1000), Role.REPEATS] = 5
    """The number of timed blocks in the search, and of pairs of blocks in the update phase. Each is
    one sample for the gate."""
    p99_target_ms: Annotated[float, Meta(gt=0, le=3_600_000)] = 100.0
    """The P99 latency that a rate must keep for `--sb-find-max` to accept it. If you set it without
    that option, the rule `p99-target` checks it."""

    updates_per_s: _Rate = 100.0
    """The most vectors that the update phase inserts in a second. It deletes as many, and one
    thread of rank 0 does both."""
    update_batch: Annotated[int, Meta(ge=1, le=10_000)] = 10
    """The number of vectors in one durable insert. A trial of `pgvector` uses 1."""
