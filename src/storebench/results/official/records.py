"""The fields of the official files that storebench uses. Their times are local, with no zone."""

from datetime import datetime
from math import isfinite
from typing import Annotated, Any

from msgspec import Meta, Struct, field

MAX_RANKS = 1 << 17
POOLED_HOSTS = "pooled_hosts"
"""The fact that each host was given the mean memory and cores, as only their sums are known."""
TIMED_BY = "timed_by"
"""The fact that names the metadata's keys from which the command's start and end were taken."""
CLOCK_SHIFT_S = "clock_shift_s"
"""The fact that says how far the launcher's times were moved, to put them on DLIO's clock."""
Count = Annotated[int, Meta(ge=1, le=MAX_RANKS)]
LocalTime = Annotated[datetime, Meta(tz=False)]


class Arguments(Struct, frozen=True):
    command: str | None = None
    model: str | None = None
    num_processes: Count | None = None
    accelerator_type: str | None = None
    mode: str | None = None
    closed: bool | None = None
    open: bool | None = None
    systemname: str | None = None
    results_dir: str | None = None
    o_direct: bool | None = None
    params: Any = None


class Collected(Struct, frozen=True):
    """What mlpstorage 3.0 gathered from the hosts, or from one of them. Its time is UTC."""

    collection_timestamp: datetime | None = None
    hosts: "list[Collected] | None" = None


class Snapshots(Struct, frozen=True):
    end: Collected | None = None


class OfficialMetadata(Struct, frozen=True):
    """The metadata file: what mlpstorage was asked for, which need not be what ran."""

    benchmark_type: str
    args: Arguments = field(default_factory=Arguments)
    model: str | None = None
    command: str | None = None
    num_processes: Count | None = None
    accelerator: str | None = None
    run_datetime: str | None = None
    invocation_start_time: datetime | None = None
    invocation_end_time: datetime | None = None
    cluster_snapshots: Snapshots | None = None
    executed_command: str | None = None
    parameters: dict[str, Any] | None = None
    override_parameters: dict[str, Any] | None = None
    combined_params: dict[str, Any] | None = None
    params_dict: dict[str, Any] | None = None


class Totals(Struct, frozen=True):
    """summary.json."""

    metric: dict[str, Any]
    num_accelerators: Count | None = None
    start: LocalTime | None = None
    end: LocalTime | None = None
    num_hosts: Count | None = None
    hostname: str = ""
    host_memory_gib: list[float | None] = field(name="host_memory_GB", default_factory=list)
    host_cpu_count: list[int | None] = []
    num_files_train: int | None = None
    num_samples_per_file: int | None = None


class TimedOperation(Struct, frozen=True):
    """One rank's entry for a checkpoint or a block of training."""

    start: LocalTime | None = None
    end: LocalTime | None = None
    duration: float | None = None
    throughput: float | None = None


class Separation(Struct, frozen=True):
    same_filesystem: bool | None = None


RankStats = dict[str, dict[str, TimedOperation | str | float | None]]


def measured(value: object) -> float | None:
    """NaN stands for a figure that was not measured, and a huge one is no measurement either."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if 0 <= value < 1e18 and isfinite(value) else None
