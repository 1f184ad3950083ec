import re

import pytest
from msgspec.structs import replace

from edited_runs import report_of, with_spec
from storebench.reports.html.sweep_card import MOST_CURVES, sweep_card
from storebench.reports.sweeps import advice, curves
from storebench.reports.sweeps.gather import PointReading, Surface, Sweep, sweeps_of
from storebench.reports.sweeps.terminal import sweep_lines
from storebench.results.metrics import Metric
from storebench.results.reader import read_results
from storebench.results.run import Score
from storebench.results.spec import Spec, SweepPoint


def surface(scores, better="higher", axes=("streams",), label="Rate"):
    """`scores` maps a value, or a tuple of them, to the scores of its runs. None is a failure."""
    metric, readings = Metric(label=label, unit="GiB/s", better=better), []
    for key, runs in scores.items():
        values = dict(zip(axes, key if isinstance(key, tuple) else (key,), strict=True))
        each = runs if isinstance(runs, list) else [runs] * (runs is not None)
        reading = PointReading(
            values=values,
            texts={axis: str(value) for axis, value in values.items()},
            runs=tuple(Score(metric, score) for score in each),
            error="it broke" if runs is None else None,
            latencies={99: [Score(metric, 1.0)]},
        )
        readings.append(reading)
    return Surface(name=label, metric=metric, axes=axes, readings=tuple(readings))


def sweep(*surfaces):
    first = surfaces[0].readings[0]
    point = SweepPoint(id="a", grid="b", number=1, points=9, values=first.values, texts=first.texts)
    spec = Spec(workload="w", model="m", ranks=1)
    facts = {"failures": {}, "doubts": [], "absent": 0, "most_runs": 1, "ranks": 1}
    return Sweep(spec=spec, point=point, surfaces=surfaces, **facts)


@pytest.mark.parametrize(
    ("scores", "better", "best", "knee", "improving"),
    [
        ({1: 1, 2: 2, 4: 3.7, 8: 4, 16: 3.9}, "higher", 8, 4, False),
        ({16: 4, 4: 3.7, 1: 1, 2: 2}, "higher", 16, 4, False),
        ({1: 0.899, 2: 0.9, 4: 1.0, 8: 0.5}, "higher", 4, 2, False),
        ({1: 1, 2: 2, 4: 4}, "higher", 4, 4, True),
        ({14: 14, 15: 15, 16: 16}, "higher", 16, 15, True),
        ({1: 9, 2: 1.11, 4: 1.1, 8: 1, 16: 3}, "lower", 8, 4, False),
        ({1: 4, 2: 2, 4: 1}, "lower", 4, 4, True),
        ({1: 0.195, 2: 0.215}, "higher", 2, 1, False),
        ({1: [0.2, 1.0], 2: [0.1, 1.5]}, "higher", 2, 2, False),
        ({1: 1, 2: 2, 4: None}, "higher", 2, 2, False),
        ({0: 0, 1: 0}, "higher", 0, 0, False),
        ({False: 1, True: 2}, "higher", True, None, False),
        ({"all": 1, "none": 2}, "higher", "none", None, False),
        ({4096: 1, "unbounded": 2}, "higher", "unbounded", None, False),
        ({1: None, 2: None}, "higher", None, None, False),
    ],
)
def test_the_knee_is_the_smallest_number_near_the_best(scores, better, best, knee, improving):
    (curve,) = curves.slices(surface(scores, better), "streams")
    found = [reading and reading.values["streams"] for reading in (curve.best, curve.knee)]
    assert (*found, curve.is_still_improving) == (best, knee, improving)
    assert ("at the end" in advice.conclusion(surface(scores, better))) == improving


@pytest.mark.parametrize(
    ("scores", "better", "clear"),
    [
        ({1: [1, 1.01, 0.99], 2: [1.3, 1.31, 1.29]}, "higher", True),
        ({1: [1, 1.01, 0.99], 2: [1.3, 1.31, 1.29]}, "lower", True),
        ({1: [0.5, 1.5, 1], 2: [0.7, 1.9, 1.3]}, "higher", False),
        ({1: 1, 2: 1.03}, "higher", False),
        ({1: 1, 2: 2}, "higher", True),
    ],
)
def test_a_best_within_the_noise_is_not_called_clear(scores, better, clear):
    assert ("not clearly better" not in advice.conclusion(surface(scores, better))) == clear


@pytest.mark.parametrize(("prefetch", "is_capped"), [(4, True), (64, False)])
def test_no_higher_depth_is_advised_where_it_is_capped(training_results, prefetch, is_capped):
    axis, runs = "reader.queue_depth", []
    for number, run in enumerate(read_results([training_results]).runs[-2:], start=1):
        depth = {axis: 32 if number == 2 else 2}
        given = {"reader.read_threads": 2, "reader.batch_size": 2, "reader.prefetch_size": prefetch}
        texts = {axis: str(depth[axis])}
        point = SweepPoint(id="a", grid="b", number=number, points=2, values=depth, texts=texts)
        runs.append(with_spec(run, parameters=run.spec.parameters | given | depth, sweep=point))
    (swept,) = sweeps_of(report_of(*runs))
    found = swept.surfaces[0]
    rising = [
        replace(reading, runs=(Score(found.metric, score),), is_flawed=False)
        for score, reading in zip((1, 4), found.readings, strict=True)
    ]
    said = advice.conclusion(replace(found, readings=tuple(rising)))
    assert (f"caps {axis}" in said, f"try higher {axis}" in said) == (is_capped, not is_capped)


