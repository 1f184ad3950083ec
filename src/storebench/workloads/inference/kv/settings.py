"""Every KV-cache parameter, under its dotted key."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from storebench.results.spec import Role
from storebench.storage.backend import DEFAULT_REQUEST_BYTES
from storebench.units import GIB

PAGE_BYTES = 4096
"""Blocks and their slices are whole pages, so that direct I/O needs no copy."""

_Threads = Annotated[int, Meta(ge=1, le=256)]
_Rate = Annotated[float, Meta(ge=0.001, le=1_000_000)]
_Pages = Annotated[int, Meta(ge=PAGE_BYTES, le=16 * GIB, multiple_of=PAGE_BYTES)]


class KvSettings(Struct, frozen=True, kw_only=True, rename=lambda name: f"kv.{name}"):
    block_tokens: Annotated[int, Meta(ge=1, le=65_536)] = 256
    """How many tokens one block of the cache holds; a partial block takes the room of a whole one.
    For a trace with `hash_ids`, the size must fit every line. If you leave it unset, storebench
    then takes the first that fits of 512, 256, the only power of two, and the only size."""
    block_bytes: _Pages = PAGE_BYTES
    """The size of one block, summed over all ranks. If you leave it unset, it is `kv.block_tokens`
    times the model's KV bytes per token, times the scale."""
    memory_bytes: Annotated[int, Meta(ge=0)] = 16 * GIB
    """The size of the memory tier, or 0 for none. This tier is only accounted for, so it takes no
    real memory. A trial shrinks the default."""
    storage_bytes: Annotated[int, Meta(ge=PAGE_BYTES)] | Literal["unbounded"] = 256 * GIB
    """The size of the storage tier. When it is full, the least recently used block is deleted. A
    trial shrinks the default."""
    trace: Annotated[str, Role.FILE] = ""
    """The path of a request trace to serve, in place of generated requests. It may hold 200,000
    requests, in up to 128 MiB of JSON lines (unpacked) or 32 MiB of CSV."""
    seed: Annotated[int, Meta(ge=0), Role.INCIDENTAL] = 0
    """The seed of the request generator. The same seed gives the same requests at any rate."""
    requests: Annotated[int, Meta(ge=1, le=1_000_000)] = 2000
    """How many requests to serve. With a trace, the default is all of it. A trial generates fewer
    than the default, but at least 40."""
    requests_per_s: _Rate | None = None
    """The mean rate at which requests arrive, for the whole job; bursts keep their shape. If you
    leave it unset, a trace keeps its own times, and generated requests arrive at 2 a second (up to
    20 in a trial)."""
    speed: _Rate = 1.0
    """A factor on the rate of requests. In a trial with a trace, the default is 1 divided by the
    scale, up to 100."""
    repeats: Annotated[int, Meta(ge=1, le=1000), Role.REPEATS] = 3
    """How many times the same requests are served, each time from an empty cache. In a trial with a
    trace, the default is 1."""
    latency_target_ms: Annotated[float, Meta(gt=0, le=3_600_000)] = 1000.0
    """The value that `kv_p99_ms` must stay within, for the `kv-latency` rule and for
    `--sb-find-max`."""
    find_max: bool = False
    """Records whether `--sb-find-max` was given. Use that option, because `--sb-param` cannot set
    this key."""
    read_threads: _Threads = 8
    """How many threads in each rank read blocks."""
    write_threads: _Threads = 4
    """How many threads in each rank write and delete blocks."""
    request_bytes: Annotated[int, Meta(ge=PAGE_BYTES, le=GIB, multiple_of=PAGE_BYTES)] = (
        DEFAULT_REQUEST_BYTES
    )
    """The size of the largest single read or write."""
    fsync: bool = True
    """Whether each file is synced as it is written. Without `--sb-direct`, a file is synced
    afterwards in any case, because only clean pages can be evicted from the page cache."""
    verify: Literal["all", "sample", "none"] = "all"
    """How much of the data is checked as it is read. `sample` checks one part in 16, which saves
    the client's CPU time."""

    @property
    def memory_blocks(self) -> int:
        return self.memory_bytes // self.block_bytes

    @property
    def storage_blocks(self) -> int | None:
        return None if self.storage_bytes == "unbounded" else self.storage_bytes // self.block_bytes

    def slice_bytes(self, rank: int, ranks: int) -> int:
        """One rank's part of every block. The first rank's is the largest."""
        return len(range(rank, self.block_bytes // PAGE_BYTES, ranks)) * PAGE_BYTES

    def buffer_bytes(self, ranks: int) -> int:
        threads = self.read_threads + self.write_threads
        return threads * min(self.request_bytes, self.slice_bytes(0, ranks))
