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
    block_bytes: _Pages = PAGE_BYTES
    """Over all ranks. Derived from the model unless the user sets it."""
    memory_bytes: Annotated[int, Meta(ge=0)] = 16 * GIB
    storage_bytes: Annotated[int, Meta(ge=PAGE_BYTES)] | Literal["unbounded"] = 256 * GIB
    trace: Annotated[str, Role.FILE] = ""
    seed: Annotated[int, Meta(ge=0), Role.INCIDENTAL] = 0
    requests: Annotated[int, Meta(ge=1, le=1_000_000)] = 2000
    requests_per_s: _Rate | None = None
    """None keeps a trace's own schedule."""
    speed: _Rate = 1.0
    repeats: Annotated[int, Meta(ge=1, le=1000), Role.REPEATS] = 3
    latency_target_ms: Annotated[float, Meta(gt=0, le=3_600_000)] = 1000.0
    find_max: bool = False
    read_threads: _Threads = 8
    write_threads: _Threads = 4
    request_bytes: Annotated[int, Meta(ge=PAGE_BYTES, le=GIB, multiple_of=PAGE_BYTES)] = (
        DEFAULT_REQUEST_BYTES
    )
    fsync: bool = True
    verify: Literal["all", "sample", "none"] = "all"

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
