"""A sweep in words: what each metric shows, what to doubt, and the options to use."""

import shlex
from collections.abc import Collection, Iterator, Sequence

from storebench.reports.figures import counted, quantity
from storebench.reports.sweeps import curves
from storebench.reports.sweeps.gather import PointReading, Surface, Sweep
from storebench.results.spec import NULL_STORAGE
from storebench.units import count_of, plain

NAMED_FAILURES = 3


def title(sweep: Sweep) -> str:
    spec = sweep.spec
    ranks = f", {count_of(sweep.ranks, 'rank')}" if sweep.ranks else ""
    named = f", {spec.accelerator}" if spec.sources.get("accelerator") == "user" else ""
    return f"Sweep of {spec.workload} {spec.model}{ranks}{named}"


def setting(sweep: Sweep) -> str:
    spec, runs = sweep.spec, sweep.most_runs
    size = f"a trial at scale {plain(spec.scale)}" if spec.scale < 1 else "at full size"
    repeats = f"the mean of up to {runs} runs, ± their spread" if runs > 1 else "one run each"
    place = "" if "storage" in sweep.point.values else f" on {spec.storage}"
    return f"{count_of(sweep.point.points, 'point')}{place}, {size}; {repeats}."


def conclusion(surface: Surface) -> str:
    metric, order = surface.metric, curves.ranked(surface.readings, surface.metric)
    if not order:
        return f"{metric.label}: no point has a score."
    best, near = order[0], curves.near_best(order, metric)
    score = quantity(best.score or 0, metric.unit) + counted(best.count)
    said = [f"{metric.label}: best {score} at {best.label}"]
    has_sound = not all(reading.is_flawed for reading in order)
    said[0] += ", which breaks a rule" * (best.is_flawed and has_sound)
    used = [axis for axis in surface.axes if axis not in surface.unused]
    if not used:
        return f"{said[0]}, but its phase does not use {' or '.join(surface.axes)}."
    through_best = [
        curve
        for axis in used
        for curve in curves.slices(surface, axis)
        if any(reading is best for reading in curve.readings)
    ]
    if len(near) == len(order) > 1:
        said.append(f"every point is within {curves.NEAR:.0%} of that")
    elif len(surface.axes) == 1 and (knee := through_best[0].knee):
        is_news = knee.is_flawed and has_sound and knee is not best
        said.append(f"knee at {knee.label}" + ", which breaks a rule" * is_news)
    if curves.is_clear(order, metric) is False:
        said.append(f"not clearly better than at {order[1].label}")
    verb = "rising" if metric.better == "higher" else "falling"
    if open_ends := [curve.axis for curve in through_best if curve.is_still_improving]:
        is_barred = has_sound and (best.is_flawed or surface.against is not None)
        capped = " and ".join(axis for axis in open_ends if axis in best.capped_axes)
        free = " and ".join(axis for axis in open_ends if axis not in best.capped_axes)
        further = f", so try higher {free}" if free and not is_barred else ""
        cap = f", but another setting caps {capped} there" if capped else ""
        said.append(f"still {verb} at the end{further}{cap}")
    return "; ".join(said) + "."


def options(sweep: Sweep) -> list[str]:
    """The options of one point that is near the best on every metric, or else one for each metric.

    A metric that is near its best at every point does not affect the choice.
    """
    near, moved, kept = [], [], _kept_by_trades(sweep)
    for surface in (surface for surface in sweep.surfaces if not surface.against):
        real = _real(surface)
        sound = _among(_sound(real) or real, kept)
        if (found := curves.near_best(sound, surface.metric)) and surface.axes != surface.unused:
            near.append((surface, found))
            moved += near[-1:] * (len(found) < len(real))
    if not moved:
        others = f"or any other point: none is {curves.NEAR:.0%} worse"
        several = [(surface, found) for surface, found in near if len(found) > 1]
        return [f"{_cheapest(*each, each[0].unused)} ({others})" for each in several[:1]]
    widest, candidates = max(moved, key=lambda each: len(each[0].axes))
    for surface, found in moved:
        used = [axis for axis in surface.axes if axis not in surface.unused]
        good = {tuple(reading.texts[axis] for axis in used) for reading in found}
        candidates = [r for r in candidates if tuple(map(r.texts.get, used)) in good]
    unused = set.intersection(*(set(surface.unused) for surface, _ in moved))
    wishes: dict[str, list[str]] = {}
    for surface, found in moved:
        choice = (widest, candidates, unused) if candidates else (surface, found, surface.unused)
        wishes.setdefault(_cheapest(*choice), []).append(surface.metric.label)
    held = "".join(
        f", with {surface.metric.label} within {curves.NEAR:.0%} of its best"
        for surface in sweep.trades
    )
    return [f"{words} (for {' and '.join(labels)}{held})" for words, labels in wishes.items()]


