"""One invocation's results for one case, as rules and reports see them."""

import math
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from storebench.results.histogram import Histogram, Percentiles
from storebench.results.inventory import KeyPath
from storebench.results.metrics import Metric
from storebench.results.records import (
    CacheEvidence,
    Contention,
    Host,
    StorageFacts,
    Unmetered,
    Window,
)
from storebench.results.spec import Spec

Status = Literal["passed", "failed"]
Mark = Literal["pass", "warn", "fail", "unchecked"]
Verdict = Literal["CLOSED", "OPEN", "INVALID", "INCOMPLETE", "TRIAL", "UNRATED"]
ADVICE = "closing_advice"
"""The fact that holds what a phase has to say after the report."""
SHARED_AXES = "shared_axes"
"""The fact that names the axes of a sweep along which a phase was not run again."""
UNUSED_AXES = "unused_axes"
"""The fact that names the axes along which a phase was run again, although it ignores them."""
PAIR_NUMBER = "pair"
"""The fact that says to which pair of runs a phase belongs, from 1."""
PAIR_BASELINE = "pair_baseline"
"""The fact that marks the side which ran on the storage of `--sb-against`."""
RESHARDED = "resharded"
"""The fact that marks a phase which was asked to read on other ranks than wrote."""
ANY_RANKS = "ignores_ranks"
"""The fact that marks a phase which other phases may follow on any number of ranks."""
CACHED_SHARE, OPEN_ENDED = "cached_share", "open_ended"
"""The facts that hold the arguments of the same names that its `Phase` was given."""
RESTORED_BYTES = "storebench_restored_bytes"
"""The counter of what a library made of the bytes that it read. Only that can be verified."""
UNFINISHED = "The phase has not finished: pytest was killed, or is still running."
CountedBy = Literal["storage", "process", "not measured"]
Lost = dict[Literal["metadata", "summary"], tuple[KeyPath, ...]]
"""What the records that a verdict rests on have lost. An empty path stands for a whole record."""


class CoreWait(Struct, frozen=True, kw_only=True):
    """How far the slowest rank of a window was kept from its cores."""

    host: str
    share: float
    """The share of its threads' time in which they waited for a core."""
    others_s: float = 0.0
    """Its cores' time for work that was not the ranks'. Whole ticks can make it negative."""
    contention: Contention


class JobWindow(Struct, frozen=True, kw_only=True):
    """One repeat of a timed block, over all ranks. None marks what a record does not hold."""

    name: str
    stage: str = ""
    """Under `ranks.together`, the job that timed the block."""
    mode: str = ""
    """Under `ranks.together`, what else was running."""
    started_at: datetime | None = None
    duration_s: float | None = None
    """The slowest rank's time."""
    rank_durations_s: tuple[float | None, ...] = ()
    """Each rank's time, in rank order."""
    rank_barriers_s: tuple[float, ...] = ()
    """The part of each in which it waited for the others. Empty if none did."""
    read_bytes: int | None = None
    """The bytes that all ranks read."""
    written_bytes: int | None = None
    """The bytes that all ranks wrote."""
    operations: int | None = None
    """How many storage calls completed."""
    requests: dict[str, int] = {}
    """Calls on the back end by kind, over all ranks."""
    latency: dict[str, Percentiles] = {}
    """Percentiles by kind of request, such as `read`, or by `record_latency`'s name."""
    values: dict[str, tuple[float, ...]] = {}
    """Each rank's amount, in rank order, by the name of the counter given to `rank.add`."""
    verified_bytes: int | None = None
    """The bytes read that were compared with what was written."""
    cpu_s: float | None = None
    payload_s: float | None = None
    spent_s: dict[str, float] = {}
    """The slowest rank's time: by kind of request, then `data` and `other`."""
    core_wait: CoreWait | None = None
    client_limit: str | None = None
    """Why the client's CPU was the limit, if it was."""
    cache: CacheEvidence | None = None
    """Whether the reads were cold, or None if nothing was read."""
    counted_by: CountedBy | None = None
    """Whether the bytes are those of the storage's calls alone, or include `unmetered`."""
    unmetered: Unmetered | None = None
    io_engines: tuple[str, ...] = ()
    """The I/O engines that ran, on any rank."""

    def total(self, counter: str) -> float:
        """The sum of what all ranks gave to `rank.add` for `counter`."""
        return sum(self.values.get(counter, ()))


