"""The answer, whose fields are the keys of the JSON. None marks a figure that is not known."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from storebench.sizing.caveat_kinds import CaveatKind

SCHEMA = "storebench-size/1"

Lines = dict[str, str]
"""Figures with the arithmetic that led to them, by label."""
Limit = Literal["storage", "client", "unknown", "not reached"]


class Caveat(Struct, frozen=True):
    """A reason to doubt the answer."""

    kind: CaveatKind
    """A short name for programs, such as `trial` or `cached`."""
    message: str
    """The same in words."""


class Capacity(Struct, frozen=True, kw_only=True):
    """The parts of the space that the job needs."""

    dataset_gib: float | None
    dataset_source: Literal["given", "model", "benchmark minimum"] | None
    """Where the size of the dataset came from."""
    checkpoint_gib: float | None
    """The size of one checkpoint."""
    checkpoints_kept: int | None
    """How many are kept. One more needs room while it is written."""
    headroom_percent: float
    """The spare space that `--headroom` asked for."""


class Failures(Struct, frozen=True, kw_only=True):
    """How often the job fails, and what a failure costs."""

    mtbf_s: float
    """The mean time between failures of the whole job."""
    mtbf_source: str
    """`given`, or the source of the assumed figure."""
    mtbf_range_s: tuple[float, float] | None
    """The range around an assumed figure."""
    restart_s: float
    """The time from a failure until training goes on."""
    goodput_ceiling: float
    """The goodput if saves took no time."""


class Demand(Struct, frozen=True, kw_only=True):
    """The wanted goodput, with the longest save that gives it and the interval to use."""

    goodput: float
    """The share of the time that should be useful training, from 0 to 1."""
    save_time_s: float
    """The longest that a save may block training."""
    checkpoint_interval_s: float
    """The compute time between saves that is best for such saves."""


class Measured(Struct, frozen=True, kw_only=True):
    """What saved results say of one storage."""

    system: str
    storage: str
    paths: list[str]
    """The folders of the runs that were used."""
    ranks: int
    """The ranks of the run that the figures come from."""
    hosts: int | None
    gib_per_s: float
    """The measured rate of reading for training, or of writing for checkpoints."""
    accelerators_fed: int | None
    """How many accelerators the storage serves. None if the runs were scaled down."""
    at_least: bool
    """The storage was not seen to be the limit, so it may do more than these figures."""
    fell_short_at: int | None = None
    """The count of accelerators at which a run missed the AU floor."""
    headroom_percent: float | None
    """How far the measured supply exceeds the need. It is negative for a shortfall."""
    limit: Limit
    """What limited the measured rate."""
    client_hosts: int | None
    """How many client hosts the job would need."""
    beyond_measured_range: bool
    """Whether the job asks more than any run has shown."""
    next_run: str | None
    """The command that would settle the question, if one is needed."""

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
    """What a job needs from its storage. None marks a figure that is unknown or does not apply."""

    schema: str = SCHEMA
    workload: str
    model: str
    accelerator: str | None
    accelerators: int
    read_gib_per_s: float | None = None
    """What all the accelerators of a training job need to read."""
    opens_per_s: float | None = None
    """How many files they open each second."""
    random_reads_per_s: float | None = None
    """How many random reads they make each second."""
    capacity_gib: float
    """The space for the dataset and the checkpoints, with the headroom."""
    checkpoint_interval_s: float | None = None
    """The time between checkpoints, at `save_time_s`."""
    goodput: float | None = None
    """The share of the time that is useful training, from 0 to 1, at `save_time_s`."""
    save_time_s: float | None = None
    """The given or measured time of one save."""
    write_gib_per_s: float | None = None
    """What the wanted goodput needs, or the saves between a training job's steps."""
    lost_accelerator_hours_per_month: float | None = None
    """The accelerators, times 730 hours, times the share that is not goodput."""
    capacity: Capacity
    failures: Failures | None = None
    wanted: Demand | None = None
    measured: Measured | None = None
    warnings: list[Caveat] = []
    arithmetic: Lines
    """The lines of the text answer, by label. Their wording may change."""
