"""The saved form of a run. The writer adds the official tool's keys beside these fields."""

from datetime import datetime
from typing import Any, NotRequired, TypedDict

from msgspec import Struct

from storebench.results.records import Host, HostSample, StorageFacts, Window
from storebench.results.run import PhaseRecord, Status
from storebench.results.spec import Spec

METADATA_SCHEMA = "storebench-metadata/1"
SUMMARY_SCHEMA = "storebench-summary/1"
RANK_SCHEMA = "storebench-rank/1"
EPOCH_STATS_SCHEMA = "storebench-epoch-stats/1"
TIMESERIES_SCHEMA = "storebench-timeseries/1"


class Metadata(Struct, frozen=True, kw_only=True):
    """What a run was asked to do, where it ran and how it ended."""

    schema: str = METADATA_SCHEMA
    tool_version: str
    """The version of storebench."""
    status: Status
    """Whether every phase finished. This is not the verdict."""
    error: str | None = None
    """The first error, if the run failed."""
    spec: Spec | None = None
    """The settings in force. It is None if the command was refused before they were resolved."""
    invoked_at: datetime
    """When the command began, before any start-up. All times are in UTC."""
    started_at: datetime | None = None
    """When this run began."""
    ended_at: datetime | None = None
    """When its last phase ended."""
    hosts: tuple[Host, ...] = ()
    """The client hosts, with their ranks."""
    storage: StorageFacts | None = None
    """What was found out about the storage."""
    labels: dict[str, str] = {}
    """The labels given with `--sb-label`."""


class Summary(Struct, frozen=True, kw_only=True):
    """What the whole job measured in each phase. Scores come from this and the metadata."""

    schema: str = SUMMARY_SCHEMA
    status: Status
    """Whether every phase finished. This is not the verdict."""
    phases: tuple[PhaseRecord, ...]
    """The phases, in the order in which they ran."""


class RankPhase(Struct, frozen=True, kw_only=True):
    """One rank's part in one phase."""

    name: str
    """The name of the phase."""
    status: Status
    """Whether the phase finished."""
    windows: tuple[Window, ...]
    """The rank's timed blocks."""
    peak_memory_bytes: int | None = None
    """The rank's largest resident size."""


class RankOutput(Struct, frozen=True, kw_only=True):
    """What one rank measured. The gate finds the cause of a regression in these records."""

    schema: str = RANK_SCHEMA
    rank: int
    """The number of the rank, from 0."""
    hostname: str
    """The host that it ran on."""
    phases: tuple[RankPhase, ...]
    """The phases, in the order in which they ran."""


class TimeSeries(Struct, frozen=True, kw_only=True):
    """The CPU, memory, disk and network activity of each host during a run."""

    schema: str = TIMESERIES_SCHEMA
    start_time: datetime
    """When the run began, in UTC."""
    end_time: datetime
    """When this record was saved."""
    collection_interval_seconds: float
    """The time between samples. It starts at one second, and doubles whenever a host has more than
    2,048 samples."""
    num_samples: int
    """The number of samples of all hosts."""
    samples_by_host: dict[str, list[HostSample]]
    """The samples, oldest first, by the name of the host."""


class MlpstorageKeys(TypedDict, total=False):
    """The keys that mlpstorage's metadata has. A refused command's record has none of them."""

    benchmark_type: str
    """The workload. This key and those up to `override_parameters` are mlpstorage's."""
    model: str
    command: str
    """The mlpstorage command that the run stands for: `run` or `datagen`."""
    run_datetime: str
    """The stamp in the name of the run's folder."""
    runtime: float | None
    """The length of the run in seconds."""
    num_processes: int
    """The number of ranks."""
    accelerator: str | None
    parameters: dict[str, Any]
    """The parameters in force, nested by section."""
    override_parameters: dict[str, Any]
    """The parameters that the user set, under their dotted keys."""


class OfficialJob(TypedDict):
    """The keys that DLIO's summary has for every workload."""

    start: str | None
    """When the run began, in UTC. The keys from here on are DLIO's."""
    end: str | None
    num_accelerators: int
    """The number of ranks."""
    num_hosts: int | None
    hostname: str | None
    """The name of the first host."""
    host_processor_name: str | None
    """The CPU model of the first host."""
    host_cpu_count: list[int | None]
    """The cores of each host."""
    host_memory_GB: list[float | None]
    """The memory of each host in GiB, whatever limit a control group sets. Hosts that share a
    machine each get an equal part of it."""
    host_meminfo: dict[str, str]
    """The first host's `MemTotal`."""


class OfficialScores(TypedDict, total=False):
    """The keys of DLIO's summary that depend on the workload."""

    metric: dict[str, Any]
    """For training and checkpointing, the figures of the official formulas under DLIO's names.
    For any other workload, the metrics of this run."""
    num_files_train: int | None
    num_files_eval: int
    num_samples_per_file: int | None
    epochs: int
    data_size_per_host_GB: float | None
    """The GiB that one host read in one epoch, as a mean."""
    potential_caching: list[int]
    """A flag for each host. All are 1 if any timed read came from a client's cache."""


class BlockTimes(TypedDict):
    """One rank's times in one timed block."""

    start: str | None
    end: str | None
    duration: float | str | None
    """In seconds. DLIO gives an epoch's duration as text, and a checkpoint's as a number."""
    throughput: NotRequired[float | None]
    """For a checkpoint, the whole job's GiB divided by this rank's time."""


Epoch = dict[str, BlockTimes | str | float | None]
"""An epoch's own `start`, `end` and `duration`, and each of its blocks by name."""


class EpochStats(TypedDict):
    """One rank's times in the form of DLIO's file. Each epoch is under its number, from 1."""

    schema: str


class Datasize(TypedDict):
    """How the dataset of a submitted training result was sized."""

    schema: str
    from_run: str
    """The stamp of the run whose record this was taken from."""


class DatasetSizing(TypedDict):
    """The part of that record which the training workload gives."""

    accelerator: str | None
    accelerators: int
    host_memory_bytes: list[int | None]
    """The memory of each host."""
    files: int
    """The least number of files that the rules allow."""
    bound: str | None
    """The requirement that decided that number."""
