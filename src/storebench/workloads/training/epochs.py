"""The figures of one epoch of training, from its ranks' counters."""

from collections.abc import Callable
from statistics import fmean

from msgspec import Struct

from storebench.results.run import JobWindow, Run
from storebench.results.scoring import measures
from storebench.units import GIB

UNCOUNTED_STEPS = {"2.0": 2, "3.0": 1}
"""How many steps each edition's tool leaves out of samples/s."""


class RankEpoch(Struct, frozen=True):
    """One rank's epoch. All fields but the first are the step loop's counters of that name."""

    duration_s: float
    steps: float
    samples: float
    compute_s: float
    nominal_compute_s: float
    first_step_s: float
    first_compute_s: float

    @property
    def scored_s(self) -> float:
        return self.duration_s - self.first_step_s

    @property
    def slept_s(self) -> float:
        return self.compute_s - self.first_compute_s

    @property
    def credited_s(self) -> float:
        """A busy client oversleeps, and an accelerator would have been idle for that time."""
        return min(self.slept_s, self.nominal_compute_s * (self.steps - 1) / self.steps)

    @property
    def official_au_percent(self) -> float:
        return 100 * self.slept_s / self.scored_s

    def official_samples_per_s(self, edition: str) -> float:
        counted = self.steps - UNCOUNTED_STEPS.get(edition, 1)
        return counted * (self.samples / self.steps) / self.scored_s


def rank_epochs(epoch: JobWindow) -> tuple[RankEpoch, ...]:
    """Empty if a counter is missing, or no step follows the first, which AU leaves out."""
    columns = [measures.known(epoch.rank_durations_s)]
    columns += [epoch.values.get(name, ()) for name in RankEpoch.__struct_fields__[1:]]
    if len(set(map(len, columns))) > 1:
        return ()
    ranks = tuple(RankEpoch(*row) for row in zip(*columns, strict=True))
    return ranks if all(rank.steps > 1 and rank.scored_s > 0 for rank in ranks) else ()


def total(epoch: JobWindow, counter: str) -> float | None:
    values = epoch.values.get(counter)
    return sum(values) if values else None


def au_percent(epoch: JobWindow) -> float | None:
    ranks = rank_epochs(epoch)
    return fmean(100 * rank.credited_s / rank.scored_s for rank in ranks) if ranks else None


def official_au_percent(epoch: JobWindow) -> float | None:
    """The official tool's own record holds the figure in place of the ranks' counters."""
    if ranks := rank_epochs(epoch):
        return fmean(rank.official_au_percent for rank in ranks)
    return total(epoch, "official_au_percent")


def official_samples_per_s(epoch: JobWindow, edition: str) -> float | None:
    if ranks := rank_epochs(epoch):
        return sum(rank.official_samples_per_s(edition) for rank in ranks)
    return total(epoch, "official_samples_per_s")


def official_gib_per_s(epoch: JobWindow, run: Run) -> float | None:
    """Samples/s times the configured record length, whatever was really read."""
    rate = official_samples_per_s(epoch, run.spec.edition)
    record_bytes = run.spec.parameters.get("dataset.record_length_bytes")
    return (
        rate * record_bytes / GIB
        if rate is not None and isinstance(record_bytes, int | float)
        else None
    )


def run_mean(run: Run, figure: Callable[[JobWindow], float | None]) -> float | None:
    return None if run.failed else measures.mean(map(figure, run.windows("epoch"))).value


def judged_au_percent(run: Run) -> float | None:
    """The AU that is held against the floor: ours, or the official one where only it is known."""
    ours = run_mean(run, au_percent)
    return run_mean(run, official_au_percent) if ours is None else ours


DEFAULT_FLOOR = 0.9


def floor_percent(run: Run) -> float:
    """The model's floor, or the usual one for a model that has none."""
    floor = run.spec.parameters.get("metric.au")
    return round(100 * float(DEFAULT_FLOOR if floor is None else floor), 9)


def holds_floor(run: Run) -> bool:
    au = judged_au_percent(run)
    return au is not None and au >= floor_percent(run)
