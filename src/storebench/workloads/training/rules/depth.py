"""Whether the readers could keep the queue depth that was asked for."""

from storebench.results.scoring.attempt import MEASURED, Attempt
from storebench.rules.rule import Finding, rule, warned
from storebench.workloads.training.access import capped_depth
from storebench.workloads.training.series import runs_in
from storebench.workloads.training.settings import TrainingSettings


@rule("queue-depth", is_evidence=True)
def queue_depth(attempt: Attempt) -> Finding | None:
    """Warns if `reader.prefetch_size` allows fewer reads in flight than `reader.queue_depth` asks
    for, because the run then measures a lower depth."""
    runs = runs_in(attempt, MEASURED)
    if not runs or runs[0].spec.parameters.get("reader.queue_depth", 1) == 1:
        return None
    settings = runs[0].spec.settings(TrainingSettings)
    if not (allowed := capped_depth(settings)):
        return None
    return warned(
        f"the prefetch limit allows a rank only {allowed} reads in flight, "
        f"not {settings.read_threads * settings.queue_depth}",
        "Raise reader.prefetch_size to measure that depth.",
    )
