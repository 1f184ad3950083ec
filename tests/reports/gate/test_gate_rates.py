"""The gate's error rates on simulated runs. `pytest -s` prints them.

docs/explanation/gate-method.md gives the worst of each column, for baselines of 1 and of 5 runs:

    Samples a run   False alarms   Slowdowns caught
    10              1.4%, 0.7%     98.1%, 98.7%
    5               3.6%, 2.1%     96.2%, 98.9%
    1               0.0%, 0.2%     99.1%, 100%
"""

import math
import random
from statistics import harmonic_mean

import pytest

from storebench.reports.gate.decision import decide
from storebench.reports.gate.estimate import t_quantile
from storebench.results.metrics import Metric
from storebench.results.run import Score

RATE = Metric(label="Rate", better="higher")
TRIALS = 1000


def score(*samples, metric=RATE):
    return Score(metric, harmonic_mean(samples), samples)


def noisy(rng, speed, count):
    level = speed * math.exp(rng.gauss(0, 0.03))
    samples = [level * math.exp(rng.gauss(0, 0.05 if count > 1 else 0.02)) for _ in range(count)]
    if count > 1:
        samples = [x / rng.uniform(1.5, 3) if rng.random() < 0.03 else x for x in samples]
        samples[0] *= 0.7
    return score(*samples)


def fails(rng, speed, runs, count):
    """Two metrics are gated, and only the first is slowed."""
    return any(
        decide([noisy(rng, 1, count) for _ in range(runs)], [noisy(rng, x, count)], 0.1, 2).failed
        for x in (speed, 1)
    )


@pytest.mark.parametrize("count", [10, 5, 1])
@pytest.mark.parametrize("runs", [1, 5])
def test_false_alarms_are_rare_and_slowdowns_are_caught(runs, count):
    rng = random.Random(0)
    alarms, caught = (sum(fails(rng, x, runs, count) for _ in range(TRIALS)) for x in (1, 0.75))
    print(f"baseline of {runs}, {count} samples: {alarms} false alarms, {caught} caught")
    assert alarms <= TRIALS / 20
    assert caught >= TRIALS * 19 / 20


@pytest.mark.parametrize(
    ("better", "new", "outcome"),
    [
        ("higher", 0.5, "regressed"),
        ("higher", 2, "improved"),
        ("lower", 2, "regressed"),
        ("lower", 0.5, "improved"),
        ("higher", 1, "unchanged"),
    ],
)
def test_one_sample_on_each_side_shows_a_gross_change(better, new, outcome):
    metric = Metric(label="Figure", better=better)
    check = decide([score(1, metric=metric)], [score(new, metric=metric)], 0.1, 2)
    assert (check.outcome, check.failed) == (outcome, outcome == "regressed")
    assert check.change == pytest.approx(new - 1)
    assert check.interval[0] < check.change < check.interval[1]


def test_a_stall_that_trimming_hides_still_fails():
    check = decide([score(*[1] * 10)], [score(*[1] * 9, 0.05)], 0.1, 2)
    assert (check.outcome, check.failed) == ("inconclusive", True)


def test_noise_does_not_excuse_a_large_loss():
    check = decide([score(0.5, 2)], [score(0.3, 1.2)], 0.1, 2)
    assert (check.outcome, check.failed) == ("inconclusive", True)


def test_quantiles_agree_with_the_tables():
    assert t_quantile(0.975, 6) == pytest.approx(2.447, abs=0.002)
    assert t_quantile(0.995, 10) == pytest.approx(3.169, abs=0.002)


@pytest.mark.parametrize("tolerance", [0.1, 0.5, 0.95])
@pytest.mark.parametrize("spread", [1, 3])
def test_a_large_gain_is_never_unchanged(tolerance, spread):
    old, new = ([score(x / spread, x * spread)] for x in (1, 1.85))
    assert decide(old, new, tolerance, 2).outcome == ("inconclusive" if spread > 1 else "improved")