class Score(Struct, frozen=True):
    """A figure, with what it means."""

    metric: Metric
    value: float | None
    samples: tuple[float, ...] = ()
    """The figure of each repeat, such as each checkpoint or epoch."""
    remark: str = ""
    """What a reader must know of the value, or why there is none."""
    count: int | None = None
    """For a percentile, how many times it was taken over."""


class Curve(Struct, frozen=True):
    """How the figures changed with the load, in a search."""

    labels: tuple[str, ...]
    """A heading for each key of a point, in the same order. Further keys are only in the JSON."""
    points: tuple[dict[str, Any], ...]
    """The figures by name for each load that was tried."""


class Ruling(Struct, frozen=True):
    """What one of a workload's own rules found."""

    rule: str
    outcome: Mark
    message: str
    advice: str = ""
    allows: Verdict | None = None
    """None in a record of 0.1.0, where it follows from the outcome."""
    is_evidence: bool = False


class Conclusion(Struct, frozen=True, kw_only=True):
    """What a workload's hooks made of a result, for reports that lack the workload's code."""

    parts: tuple[tuple[str, int], ...]
    """Each phase of the result, as its run's link and its place in that run."""
    lead: str
    """The run whose settings stand for the result."""
    run_roles: dict[str, str] = {}
    missing: str | None = None
    """What is still to run, if the result is unfinished."""
    fault: str | None = None
    """How a hook crashed, if one did."""
    scores: dict[str, Score] | None = None
    """None where they are the usual ones for each timed block."""
    curve: Curve | None = None
    sample: str = "Window"
    """What a chart calls one repeat, such as `Epoch`."""


class PhaseRecord(Struct, frozen=True, kw_only=True):
    """One phase of a run. The phase `write` is the test `test_write`."""

    name: str
    status: Status
    error: str | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    data_id: str | None = None
    """The set of checkpoints, or the dataset, that the phase wrote or read."""
    made: tuple[str, ...] = ()
    """The ids of the data that it made."""
    found: tuple[str, ...] = ()
    """The ids of the existing data that it used."""
    facts: dict[str, Any] = {}
    """What the phase found or made, such as the dataset's real number of files. A phase of paired
    runs has `pair`, its number, and `pair_baseline`, which marks the old side."""
    windows: tuple[JobWindow, ...] = ()
    """Its timed blocks."""
    histograms: dict[str, dict[str, Histogram]] = {}
    """Latencies over all ranks and windows, by window name and then as in `JobWindow.latency`."""
    peak_memory_bytes: int | None = None
    """The largest resident size of any rank."""
    reported: dict[str, Score] = {}
    """The metrics that a workload reported itself."""
    rulings: tuple[Ruling, ...] = ()
    """What the workload's own rules made of the result when this phase ended."""
    conclusion: Conclusion | None = None

    @property
    def was_stopped(self) -> bool:
        """From outside, so its failure says nothing of the case."""
        return (self.error or "").startswith(("Interrupted", UNFINISHED))

    @property
    def caches(self) -> list[CacheEvidence | None]:
        """For each window that read. The share that the phase may find cached proves nothing."""
        share = self.facts.get(CACHED_SHARE)
        if (share := share if isinstance(share, int | float) else 0) >= 1:
            return []
        found = []
        for window in (w for w in self.windows if w.read_bytes or w.cache):
            cache, least_bytes = window.cache, (1 - share) * (window.read_bytes or 0)
            if share and cache and cache.state == "cached":
                is_mostly_cold = (cache.device_read_bytes or 0) > least_bytes
                cache = replace(cache, state="unknown") if is_mostly_cold else cache
            found.append(cache)
        return found


