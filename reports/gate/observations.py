"""Results cut into what the gate compares: one phase of one run."""

from collections.abc import Hashable, Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from storebench.reports.report import Result
from storebench.results.run import PAIR_BASELINE, PAIR_NUMBER, PhaseRecord, Run, Score, io_engines
from storebench.results.scoring.attempt import MEASURED, Part
from storebench.results.spec import Spec
from storebench.workloads.registry import definition_of

GATE_FAILED = "gate_failed"
"""The fact that marks a phase which failed the gate, and so is no baseline."""


class Observation(Struct, frozen=True, kw_only=True):
    spec: Spec
    phase: str
    scores: dict[str, Score]
    """Only the scores that this phase measures."""
    identity: Hashable
    """The same for a copy of the run in another folder."""
    command: Hashable
    """Shared by the repeats of one command."""
    began_s: float
    cache: str
    error: str | None
    attempt_failed: bool
    search: bool
    run: Run
    record: PhaseRecord

    @property
    def pair(self) -> int | None:
        number = self.record.facts.get(PAIR_NUMBER)
        return number if isinstance(number, int) else None

    @property
    def is_pair_baseline(self) -> bool:
        """It ran on the storage of `--sb-against`, and is of use only to its own pair."""
        return bool(self.record.facts.get(PAIR_BASELINE))


def lacks_settings(run: Run) -> bool:
    """The run's metadata is damaged, so it is not certain which case it is."""
    return "metadata" in run.lost


def observe(results: Iterable[Result]) -> list[Observation]:
    """Oldest first. A write that several results share counts once."""
    every = (seen for result in results for seen in _observations(result))
    found = {seen.identity: seen for seen in every if not lacks_settings(seen.run)}
    return sorted(found.values(), key=lambda seen: seen.began_s)


def _observations(result: Result) -> Iterator[Observation]:
    attempt = result.attempt
    measured = {
        p.phase.name for p in attempt.parts if attempt.run_roles.get(p.run.path) == MEASURED
    }
    for name in dict.fromkeys(part.phase.name for part in attempt.parts):
        parts = [part for part in attempt.parts if part.phase.name == name]
        if name not in measured:
            yield _observation(result, parts, result.scores)
            continue
        for part in parts:
            # A warm-up counts in a pair, since both of its sides are warm-ups.
            if attempt.run_roles.get(part.run.path) == MEASURED or PAIR_NUMBER in part.phase.facts:
                # A series is scored as a whole, which hides the spread between its runs.
                alone = replace(attempt, runs=(part.run,), parts=(part,), subject=part.run)
                alone = replace(alone, run_roles=attempt.run_roles | {part.run.path: MEASURED})
                whole = result if result.curve else definition_of(result.spec).measured(alone)
                yield _observation(result, [part], whole.scores)


def _observation(result: Result, parts: list[Part], scores: dict[str, Score]) -> Observation:
    run, phase = parts[-1].run, parts[-1].phase
    last = result.attempt.parts[-1].phase.name
    states = {cache.state for part in parts for cache in part.phase.caches if cache}
    began = phase.started_at or run.started_at
    return Observation(
        spec=run.spec,
        phase=phase.name,
        scores={n: s for n, s in scores.items() if (s.metric.phase or last) == phase.name},
        identity=(run.spec.workload, run.spec.model, run.stamp, phase.name, began),
        command=run.invoked_at or run.path,
        began_s=began.timestamp() if began else 0,
        cache="cached" if "cached" in states else "cold" if states == {"cold"} else "unknown",
        error=(phase.error or "no cause was recorded") if phase.status == "failed" else None,
        attempt_failed=bool(result.attempt.failures or phase.facts.get(GATE_FAILED)),
        search=result.curve is not None,
        run=run,
        record=phase,
    )


def engine_change(old: Iterable[Observation], new: Iterable[Observation]) -> tuple[str, str] | None:
    """The I/O engines of both sides, if both are on record and they differ."""
    was, now = _engines(old), _engines(new)
    return (was, now) if was and now and was != now else None


def _engines(runs: Iterable[Observation]) -> str:
    return " and ".join(io_engines(window for run in runs for window in run.record.windows))


def measured(runs: Iterable[Observation], name: str) -> list[Score]:
    scores = (run.scores.get(name) for run in runs)
    return [score for score in scores if score and score.value is not None]
