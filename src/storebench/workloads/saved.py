"""Saves what a workload's hooks made of a result, so that later reports need none of its code."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from storebench.results.run import Conclusion, Curve, PhaseRecord, Ruling, Run, Score, Verdict
from storebench.results.scoring.attempt import Attempt, Part
from storebench.results.scoring.generic import block_scores
from storebench.rules.judge import findings
from storebench.rules.rule import Finding, Rule
from storebench.workloads.join import outermost
from storebench.workloads.workload import Workload, crash_of

_ALLOWED: dict[str, Verdict] = {"fail": "INVALID", "unchecked": "INCOMPLETE"}


def conclude(
    workload: Workload, earlier: Sequence[Run], run: Run
) -> tuple[Conclusion, tuple[Ruling, ...]]:
    """What the hooks and rules make of the result that the run's last phase belongs to."""
    try:
        joined = workload.attempts([*earlier, run])
        attempt = [a for a in joined if any(each.path == run.path for each in a.runs)][-1]
        curve = workload.curve(attempt)
    except Exception as error:
        attempt, curve = Attempt.of([run]), None
        attempt = replace(workload.measured(attempt), fault=crash_of("join or curve", error))
    conclusion = Conclusion(
        parts=tuple((_link(part.run), part.place) for part in attempt.parts),
        lead=_link(attempt.lead),
        run_roles={_link(r): role for r in attempt.runs if (role := attempt.run_roles.get(r.path))},
        missing=attempt.missing,
        fault=attempt.fault,
        scores=attempt.scores if workload.measure or attempt.run_roles else None,
        curve=curve,
        sample=workload.phase(run.phases[-1].name).sample,
    )
    return conclusion, tuple(
        Ruling(found.rule, found.outcome, found.message, found.advice, found.allows, r.is_evidence)
        for r in (() if attempt.failures or attempt.fault else workload.rules)
        for found in findings([r], attempt)
    )


class SavedWorkload(Workload):
    """Stands in for a definition that is not installed, by repeating what its runs saved."""

    def attempts(self, runs: Sequence[Run]) -> list[Attempt]:
        return [self.measured(attempt) for attempt in outermost(list(_saved_attempts(runs)))]

    def curve(self, attempt: Attempt) -> Curve | None:
        saved = _last(attempt).conclusion
        return saved.curve if saved else None

    def rules_for(self, attempt: Attempt) -> Sequence[Rule]:
        return [_replayed(ruling) for ruling in _last(attempt).rulings]

    def _scores(self, attempt: Attempt) -> dict[str, Score]:
        saved = _last(attempt).conclusion if attempt.parts else None
        if saved is None or saved.scores is None:
            return block_scores(attempt)
        return {n: s for n, s in saved.scores.items() if attempt.phases(s.metric.phase or "")}


def _link(run: Run) -> str:
    """Names a run among its workload's, wherever its results folder is moved."""
    return f"{run.spec.model}/{run.stamp}/{run.phases[0].name}"


def _saved_attempts(runs: Sequence[Run]) -> Iterator[Attempt]:
    by_link = {(run.spec.results, _link(run)): run for run in runs}
    for run in sorted(runs, key=lambda run: _ended_s(run.phases[-1])):
        if (saved := run.phases[-1].conclusion) is None:  # An older record, or a killed run's.
            yield Attempt.of([run])
            continue
        links = [*(link for link, _ in saved.parts), *saved.run_roles]
        known = {link: r for link in links if (r := by_link.get((run.spec.results, link)))}
        parts = [
            Part(known[k], p)
            for k, n in saved.parts
            if k in known
            for p in known[k].phases[n : n + 1]
        ]
        yield Attempt(
            runs=tuple(known.values()) or (run,),
            parts=tuple(parts) or Attempt.of([run]).parts,
            subject=known.get(saved.lead),
            run_roles={known[k].path: role for k, role in saved.run_roles.items() if k in known},
            missing=saved.missing,
            fault=saved.fault,
        )


def _last(attempt: Attempt) -> PhaseRecord:
    """The phase that ended last, whose saved conclusion covers the whole result."""
    probes = [p for run in attempt.runs if run.path in attempt.run_roles for p in run.phases]
    return max(reversed([*(part.phase for part in attempt.parts), *probes]), key=_ended_s)


def _ended_s(phase: PhaseRecord) -> float:
    return phase.ended_at.timestamp() if phase.ended_at else float("inf")


def _replayed(ruling: Ruling) -> Rule:
    allows = ruling.allows or _ALLOWED.get(ruling.outcome, "CLOSED")
    finding = Finding(
        outcome=ruling.outcome, message=ruling.message, advice=ruling.advice, allows=allows
    )
    return Rule(
        id=ruling.rule,
        check=lambda attempt: finding,
        is_evidence=ruling.is_evidence,
        knows_unfinished=True,
    )
