"""Jobs that share a host can fill its cores although none of them does so alone."""

from collections.abc import Sequence

from msgspec.structs import replace

from storebench.results.client_limit import BUSY_SHARE, cores_of
from storebench.results.machines import on_nodes, on_same_cores
from storebench.results.phase_log import PhaseLog
from storebench.results.records import Host


def mark_crowded(log: PhaseLog, first: int, hosts: Sequence[Host]) -> None:
    """Give a client limit to each window from `first` on, if all jobs' CPU time amounts to one.

    A window's CPU time is taken to be spread evenly over it.
    """
    for host in (*hosts, *on_same_cores(hosts), *on_nodes(hosts)):
        if not (host.ranks and (cores := host.usable_cores)):
            continue
        by_rank = (log.rank_phase(rank).windows[first:] for rank in host.ranks)
        loads = [
            (
                parts[0].start_monotonic_s,
                parts[0].start_monotonic_s + max(part.duration_s for part in parts),
                sum(part.cpu_s for part in parts),
            )
            for parts in zip(*by_rank, strict=True)
        ]
        used_s = _cpu_s_until(loads)
        for place, (start_s, end_s, _) in enumerate(loads, first):
            if end_s <= start_s or log.windows[place].client_limit:
                continue
            share = (used_s[end_s] - used_s[start_s]) / ((end_s - start_s) * cores)
            if share >= BUSY_SHARE:
                why = f"the stages together used {min(share, 1):.0%} of {cores_of(host, hosts)}"
                log.windows[place] = replace(log.windows[place], client_limit=why)


def _cpu_s_until(loads: Sequence[tuple[float, float, float]]) -> dict[float, float]:
    """The CPU time used up to each start and end."""
    changes = sorted(
        (at_s, sign * cpu_s / (end_s - start_s))
        for start_s, end_s, cpu_s in loads
        if end_s > start_s
        for at_s, sign in ((start_s, 1), (end_s, -1))
    )
    used_s, total_s, cores, last_s = {}, 0.0, 0.0, 0.0
    for at_s, change in changes:
        used_s[at_s] = total_s = total_s + cores * (at_s - last_s)
        cores, last_s = cores + change, at_s
    return used_s
