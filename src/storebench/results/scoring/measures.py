"""The arithmetic that workloads share. One unknown input makes the figure unknown."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import TypeVar

from msgspec.structs import replace

from storebench.results.run import JobWindow, PhaseRecord
from storebench.results.scoring.attempt import Measurement, measured_percentile
from storebench.units import GIB

T = TypeVar("T")


def known(values: Iterable[T | None]) -> tuple[T, ...]:
    """All of the values, or none if any is missing."""
    given = tuple(values)
    present = tuple(value for value in given if value is not None)
    return present if len(present) == len(given) else ()


def mean(values: Iterable[float | None]) -> Measurement:
    samples = known(values)
    return Measurement(fmean(samples) if samples else None, samples)


def rate(amounts: Iterable[float | None], durations_s: Iterable[float | None]) -> Measurement:
    """The total over the total time, so that a slow window weighs as long as it lasted."""
    done, times_s = known(amounts), known(durations_s)
    if not done or not times_s or min(times_s) <= 0:
        return Measurement()
    samples = tuple(amount / time_s for amount, time_s in zip(done, times_s, strict=True))
    return Measurement(sum(done) / sum(times_s), samples)


def p99_ms(phases: Sequence[PhaseRecord], window: str, kind: str) -> Measurement:
    """Over every rank and window of the phases. The P50, the P95 and the count follow from it."""
    return measured_percentile(phases, window, kind, 99)


def moved_gib(window: JobWindow, direction: str) -> float | None:
    size_bytes = window.written_bytes if direction == "write" else window.read_bytes
    return None if size_bytes is None else size_bytes / GIB


def rank_duration_s(window: JobWindow, rank: int) -> float | None:
    return window.rank_durations_s[rank] if rank < len(window.rank_durations_s) else None


def gib_per_s(windows: Sequence[JobWindow], direction: str) -> Measurement:
    return rate((moved_gib(w, direction) for w in windows), (w.duration_s for w in windows))


def windows_of(phases: Iterable[PhaseRecord], name: str) -> list[JobWindow]:
    return [window for phase in phases for window in phase.windows if window.name == name]


def stand_ins(
    measured: Mapping[str, Measurement], suffix: str, *headlines: str
) -> dict[str, Measurement]:
    """Where a headline figure is unknown, the one named with that suffix leads in its place."""
    return {
        name + suffix: replace(measured[name + suffix], headline=True)
        for name in headlines
        if measured[name].value is None and measured[name + suffix].value is not None
    }
