"""The figures that an edition sets for training."""

from msgspec import Struct

from storebench.rules.edition import published_limits


class ModelLimits(Struct, frozen=True, forbid_unknown_fields=True):
    accelerators: tuple[str, ...]
    au_floor_percent: float


class TrainingLimits(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    models: dict[str, ModelLimits]
    direct_models: tuple[str, ...]
    checkpointing_models: tuple[str, ...]
    closed_keys: tuple[str, ...]
    open_keys: tuple[str, ...]
    prefetch_sizes: tuple[int, ...]
    tolerates_less_than_sized: bool
    memory_per_accelerator_gib: float


limits_of = published_limits("training", TrainingLimits)
