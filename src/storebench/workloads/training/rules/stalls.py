"""Whether the storage or the client kept the accelerators waiting."""

from msgspec import Struct

from storebench.results.run import JobWindow, Run
from storebench.results.scoring.attempt import MEASURED, Attempt
from storebench.results.scoring.measures import known
from storebench.results.spec import NULL_STORAGE
from storebench.rules.rule import Finding, passed, rule, unchecked, warned
from storebench.units import count_of
from storebench.workloads.training.epochs import rank_epochs, total
from storebench.workloads.training.series import probes, runs_in

NEGLIGIBLE_SHARE = 0.01


class _Times(Struct, frozen=True):
    """Seconds, summed over ranks."""

    scored_s: float
    idle_s: float
    storage_s: float
    """The part of the idle time that the storage caused."""
    loader_s: float
    """The part that the loader's own work caused."""


def _times(epoch: JobWindow) -> _Times | None:
    ranks = rank_epochs(epoch)
    if not ranks:
        return None
    wait_s, barrier_s, save_s, storage_s, client_s = (
        total(epoch, counter) or 0.0
        for counter in ("wait_s", "barrier_s", "checkpoint_s", "storage_s", "client_s")
    )
    on_storage = storage_s / (storage_s + client_s) if storage_s else 0.0
    # A rank that is held up holds the others at the barrier. Further barrier time is the client's.
    held_s = wait_s + min(barrier_s, wait_s * (len(ranks) - 1))
    scored_s = sum(rank.scored_s for rank in ranks)
    return _Times(
        scored_s=scored_s,
        idle_s=scored_s - sum(rank.credited_s for rank in ranks),
        storage_s=held_s * on_storage + save_s,
        loader_s=held_s * (1 - on_storage),
    )


def _telling_runs(attempt: Attempt) -> tuple[Run, ...]:
    """In a search, what matters is why the next count up fell short."""
    above = [run for run in probes(attempt) if run.spec.ranks > attempt.spec.ranks]
    return (above[0],) if above else runs_in(attempt, MEASURED)


@rule("stalls", is_evidence=True)
def stalls(attempt: Attempt) -> Finding | None:
    """Training: names the cause of the accelerators' idle time; the client draws a warning."""
    runs = _telling_runs(attempt)
    epochs = [epoch for run in runs for epoch in run.windows("epoch")]
    if not epochs:
        return None
    times = known(map(_times, epochs))
    if not times:
        return unchecked("the records do not say where the steps waited")
    idle_s = sum(t.idle_s for t in times)
    idle = idle_s / sum(t.scored_s for t in times)
    who = count_of(runs[0].spec.ranks, "accelerator")
    if idle < NEGLIGIBLE_SHARE:
        return passed(f"no stalls to speak of: {who} idled {idle:.1%} of the time")
    storage = min(sum(t.storage_s for t in times) / idle_s, 1)
    loader = min(sum(t.loader_s for t in times) / idle_s, 1 - storage)
    story = f"{who} idled {idle:.1%} of the time"
    split = all("client_s" in epoch.values for epoch in epochs)
    if split:
        story += (
            f": {storage:.0%} of that on storage requests, {loader:.0%} on the loader's own work, "
            f"{1 - storage - loader:.0%} on scheduling and barriers"
        )
    limits = [epoch.client_limit for epoch in epochs if epoch.client_limit]
    # With the CPU saturated, time inside a request is mostly a wait for a core.
    saturated = 2 * len(limits) > len(epochs)
    if attempt.spec.storage == NULL_STORAGE:
        return warned(f"the client caused the stalls, as null:// does no I/O; {story}")
    if not split and not saturated:
        return unchecked(
            f"{story}, but this loader does not show whether it waited for the storage",
            "reader.data_loader=builtin does.",
        )
    if storage > 0.5 and not saturated:
        return passed(f"the storage caused the stalls; {story}")
    return warned(
        f"the client caused the stalls{f' ({limits[0]})' if saturated else ''}; {story}",
        "The storage may feed more than this. Use more cores or hosts.",
    )