def test_one_point_is_proposed_if_it_suits_every_metric_that_moves():
    write = surface({1: 1, 2: 3.8, 4: 4, 8: 4}, label="Write")
    read = surface({1: 1, 2: 1, 4: 2, 8: 2}, label="Read")
    flat = surface({1: 1, 2: 1, 4: 0.95, 8: 1}, label="Flat")
    assert advice.options(sweep(write, read, flat)) == ["--sb-param=streams=4 (for Write and Read)"]
    against = surface({1: 2, 2: 1, 4: 1, 8: 1}, label="Wait")
    assert advice.options(sweep(read, against)) == [
        "--sb-param=streams=4 (for Read)",
        "--sb-param=streams=1 (for Wait)",
    ]
    assert "any other point" in advice.options(sweep(flat))[0]


def test_proposed_options_are_quoted_and_never_null_storage():
    places = surface({"null://": 9, "/my disk": 2, "/slow": 1}, axes=("storage",))
    assert advice.options(sweep(places)) == ["'--sb-storage=/my disk' (for Rate)"]


def test_a_page_draws_every_curve_or_says_how_many_it_leaves_out():
    grid = {(a, b): float(a + b) for a in range(1, 4) for b in range(1, 26)} | {(2, 2): None}
    (section, points) = sweep_card(sweep(surface(grid, axes=("a", "<b>")))).sections
    heat, *charts = section.charts
    assert heat.svg.count("<rect") == 75
    assert "2, 2: failed" in heat.svg
    along_a = [chart for chart in charts if chart.title == "Rate by a"]
    assert sum(len(chart.legend) for chart in along_a) == MOST_CURVES
    assert any(f"Of the 25 curves along a, the {MOST_CURVES}" in text for text in section.text)
    (along_b,) = [chart for chart in charts if chart.title == "Rate by <b>"]
    assert (along_b.svg.count('r="3.5"'), along_b.svg.count(">failed<")) == (74, 1)
    assert "<b>" not in heat.svg + along_b.svg
    assert len(points.folded[0][1].rows) == 75


def test_small_rates_are_tabled_in_a_fitting_unit():
    text = "\n".join(sweep_lines(sweep(surface({1: 8e-05, 2: 4e-05}))))
    assert "Rate (KiB/s)" in text
    assert "83.89" in text
    assert "e-0" not in text


def trade(rates, qualities, floor=0.0, axes=("effort",)):
    rate, quality = surface(rates, axes=axes), surface(qualities, axes=axes, label="Quality")
    flawed = [(reading.score or 1) < floor for reading in quality.readings]
    rate, quality = (
        replace(
            each,
            readings=[replace(r, is_flawed=f) for r, f in zip(each.readings, flawed, strict=True)],
        )
        for each in (rate, quality)
    )
    return sweep(rate, replace(quality, against=rate))


@pytest.mark.parametrize(("floor", "effort"), [(0, 2), (0.9, 4), (0.99, 8), (1.1, None)])
def test_a_trade_gets_one_proposal_that_breaks_no_rule(floor, effort):
    swept = trade({1: 8, 2: 4, 4: 2, 8: 1}, {1: 0.5, 2: 0.895, 4: 0.95, 8: 0.99}, floor)
    wanted = f"--sb-param=effort={effort} (for Rate, with Quality within 10% of its best)"
    assert advice.options(swept) == [wanted] * bool(effort)
    assert any("none is proposed" in text for text in advice.warnings(swept)) == (not effort)
    assert ("breaks a rule" in advice.conclusion(swept.surfaces[0])) == (0 < floor < 1)


def test_a_metric_of_another_phase_keeps_to_the_points_that_a_trade_allows():
    rates = {(1, 1): 9, (1, 2): 8, (2, 1): 5, (2, 2): 4}
    qualities = {(1, 1): 0.5, (1, 2): 0.6, (2, 1): 0.7, (2, 2): 0.95}
    build = surface({1: 1, 2: 5}, "lower", axes=("degree",), label="Build")
    swept = sweep(build, *trade(rates, qualities, axes=("degree", "effort")).surfaces)
    (proposal,) = advice.options(swept)
    assert proposal.startswith("--sb-param=degree=2 --sb-param=effort=2 (for Build and Rate,")


def test_a_trade_is_drawn_with_a_line_for_each_value_of_the_other_axis():
    rates = {(1, 1): 4, (1, 2): 8, (2, 1): 2, (2, 2): 4, (3, 1): 1, (3, 2): None}
    qualities = {key: rate and 0.3 * key[0] for key, rate in rates.items()}
    swept = trade(rates, qualities, floor=0.5, axes=("effort", "clients"))
    chart = sweep_card(swept).sections[0].charts[1]
    assert chart.title == "Quality against Rate, along effort (no figure for 1 point)"
    assert chart.legend == ("clients=1", "clients=2")
    first, _ = re.findall('<polyline points="(.*?)"', chart.svg)
    across, down = zip(*(map(float, spot.split(",")) for spot in first.split()), strict=True)
    assert across[0] > across[1] > across[2]
    assert down[0] > down[1] > down[2]
    assert chart.svg.count(">1 !<") == 2
    assert ["2", "2", "4.00", "0.60"] in [line.split() for line in sweep_lines(swept)]
