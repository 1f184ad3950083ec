"""Whether two sets of runs did the same amount of work, whatever their settings say."""

import math
from collections.abc import Callable, Sequence
from statistics import median

from storebench.reports.gate.observations import Observation
from storebench.results.run import OPEN_ENDED, JobWindow
from storebench.units import format_size, plain

OTHER_AMOUNT = math.log(1.2)
SAME = math.log(1.1)


def other_amount(old: Sequence[Observation], new: Sequence[Observation]) -> str | None:
    """Says how the two sides' amounts of work differ, if they do.

    A block that runs for a set time does more work on faster storage, and that does not count.
    """
    if OPEN_ENDED in new[-1].record.facts:
        return None
    for name in dict.fromkeys(window.name for window in new[-1].record.windows):
        sides = [
            [w for o in side for w in o.record.windows if w.name == name] for side in (old, new)
        ]
        if not all(sides):
            continue
        sizes, sizes_shift = _usual(sides, lambda w: (w.read_bytes or 0) + (w.written_bytes or 0))
        calls, calls_shift = _usual(sides, lambda window: window.operations)
        _, time_shift = _usual(sides, lambda window: window.duration_s)
        shift = sizes_shift if all(sizes) else calls_shift
        follows = time_shift * math.copysign(1, shift) > SAME
        if abs(shift) > OTHER_AMOUNT and (follows or not _is_from_speed(sides, shift)):
            was, now = map(format_size, sizes) if all(sizes) else map(_operations, calls)
            return (
                f"A timed {name} moved {now}, and the baseline's moved {was}, so their figures "
                "do not compare. Run on the same data, or record a new baseline."
            )
    return None


def _is_from_speed(sides: Sequence[Sequence[JobWindow]], shift: float) -> bool:
    """Whether the requests that take the most time grew in number because each got faster."""
    times_ms = [
        (found.count * found.p50_ms, kind)
        for side in sides
        for kind, found in side[-1].latency.items()
        if kind in side[-1].requests
    ]
    _, kind = max(times_ms, default=(0, ""))
    _, more = _usual(sides, lambda window: window.requests.get(kind))
    _, slower = _usual(sides, lambda w: w.latency[kind].p95_ms if kind in w.latency else 0)
    return min(more / shift, -slower / shift) >= 0.5


def _usual(
    sides: Sequence[Sequence[JobWindow]], measure: Callable[[JobWindow], float | None]
) -> tuple[list[float], float]:
    """Each side's median, and the logarithm of their ratio, or 0 if one has none."""
    was, now = (median(measure(window) or 0 for window in side) for side in sides)
    return [was, now], math.log(now / was) if was and now else 0


def _operations(count: float) -> str:
    return f"{plain(count)} operations"
