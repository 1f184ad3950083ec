"""The parts of the official result files that are the same for every workload."""

from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from storebench.results.documents import BlockTimes, Epoch, OfficialJob
from storebench.results.machines import machine_memory
from storebench.results.run import JobWindow, Run
from storebench.results.scoring.measures import rank_duration_s
from storebench.units import GIB, KIB


def utc_text(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).isoformat() if moment else None


def job_keys(run: Run) -> OfficialJob:
    first = run.hosts[0] if run.hosts else None
    memory_bytes = first.memory_bytes if first else None
    return {
        "start": utc_text(run.started_at),
        "end": utc_text(run.ended_at),
        "num_accelerators": run.spec.ranks,
        "num_hosts": len(run.hosts) or None,
        "hostname": first.name if first else None,
        "host_processor_name": first.cpu_model if first else None,
        "host_cpu_count": [host.cpu_count for host in run.hosts],
        "host_memory_GB": [each and each / GIB for each in machine_memory(run.hosts)],
        "host_meminfo": {"MemTotal": f"{memory_bytes // KIB} kB"} if memory_bytes else {},
    }


def window_entry(window: JobWindow, rank: int) -> BlockTimes:
    """One rank's times. Ranks leave a barrier together, so they share the window's start."""
    start, duration_s = window.started_at, rank_duration_s(window, rank)
    end = start + timedelta(seconds=duration_s) if start and duration_s is not None else None
    return {"start": utc_text(start), "end": utc_text(end), "duration": duration_s}


def single_epoch(run: Run, entries: Mapping[str, BlockTimes]) -> dict[str, Epoch]:
    return {"1": {"start": utc_text(run.started_at), **entries, "end": utc_text(run.ended_at)}}


def window_stats(run: Run, rank: int) -> dict[str, Epoch]:
    """The usual content of <rank>_per_epoch_stats.json."""
    seen: Counter[str] = Counter()
    entries = {}
    for window in (window for phase in run.phases for window in phase.windows):
        seen[window.name] += 1
        entries[f"{window.name}_{seen[window.name]}"] = window_entry(window, rank)
    return single_epoch(run, entries)
