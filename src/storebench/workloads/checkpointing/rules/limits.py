"""The figures that an edition sets for checkpointing."""

from msgspec import Struct

from storebench.rules.edition import published_limits


class CheckpointLimits(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    closed_ranks: dict[str, int]
    subset_models: tuple[str, ...]
    subset_ranks: int
    subset_on_one_host: bool
    ranks_per_host: int
    written_ranks_per_host: int
    accelerator_memory_gb: dict[str, float] | None
    checkpoints: int
    open_may_change_counts: bool
    any_split: bool
    read_gap_s: float | None
    cache_memory_multiple: float
    remap_adds_to_read_time: bool
    remap_follows_capabilities: bool


limits_of = published_limits("checkpointing", CheckpointLimits)
