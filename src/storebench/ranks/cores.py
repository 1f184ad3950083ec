"""The cores that this process may run on."""

import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import groupby

_given: frozenset[int] | None = None


def given_cores() -> frozenset[int]:
    """The cores that it started with, before any NUMA placement narrowed them."""
    return _given or frozenset(os.sched_getaffinity(0))


def keep_to(cores: Collection[int]) -> None:
    """Bind every thread to these cores. Later threads and child processes inherit that."""
    global _given
    _given = given_cores()
    os.sched_setaffinity(0, cores)
    for thread in os.listdir("/proc/self/task"):
        with suppress(OSError):  # It has ended, or is the kernel's.
            # One that its library has bound keeps its place.
            if os.sched_getaffinity(int(thread)) == _given:
                os.sched_setaffinity(int(thread), cores)


def own_cores(cpu_lists: Sequence[str], quota_cores: float | None) -> float:
    """How many this rank has to itself, given those of each rank of the host. 0 under a quota."""
    given = given_cores()
    if quota_cores and quota_cores < len(given):
        return 0.0
    return len(given) / max(sum(not given.isdisjoint(parse_list(each)) for each in cpu_lists), 1)


def parse_list(text: str) -> frozenset[int]:
    """The kernel's notation for cores and nodes, such as `0-3,8`."""
    spans = (span.split("-") for span in text.strip().split(",") if span)
    return frozenset(n for span in spans for n in range(int(span[0]), int(span[-1]) + 1))


def format_list(numbers: Iterable[int]) -> str:
    runs = groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    return ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)
