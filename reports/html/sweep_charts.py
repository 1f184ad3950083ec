"""The charts of a sweep: curves, one figure against another, and a heat map."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from storebench.reports.figures import counted, number
from storebench.reports.html import canvas
from storebench.reports.html.canvas import BOTTOM, COLOURS, HEIGHT, LEFT, RIGHT, TOP, Chart, words
from storebench.reports.sweeps import curves, grids
from storebench.reports.sweeps.curves import Slice
from storebench.reports.sweeps.gather import PointReading, Surface
from storebench.units import count_of, fitting_unit

_LETTER_WIDTH = 6.2
_MOST_LABELS = 12


class _Pair(NamedTuple):
    x: float
    y: float
    tip: str


def curve_chart(surface: Surface, series: Mapping[str, Slice]) -> Chart:
    """The values are evenly spaced, since people double them. A ring marks each knee."""
    axis, (factor, label) = next(iter(series.values())).axis, grids.scaled(surface)
    texts = curves.axis_texts(surface, axis)
    step = (RIGHT - LEFT) / len(texts)
    x = {text: round(LEFT + step * (place + 0.5), 1) for place, text in enumerate(texts)}
    every = [
        s * factor for c in series.values() for r in c.readings for s in r.scores if not r.error
    ]
    y = canvas.scale_of(min([0, *every]), max([0, *every]), BOTTOM, TOP)
    marks = [canvas.y_axis(y, label), *_labels(x, step, BOTTOM + 16)]
    for colour, curve in enumerate(series.values()):
        marks.append(f'<g class="s{colour % COLOURS}">')
        spots, knee = [], curve.knee
        for reading in curve.readings:
            at = x[reading.texts[axis]]
            if reading.score is None:
                marks.append(_gap(at, BOTTOM - 6 - 12 * colour, reading))
                continue
            spots.append((at, y.at(reading.score * factor)))
            low, high = (y.at(end(reading.scores) * factor) for end in (min, max))
            marks.append(f'<polyline class="thin" points="{at},{low} {at},{high}"/>')
            marks.append(_dot(spots[-1], f"{reading.label}: {grids.cell(reading, factor)}"))
            marks += [_ring(spots[-1])] * (reading is knee)
        marks += [_line(spots)] * curve.is_numeric + ["</g>"]
    return canvas.framed(f"{surface.metric.label} by {axis}", marks, axis, HEIGHT, _legend(series))


def latency_chart(surface: Surface, series: Mapping[str, Slice]) -> Chart | None:
    """Where the line turns upward, more load only makes requests wait."""
    factor, label = grids.scaled(surface)
    known = [r for curve in series.values() for r in curve.readings if r.score and r.latency_ms()]
    per_ms, unit = fitting_unit(max((r.latency_ms() or 0 for r in known), default=0), "ms")
    pairs = {}
    for reading in known:
        wait = (reading.latency_ms() or 0) * per_ms
        tip = (
            f"{grids.cell(reading, factor)}, {number(wait)} {unit}{counted(reading.latency_count)}"
        )
        pairs[id(reading)] = _Pair((reading.score or 0) * factor, wait, tip)
    labels = (label, f"{surface.latency_label} ({unit})")
    return _pair_chart(f"{surface.metric.label} against latency", labels, series, pairs)


def trade_chart(surface: Surface, series: Mapping[str, Slice]) -> Chart | None:
    """What a metric costs in the one that it is declared against."""
    if (other := surface.against) is None:
        return None
    (per_x, x_label), (per_y, y_label) = grids.scaled(other), grids.scaled(surface)
    pairs = {
        id(y): _Pair(
            x.score * per_x, y.score * per_y, f"{grids.cell(x, per_x)}, {grids.cell(y, per_y)}"
        )
        for x, y in zip(other.readings, surface.readings, strict=True)
        if x.score is not None and y.score is not None
    }
    title = f"{surface.metric.label} against {other.metric.label}"
    return _pair_chart(title, (x_label, y_label), series, pairs, is_trade=True)


def _pair_chart(
    title: str,
    labels: tuple[str, str],
    series: Mapping[str, Slice],
    pairs: Mapping[int, _Pair],
    is_trade: bool = False,
) -> Chart | None:
    """One figure against another. `pairs` has them by the id of each reading that has both."""
    known = [[r for r in curve.readings if id(r) in pairs] for curve in series.values()]
    every = [pairs[id(reading)] for readings in known for reading in readings]
    if len(every) < 2:
        return None
    axis, xs, ys = next(iter(series.values())).axis, [p.x for p in every], [p.y for p in every]
    x = canvas.scale_of(min(0, *xs), max(xs) * 1.05, LEFT, RIGHT)
    if is_trade:  # Small differences matter, and its line falls to the right, away from labels.
        y = canvas.scale_of(min(ys) if len(set(ys)) > 1 else min(0, *ys), max(ys), BOTTOM, TOP + 6)
    else:
        y = canvas.scale_of(0, max(ys) * 1.1, BOTTOM, TOP)
    shift, anchor = (4, "start") if is_trade else (-6, "end")
    marks = [canvas.y_axis(y, labels[1]), canvas.x_ticks(x, BOTTOM)]
    named: list[tuple[float, float]] = []
    for colour, (curve, readings) in enumerate(zip(series.values(), known, strict=True)):
        spots = [(x.at(pairs[id(r)].x), y.at(pairs[id(r)].y)) for r in readings]
        marks += [f'<g class="s{colour % COLOURS}">', *[_line(spots)] * curve.is_numeric]
        for (across, down), reading in zip(spots, readings, strict=True):
            marks.append(_dot((across, down), f"{reading.label}: {pairs[id(reading)].tip}"))
            if all(abs(across - a) > 30 or abs(down - d) > 11 for a, d in named):
                named.append((across, down))
                name = _end(reading.texts[axis], 12) + " !" * reading.is_flawed
                marks.append(words(across + shift, down - 4, name, anchor))
        marks.append("</g>")
    left_out = sum(len(curve.readings) for curve in series.values()) - len(every)
    title += f", along {axis}" + f" (no figure for {count_of(left_out, 'point')})" * bool(left_out)
    return canvas.framed(title, marks, labels[0], HEIGHT, _legend(series))


def heat_map(surface: Surface) -> Chart:
    """For two axes. The best cell is outlined."""
    down, across = (curves.axis_texts(surface, axis) for axis in surface.axes)
    (factor, label), order = grids.scaled(surface), curves.ranked(surface.readings, surface.metric)
    best, worst = (order[0].score or 0, order[-1].score or 0) if order else (0, 0)
    left, height = LEFT + 30, max(min(34, 400 / len(down)), 4)
    width, bottom = (RIGHT - left) / len(across), TOP + height * len(down)
    x = {text: left + width * (place + 0.5) for place, text in enumerate(across)}
    y = {text: TOP + height * (place + 0.5) for place, text in enumerate(down)}
    marks = [
        *_labels(x, width, bottom + 16),
        *(
            words(left - 6, y[text] + 4, _end(text, 11), "end")
            for text in down[:: math.ceil(13 / height)]
        ),
        canvas.upright(surface.axes[0].rpartition(".")[2], (TOP + bottom) / 2),
    ]
    found = {tuple(reading.texts.values()): reading for reading in surface.readings}
    for row, column in ((row, column) for row in down for column in across):
        reading = found.get((row, column))
        text, shade = grids.cell(reading, factor), 0.0
        if reading and reading.score is not None:
            shade = 0.08 + 0.57 * ((reading.score - worst) / (best - worst) if best != worst else 1)
        box = (x[column] - width / 2 + 1, y[row] - height / 2 + 1, width - 2, height - 2)
        colour = "s0 best" if order and reading is order[0] else "s0"
        marks.append(f'<g fill-opacity="{shade:.2f}">')
        marks += [canvas.rect(box, colour, f"{row}, {column}: {text}"), "</g>"]
        shown = next(
            (t for t in (text, text.partition(" ")[0]) if len(t) * _LETTER_WIDTH < width), ""
        )
        if shown and height >= 13:
            marks.append(f'<g class="inked">{words(x[column], y[row] + 4, shown)}</g>')
    title = f"{label} by {' and '.join(surface.axes)}; stronger is better"
    return canvas.framed(title, marks, surface.axes[1], round(bottom) + HEIGHT - BOTTOM)


def _labels(x: Mapping[str, float], step: float, down: float) -> list[str]:
    every = math.ceil(len(x) / _MOST_LABELS)
    room = max(int(step * every / _LETTER_WIDTH), 3)
    return [words(x[text], down, _end(text, room)) for text in list(x)[::every]]


def _end(text: str, length: int) -> str:
    """Paths and keys differ at their ends."""
    return canvas.shortened(text[::-1], length)[::-1]


def _legend(series: Mapping[str, Slice]) -> tuple[str, ...]:
    return tuple(filter(None, series))


def _line(spots: Sequence[tuple[float, float]]) -> str:
    points = " ".join(f"{x},{y}" for x, y in spots)
    return f'<polyline points="{points}"/>'


def _dot(spot: tuple[float, float], tip: str) -> str:
    return (
        f'<circle cx="{spot[0]}" cy="{spot[1]}" r="3.5"><title>{canvas.safe(tip)}</title></circle>'
    )


def _ring(spot: tuple[float, float]) -> str:
    return f'<circle class="ring" cx="{spot[0]}" cy="{spot[1]}" r="8"><title>knee</title></circle>'


def _gap(across: float, down: float, reading: PointReading) -> str:
    return f'<g class="gap">{words(across, down, "failed" if reading.error else "no score")}</g>'
