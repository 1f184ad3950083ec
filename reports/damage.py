"""Keeps a damaged run in the report, with the result that it belongs to."""

from collections.abc import Sequence

from msgspec.structs import replace

from storebench.results.case import case_key
from storebench.results.run import Run
from storebench.results.scoring.attempt import Attempt
from storebench.workloads.workload import Workload, crash_of


def joined(workload: Workload, runs: Sequence[Run]) -> list[Attempt]:
    """The workload's attempts, of which a damaged run can neither drop out nor spoil the rest."""
    try:
        attempts = workload.attempts(runs)
    except Exception:
        attempts = _apart(workload, runs)
    for run in (run for run in runs if run.lost):
        holders = [each for each in attempts if any(r.path == run.path for r in each.runs)]
        if all(len(each.runs) == 1 for each in holders):
            attempts = [
                _with(each, run) if (each.missing or not holders) and _precedes(each, run) else each
                for each in attempts
            ]
        if not holders:
            attempts.append(workload.measured(Attempt.of([run])))
    return attempts


def _apart(workload: Workload, runs: Sequence[Run]) -> list[Attempt]:
    """Joining crashed. Each run on which it crashes alone becomes a result of its own."""
    sound, faulty = [], []
    for run in runs:
        try:
            workload.attempts([run])
        except Exception as error:
            faulty.append(replace(Attempt.of([run]), fault=crash_of("join", error)))
        else:
            sound.append(run)
    try:
        return [*workload.attempts(sound), *faulty]
    except Exception as error:
        fault = crash_of("join", error)
        return [*(replace(Attempt.of([run]), fault=fault) for run in sound), *faulty]


def _precedes(attempt: Attempt, run: Run) -> bool:
    """Whether the run, were it whole, might have joined the attempt."""
    return all(each.path != run.path for each in attempt.runs) and (
        case_key(attempt.spec).work == case_key(run.spec).work
        and run.data_id in {part.phase.data_id for part in attempt.parts}
        and attempt.runs[-1].stamp <= run.stamp
    )


def _with(attempt: Attempt, run: Run) -> Attempt:
    return replace(attempt, runs=(*attempt.runs, run))
