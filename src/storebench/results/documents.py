"""The saved form of a run. The writer adds the official tool's keys beside these fields."""

from datetime import datetime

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
    schema: str = METADATA_SCHEMA
    tool_version: str
    status: Status
    error: str | None = None
    spec: Spec | None = None
    """None for a command that was refused before its settings were resolved."""
    invoked_at: datetime
    started_at: datetime | None = None
    ended_at: datetime | None = None
    hosts: tuple[Host, ...] = ()
    storage: StorageFacts | None = None
    labels: dict[str, str] = {}


class Summary(Struct, frozen=True, kw_only=True):
    schema: str = SUMMARY_SCHEMA
    status: Status
    phases: tuple[PhaseRecord, ...]


class RankPhase(Struct, frozen=True, kw_only=True):
    name: str
    status: Status
    windows: tuple[Window, ...]
    peak_memory_bytes: int | None = None


class RankOutput(Struct, frozen=True, kw_only=True):
    schema: str = RANK_SCHEMA
    rank: int
    hostname: str
    phases: tuple[RankPhase, ...]


class TimeSeries(Struct, frozen=True, kw_only=True):
    schema: str = TIMESERIES_SCHEMA
    start_time: datetime
    end_time: datetime
    collection_interval_seconds: float
    num_samples: int
    samples_by_host: dict[str, list[HostSample]]
