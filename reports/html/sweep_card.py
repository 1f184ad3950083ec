"""A sweep on the page: what it found, its charts, and every point."""

from collections.abc import Iterator

from storebench.reports.figures import counted, quantity
from storebench.reports.html.canvas import COLOURS, Chart
from storebench.reports.html.page import Card, Section, Tile
from storebench.reports.html.sweep_charts import curve_chart, heat_map, latency_chart, trade_chart
from storebench.reports.sweeps import advice, curves, grids
from storebench.reports.sweeps.gather import Surface, Sweep
from storebench.reports.tables import Table

MOST_CURVES = 3 * COLOURS
"""The most curves that are drawn along one axis of one metric."""
OPEN_ROWS = 16


def sweep_card(sweep: Sweep) -> Card:
    tiles = []
    for surface in sweep.surfaces:
        for best in curves.ranked(surface.readings, surface.metric)[:1]:
            value, _, unit = quantity(best.score or 0, surface.metric.unit).partition(" ")
            where = best.label + " (breaks a rule)" * best.is_flawed
            tiles.append(
                Tile(f"{surface.metric.label}, best at {where}", value, unit + counted(best.count))
            )
    listings = grids.listings(sweep)
    failures = Table(("Point", "Failure"), list(sweep.failures.items()))
    points = Section(
        "Points",
        tables=[*(table for table in listings if len(table.rows) <= OPEN_ROWS), failures],
        folded=[(f"All {len(t.rows)} points", t) for t in listings if len(t.rows) > OPEN_ROWS],
    )
    return Card(
        title=advice.title(sweep),
        subtitle=f"{advice.setting(sweep)} System {sweep.spec.system}, sweep {sweep.point.id}.",
        tiles=tiles,
        text=[*(f"Use {text}." for text in advice.options(sweep)), *advice.warnings(sweep)],
        sections=[*map(_section, sorted(sweep.surfaces, key=lambda s: not s.against)), points],
    )


def _section(surface: Surface) -> Section:
    text = [advice.conclusion(surface)]
    charts = [heat_map(surface)] if len(surface.axes) == 2 else []
    for axis in surface.axes:
        found = curves.slices(surface, axis)
        if len(found[0].readings) == 1 < len(surface.axes):
            continue  # Its one value is in the charts of the other axes.
        if len(found) > MOST_CURVES:
            text.append(
                f"Of the {len(found)} curves along {axis}, the {MOST_CURVES} with the best scores "
                "are drawn. The table below has every point."
            )
            peaks = curves.ranked(filter(None, (curve.best for curve in found)), surface.metric)
            kept = set(map(id, peaks[:MOST_CURVES]))
            found = [curve for curve in found if id(curve.best) in kept]
        charts += _charts(surface, found)
    if any(curve.knee for axis in surface.axes for curve in curves.slices(surface, axis)):
        text.append(
            f"A ring marks the knee: the smallest value within {curves.NEAR:.0%} of the best."
            + " A thin line spans the runs." * any(r.spread for r in surface.readings)
        )
    if surface.against and any(reading.is_flawed for reading in surface.readings):
        text.append("A ! marks a point that breaks a rule.")
    return Section(surface.metric.label, text, charts)


def _charts(surface: Surface, found: list[curves.Slice]) -> Iterator[Chart]:
    """No two curves in a chart share a colour."""
    for start in range(0, len(found), COLOURS):
        series = {_held(curve): curve for curve in found[start : start + COLOURS]}
        yield from filter(None, [trade_chart(surface, series)])
        yield curve_chart(surface, series)
        yield from filter(None, [latency_chart(surface, series)])


def _held(curve: curves.Slice) -> str:
    texts = curve.readings[0].texts
    return ", ".join(f"{axis.rpartition('.')[2]}={texts[axis]}" for axis in curve.held)
