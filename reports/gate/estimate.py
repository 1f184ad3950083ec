"""The change between two sets of runs: a moderated t interval on trimmed means of logarithms.

The t is moderated as in Smyth (2004): an assumed spread is pooled with the one that the runs show.
"""

import math
import operator
from collections.abc import Sequence
from statistics import NormalDist, fmean

from msgspec import Struct

from storebench.results.run import Score

ERROR_RATE = 0.05
"""One-sided, and shared between the metrics that are tested together."""
RUN_SPREAD = 0.03
"""The spread between runs that is assumed until runs show their own."""
RUN_SHARE = 0.75
"""Or this share of the spread between samples, if that is more: a noisy system drifts too."""
SAMPLE_SPREAD = 0.04
"""Assumed for a run with a single sample."""
PRIOR_DEGREES = 6
"""How many degrees of freedom those assumptions weigh."""
TRIM = 0.2
PAIR_TRIM = 0.3
"""Bursts of other work that hit one run of a pair make long tails on both sides."""
_LEAST = 1e-9  # Zero has no logarithm.


class Estimate(Struct, frozen=True):
    """In natural logarithms."""

    old: float
    new: float
    margin: float


def logarithm(value: float) -> float:
    return math.log(max(value, _LEAST))


def samples_of(scores: Sequence[Score]) -> list[Sequence[float]]:
    """A score with no samples is a sample itself."""
    return [score.samples or (score.value or 0,) for score in scores]


def estimate(
    old: Sequence[Sequence[float]], new: Sequence[Sequence[float]], metrics: int = 1
) -> Estimate:
    """Each side holds the samples of each of its runs."""
    sides = [[_centre(samples) for samples in side] for side in (old, new)]
    centres = [[centre for centre, _ in side] for side in sides]
    counts = [len(samples) for side in (old, new) for samples in side]
    errors = [error for side in sides for _, error in side]
    within = fmean(error * (count - 1) for error, count in zip(errors, counts, strict=True))
    assumed = max(RUN_SPREAD**2, RUN_SHARE**2 * within) + fmean(errors)
    squares = sum(map(_squares, centres))
    degrees = PRIOR_DEGREES + len(old) + len(new) - 2
    per_run = (PRIOR_DEGREES * assumed + squares) / degrees
    error = math.sqrt(per_run * (1 / len(old) + 1 / len(new)))
    margin = t_quantile(1 - ERROR_RATE / metrics, degrees) * error
    return Estimate(fmean(centres[0]), fmean(centres[1]), margin)


def estimate_pairs(
    old: Sequence[Sequence[float]], new: Sequence[Sequence[float]], metrics: int = 1
) -> Estimate:
    """`old[n]` and `new[n]` are a pair. One pair shows no spread, so it is treated as unpaired."""
    if len(old) < 2:
        return estimate(old, new, metrics)
    was, now = ([_centre(samples)[0] for samples in side] for side in (old, new))
    cut = int(len(old) * PAIR_TRIM) if len(old) >= 10 else len(old) // 5
    shift, variance = _trimmed(sorted(map(operator.sub, now, was)), cut)
    margin = t_quantile(1 - ERROR_RATE / metrics, len(old) - 2 * cut - 1) * math.sqrt(variance)
    base, _ = _trimmed(sorted(was), cut)
    return Estimate(base, base + shift, margin)


def _centre(samples: Sequence[float]) -> tuple[float, float]:
    """The trimmed mean and its variance (Yuen). From four samples up, the first is dropped."""
    logs = sorted(map(logarithm, samples[1:] if len(samples) > 3 else samples))
    count = len(logs)
    if count == 1:
        return logs[0], SAMPLE_SPREAD**2
    cut = max(int(count * TRIM), int(count > 2))
    if count == 3:  # The median, whose spread is taken from its nearer neighbour.
        return logs[1], min(logs[1] - logs[0], logs[2] - logs[1]) ** 2
    return _trimmed(logs, cut)


def _trimmed(ordered: list[float], cut: int) -> tuple[float, float]:
    kept = ordered[cut : len(ordered) - cut]
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    return fmean(kept), _squares(winsorized) / (len(kept) * (len(kept) - 1))


def _squares(values: Sequence[float]) -> float:
    mean = fmean(values)
    return sum((value - mean) ** 2 for value in values)


def t_quantile(probability: float, degrees: int) -> float:
    """Student's t by Fisher's expansion (Abramowitz and Stegun 26.7.5), or exactly for few."""
    if degrees == 1:
        return math.tan(math.pi * (probability - 0.5))
    if degrees == 2:
        return (2 * probability - 1) / math.sqrt(2 * probability * (1 - probability))
    z = NormalDist().inv_cdf(probability)
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return float(sum(term / degrees**power for power, term in enumerate(terms)))
