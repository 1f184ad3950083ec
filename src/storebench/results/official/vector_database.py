"""The records of `mlpstorage vectordb datagen` and `run`, on one host or on several."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from storebench.results import files
from storebench.results.official.fields import Fields
from storebench.results.official.reading import DATAGEN, UnratedRecord, official_metric
from storebench.results.official.records import Count
from storebench.results.run import Run
from storebench.results.spec import Role
from storebench.units import GIB

NAME = "vector_database"
MEANINGS = {
    "queries_per_s": "The queries answered in a second.",
    "mean_ms": "The mean of a batch's time divided by its queries, which understates the wait.",
    **{
        f"p{point.replace('.', '')}_ms": f"The P{point} of a batch's time divided by its queries."
        for point in ("50", "95", "99", "99.9")
    },
    "recall": "The mean share of the true neighbours that were found, from 0 to 1.",
    "queries": "The number of queries in one run.",
    "count": "The batches of all the runs together, which are the samples behind each percentile.",
    "batch_mean_ms": "The mean time of a whole batch.",
    "disk_read_gib_per_s": "The read rate of the clients' local disks. It is null if they saw no "
    "read, as with network storage.",
    "datagen_s": "How long the latest earlier `datagen` of the same collection took.",
}
"""For the manual, by each metric's name without `_official`."""
METRICS = {
    f"{name}_official": metric
    for name, metric in {
        "queries_per_s": official_metric("query rate", "queries/s", better="higher", headline=True),
        "mean_ms": official_metric("mean latency", "ms", better="lower", headline=True),
        "p50_ms": official_metric("P50", "ms", better="lower"),
        "p95_ms": official_metric("P95", "ms", better="lower"),
        "p99_ms": official_metric("P99", "ms", better="lower", headline=True),
        "p999_ms": official_metric("P99.9", "ms", better="lower"),
        "recall": official_metric("recall", better="higher", headline=True),
        "queries": official_metric("queries in a run"),
        "count": official_metric("batches timed"),
        "batch_mean_ms": official_metric("mean batch time", "ms", better="lower"),
        "disk_read_gib_per_s": official_metric("client disk reads", "GiB/s"),
        "datagen_s": official_metric("datagen time", "s", better="lower", phase=DATAGEN),
    }.items()
}
COUNT = "count_official"
PERCENTILES = tuple(f"{point}_ms_official" for point in ("p50", "p95", "p99", "p999"))
ROLES = {"collection": Role.INCIDENTAL, "num_vectors": Role.SIZE}

_Amount = Annotated[int, Meta(ge=0, le=1 << 53)]
_LOAD = {"collection": str, "dimension": _Amount, "num_vectors": _Amount, "num_shards": _Amount}
_QUERY = {
    "collection": str,
    "benchmark_mode": str,
    **dict.fromkeys(("vector_dim", "batch_size", "search_limit", "search_ef"), _Amount),
    **dict.fromkeys(("num_query_vectors", "recall_k", "runtime", "queries"), _Amount),
}
_STATISTICS = (
    "statistics.json",
    "vectordb/simple/statistics.json",
    "vectordb/simple/vdb_multi_node_summary.json",
    "vectordb/enhanced/enhanced_statistics.json",
    "vectordb/enhanced/vdb_multi_node_summary.json",
)
_LOAD_STATISTICS = (
    "vectordb/load/load_statistics.json",
    "vectordb/load/vdb_multi_node_summary.json",
)
_COLLECTION = re.compile(r"--collection-name (\S+)")
_LATENCIES = ("mean", "p95", "p99", "p999")


class SweepError(Exception):
    """A run with figures for each of several settings, and none of its own."""


def read(folder: Path, command: str, metadata: Fields, problems: list[str]) -> UnratedRecord:
    args = metadata.part("args")
    hosts = {host.partition(":")[0] for host in args.needed("hosts", list[str] | None) or ()}
    ranks = metadata.needed("mpi_world_size", Count | None)
    kinds = _LOAD if command == DATAGEN else _QUERY
    given = {key: args.needed(key, kind | None) for key, kind in kinds.items()}
    # The arguments name no collection where the tool took its configuration file's.
    if named := _COLLECTION.search(metadata.optional("executed_command", str) or ""):
        given["collection"] = named[1]
    job = UnratedRecord(
        ranks=ranks,
        hosts=(len(hosts) if ranks else 1) if metadata else None,
        storage=args.optional("storage_root", str),
        parameters={key: value for key, value in given.items() if value is not None},
    )
    if command == DATAGEN:
        record = _first(folder, _LOAD_STATISTICS, problems)
        figures = {"datagen_s_official": metadata.figure("runtime")}
        error = record.optional("error", str)
        return replace(job, figures=figures, doubts=list(_doubts(record)), error=error)
    processes = args.needed("num_query_processes", Count)
    return _queried(folder, replace(job, ranks=(ranks or 1) * (processes or 1)), problems)


