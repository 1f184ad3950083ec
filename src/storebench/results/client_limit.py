"""Whether the client's CPU limited a timed block: by too much work, or too little core time."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import mode

from storebench.results import spending
from storebench.results.machines import on_nodes, on_same_cores
from storebench.results.records import Host, Window
from storebench.results.run import CoreWait, JobWindow

BUSY_SHARE = 0.9
"""A host's cores, or a rank's streams, count as saturated from this share of CPU time."""
PAYLOAD_SHARE = 0.5
STARVED_SHARE = 0.25
"""A rank counts as starved once it waits for a core for this share of its time."""
CROWDED_STARVED_SHARE = 0.1
"""The lower share that is enough when the records show what took the cores."""
CROWDED_SHARE = 0.4
"""The share of the cores' time from which other work counts as having taken them."""
STOLEN_SHARE = 0.1
LEAST_TICKS_S = 0.1
"""Less than this of the cores' time is too few ticks to divide."""


def core_wait(windows: Mapping[int, Window], hosts: Sequence[Host]) -> CoreWait | None:
    rank, slowest = max(windows.items(), key=lambda item: spending.own_s(item[1]))
    waited_s, seen = spending.core_wait_s(slowest), slowest.contention
    host = next((host for host in hosts if rank in (host.ranks or ())), None)
    if (
        waited_s is None
        or spending.UPKEEP_S in slowest.values
        or not (seen and host and slowest.duration_s)
    ):
        return None
    beside = next((each for each in on_same_cores(hosts) if rank in (each.ranks or ())), host)
    local = (windows[each].contention for each in beside.ranks or () if each in windows)
    others_s = (seen.busy_s or 0) - sum(own.process_s for own in local if own)
    share = waited_s / (slowest.duration_s * spending.threads(slowest))
    return CoreWait(host=host.name, share=share, others_s=others_s, contention=seen)


def client_limit(
    windows: Mapping[int, Window], hosts: Sequence[Host], wait: CoreWait | None
) -> str | None:
    if any(spending.UPKEEP_S in window.values for window in windows.values()):
        return None
    for host in (*hosts, *on_same_cores(hosts), *on_nodes(hosts)):
        local = [windows[rank] for rank in host.ranks or () if rank in windows]
        duration_s = max((window.duration_s for window in local), default=0.0)
        if duration_s and (cores := host.usable_cores):
            share = sum(window.cpu_s for window in local) / (duration_s * cores)
            if share >= BUSY_SHARE:
                return f"the ranks used {min(share, 1):.0%} of {cores_of(host, hosts)}"
    if wait and wait.share >= STARVED_SHARE:
        return f"{_waited(wait.share)} on {wait.host}"
    rank, slowest = max(windows.items(), key=lambda item: item[1].duration_s)
    available_s = slowest.duration_s * max(slowest.streams, 1)
    cpu_s = slowest.values.get(spending.QUEUE_CPU_S, slowest.cpu_s)
    if available_s and cpu_s / available_s >= BUSY_SHARE:
        return f"the streams of rank {rank}, the slowest, were always on a CPU"
    if available_s and slowest.payload_s / available_s >= PAYLOAD_SHARE:
        return f"rank {rank}, the slowest, spent most of its time making or checking data"
    return None


def cores_of(host: Host, hosts: Sequence[Host]) -> str:
    """`host` is one of `hosts`, or stands for several of them or for a part of one."""
    if host in on_nodes(hosts):
        return f"the {host.usable_cores:g} cores of NUMA {host.name}"
    if host in hosts:
        return f"{host.name}'s {host.usable_cores:g} cores"
    return f"the {host.usable_cores:g} cores that {host.name} share"


def starvation(windows: Iterable[JobWindow]) -> str | None:
    """What others took from the ranks, if that affected a third of one name's windows by time."""
    by_name: dict[str, list[JobWindow]] = {}
    for window in windows:
        by_name.setdefault(window.name, []).append(window)
    return next(filter(None, map(_starvation, by_name.values())), None)


def _starvation(windows: Sequence[JobWindow]) -> str | None:
    seen = [(w.duration_s or 0, w.core_wait) for w in windows if w.core_wait]
    held = [(time_s, wait) for time_s, wait in seen if wait.share >= CROWDED_STARVED_SHARE]
    held_s = sum(time_s for time_s, _ in held)
    if not held_s or 3 * held_s < sum(time_s for time_s, _ in seen):
        return None
    cause = rival([wait for _, wait in held])
    waited = _waited(sum(s * wait.share for s, wait in held) / held_s)
    return cause and f"{waited} in {windows[0].name}, as {cause}"


def rival(waits: Sequence[CoreWait]) -> str | None:
    """What took the cores in these windows, if that was not the ranks themselves."""
    if not waits:
        return None
    starved = f"{mode(wait.host for wait in waits)} was starved"
    seen = [wait.contention for wait in waits]
    if 3 * sum(bool(each.throttled_s) for each in seen) >= len(seen):
        return f"{starved}: a CPU quota throttled it"
    if (cores_s := sum(each.cores_s or 0 for each in seen)) < LEAST_TICKS_S:
        return None
    if sum(each.steal_s or 0 for each in seen) > STOLEN_SHARE * cores_s:
        return f"{starved}: the hypervisor gave its cores to other guests"
    if (share := others_share(waits)) >= CROWDED_SHARE:
        return f"{starved}: other work took {share:.0%} of its cores"
    return None


def others_share(waits: Sequence[CoreWait]) -> float:
    """Other work's share of the cores' time, or 0 if the windows are too short to tell."""
    cores_s = sum(wait.contention.cores_s or 0 for wait in waits)
    return min(sum(wait.others_s for wait in waits) / cores_s, 1) if cores_s >= LEAST_TICKS_S else 0


def _waited(share: float) -> str:
    return f"the slowest rank waited for a CPU core {share:.0%} of its time"
