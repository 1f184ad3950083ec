"""A sweep's readings as tables. Every cell is plain text."""

from storebench.reports.figures import counted, number
from storebench.reports.sweeps import curves
from storebench.reports.sweeps.gather import PointReading, Surface, Sweep
from storebench.reports.tables import Table
from storebench.units import fitting_unit


def scaled(surface: Surface) -> tuple[float, str]:
    """The factor for its scores, and its label with the unit that they are then in."""
    largest = max((abs(reading.score or 0) for reading in surface.readings), default=0)
    factor, unit = fitting_unit(largest, surface.metric.unit)
    return factor, surface.metric.label + f" ({unit})" * bool(unit)


def cell(reading: PointReading | None, factor: float) -> str:
    if reading is None or reading.score is None:
        return "failed" if reading and reading.error else "-"
    share = reading.spread is not None and reading.score
    spread = f" ±{(reading.spread or 0) / abs(reading.score):.0%}" if share else ""
    value = reading.score * factor
    # A metric such as recall needs a third digit to tell its points apart.
    is_fine = isinstance(reading.runs[0].metric.against, str) and 0.1 <= abs(value) <= 1
    shown = f"{value:.3f}" if is_fine else number(value)
    return shown + spread + counted(reading.count) + " !" * reading.is_flawed


def listings(sweep: Sweep) -> list[Table]:
    """A row for each point, and a column for each metric that has the same axes."""
    alike: dict[tuple[str, ...], list[Surface]] = {}
    for surface in sweep.surfaces:
        alike.setdefault(surface.axes, []).append(surface)
    tables = []
    for axes, group in alike.items():
        factors, labels = zip(*map(scaled, group), strict=True)
        rows = [
            (*readings[0].texts.values(), *map(cell, readings, factors))
            for readings in zip(*map(curves.in_order, group), strict=True)
        ]
        tables.append(Table((*axes, *labels), rows))
    return tables


def matrix(surface: Surface) -> Table:
    """For two axes: the first runs down, and the second across."""
    down, across = (curves.axis_texts(surface, axis) for axis in surface.axes)
    factor, found = scaled(surface)[0], {tuple(r.texts.values()): r for r in surface.readings}
    rows = [(row, *(cell(found.get((row, column)), factor) for column in across)) for row in down]
    return Table((surface.axes[0], *across), rows)
