"""The client hosts that a plan speaks of, and how far their memory is known."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec.structs import replace

from storebench.results.machines import usable_memory, without_memory_limits
from storebench.results.records import Host, StorageFacts
from storebench.results.scoring.attempt import Attempt
from storebench.results.spec import BUILT_IN, Spec
from storebench.rules.evidence import worst_cache
from storebench.storage.cache import LOCAL_DISKS, PAGE_CACHED_REMOTES
from storebench.units import GIB

HOSTS_KEY, MEMORY_KEY = "client.hosts", "client.memory_gib"

MemorySource = Literal["measured", "declared", "assumed"]


class PlannedHost(Host, frozen=True, kw_only=True):
    """Stands for a host in a command that contacts none. It is never recorded."""

    source: MemorySource
    is_named: bool = False
    """Whether the options place ranks on it by name."""


def source_of(hosts: Sequence[Host]) -> MemorySource:
    return next((host.source for host in hosts if isinstance(host, PlannedHost)), "measured")


def doubt_of_limits(attempt: Attempt) -> str | None:
    """Why the client may have cached more than its memory limit, if it may."""
    cache = worst_cache(attempt)
    if cache and cache.state == "cached":  # Pages stay charged to the group that first read them.
        return "the reads came from a cache"
    return doubt_of_storage(attempt.lead.storage)


def doubt_of_storage(storage: StorageFacts | None) -> str | None:
    """Why a memory limit may not bound the client's cache of this storage, if it may not."""
    if storage and storage.kind != "posix":
        return None
    filesystem = storage and storage.filesystem
    if filesystem in LOCAL_DISKS | PAGE_CACHED_REMOTES:
        return None
    return f"{filesystem or 'the file system'} may cache outside the control group"


def caching_hosts(attempt: Attempt) -> tuple[Host, ...]:
    """The hosts, with their memory limits only if those bound the client's cache."""
    hosts = attempt.lead.hosts
    return without_memory_limits(hosts) if doubt_of_limits(attempt) else hosts


def as_whole_machines(hosts: Sequence[Host]) -> tuple[Host, ...]:
    """As the published rules size data for them: with no limits, and each on its own."""
    return tuple(replace(host, machine_id="") for host in without_memory_limits(hosts))


def client_memory(hosts: Sequence[Host], parameters: Mapping[str, Any]) -> tuple[int, MemorySource]:
    """All hosts' memory. A declared size replaces an assumed one, or a smaller measured one."""
    sizes = list(filter(None, usable_memory(hosts)))
    count, each_gib = parameters.get(HOSTS_KEY) or len(hosts) or 1, parameters.get(MEMORY_KEY)
    found_bytes, source = sum(sizes), source_of(hosts)
    if each_gib and source != "measured":
        return max(count, len(hosts)) * int(each_gib * GIB), "declared"
    if each_gib and count * int(each_gib * GIB) > found_bytes:
        return count * int(each_gib * GIB), "declared"
    if not each_gib and sizes and count > len(hosts):
        return count * (found_bytes // len(sizes)), "assumed"
    return found_bytes, source


def as_declared(hosts: tuple[Host, ...], spec: Spec) -> tuple[Host, ...]:
    """A plan's hosts, changed to those that its data is sized for. A run's stay as they are."""
    first = hosts[0] if hosts else None
    if not isinstance(first, PlannedHost) or spec.origin != BUILT_IN:
        return hosts
    total_bytes, source = client_memory(as_whole_machines(hosts), spec.parameters)
    if source == "measured":
        return hosts
    count = max(spec.parameters.get(HOSTS_KEY) or 0, len(hosts))
    each = replace(first, machine_id="", source=source)
    if source == "declared":
        each = replace(each, memory_bytes=total_bytes // count, memory_limit_bytes=None)
    if first.is_named:
        return tuple(replace(each, name=host.name, ranks=host.ranks) for host in hosts)
    return tuple(replace(each, ranks=tuple(range(n, spec.ranks, count))) for n in range(count))
