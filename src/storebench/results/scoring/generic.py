"""The scores of a workload that does not measure for itself: some for each timed block."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from storebench.results.latency_names import with_whole_latencies
from storebench.results.metrics import Metric
from storebench.results.run import PhaseRecord, Score
from storebench.results.scoring import measures
from storebench.results.scoring.attempt import Attempt, Measurement, with_rest_of_latencies


def block_scores(attempt: Attempt) -> dict[str, Score]:
    found: dict[str, Score] = {}
    for name in dict.fromkeys(window.name for window in attempt.windows()):
        phases = [p.phase for p in attempt.parts if any(w.name == name for w in p.phase.windows)]
        failed = any(phase.status == "failed" for phase in phases)
        for suffix, metric, measured in _window_metrics(name, phases):
            kept = Measurement() if failed and metric.better else measured
            placed = replace(metric, phase=phases[-1].name)
            found[f"{name}_{suffix}"] = Score(placed, kept.value, kept.samples, count=kept.count)
    return found


def _window_metrics(
    name: str, phases: Sequence[PhaseRecord]
) -> Iterator[tuple[str, Metric, Measurement]]:
    windows = measures.windows_of(phases, name)
    durations_s = [window.duration_s for window in windows]
    operations = measures.known(window.operations for window in windows)
    sizes_gib = [
        measures.known(measures.moved_gib(window, direction) for direction in ("read", "write"))
        for window in windows
    ]
    if any(map(any, sizes_gib)):
        yield (
            "gib_per_s",
            Metric(label=f"{name} rate", unit="GiB/s", better="higher", headline=True),
            measures.rate((sum(pair) if pair else None for pair in sizes_gib), durations_s),
        )
    yield (
        "operations_per_s",
        Metric(
            label=f"{name} operation rate", unit="/s", better="higher", headline=any(operations)
        ),
        measures.rate(operations, durations_s),
    )
    total = Measurement(sum(operations) if operations else None, operations)
    yield "operations", Metric(label=f"{name} operations"), total
    yield (
        "s",
        Metric(label=f"{name} time", unit="s", better="lower", headline=not any(operations)),
        measures.mean(durations_s),
    )
    for counter in dict.fromkeys(counter for window in windows for counter in window.values):
        sums = tuple(window.total(counter) for window in windows)
        yield f"{counter}_total", Metric(label=f"{name}: {counter}"), Measurement(sum(sums), sums)
    for kind in dict.fromkeys(kind for window in windows for kind in window.latency):
        metric = Metric(label=f"{name}: {kind} p99", unit="ms", better="lower")
        p99 = {f"{kind}_p99_ms": measures.p99_ms(phases, name, kind)}
        figures = with_rest_of_latencies(p99)
        for suffix, each in with_whole_latencies(dict.fromkeys(p99, metric)).items():
            yield suffix, each, figures[suffix]
