"""Where the time of one result went, in the terms in which the gate names a cause."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct

from storebench.reports.report import Result
from storebench.reports.tables import Table
from storebench.results import spending
from storebench.results.rank_records import read_blocks
from storebench.results.run import JobWindow
from storebench.results.scoring.attempt import Part
from storebench.units import format_seconds

COMPUTE = "compute"
NAMES = {spending.DATA: "making and checking data", spending.OTHER: "other"}
PARTS = {
    "open read write fsync close": "Requests to the storage, with a part for each kind, such as "
    "these. The time of requests that run side by side is divided by the number of streams.",
    spending.DATA: "Making the data to write and checking the data that was read. Work that is "
    "done while the stream's request is in flight delays nothing, and is left out.",
    COMPUTE: "In training, the emulated compute that no request overlapped. Only a report has "
    "this part, and a comparison counts it as `other`.",
    spending.OTHER: "All the rest.",
}
"""For the manual's reference."""


class Spent(Struct, frozen=True):
    """In the timed blocks of one name, by the slowest rank of each."""

    window: str
    """The name of the timed blocks."""
    time_s: float
    """Their total time, less waits at barriers."""
    spent_s: dict[str, float]
    """The parts of that time, largest first: each kind of request, `data` for making and checking
    data, `compute` for training's emulated compute, and `other` for the rest."""
    core_wait_share: float | None
    """The share of the time in which the rank waited for a CPU core. It overlaps the parts, because
    a thread can lose its core anywhere."""

    def shares(self, least: float = 0.005) -> dict[str, float]:
        shares = {NAMES.get(kind, kind): s / self.time_s for kind, s in self.spent_s.items()}
        return {name: share for name, share in shares.items() if share >= least}

    def sentence(self, least: float = 0.005) -> str:
        parts = ", ".join(f"{share:.0%} {name}" for name, share in self.shares(least).items())
        waited = self.core_wait_share or 0
        return f"{self.window}: {parts}" + f" ({waited:.0%} without a core)" * (waited >= 0.1)


def breakdown(result: Result) -> list[Spent]:
    totals: dict[str, Counter[str]] = {}
    waits_s: dict[str, float] = {}
    for part in result.attempt.counted:
        for window, spent_s in _spent(part):
            totals.setdefault(window.name, Counter()).update(_with_compute(window, spent_s))
            if window.core_wait:
                waited_s = window.core_wait.share * sum(spent_s.values())
                waits_s[window.name] = waits_s.get(window.name, 0) + waited_s
    return [
        Spent(
            name,
            time_s,
            dict(parts.most_common()),
            waits_s[name] / time_s if name in waits_s else None,
        )
        for name, parts in totals.items()
        if (time_s := parts.total())
    ]


def breakdown_table(windows: Iterable[Spent]) -> Table:
    rows = []
    for spent in windows:
        shares = spent.shares()
        if spent.core_wait_share is not None:
            shares["(within these) waiting for a CPU core"] = spent.core_wait_share
        rows += [
            (spent.window, name, format_seconds(share * spent.time_s), f"{share:.0%}")
            for name, share in shares.items()
        ]
    return Table(("Window", "Spent in", "Time", "Share"), rows)


def _with_compute(window: JobWindow, spent_s: dict[str, float]) -> dict[str, float]:
    if not (by_rank := window.values.get("nominal_compute_s")):
        return spent_s
    other_s = spent_s.get(spending.OTHER, 0)
    compute_s = min(other_s, *by_rank)
    return spent_s | {COMPUTE: compute_s, spending.OTHER: other_s - compute_s}


def _spent(part: Part) -> Iterator[tuple[JobWindow, dict[str, float]]]:
    """A summary of 0.1.0 lacks the parts, but its ranks' records have them."""
    windows = part.phase.windows
    if part.run.tool != "storebench" or all(window.spent_s for window in windows):
        yield from ((window, window.spent_s) for window in windows)
        return
    for window, block in zip(windows, read_blocks(part.run, part.phase), strict=False):
        yield window, spending.spent_s(max(block.values(), key=spending.own_s))
