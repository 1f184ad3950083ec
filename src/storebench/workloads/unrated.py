"""The workloads that only mlpstorage runs. storebench shows their figures, and rates none."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from msgspec.structs import replace

from storebench.results.official import kv_cache, vector_database
from storebench.results.official.reading import DATAGEN, RUN
from storebench.results.official.unrated import DOUBTS, FIGURES, MLPSTORAGE, REMARKS
from storebench.results.run import Run
from storebench.results.scoring.attempt import Attempt, Measurement
from storebench.rules.rule import Finding, rule, warned
from storebench.workloads.hooks import Phase
from storebench.workloads.workload import Workload

UNCHECKED = "these are mlpstorage's own figures, and storebench does not check their rules"


@rule("recorded-faults", is_evidence=True)
def recorded_faults(attempt: Attempt) -> Finding | None:
    """Warns if mlpstorage recorded that ranks, trials or queries were lost."""
    said = [f"in {run.stamp}, {', '.join(d)}" for run in attempt.runs if (d := run.fact(DOUBTS))]
    advice = "The figures may not be those of the whole job on the storage. See the run's logs."
    return warned("; ".join(said), advice) if said else None


def _each_alone(runs: Sequence[Run]) -> Iterator[Attempt]:
    return (Attempt.of([run]) for run in runs)


def _in_series(runs: Sequence[Run]) -> Iterator[Attempt]:
    """Group a folder's undamaged runs by settings and data, each group with its datagen."""
    makers = {run.path: run for run in runs if run.phases[0].name == DATAGEN}
    series: dict[object, list[Run]] = {}
    for run in (run for run in runs if run.path not in makers):
        alike = (Path(run.path).parent, run.phases[0].found, len(run.hosts), repr(run.spec))
        series.setdefault(run.path if run.failed or run.problems else alike, []).append(run)
    used = {path for run in runs for path in run.phases[0].found}
    for path in (path for path in makers if path not in used):
        yield Attempt.of([makers[path]], missing="no run here searched the data of this datagen")
    for own in series.values():
        behind = [makers[path] for path in own[0].phases[0].found if path in makers]
        yield replace(Attempt.of([*behind, *own]), subject=own[0])


def _measure(attempt: Attempt) -> dict[str, Measurement]:
    found = {}
    for name, metric in UNRATED[attempt.spec.workload].metrics.items():
        facts = [phase.facts for phase in attempt.phases(metric.phase or RUN)]
        values = tuple(each[FIGURES].get(name) for each in facts)
        if not values or None in values:
            found[name] = Measurement()
            continue
        several = f"Each figure is the mean of {len(values)} runs." if len(values) > 1 else ""
        if name == vector_database.COUNT:
            found[name] = Measurement(round(sum(values)), values if several else ())
            continue
        mean = fmean(values) if metric.unit or metric.better else round(fmean(values))
        samples = values if several else ()
        found[name] = Measurement(mean, samples, facts[0][REMARKS].get(name, several))
    if timed := found.get(vector_database.COUNT, Measurement()).value:
        found |= {n: replace(found[n], timed=int(timed)) for n in vector_database.PERCENTILES}
    return found


_MEASURED = Phase(folder=RUN, sample="Run")
UNRATED: dict[str, Workload] = {
    kv_cache.NAME: Workload(
        kv_cache.NAME,
        origin=MLPSTORAGE,
        phases={RUN: _MEASURED},
        metrics=kv_cache.METRICS,
        rules=[recorded_faults],
        join=_each_alone,
        measure=_measure,
    ),
    vector_database.NAME: Workload(
        vector_database.NAME,
        origin=MLPSTORAGE,
        roles=vector_database.ROLES,
        phases={DATAGEN: Phase(once=True, folder=DATAGEN), RUN: _MEASURED},
        metrics=vector_database.METRICS,
        rules=[recorded_faults],
        join=_in_series,
        measure=_measure,
    ),
}
