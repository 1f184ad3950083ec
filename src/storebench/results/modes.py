"""Under `ranks.together`, a window is named `<mode>.<stage>.<block>`."""

from collections.abc import Iterable

from storebench.results.run import JobWindow

TAIL = "tail"
"""A repeat that outlasted its competition. It is evidence, but is not scored."""

Interval = tuple[float, float]


def window_name(mode: str, stage: str, window: str = "") -> str:
    return f"{mode}.{stage}.{window}"


def block_of(window: JobWindow) -> str:
    """The name that was given to `rank.timed`."""
    return window.name.removeprefix(window_name(window.mode, window.stage))


def busy_intervals(windows: Iterable[JobWindow], gap_s: float = 0.0) -> list[Interval]:
    """When any of the windows was open, in seconds since the epoch. Gaps up to `gap_s` close."""
    merged: list[Interval] = []
    for start_s, duration_s in sorted(
        (w.started_at.timestamp(), w.duration_s) for w in windows if w.started_at and w.duration_s
    ):
        if merged and start_s <= merged[-1][1] + gap_s:
            merged[-1] = (merged[-1][0], max(merged[-1][1], start_s + duration_s))
        else:
            merged.append((start_s, start_s + duration_s))
    return merged