class Run(Struct, frozen=True, kw_only=True):
    """What one command recorded for one case."""

    path: str
    """The run's folder; empty for a run that is only planned."""
    stamp: str
    spec: Spec
    """The settings that it ran with."""
    tool: str = "storebench"
    """Or mlpstorage or dlio, whose times are local and have no zone."""
    tool_version: str | None = None
    invoked_at: datetime | None = None
    """When the command began, before any start-up."""
    exited_at: datetime | None = None
    """When another tool's command ended, after its clean-up. None if that is not on record."""
    started_at: datetime | None = None
    ended_at: datetime | None = None
    hosts: tuple[Host, ...] = ()
    storage: StorageFacts | None = None
    labels: dict[str, str] = {}
    """The user's own facts, from `--sb-label`."""
    phases: tuple[PhaseRecord, ...] = ()
    problems: tuple[str, ...] = ()
    """Files of the run that are missing, unreadable or have lost a key, each named."""
    lost: Lost = {}
    omissions: tuple[str, ...] = ()
    """Names of the ranks' records that another tool's folder lacks. Published ones often do."""

    @property
    def failed(self) -> bool:
        """Whether any of its phases failed."""
        return any(phase.status == "failed" for phase in self.phases)

    @property
    def started(self) -> bool:
        """A run that failed before it got to any data has no result."""
        worked = any(phase.data_id or phase.windows for phase in self.phases)
        return bool(self.phases) and (worked or not self.failed)

    @property
    def data_id(self) -> str | None:
        return next((phase.data_id for phase in self.phases if phase.data_id), None)

    def fact(self, name: str) -> Any:
        """The value of `name` in `ranks.facts` or in a folder's facts, or None."""
        return next((phase.facts[name] for phase in self.phases if name in phase.facts), None)

    def windows(self, name: str) -> tuple[JobWindow, ...]:
        """Each repeat of the timed block `name`."""
        return tuple(w for phase in self.phases for w in phase.windows if w.name == name)

    def with_windows(self, change: Callable[[JobWindow], JobWindow]) -> "Run":
        phases = (replace(p, windows=tuple(map(change, p.windows))) for p in self.phases)
        return replace(self, phases=tuple(phases))


class Note(Struct, frozen=True):
    """Something in a results folder that is not a result."""

    path: str
    """The folder that the note is about."""
    message: str
    """What was found there."""
    kind: Literal["refused", "unreadable", "copy", "older"]
    """`refused` is a command that did not start or has no figures to read, and `copy` is a run that
    is there twice. `older` says that a saved report leaves out older runs. Only `unreadable` means
    damage."""


class Collection(Struct, frozen=True):
    """Everything found under some folders, oldest run first."""

    runs: tuple[Run, ...] = ()
    notes: tuple[Note, ...] = ()


def counted_by(windows: Iterable[JobWindow]) -> CountedBy | None:
    """The least exact way in which any of the windows' bytes were counted."""
    ways = {window.counted_by for window in windows}
    order: tuple[CountedBy, ...] = ("not measured", "process", "storage")
    return next((way for way in order if way in ways), None)


def io_engines(windows: Iterable[JobWindow | Window]) -> tuple[str, ...]:
    return tuple(sorted({engine for window in windows for engine in window.io_engines}))


def timed_s(windows: Iterable[JobWindow]) -> float | None:
    """The time inside any of the windows. Where they overlap, it counts once."""
    known = [(w.started_at, w.duration_s) for w in windows if w.duration_s is not None]
    total_s, end_s = sum(duration_s for _, duration_s in known), -math.inf
    for start_s, duration_s in sorted((at.timestamp(), length_s) for at, length_s in known if at):
        total_s -= min(max(end_s - start_s, 0), duration_s)
        end_s = max(end_s, start_s + duration_s)
    return total_s if known else None
