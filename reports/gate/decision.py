"""From one metric's old and new scores to an outcome."""

import math
from collections.abc import Sequence
from statistics import fmean

from storebench.reports.figures import total_count
from storebench.reports.gate.checks import Check, GateOutcome
from storebench.reports.gate.estimate import estimate, estimate_pairs, logarithm, samples_of
from storebench.results.run import Score
from storebench.units import plain

STALL_FACTOR = 1.5
"""How far past its tolerance a few slow samples may drag the score before that fails."""
NOTABLE_GAIN = 0.1
"""A gain of this much counts as `improved`, however wide the tolerance for losses is."""


def decide(
    old: Sequence[Score], new: Sequence[Score], tolerance: float, metrics: int, paired: bool = False
) -> Check:
    """`metrics` is how many are tested together. Every score must have a value."""
    metric = new[0].metric
    found = (estimate_pairs if paired else estimate)(samples_of(old), samples_of(new), metrics)
    worse = -1 if metric.better == "higher" else 1
    limit = worse * logarithm(1 + worse * tolerance)
    gain_limit = math.log1p(min(tolerance, NOTABLE_GAIN))
    shift = found.new - found.old
    loss, score_loss = worse * shift, worse * (_mean_score(new) - _mean_score(old))
    change = math.expm1(shift)
    low, high = math.expm1(shift - found.margin), math.expm1(shift + found.margin)
    message = (
        f"{metric.label} changed by {change:+.1%} ({low:+.1%} to {high:+.1%}), "
        f"and the tolerance is {plain(tolerance * 100)}%."
    )
    outcome: GateOutcome = "unchanged"
    failed = False
    if loss > max(limit, found.margin):
        outcome, failed = "regressed", True
    elif score_loss > limit + math.log(STALL_FACTOR) and loss <= limit:
        outcome, failed = "inconclusive", True
        whole = math.expm1(worse * score_loss)
        message += f" A few slow samples moved the score itself by {whole:+.1%}. Run it again."
    elif -loss > max(gain_limit, found.margin):
        outcome = "improved"
    elif loss > limit or -loss > gain_limit or loss + found.margin > 2 * limit:
        outcome, failed = "inconclusive", loss > 2 * limit
        more = "pairs" if paired else "runs to both sides"
        message += f" The noise is too large to tell. Add {more} (--sb-runs)."
    return Check(
        outcome=outcome,
        failed=failed,
        message=message,
        unit=metric.unit,
        baseline=math.exp(found.old),
        value=math.exp(found.new),
        change=change,
        interval=(low, high),
        tolerance=tolerance,
        baseline_runs=len(old),
        runs=len(new),
        ratio=change + 1,
        ratio_interval=(low + 1, high + 1),
        pairs=len(new) * paired,
        count=total_count(new),
        baseline_count=total_count(old),
    )


def _mean_score(scores: Sequence[Score]) -> float:
    return fmean(logarithm(score.value or 0) for score in scores)
