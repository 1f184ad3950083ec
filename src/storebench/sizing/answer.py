"""The answer, whose fields are the keys of the JSON. None marks a figure that is not known."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

SCHEMA = "storebench-size/1"

Lines = dict[str, str]
"""Figures with the arithmetic that led to them, by label."""
Limit = Literal["storage", "client", "unknown", "not reached"]


class Caveat(Struct, frozen=True):
    kind: str
    message: str


class Capacity(Struct, frozen=True, kw_only=True):
    total_gib: float
    dataset_gib: float | None
    dataset_source: Literal["given", "model", "benchmark minimum"] | None
    checkpoint_gib: float | None
    checkpoints_kept: int | None
    headroom_percent: float


class Failures(Struct, frozen=True, kw_only=True):
    mtbf_s: float
    mtbf_source: str
    mtbf_range_s: tuple[float, float] | None
    restart_s: float
    goodput_ceiling: float
    """With saves that take no time."""


class Demand(Struct, frozen=True, kw_only=True):
    goodput: float
    save_time_s: float
    checkpoint_interval_s: float


class Measured(Struct, frozen=True, kw_only=True):
    """What saved results say of one storage."""

    system: str
    storage: str
    paths: list[str]
    ranks: int
    hosts: int | None
    gib_per_s: float
    accelerators_fed: int | None
    at_least: bool
    """The storage was not seen to be the limit, so it may do more than these figures."""
    fell_short_at: int | None = None
    headroom_percent: float | None
    limit: Limit
    client_hosts: int | None
    beyond_measured_range: bool
    next_run: str | None

    def without_counts(self) -> "Measured":
        """For a run on shrunken data, which says nothing of real accelerators."""
        return replace(
            self,
            accelerators_fed=None,
            fell_short_at=None,
            headroom_percent=None,
            client_hosts=None,
            beyond_measured_range=True,
        )


class Answer(Struct, frozen=True, kw_only=True):
    schema: str = SCHEMA
    workload: str
    model: str
    accelerator: str | None
    accelerators: int
    read_gib_per_s: float | None = None
    opens_per_s: float | None = None
    random_reads_per_s: float | None = None
    capacity_gib: float
    checkpoint_interval_s: float | None = None
    goodput: float | None = None
    save_time_s: float | None = None
    write_gib_per_s: float | None = None
    """What the wanted goodput needs, or the saves between a training job's steps."""
    lost_accelerator_hours_per_month: float | None = None
    capacity: Capacity
    failures: Failures | None = None
    wanted: Demand | None = None
    measured: Measured | None = None
    warnings: list[Caveat] = []
    arithmetic: Lines