def _queried(folder: Path, job: UnratedRecord, problems: list[str]) -> UnratedRecord:
    """Only later builds copy the statistics to a summary, which then comes first."""
    summary = _first(folder, [files.SUMMARY], problems)
    statistics = _first(folder, _STATISTICS, problems)
    verdict = _first(folder, ["result_verdict.json"], problems)
    records = [record for record in (statistics, summary) if record]
    if not any((folder / name).exists() for name in (files.SUMMARY, *_STATISTICS)):
        problems.append(f"{folder / files.SUMMARY} is missing, and so is {_STATISTICS[0]}")
    if any("results" in record.names() for record in records):
        raise SweepError
    if error := next(filter(None, (record.optional("error", str) for record in records)), None):
        return replace(job, error=error)
    figures = {f"{k}_official": v for each in records for k, v in _figures(each) if v is not None}
    successes = [_batches(record, "successful_batches") for record in records]
    if verdict.needed("valid", bool) is False:
        error = f"mlpstorage's own verdict on it is {verdict.optional('result', str) or 'invalid'}"
    elif 0 in successes:
        error = "no batch of queries succeeded"
    truth = verdict.part("flat_setup", is_needed=False)
    vectors = summary.optional("num_vectors", _Amount) or truth.optional("total_vectors", _Amount)
    remarks = {"disk_read_gib_per_s_official": "The disk counters cannot see network storage."}
    if (batch := job.parameters.get("batch_size", 1)) > 1:
        remarks["mean_ms_official"] = (
            f"Each latency is the time of a batch divided by its {batch} queries, "
            f"so a query really waited {batch} times as long."
        )
    return replace(
        job,
        parameters=job.parameters | ({"num_vectors": vectors} if vectors else {}),
        figures=figures,
        remarks=remarks,
        doubts=list(dict.fromkeys(doubt for record in records for doubt in _doubts(record))),
        error=error,
    )


def _first(folder: Path, names: Sequence[str], problems: list[str]) -> Fields:
    path = next((folder / name for name in names if (folder / name).exists()), None)
    return Fields.read(path, problems) if path else Fields(folder, None, problems)


def _figures(record: Fields) -> Iterator[tuple[str, float | None]]:
    yield "queries_per_s", record.figure("throughput_qps")
    yield from ((f"{point}_ms", record.figure(f"{point}_latency_ms")) for point in _LATENCIES)
    if isinstance(record.needed("recall", Any), dict):
        yield "recall", record.part("recall").figure("mean_recall", most=1)
    else:
        yield "recall", record.figure("recall", is_needed=False, most=1)
    count = "query_count" if "query_count" in record.names() else "total_queries"
    yield "queries", record.figure(count)
    yield "p50_ms", record.figure("median_latency_ms", is_needed=False)
    yield "count", _batches(record, "batch_count")
    yield "batch_mean_ms", record.figure("mean_batch_time_ms", is_needed=False)
    disks = record.part("disk_io", is_needed=False)
    rate = disks.figure("total_bytes_read_per_sec", is_needed=False)
    # Counters that saw no read, as with network storage, have measured nothing.
    yield "disk_read_gib_per_s", rate / GIB if rate else None


def _batches(record: Fields, key: str) -> int | None:
    """A record has all the counts of batches, or none."""
    has_counts = not {"batch_count", "successful_batches"}.isdisjoint(record.names())
    count: int | None = record.needed(key, _Amount) if has_counts else None
    return count


def _doubts(record: Fields) -> Iterator[str]:
    is_gathered = "benchmark_phase" in record.names()
    if record.part("mpi", is_needed=is_gathered).needed("partial_failure", bool):
        yield "some ranks failed or left no result"
    if failures := _batches(record, "failed_batches"):
        yield f"{failures} of the batches of queries failed"


def link_datagen(runs: Sequence[Run]) -> Iterator[Run]:
    """A run searched what the latest datagen before it put in its collection. Oldest first."""
    loaded: dict[object, Run] = {}
    for run in runs:
        (phase,), spec = run.phases, run.spec
        key = (Path(run.path).parent.parent, spec.model, spec.parameters.get("collection"))
        if phase.name == DATAGEN:
            loaded[key] = run
        elif (maker := loaded.get(key)) and not maker.failed:
            made = {k: v for k, v in maker.spec.parameters.items() if k != "dimension"}
            spec = replace(spec, parameters=made | spec.parameters)
            run = replace(run, spec=spec, phases=(replace(phase, found=(maker.path,)),))
        yield run
