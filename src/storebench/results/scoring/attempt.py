"""An attempt, the phases that make one result, and what is measured of it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from storebench.results.histogram import Percentiles, merge, percentiles
from storebench.results.latency_names import PERCENTS, latency_names, with_whole_latencies
from storebench.results.metrics import Metric
from storebench.results.run import JobWindow, PhaseRecord, Run, Score
from storebench.results.spec import Spec

MEASURED, PROBE = "measured", "probe"
"""The roles of a run that counts toward the score, and of another that a search tried."""


class Part(Struct, frozen=True):
    """A phase, with the invocation that ran it."""

    run: Run
    phase: PhaseRecord

    @property
    def place(self) -> int:
        """Among the phases of its run, whose names need not differ."""
        return next(n for n, phase in enumerate(self.run.phases) if phase is self.phase)


class Attempt(Struct, frozen=True, kw_only=True):
    """The phases that make one result. Rules and the `measure` hook are given one."""

    runs: tuple[Run, ...]
    """The runs that hold those phases, oldest first. A run may hold other phases too."""
    parts: tuple[Part, ...] = ()
    missing: str | None = None
    """What is still to run, in words, or None if the result is complete."""
    run_roles: dict[str, str] = {}
    """By path, what each run is to the result, where runs differ: a warm-up, say."""
    subject: Run | None = None
    """The run whose settings and hosts stand for the result, if that is not the first."""
    redone: bool = False
    """A later run did the same work, perhaps as another case."""
    scores: dict[str, Score] = {}
    """Empty until the workload has measured it."""
    fault: str | None = None
    """Why it could not be measured."""

    @classmethod
    def of(cls, runs: Iterable[Run], missing: str | None = None) -> "Attempt":
        """An attempt with all the phases of `runs`. `missing` says what is still to run."""
        whole = tuple(runs)
        parts = tuple(Part(run, phase) for run in whole for phase in run.phases)
        return cls(runs=whole, parts=parts, missing=missing)

    @classmethod
    def of_parts(cls, parts: Iterable[Part], missing: str | None = None) -> "Attempt":
        given = tuple(parts)
        runs = {part.run.path: part.run for part in given}
        return cls(runs=tuple(runs.values()), parts=given, missing=missing)

    @property
    def metrics(self) -> dict[str, float]:
        """The figures that were measured, by name. It is still empty inside `measure`."""
        return {name: s.value for name, s in self.scores.items() if s.value is not None}

    @property
    def lead(self) -> Run:
        return self.subject or self.runs[0]

    @property
    def spec(self) -> Spec:
        """The settings that stand for the result."""
        return self.lead.spec

    @property
    def planned(self) -> bool:
        """Nothing has run yet, so only settings, hosts and storage can be judged."""
        return not self.runs[0].path

    @property
    def failures(self) -> tuple[PhaseRecord, ...]:
        return tuple(part.phase for part in self.parts if part.phase.status == "failed")

    @property
    def passed(self) -> tuple[PhaseRecord, ...]:
        return tuple(part.phase for part in self.parts if part.phase.status == "passed")

    @property
    def counted(self) -> tuple[Part, ...]:
        """The parts behind the scores: not a warm-up's, say. All of them if none is measured."""
        parts = (p for p in self.parts if self.run_roles.get(p.run.path, MEASURED) == MEASURED)
        return tuple(parts) or self.parts

    def phases(self, name: str) -> tuple[PhaseRecord, ...]:
        return tuple(part.phase for part in self.parts if part.phase.name == name)

    def windows(self, name: str | None = None) -> tuple[JobWindow, ...]:
        """Each repeat of the timed block `name`, or of all blocks."""
        return tuple(w for p in self.parts for w in p.phase.windows if name in (None, w.name))

    def latency(self, block: str, name: str) -> Percentiles | None:
        """The percentiles of a latency over all ranks and repeats of `block`, or None.

        `name` is a kind of request, such as `read`, or a name that was given to `record_latency`.
        """
        return percentiles_of((part.phase for part in self.parts), block, name)

    def percentile(self, block: str, name: str, percent: int) -> "Measurement":
        """One percentile of the latency `name` in `block`, for the `measure` hook.

        `percent` is 50, 95 or 99. Declare one metric with a name such as `get_p99_ms`, and give it
        this value. The result then has `get_p50_ms`, `get_p95_ms` and `get_count` too, which would
        be null if you gave a bare number.
        """
        return measured_percentile([part.phase for part in self.parts], block, name, percent)


def percentiles_of(phases: Iterable[PhaseRecord], block: str, name: str) -> Percentiles | None:
    return percentiles(merge(phase.histograms.get(block, {}).get(name, {}) for phase in phases))


class Latency(Struct, frozen=True):
    overall: Percentiles
    each: tuple[Percentiles, ...]
    """For each window."""

    def at(self, percent: int) -> "Measurement":
        if percent not in PERCENTS:
            raise ValueError(f"a percentile must be one of {PERCENTS}, not {percent!r}")
        value = attrgetter(f"p{percent}_ms")
        return Measurement(value(self.overall), tuple(map(value, self.each)), latency=self)


def measured_percentile(
    phases: Sequence[PhaseRecord], block: str, name: str, percent: int
) -> "Measurement":
    if (overall := percentiles_of(phases, block, name)) is None:
        return Measurement()
    each = (w.latency.get(name) for phase in phases for w in phase.windows if w.name == block)
    return Latency(overall, tuple(filter(None, each))).at(percent)


class Measurement(Struct, frozen=True):
    """A figure from the `measure` hook, where a bare number does not say enough."""

    value: float | None = None
    """The figure, or None if it was not measured."""
    samples: tuple[float, ...] = ()
    """The same figure for each repeat, which tells the gate how noisy it is."""
    remark: str = ""
    """What a reader must know about the figure, or why there is none."""
    headline: bool = False
    """Makes it a headline in this result only, such as when the usual headline is unknown."""
    metric: Metric | None = None
    """For a figure that the workload could not declare beforehand."""
    latency: Latency | None = None
    """That of which it is a percentile."""
    timed: int | None = None
    """The count behind a percentile that another tool worked out."""

    @property
    def count(self) -> int | None:
        return self.latency.overall.count if self.latency else self.timed

    def as_score(self, metric: Metric) -> Score:
        """Plain, finite numbers, whatever a workload's code gave."""
        if not all(map(math.isfinite, (self.value or 0, *self.samples))):
            raise ValueError(f"{metric.label} is not a finite number")
        value = self.value if isinstance(self.value, int | None) else float(self.value)
        samples = tuple(s if isinstance(s, int) else float(s) for s in self.samples)
        metric = replace(metric, headline=True) if self.headline else metric
        return Score(metric, value, samples, self.remark, self.count)


def with_rest_of_latencies(measured: Mapping[str, Measurement]) -> dict[str, Measurement]:
    """Adds what each percentile lacks of its four figures. They are unknown for a bare number."""
    rest: dict[str, Measurement] = {}
    for name, figure in measured.items():
        if (names := latency_names(name)) is None or (names.timed in rest and not figure.latency):
            continue
        if latency := figure.latency:
            figures = [*map(latency.at, PERCENTS), Measurement(figure.count)]
        else:
            figures = [Measurement()] * len(names)
        if figure.metric:
            metrics = with_whole_latencies({name: figure.metric}).values()
            figures = [replace(f, metric=m) for f, m in zip(figures, metrics, strict=True)]
        rest.update(zip(names, figures, strict=True))
    return {**measured, **rest, **measured}
