"""Rules on a series of training runs: their AU, number, spacing and seeds."""

from itertools import pairwise

from storebench.results.scoring.attempt import MEASURED, Attempt
from storebench.results.scoring.measures import known
from storebench.rules.rule import Finding, checked, failed, mendable, passed, rule, unchecked
from storebench.units import count_of, decimals, plain
from storebench.workloads.training.epochs import floor_percent, judged_au_percent
from storebench.workloads.training.rules.limits import limits_of
from storebench.workloads.training.scoring import doubt_of
from storebench.workloads.training.series import (
    MEASURED_RUNS,
    SERIES_RUNS,
    WARM_UP,
    gap_and_length_s,
    probes,
    runs_in,
    runs_needed,
)

_ONE_COMMAND = f"Run the series again with --sb-runs={SERIES_RUNS}."


@rule("au-floor", {"2.0": "2.1, 4", "3.0": "3.3.2"}, essential=True, is_telling=True)
def au_floor(attempt: Attempt) -> Finding:
    """Each measured run's mean AU meets the model's floor, or 90% if the model has none. The
    warm-up run is not judged."""
    runs = runs_in(attempt, MEASURED)
    figures = known(map(judged_au_percent, runs))
    if not figures:
        return unchecked("no AU is on record; it needs a finished run of two or more steps")
    published = limits_of(attempt.spec.edition).models.get(attempt.spec.model)
    floor = published.au_floor_percent if published else floor_percent(attempt.lead)
    # In a series that is still short, the first run is to become the warm-up.
    spared = runs_needed(attempt.lead) - MEASURED_RUNS if attempt.missing else 0
    is_final = min(figures[spared:], default=floor) < floor
    if is_final:
        runs, figures = runs[spared:], figures[spared:]
    lowest = min(figures)
    stamp = runs[figures.index(lowest)].stamp
    which = f"run {stamp}, the lowest," if runs[1:] or (is_final and spared) else "the run"
    message = f"{which} has an AU of {lowest:.2f}%; the floor is {plain(floor)}%"
    advice = "Lower --sb-ranks=; --sb-find-max finds the most that hold it."
    finding = checked(lowest >= floor, message, advice if attempt.spec.ranks > 1 else "")
    return finding if is_final else mendable(finding, attempt)


@rule(
    "run-count",
    {"2.0": "3, 6.6", "3.0": "2.1.17"},
    essential=True,
    reason="Of a longer series, the last six runs count. The official tool's 2.0 results have "
    "five, because their warm-up was not published.",
)
def run_count(attempt: Attempt) -> Finding:
    """A result has one warm-up run, which is not scored, and then 5 measured runs."""
    done = sum(not run.failed for run in runs_in(attempt, WARM_UP, MEASURED))
    needed = runs_needed(attempt.lead)
    if done >= needed:
        warm_up = "a warm-up" if done == SERIES_RUNS else "an unpublished warm-up"
        return passed(f"{warm_up}, then {len(runs_in(attempt, MEASURED))} measured runs")
    if probes(attempt):
        advice = f"Use --sb-ranks={attempt.spec.ranks} --sb-runs={needed} for a rated result."
        return unchecked("a search runs each count once", advice)
    return unchecked(
        f"{done} of {needed} runs so far", f"Use --sb-runs={needed - done} for the rest."
    )


@rule(
    "run-gaps",
    {"2.0": "6.8", "3.0": "2.1.18"},
    essential=True,
    reason="A pause of over six hours, if it is also longer than a run, starts a new series "
    "instead.",
)
def run_gaps(attempt: Attempt) -> Finding | None:
    """The runs are consecutive: none overlap, and each gap is shorter than the run before it."""
    runs = runs_in(attempt, WARM_UP, MEASURED)
    if len(runs) < 2:
        return None
    times_s = known(gap_and_length_s(*pair) for pair in pairwise(runs))
    if not times_s:
        return unchecked("the records do not say when the runs began and ended")
    if min(times_s)[0] < 0:
        return failed("the runs overlap, or their clocks differ", _ONE_COMMAND)
    gap_s, length_s = max(times_s, key=lambda pair: pair[0] - pair[1])
    message = f"at worst a gap of {decimals(gap_s, 1)} s after a run of {decimals(length_s, 1)} s"
    return checked(gap_s < length_s, message, _ONE_COMMAND)


@rule(
    "seeds",
    {"2.0": "6.3, 6.6"},
    reason="storebench draws a new seed for each run unless you set `train.seed`.",
)
def seeds(attempt: Attempt) -> Finding | None:
    """Each run shuffles with a seed of its own."""
    runs = runs_in(attempt, WARM_UP, MEASURED)
    if len(runs) < 2:
        return None
    used = known(run.fact("seed") for run in runs)
    if not used:
        return unchecked("the runs' seeds are not on record")
    message = f"{count_of(len(set(used)), 'seed')} in {len(runs)} runs"
    return checked(len(set(used)) == len(runs), message, "Leave out train.seed.")


@rule("replication", {"2.0": "6.7"})
def replication(attempt: Attempt) -> Finding | None:
    """Repeating the result must come within 5% of it in at most 5 tries. One result cannot show
    that, so this rule is always left unchecked."""
    if not runs_in(attempt, WARM_UP):
        return None
    return unchecked("one result cannot show that another comes within 5% of it")


@rule("largest-count", {"2.0": "8, 9"})
def largest_count(attempt: Attempt) -> Finding:
    """The number of accelerators is the largest that holds the AU floor. Only a search with
    `--sb-find-max` can show that."""
    above = [run for run in probes(attempt) if run.spec.ranks > attempt.spec.ranks]
    if above and (why := doubt_of(attempt.lead)):
        return unchecked(why)
    if above and not attempt.failures:
        return passed(f"{above[0].spec.ranks} accelerators fell below the floor")
    return unchecked("no larger count was tried", "--sb-find-max searches for the largest.")
