"""Which training runs make one result: a series or a search, with the datagen behind it."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace

from storebench.results.case import case_key
from storebench.results.run import Run
from storebench.results.scoring.attempt import MEASURED, PROBE, Attempt
from storebench.results.spec import Role
from storebench.units import count_of
from storebench.workloads import searches
from storebench.workloads.training.epochs import holds_floor

MEASURED_RUNS = 5
SERIES_RUNS = MEASURED_RUNS + 1
SERIES_BREAK_S = 6 * 3600
"""After a pause this long, and longer than a run, a run begins a series of its own."""
DATAGEN, WARM_UP, EARLIER = "datagen", "warm-up", "left out"
TRAINING_TO_COME = "the dataset is ready, and training is still to run (-k test_train)"


def runs_in(attempt: Attempt, *roles: str) -> tuple[Run, ...]:
    return tuple(run for run in attempt.runs if attempt.run_roles.get(run.path) in roles)


def probes(attempt: Attempt) -> list[Run]:
    """A search's runs, from the fewest ranks up."""
    found = (run for run in attempt.runs if run.fact("search") is not None)
    return sorted(found, key=lambda run: run.spec.ranks)


def runs_needed(run: Run) -> int:
    """A published 2.0 set leaves out its warm-up."""
    return MEASURED_RUNS if run.tool != "storebench" and run.spec.edition == "2.0" else SERIES_RUNS


def gap_and_length_s(earlier: Run, later: Run) -> tuple[float, float] | None:
    """The pause between two runs, and how long the first of them took."""
    if not (earlier.started_at and earlier.ended_at and later.started_at):
        return None
    gap, length = later.started_at - earlier.ended_at, earlier.ended_at - earlier.started_at
    return gap.total_seconds(), length.total_seconds()


def join(runs: Sequence[Run]) -> list[Attempt]:
    latest: dict[Hashable, Run] = {}
    generations: list[Run] = []
    groups: dict[Hashable, tuple[Run | None, list[Run]]] = {}
    for run in runs:
        if any(phase.name != DATAGEN for phase in run.phases):
            datagen = latest.get(_dataset(run))
            key = run.fact("search") or (_settings(run), _dataset(run), datagen and datagen.path)
            groups.setdefault(key, (datagen, []))[1].append(run)
        elif run.failed:
            generations.append(run)
        elif not run.fact("reused"):
            generations.append(run)
            latest[_dataset(run)] = run
    found = []
    for datagen, group in groups.values():
        if group[0].fact("search"):
            found.append(_search(datagen, group))
        else:
            found += [_scored_series(datagen, series) for series in _series(group)]
    used = {run.path for attempt in found for run in attempt.runs}
    for index, run in enumerate(generations):
        if run.path not in used:
            redone = any(
                not later.failed and _dataset(later) == _dataset(run)
                for later in generations[index + 1 :]
            )
            alone = _attempt([(run, DATAGEN)], run, TRAINING_TO_COME)
            found.append(replace(alone, redone=redone))
    return found


def _dataset(run: Run) -> Hashable:
    """Another tool's records name no dataset, so there a system has one for each model."""
    return run.data_id or (run.tool, run.spec.system, run.spec.model)


def _settings(run: Run) -> Hashable:
    repeats = repr(run.spec.with_roles(Role.REPEATS))  # The rules count epochs too.
    point = run.spec.sweep and (run.spec.sweep.id, run.spec.sweep.number)
    return run.tool, len(run.hosts), case_key(run.spec), repeats, point


def _series(runs: Sequence[Run]) -> Iterator[list[Run]]:
    """Runs that follow closely and fill a series stand alone, so older ones cannot spoil them."""
    needed = runs_needed(runs[0])
    loose: list[Run] = []
    for stretch in _stretches(runs):
        apart = len(stretch) >= needed or stretch[0].failed
        if loose and (apart or _paused(loose[-1], stretch[0], SERIES_BREAK_S)):
            yield from _cut(loose, needed)
            loose = []
        if apart:
            yield from _cut(stretch, needed)
        else:
            loose += stretch
    if loose:
        yield from _cut(loose, needed)


def _stretches(runs: Sequence[Run]) -> list[list[Run]]:
    stretches = [[runs[0]]]
    for earlier, later in pairwise(runs):
        one_command = earlier.invoked_at is not None and earlier.invoked_at == later.invoked_at
        if earlier.failed or later.failed or (_paused(earlier, later) and not one_command):
            stretches.append([])
        stretches[-1].append(later)
    return stretches


def _paused(earlier: Run, later: Run, at_least_s: float = 0) -> bool:
    times_s = gap_and_length_s(earlier, later)
    return times_s is not None and times_s[0] >= max(times_s[1], at_least_s)


def _cut(runs: list[Run], needed: int) -> Iterator[list[Run]]:
    """Whole series, counted back from the newest run. The oldest takes the runs to spare."""
    ends = range(needed + len(runs) % needed, len(runs), needed)
    for start, end in pairwise([0, *ends, len(runs)]):
        yield runs[start:end]


def _scored_series(datagen: Run | None, runs: Sequence[Run]) -> Attempt:
    roles = [MEASURED] * len(runs)
    if len(runs) >= SERIES_RUNS:
        roles[:-MEASURED_RUNS] = [*[EARLIER] * (len(runs) - SERIES_RUNS), WARM_UP]
    to_run, missing = runs_needed(runs[0]) - len(runs), None
    if to_run > 0 and not runs[0].spec.is_trial:
        missing = f"{count_of(to_run, 'more run')} still to run (--sb-runs={to_run})"
    return _attempt([(datagen, DATAGEN), *zip(runs, roles, strict=True)], runs[-1], missing)


def _search(datagen: Run | None, runs: Sequence[Run]) -> Attempt:
    best, missing = searches.chosen(runs, holds_floor), None
    none_holds = best.spec.ranks == 1 and not (best.failed or holds_floor(best))
    if not (none_holds or searches.is_done(runs)):
        missing = searches.NOT_FINISHED
    elif holds_floor(best) and not best.spec.is_trial:
        missing = (
            f"a search is not rated; {SERIES_RUNS} runs at its count are still to run "
            f"(--sb-ranks={best.spec.ranks} --sb-runs={SERIES_RUNS})"
        )
    labelled = [(run, MEASURED if run is best else PROBE) for run in runs]
    return _attempt([(datagen, DATAGEN), *labelled], best, missing)


def _attempt(labelled: Sequence[tuple[Run | None, str]], lead: Run, missing: str | None) -> Attempt:
    whole = Attempt.of((run for run, _ in labelled if run), missing)
    return replace(whole, run_roles={run.path: role for run, role in labelled if run}, subject=lead)
