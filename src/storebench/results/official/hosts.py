"""The hosts of an official run.

DLIO 3.0 can add several hosts' memory and cores into one slot of a list and leave the other slots
at 0. Only the sum of such a list is sound.
"""

from collections.abc import Sequence

from storebench.results.official.records import Totals, measured
from storebench.results.records import Host
from storebench.units import GIB


def hosts_of(totals: Totals) -> tuple[Host, ...]:
    count = totals.num_hosts or len(totals.host_memory_gib)
    memory_gib, cores = _each(totals.host_memory_gib, count), _each(totals.host_cpu_count, count)
    return tuple(
        Host(
            name=totals.hostname if totals.hostname and not index else f"host {index + 1}",
            memory_bytes=round(memory_gib[index] * GIB) or None,
            cpu_count=round(cores[index]) or None,
        )
        for index in range(count)
    )


def are_pooled(totals: Totals) -> bool:
    return 0 in totals.host_memory_gib or 0 in totals.host_cpu_count


def is_whole(slots: Sequence[object], count: int) -> bool:
    figures = [measured(slot) for slot in slots]
    return len(figures) == count and None not in figures and any(figures)


def _each(slots: Sequence[float | None], count: int) -> list[float]:
    """0 where the list does not tell."""
    if not is_whole(slots, count):
        return [0.0] * count
    figures = [slot or 0.0 for slot in slots]
    return figures if all(figures) else [sum(figures) / count] * count
