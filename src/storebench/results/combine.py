"""From each rank's part in a timed block to the whole job's figures."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta

from msgspec.structs import replace

from storebench.results.client_limit import client_limit, core_wait
from storebench.results.histogram import Histogram, merge, percentiles
from storebench.results.records import UNSEEN, CacheEvidence, Host, Unmetered, Window
from storebench.results.run import CountedBy, JobWindow, io_engines
from storebench.results.shared_pages import judge_host
from storebench.results.spending import own_s, spent_s


def align(windows: Mapping[int, Window], hosts: Sequence[Host]) -> dict[int, Window]:
    """Start each rank's clock when the first rank of its host left the barrier.

    With more ranks than cores, a rank can wait for a core while the others do their I/O. Its own
    clock would miss that wait, and the job would look faster than it was.
    """
    aligned = {}
    for host in hosts:
        local = {rank: windows[rank] for rank in host.ranks or () if rank in windows}
        first_s = min((window.start_monotonic_s for window in local.values()), default=0.0)
        for rank, window in local.items():
            lag_s = window.start_monotonic_s - first_s
            aligned[rank] = replace(
                window,
                started_at=window.started_at - timedelta(seconds=lag_s),
                start_monotonic_s=first_s,
                duration_s=window.duration_s + lag_s,
            )
    return dict(sorted(aligned.items()))


def combine(windows: Mapping[int, Window], hosts: Sequence[Host]) -> JobWindow:
    parts = list(windows.values())
    requests: Counter[str] = Counter()
    for part in parts:
        requests.update({kind: tally.count for kind, tally in part.requests.items()})
    latency = {kind: percentiles(histogram) for kind, histogram in histograms(parts).items()}
    counters = dict.fromkeys(name for part in parts for name in part.values)
    unmetered = _unmetered(parts)
    others, operations = unmetered or Unmetered(0, 0), sum(part.operations for part in parts)
    barriers_s = tuple(part.barrier_s or 0.0 for part in parts)
    wait = core_wait(windows, hosts)
    return JobWindow(
        name=parts[0].name,
        stage=parts[0].stage,
        mode=parts[0].mode,
        started_at=parts[0].started_at,
        duration_s=max(part.duration_s for part in parts),
        rank_durations_s=tuple(part.duration_s for part in parts),
        rank_barriers_s=barriers_s if any(barriers_s) else (),
        read_bytes=total_if_known([others.read_bytes, *(part.metered("read") for part in parts)]),
        written_bytes=total_if_known(
            [others.written_bytes, *(part.metered("write") for part in parts)]
        ),
        operations=None if unmetered and not operations else operations,
        requests=dict(requests),
        latency={kind: found for kind, found in latency.items() if found},
        values={name: tuple(part.values.get(name, 0.0) for part in parts) for name in counters},
        verified_bytes=sum(part.verified_bytes for part in parts),
        cpu_s=sum(part.cpu_s for part in parts),
        payload_s=sum(part.payload_s for part in parts),
        spent_s=spent_s(max(parts, key=own_s)),
        core_wait=wait,
        client_limit=client_limit(windows, hosts, wait),
        cache=_cache(windows, hosts),
        counted_by=_counted_by(unmetered),
        unmetered=unmetered,
        io_engines=io_engines(parts),
    )


def histograms(windows: Iterable[Window]) -> dict[str, Histogram]:
    by_kind: defaultdict[str, list[Histogram]] = defaultdict(list)
    for window in windows:
        for kind, tally in (window.requests | window.timings).items():
            by_kind[kind].append(tally.latency)
    return {kind: merge(found) for kind, found in by_kind.items()}


def _cache(windows: Mapping[int, Window], hosts: Sequence[Host]) -> CacheEvidence | None:
    """A read counts as cold only if it was cold on every rank."""
    seen = {rank: window.cache for rank, window in windows.items() if window.cache}
    for host in hosts:
        local = [rank for rank in host.ranks or () if rank in seen]
        seen.update(zip(local, judge_host([seen[rank] for rank in local]), strict=True))
    parts = list(seen.values())
    if not parts:
        return None
    worst = min(parts, key=lambda part: ("cached", "unknown", "cold").index(part.state))
    return replace(
        worst,
        evicted_bytes=sum(part.evicted_bytes for part in parts),
        resident_bytes=total_if_known([part.resident_bytes for part in parts]),
        device_read_bytes=total_if_known([part.device_read_bytes for part in parts]),
        needed_bytes=total_if_known([part.needed_bytes for part in parts]),
    )


def _unmetered(windows: Sequence[Window]) -> Unmetered | None:
    parts = [window.unmetered for window in windows if window.unmetered]
    # Where other ranks used the storage, one that did not is taken to have had no work.
    if not parts or (UNSEEN in parts and len(parts) < len(windows)):
        return None
    return Unmetered(
        total_if_known([part.read_bytes for part in parts]),
        total_if_known([part.written_bytes for part in parts]),
        "; ".join(dict.fromkeys(part.remark for part in parts if part.remark)),
    )


def _counted_by(unmetered: Unmetered | None) -> CountedBy:
    if unmetered is None:
        return "storage"
    return "not measured" if None in (unmetered.read_bytes, unmetered.written_bytes) else "process"


def total_if_known(values: Sequence[int | None]) -> int | None:
    return None if None in values else sum(value or 0 for value in values)