def _kept_by_trades(sweep: Sweep) -> list[PointReading] | None:
    """The points near the best of each metric that has `against`. Only these may be proposed."""
    kept = None
    for surface in sweep.trades:
        kept = curves.near_best(_among(_sound(_real(surface)), kept), surface.metric)
    return kept


def _among(readings: list[PointReading], kept: list[PointReading] | None) -> list[PointReading]:
    """Phases differ in their axes, so points match on those that both have."""
    if not (kept and readings):
        return readings if kept is None else []
    axes = [axis for axis in kept[0].texts if axis in readings[0].texts]
    allowed = {tuple(map(reading.texts.get, axes)) for reading in kept}
    return [reading for reading in readings if tuple(map(reading.texts.get, axes)) in allowed]


def _real(surface: Surface) -> list[PointReading]:
    return [r for r in surface.readings if r.values.get("storage") != NULL_STORAGE]


def _sound(readings: list[PointReading]) -> list[PointReading]:
    return [r for r in readings if not (r.is_flawed or r.score is None)]


def _cheapest(surface: Surface, candidates: Sequence[PointReading], unused: Collection[str]) -> str:
    """The options of the point whose numbers come first on their axes."""
    places = {
        axis: {text: place for place, text in enumerate(curves.axis_texts(surface, axis))}
        for axis in surface.axes
        if all(curves.is_number(reading.values[axis]) for reading in surface.readings)
    }
    chosen = min(candidates, key=lambda r: sum(places[axis][r.texts[axis]] for axis in places))
    return " ".join(_option(axis, chosen) for axis in surface.axes if axis not in unused)


def _option(axis: str, chosen: PointReading) -> str:
    if axis == "direct":
        return "--sb-direct" if chosen.values[axis] else "without --sb-direct"
    text = chosen.texts[axis]
    is_option = axis in ("ranks", "storage")
    return shlex.quote(f"--sb-{axis}={text}" if is_option else f"--sb-param={axis}={text}")


def warnings(sweep: Sweep) -> Iterator[str]:
    for label, error in list(sweep.failures.items())[:NAMED_FAILURES]:
        yield f"At {label}, {error}"
    if (more := len(sweep.failures) - NAMED_FAILURES) > 0:
        yield f"{count_of(more, 'more point')} failed."
    if sweep.absent:
        yield f"No result here for {sweep.absent} of its {count_of(sweep.point.points, 'point')}."
    readings = (reading for surface in sweep.surfaces for reading in surface.readings)
    if NULL_STORAGE in {reading.values.get("storage", sweep.spec.storage) for reading in readings}:
        yield f"{NULL_STORAGE} does no I/O, so its figures are the client's own ceiling."
    for labels, finding in sweep.doubts:
        others = f" and {count_of(len(labels) - 1, 'more point')}" * (len(labels) > 1)
        where = "every point" if len(labels) == sweep.point.points > 1 else labels[0] + others
        named = f"the rule {finding.rule} is broken: " * (finding.outcome == "fail")
        yield f"At {where}, {named}{finding}"
    if _kept_by_trades(sweep) == []:
        yield "Every point failed, broke a rule or ran on null://, so none is proposed."
    if where := _where(sweep.surfaces, "is_cached"):
        yield f"Reads were cached for {where}, so that may be the speed of the client's memory."
    if where := _where(sweep.surfaces, "is_client_bound"):
        yield f"The client's CPU was a limit for {where}, so the storage may be faster there."


def _where(surfaces: Sequence[Surface], flag: str) -> str:
    """Names the points that have the flag, once for each phase, under its first metric."""
    said: dict[str | None, str] = {}
    for surface in surfaces:
        if found := [reading.label for reading in surface.readings if getattr(reading, flag)]:
            few = len(found) <= 4 and len(surface.axes) == 1
            points = ", ".join(found) if few else count_of(len(found), "point")
            said.setdefault(surface.metric.phase, f"{surface.metric.label} at {points}")
    return " and ".join(said.values())
