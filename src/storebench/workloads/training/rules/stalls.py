"""What kept the accelerators waiting, as far as the records show."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from storebench.results.client_limit import starvation
from storebench.results.run import JobWindow, Run
from storebench.results.scoring.attempt import MEASURED, Attempt
from storebench.results.scoring.measures import known
from storebench.results.spec import NULL_STORAGE
from storebench.rules.evidence import IDLE_CLIENT, MORE_CORES
from storebench.rules.rule import Finding, passed, rule, unchecked, warned
from storebench.units import count_of
from storebench.workloads.training.epochs import holds_floor, rank_epochs, total
from storebench.workloads.training.series import probes, runs_in
from storebench.workloads.training.trial import shrunken

NEGLIGIBLE_SHARE = 0.01
HAND_OVER_S = 50e-6
"""Taking a batch that is ready costs up to this, which is no wait for data."""

_STORAGE, _LOADER, _BATCHES = "storage requests", "the loader's own work", "waits for a batch"
_BARRIER, _FIRST = "the barrier", "another rank's first batch"
_SAVES, _LATE = "checkpoints", "waking late"

Culprit = Literal["storage", "client", "unknown"]


class StallCause(Struct, frozen=True):
    culprit: Culprit
    finding: Finding


def _idle_s(epoch: JobWindow) -> dict[str, float]:
    """The idle time that the counters explain, summed over ranks, by what it went on."""
    ranks = rank_epochs(epoch)
    wait_s, barrier_s, save_s, storage_s, client_s = (
        total(epoch, counter) or 0.0
        for counter in ("wait_s", "barrier_s", "checkpoint_s", "storage_s", "client_s")
    )
    # The counter includes step 1's barrier, where a rank that has its batch waits for the last.
    last_s = max(rank.first_step_s for rank in ranks)
    first_s = min(wait_s, sum(last_s - rank.first_step_s for rank in ranks))
    wait_s = max(wait_s - first_s - HAND_OVER_S * sum(rank.steps for rank in ranks), 0)
    late_s = sum(rank.slept_s - rank.credited_s for rank in ranks)
    # A rank that is held up holds the others at the barrier. Data gets what lateness leaves.
    others = len(ranks) - 1
    held_s = min(max(barrier_s - late_s * others, 0), wait_s * others)
    parts = {_BARRIER: barrier_s - held_s, _FIRST: first_s, _SAVES: save_s, _LATE: late_s}
    wait_s += held_s
    if "client_s" not in epoch.values:
        return parts | {_BATCHES: wait_s}
    on_storage = storage_s / (storage_s + client_s) if storage_s else 0.0
    return parts | {_STORAGE: wait_s * on_storage, _LOADER: wait_s * (1 - on_storage)}


def _shares(epochs: Sequence[JobWindow], idle_s: float) -> dict[str, float]:
    """Of the idle time, largest first."""
    each = [_idle_s(epoch) for epoch in epochs]
    sums = {name: sum(parts.get(name, 0) for parts in each) for name in each[0]}
    whole_s = max(idle_s, sum(sums.values()))
    return {name: sums[name] / whole_s for name in sorted(sums, key=lambda name: -sums[name])}


def _telling_runs(attempt: Attempt) -> tuple[Run, ...]:
    """In a search, what matters is why the next count up fell short."""
    above = [run for run in probes(attempt) if run.spec.ranks > attempt.spec.ranks]
    return (above[0],) if above else runs_in(attempt, MEASURED)


def _blame(epochs: Sequence[JobWindow], shares: dict[str, float]) -> tuple[Culprit, str, str]:
    """The culprit, the same in words, and advice. The first test that applies decides."""

    def most(*names: str) -> bool:
        return sum(shares.get(name, 0) for name in names) > 0.5

    # Without a core to spare, time inside a request may be a wait for one.
    if starved := starvation(epochs):
        said = f"a starved client may have caused the stalls ({starved})"
        return "client", said, IDLE_CLIENT
    limits = known(epoch.client_limit for epoch in epochs)
    if 2 * len(limits) > len(epochs):
        return "client", f"the client caused the stalls ({limits[0]})", MORE_CORES
    if most(_LOADER, _LATE):
        return "client", "the client caused the stalls", MORE_CORES
    if most(_BARRIER, _FIRST):
        return "unknown", "the stalls were mostly waits for other ranks", ""
    if most(_SAVES):
        return "unknown", "saving checkpoints caused the stalls", ""
    if not most(_STORAGE):
        return "unknown", "the cause of the stalls is unknown", ""
    if 2 * sum(bool(e.cache and e.cache.state == "cached") for e in epochs) > len(epochs):
        return "unknown", "the steps waited for reads that the client's memory served", ""
    return "storage", "the storage caused the stalls", ""


def stall_cause(attempt: Attempt) -> StallCause:
    runs = _telling_runs(attempt)
    epochs = [epoch for run in runs for epoch in run.windows("epoch") if rank_epochs(epoch)]
    if not epochs:
        return StallCause("unknown", unchecked("the records do not say where the steps waited"))
    ranks, spec = [rank for epoch in epochs for rank in rank_epochs(epoch)], runs[0].spec
    idle_s = sum(rank.scored_s - rank.credited_s for rank in ranks)
    idle = idle_s / sum(rank.scored_s for rank in ranks)
    who = count_of(spec.ranks, "rank" if shrunken(spec) else "accelerator")
    story = f"{who} idled {idle:.1%} of the time"
    if idle < NEGLIGIBLE_SHARE:
        return StallCause("unknown", passed(f"no stalls to speak of: {story}"))
    shares = _shares(epochs, idle_s)
    if parts := [f"{share:.0%} on {name}" for name, share in shares.items() if share >= 0.05]:
        story += f": {', '.join(parts)}"
    culprit, said, advice = _blame(epochs, shares)
    if spec.storage == NULL_STORAGE:
        culprit, said, advice = "client", "the client caused the stalls, as null:// does no I/O", ""
    elif culprit == "unknown" and shares.get(_BATCHES, 0) > 0.5:
        message = f"{story}, but this loader does not show whether it waited for the storage"
        return StallCause(culprit, unchecked(message, "reader.data_loader=builtin does."))
    if culprit == "storage" and all(map(holds_floor, runs)):
        return StallCause(culprit, passed(f"{said}; {story}"))
    return StallCause(culprit, warned(f"{said}; {story}", advice))


@rule("stalls", is_evidence=True)
def stalls(attempt: Attempt) -> Finding | None:
    """Splits up the accelerators' idle time, and names a cause if one took over half of it.

    It passes if they idled under 1% of the time, or if the storage was the cause and the AU held
    its floor. Anything else is a warning, because the figures may then describe the client and not
    the storage.
    """
    has_trained = any(run.windows("epoch") for run in _telling_runs(attempt))
    return stall_cause(attempt).finding if has_trained else None
