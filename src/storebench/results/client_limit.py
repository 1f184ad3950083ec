"""Whether the client's CPU limited a timed block: by too much work, or too little core time."""

from collections.abc import Iterable, Mapping, Sequence

from storebench.results import spending
from storebench.results.records import Host, Window
from storebench.results.run import CoreWait, JobWindow

BUSY_SHARE = 0.9
"""A host's cores, or a rank's streams, count as saturated from this share of CPU time."""
PAYLOAD_SHARE = 0.5
STARVED_SHARE = 0.25
"""Of a rank's time, in waits for a core. Less will do where the cause is seen."""
CROWDED_STARVED_SHARE = 0.1
CROWDED_SHARE = 0.4
"""Of the cores' time, for other work."""
LEAST_TICKS_S = 0.04


def core_wait(windows: Mapping[int, Window], hosts: Sequence[Host]) -> CoreWait | None:
    rank, slowest = max(windows.items(), key=lambda item: spending.own_s(item[1]))
    waited_s, seen = spending.core_wait_s(slowest), slowest.contention
    host = next((host for host in hosts if rank in (host.ranks or ())), None)
    if waited_s is None or not (seen and host and slowest.duration_s):
        return None
    others = None
    if seen.cores_s and seen.cores_s >= LEAST_TICKS_S:
        ours_s = sum(windows[each].cpu_s for each in host.ranks or () if each in windows)
        others = max((seen.busy_s or 0) - ours_s, 0) / seen.cores_s
    share = waited_s / (slowest.duration_s * spending.threads(slowest))
    return CoreWait(host=host.name, share=share, others_share=others, contention=seen)


def client_limit(windows: Mapping[int, Window], hosts: Sequence[Host]) -> str | None:
    for host in hosts:
        local = [windows[rank] for rank in host.ranks or () if rank in windows]
        duration_s = max((window.duration_s for window in local), default=0.0)
        if duration_s and (cores := host.usable_cores):
            share = sum(window.cpu_s for window in local) / (duration_s * cores)
            if share >= BUSY_SHARE:
                return f"the ranks used {min(share, 1):.0%} of {host.name}'s {cores:g} cores"
    if (wait := core_wait(windows, hosts)) and (said := _starved(wait)):
        return said
    rank, slowest = max(windows.items(), key=lambda item: item[1].duration_s)
    available_s = slowest.duration_s * max(slowest.streams, 1)
    if available_s and slowest.cpu_s / available_s >= BUSY_SHARE:
        return f"the streams of rank {rank}, the slowest, were always on a CPU"
    if available_s and slowest.payload_s / available_s >= PAYLOAD_SHARE:
        return f"rank {rank}, the slowest, spent most of its time making or checking data"
    return None


def starvation(windows: Iterable[JobWindow]) -> str | None:
    """What others took from the ranks, if that held back a third of the time in the windows."""
    seen = [(w.duration_s or 0, w.core_wait) for w in windows if w.core_wait]
    starved = [(s, said) for s, wait in seen if rival(wait) and (said := _starved(wait))]
    is_much = starved and 3 * sum(s for s, _ in starved) >= sum(s for s, _ in seen)
    return sorted(starved)[len(starved) // 2][1] if is_much else None


def rival(wait: CoreWait) -> str | None:
    """What took the cores, if that was not the ranks themselves."""
    seen = wait.contention
    if seen.throttled_s:
        return "a CPU quota throttled it"
    if wait.others_share is not None and (seen.steal_s or 0) > 0.1 * (seen.cores_s or 0):
        return "the hypervisor gave its cores to other guests"
    if (wait.others_share or 0) >= CROWDED_SHARE:
        return f"other work took {wait.others_share:.0%} of its cores"
    return None


def _starved(wait: CoreWait) -> str | None:
    cause = rival(wait)
    if wait.share < (CROWDED_STARVED_SHARE if cause else STARVED_SHARE):
        return None
    said = f"the slowest rank waited for a CPU core {wait.share:.0%} of its time"
    return f"{said}, as {wait.host} was starved: {cause}" if cause else f"{said} on {wait.host}"
