"""Keeps each rank on one NUMA node, where that takes no cores from it.

Only its threads are bound. The kernel takes a page from the node of the thread that first touches
it, and from another when that one is full.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from storebench.errors import InputError
from storebench.inputs.typed import parse_bool
from storebench.ranks.cores import format_list, given_cores, keep_to, parse_list
from storebench.ranks.host import status_field
from storebench.results.records import NumaNode

VARIABLE = "STOREBENCH_NUMA"
LEAST_SHARE = 0.9
"""Ranks are placed only if each keeps this share of an equal part of the host's cores.

So 1, 3, 5 or 7 ranks on two equal nodes stay where they are, and so do 12 ranks on eight.
"""
_NODES = Path("/sys/devices/system/node")


def is_wanted(environment: Mapping[str, str] = os.environ) -> bool:
    value = environment.get(VARIABLE) or "on"
    try:
        return parse_bool(value)
    except ValueError:
        raise InputError(
            f"{VARIABLE} must be on or off, not {value!r}. Correct or unset it."
        ) from None


def place(rank: int, cpu_lists: Mapping[int, str]) -> tuple[NumaNode, ...]:
    """Move this rank, and say where all those of its host go. `cpu_lists` has the cores of each."""
    is_bound = len(set(cpu_lists.values())) > 1
    if is_bound or len(cpu_lists) < 2 or not is_wanted():
        return ()
    with suppress(OSError, ValueError):  # No NUMA in this kernel, or a sandbox that forbids this.
        cores = given_cores()
        memory = parse_list(status_field("Mems_allowed_list") or "")
        nodes = deal(tuple(cpu_lists), usable_nodes(cores, memory), len(cores))
        if nodes and not has_memory_policy():
            keep_to(next(parse_list(node.cpu_list) for node in nodes if rank in node.ranks))
            return nodes
    return ()


def usable_nodes(
    cores: frozenset[int], memory: frozenset[int], root: Path = _NODES
) -> dict[int, frozenset[int]]:
    """The allowed cores of each node that has some, and has memory that may be used."""
    numbers = parse_list((root / "has_memory").read_text())
    if memory:  # A kernel without cpusets does not say.
        numbers &= memory
    found = {n: cores & parse_list((root / f"node{n}/cpulist").read_text()) for n in numbers}
    return {number: found[number] for number in sorted(found) if found[number]}


def deal(
    ranks: tuple[int, ...], nodes: Mapping[int, frozenset[int]], cores: int
) -> tuple[NumaNode, ...]:
    """Give each rank the node where it gets the most cores. Empty if one would get too few."""
    if len(nodes) < 2:
        return ()
    dealt: dict[int, list[int]] = {number: [] for number in nodes}
    for rank in ranks:
        dealt[max(nodes, key=lambda n: len(nodes[n]) / (len(dealt[n]) + 1))].append(rank)
    used = [number for number in nodes if dealt[number]]
    if min(len(nodes[n]) * len(ranks) / len(dealt[n]) for n in used) < LEAST_SHARE * cores:
        return ()
    return tuple(
        NumaNode(number=n, cpu_list=format_list(nodes[n]), ranks=tuple(dealt[n])) for n in used
    )


def has_memory_policy(maps: Path = Path("/proc/self/numa_maps")) -> bool:
    """Whether a policy is set, as by numactl. The first mapping is the program's own code."""
    with suppress(FileNotFoundError), maps.open("rb", buffering=0) as file:
        return file.read(64).split()[1:2] not in ([b"default"], [b"local"], [])
    return False
