"""The results under some folders, each scored and judged."""

from collections import abc
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from storebench.reports.damage import joined
from storebench.results.case import case_key
from storebench.results.reader import read_results
from storebench.results.run import Collection, CountedBy, Curve, Note, Run, Score, counted_by
from storebench.results.scoring.attempt import Attempt
from storebench.results.spec import Spec
from storebench.rules.judge import Judgement, judge
from storebench.rules.rule import Finding
from storebench.workloads.registry import by_definition, definition_of
from storebench.workloads.saves.figures import kept_writes
from storebench.workloads.unrated import UNCHECKED, UNRATED

NOTICE = (
    "storebench is independent of MLCommons and cannot produce an official submission. "
    "CLOSED and OPEN mean that a result meets the published rules as storebench checks them."
)


class Result(Judgement, frozen=True, kw_only=True):
    attempt: Attempt
    curve: Curve | None = None
    superseded: bool = False
    """It failed or was left unfinished, and a later attempt at the same case did not fail."""

    @property
    def runs(self) -> tuple[Run, ...]:
        return self.attempt.runs

    @property
    def spec(self) -> Spec:
        return self.attempt.spec

    @property
    def settings(self) -> Spec:
        """The spec, with each parameter as the last phase that depends on it had it."""
        spec, phase = self.spec, definition_of(self.spec).phase
        for part in () if self.attempt.run_roles or len(self.runs) == 1 else self.attempt.parts:
            own, declared = part.run.spec, phase(part.phase.name)
            if own is not spec and not declared.once:
                keys = [key for key in own.parameters if key not in declared.ignores]
                spec = replace(
                    spec,
                    parameters=spec.parameters | {key: own.parameters[key] for key in keys},
                    sources=spec.sources | {k: own.sources[k] for k in keys if k in own.sources},
                    sweep=own.sweep,
                )
        return spec

    @property
    def scores(self) -> dict[str, Score]:
        return self.attempt.scores

    @property
    def hosts(self) -> int | None:
        return len(self.attempt.lead.hosts) or None

    @property
    def labels(self) -> dict[str, str]:
        """Those of its last run, which is also the one that comparisons take."""
        return self.runs[-1].labels

    @property
    def counted_by(self) -> CountedBy | None:
        return counted_by(self.attempt.windows())

    @property
    def is_direct(self) -> bool:
        """The option reaches only the storage's calls, so they must have done all the I/O."""
        windows = [window for window in self.attempt.windows() if window.counted_by]
        has_calls = not windows or any(window.requests for window in windows)
        phase = definition_of(self.spec).phase
        scored = (part.run.spec for part in self.attempt.parts if not phase(part.phase.name).once)
        is_asked = all(spec.direct for spec in (self.spec, *scored))
        return is_asked and has_calls and not any(w.unmetered for w in windows)

    @property
    def metrics(self) -> dict[str, float | None]:
        return {name: score.value for name, score in self.scores.items()}

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.evidence + self.checklist


class Report(Struct, frozen=True):
    results: tuple[Result, ...] = ()
    """In the order that they ended."""
    notes: tuple[Note, ...] = ()
    unstarted: tuple[Run, ...] = ()
    """The runs that failed before any I/O. Each also has a note."""
    sweep_ids: frozenset[str] | None = None
    """The sweeps to show, if others are here only because their data was used."""

    @property
    def invalid(self) -> bool:
        return any(r.verdict == "INVALID" and not r.superseded for r in self.results)

    def about(self, run_paths: abc.Collection[str]) -> "Report":
        """Only the results and notes that involve those run folders."""
        wanted = {Path(path).resolve() for path in run_paths}
        names = {path.name for path in wanted}

        def named(path: str) -> bool:
            return Path(path).name in names and Path(path).resolve() in wanted

        results = tuple(r for r in self.results if any(named(run.path) for run in r.runs))
        unstarted = tuple(run for run in self.unstarted if named(run.path))
        runs = (*unstarted, *(run for result in results for run in result.runs))
        ids = frozenset(run.spec.sweep.id for run in runs if run.spec.sweep and named(run.path))
        return Report(results, tuple(n for n in self.notes if named(n.path)), unstarted, ids)


def build_report(paths: Sequence[Path]) -> Report:
    return report_on(read_results(paths))


def report_on(collection: Collection) -> Report:
    unstarted = tuple(run for run in collection.runs if not run.started)
    notes = (*collection.notes, *map(_note, unstarted))
    attempts = attempts_of(collection.runs)
    position = {run.path: index for index, run in enumerate(collection.runs)}
    attempts.sort(key=lambda attempt: max(position[run.path] for run in attempt.runs))
    return Report(_mark_superseded(map(_result, attempts)), notes, unstarted)


def attempts_of(runs: Iterable[Run]) -> list[Attempt]:
    groups = by_definition(run for run in runs if run.started).values()
    return [each for group in groups for each in joined(definition_of(group[0].spec), group)]


def _note(run: Run) -> Note:
    if not run.phases:
        return Note(run.path, "; ".join(run.problems) or "No phase is on record.", "unreadable")
    first = next(phase for phase in run.phases if phase.status == "failed")
    cause = first.error or "no cause was recorded"
    return Note(run.path, f"The {first.name} phase did not start: {cause}", "refused")


def _result(attempt: Attempt) -> Result:
    workload = definition_of(attempt.spec)
    judgement = judge(attempt, workload.rules_for(attempt))
    if judgement.verdict == "UNRATED" and workload in UNRATED.values():
        judgement = replace(judgement, reason=attempt.missing or UNCHECKED)
    return Result(attempt=attempt, curve=workload.curve(attempt), **asdict(judgement))


def _mark_superseded(results: Iterable[Result]) -> tuple[Result, ...]:
    redone: dict[tuple[object, ...], list[Attempt]] = {}
    marked = []
    for result in reversed(list(results)):
        key = case_key(result.spec)  # A setting may have been changed to cure the failure.
        point = result.settings.sweep  # But the other points of a sweep cure nothing.
        later = redone.setdefault((key.work, key.place, point and point.label), [])
        is_cut_short = bool(result.attempt.missing) or result.awaits_more
        is_cut_short &= not any(run.lost for run in result.runs)  # It may only seem so.
        is_abandoned = is_cut_short and result.verdict in ("INCOMPLETE", "INVALID")
        unfinished = bool(result.attempt.failures) or is_abandoned
        replaced = unfinished and any(_replaces(attempt, result.attempt) for attempt in later)
        marked.append(replace(result, superseded=replaced or result.attempt.redone))
        if not result.attempt.failures:
            later.append(result.attempt)
    return tuple(reversed(marked))


def _replaces(later: Attempt, earlier: Attempt) -> bool:
    """Data that failed a read is cleared only by new data, or by a read that checks all of it."""
    ours = {part.phase.data_id for part in later.parts}
    if not any(phase.data_id and phase.data_id in ours for phase in earlier.failures):
        return True
    windows = later.windows()
    read_bytes = sum(window.read_bytes or 0 for window in windows)
    written_bytes = sum(window.written_bytes or 0 for window in kept_writes(later))
    checks = [v for key, v in later.runs[-1].spec.parameters.items() if key.endswith(".verify")]
    return read_bytes >= written_bytes and all(check == "all" for check in checks)
