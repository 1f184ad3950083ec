"""Edits to the records of a real run, for cases that are too large or slow to run in a test."""

from datetime import timedelta

from msgspec.structs import replace

from storebench.reports.report import report_on
from storebench.results.records import CacheEvidence
from storebench.results.run import Collection
from storebench.workloads.checkpointing.definition import WORKLOAD as CHECKPOINTING
from storebench.workloads.checkpointing.layout import checkpoint_bytes
from storebench.workloads.draft import Request

DECLARATIONS = {
    "system.multi_host": "true",
    "system.simultaneous_write": "true",
    "system.simultaneous_read": "true",
    "system.remap_time_in_seconds": "0",
}


def with_phase(run, **changes):
    return replace(run, phases=tuple(replace(phase, **changes) for phase in run.phases))


def with_windows(run, **changes):
    return with_phase(run, windows=tuple(replace(w, **changes) for w in run.phases[0].windows))


def with_spec(run, **changes):
    return replace(run, spec=replace(run.spec, **changes))


def cut_to(run, count):
    return with_phase(run, windows=run.phases[0].windows[:count])


def failing(run, finished=3):
    return with_phase(cut_to(run, finished), status="failed", error="No space left on device")


def renamed(run, name, data_id=None):
    run = replace(run, path=f"{run.path}-{name}", stamp=name)
    return with_phase(run, data_id=data_id) if data_id else run


def timed(run, origin, start_s, end_s):
    start, end = origin + timedelta(seconds=start_s), origin + timedelta(seconds=end_s)
    run = with_phase(run, started_at=start, ended_at=end)
    return replace(run, invoked_at=start, started_at=start, ended_at=end)


def at_full_size(real_runs, *, gap_s=10, write_s=300, hosts=1, parameters=None, **options):
    """The real write and read, as if at full size, cold and on a file system of their own."""
    request = {"scale": 1.0, "storage": "/data", "results": "/results"}
    spec = CHECKPOINTING.resolve(
        Request(**request | options, parameters=DECLARATIONS | (parameters or {}))
    )
    size_bytes = checkpoint_bytes(spec)
    write, read = (
        replace(
            run,
            spec=spec,
            storage=replace(run.storage, shares_results_filesystem=False),
            hosts=tuple(
                replace(
                    run.hosts[0],
                    name=f"host{index}",
                    ranks=tuple(range(index, spec.ranks, hosts)),
                    machine_id="",
                    memory_bytes=512 << 30,
                    memory_limit_bytes=None,
                )
                for index in range(hosts)
            ),
        )
        for run in real_runs
    )
    write = with_windows(write, written_bytes=size_bytes, client_limit=None, core_wait=None)
    write = with_windows(write, spent_s={"write": 9.0, "other": 1.0})
    read = with_windows(
        read,
        read_bytes=size_bytes,
        verified_bytes=size_bytes,
        client_limit=None,
        core_wait=None,
        cache=CacheEvidence(state="cold"),
    )
    origin, read_s = write.started_at, write_s + gap_s
    return timed(write, origin, 0, write_s), timed(read, origin, read_s, read_s + 200)


def report_of(*runs):
    return report_on(Collection(runs))


def result_of(*runs):
    (result,) = report_of(*runs).results
    return result


def finding_of(result, rule):
    (finding,) = (finding for finding in result.findings if finding.rule == rule)
    return finding
