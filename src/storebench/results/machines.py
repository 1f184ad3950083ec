"""What hosts have between them, where control groups limit them or they share a machine."""

from collections.abc import Sequence

from msgspec.structs import replace

from storebench.results.records import Host
from storebench.units import and_list, count_of, format_size, plain

_NAMED = 3


def by_machine(hosts: Sequence[Host]) -> list[list[Host]]:
    """A host whose machine is not known counts as one of its own."""
    found: dict[str | int, list[Host]] = {}
    for place, host in enumerate(hosts):
        found.setdefault(host.machine_id or place, []).append(host)
    return list(found.values())


def without_memory_limits(hosts: Sequence[Host]) -> tuple[Host, ...]:
    return tuple(replace(host, memory_limit_bytes=None) for host in hosts)


def has_memory_limit(hosts: Sequence[Host]) -> bool:
    """Whether limits leave the hosts less than their machines have."""
    return sum(filter(None, usable_memory(hosts))) < sum(filter(None, machine_memory(hosts)))


def usable_memory(hosts: Sequence[Host]) -> list[int | None]:
    """Each host's bytes under its limit. The hosts of a machine get at most what it has in all."""
    shares: dict[str, int] = {}
    for together in by_machine(hosts):
        wanted = [_own_bytes(host) or 0 for host in together]
        wanted_bytes = sum(wanted)
        left_bytes = min(wanted_bytes, together[0].memory_bytes or 0)
        for host, own_bytes in zip(together, wanted, strict=True):
            shares[host.name] = left_bytes * own_bytes // (wanted_bytes or 1)
            left_bytes, wanted_bytes = left_bytes - shares[host.name], wanted_bytes - own_bytes
    return [(shares[host.name] or None) if host.machine_id else _own_bytes(host) for host in hosts]


def machine_memory(hosts: Sequence[Host]) -> list[int | None]:
    """Each host's equal part of its machine's bytes, whatever its limit."""
    return usable_memory(without_memory_limits(hosts))


def on_same_cores(hosts: Sequence[Host]) -> list[Host]:
    """Each set of hosts that run on the same cores of a machine, as one host with all of those."""
    sharing: dict[tuple[str, str], list[Host]] = {}
    for host in hosts:
        if host.machine_id and host.cpu_list:
            sharing.setdefault((host.machine_id, host.cpu_list), []).append(host)
    return [
        Host(
            name=_named(together),
            ranks=tuple(rank for host in together for rank in host.ranks or ()),
            cpu_count=_count(cpu_list),
        )
        for (_, cpu_list), together in sharing.items()
        if len(together) > 1
    ]


def on_nodes(hosts: Sequence[Host]) -> list[Host]:
    """Each NUMA node that ranks were kept on, as a host of its own."""
    return [
        Host(name=f"node {n.number} of {host.name}", ranks=n.ranks, cpu_count=_count(n.cpu_list))
        for host in hosts
        for n in host.numa_nodes
    ]


def limits_text(hosts: Sequence[Host]) -> str:
    """Empty if no host has a limit."""
    alike: dict[str, list[Host]] = {}
    for host in hosts:
        limits = []
        if host.memory_limit_bytes:
            whole = f" (the machine has {format_size(host.memory_bytes or 0)})"
            limits.append(f"{format_size(host.memory_limit_bytes)} of memory{whole}")
        if cores := host.cpu_quota_cores:
            limits.append(f"{plain(cores)} core{'s' * (cores != 1)} of CPU time")
        if limits:
            alike.setdefault(" and ".join(limits), []).append(host)
    return "; ".join(
        f"{_named(own)} {'are each' if len(own) > 1 else 'is'} limited to {limits}"
        for limits, own in alike.items()
    )


def sharing_text(hosts: Sequence[Host]) -> str:
    """Empty if every host has a machine to itself."""
    machines = by_machine(hosts)
    if not (shared := [together for together in machines if len(together) > 1]):
        return ""
    if len(shared) == 1:
        return f"{_named(shared[0])} share a machine"
    return f"the {len(hosts)} hosts run on {count_of(len(machines), 'machine')}"


def _own_bytes(host: Host) -> int | None:
    return host.memory_limit_bytes or host.memory_bytes


def _count(cpu_list: str) -> int:
    spans = (span.split("-") for span in cpu_list.split(","))
    return sum(int(span[-1]) - int(span[0]) + 1 for span in spans)


def _named(hosts: Sequence[Host]) -> str:
    names = [host.name for host in hosts]
    if len(names) > _NAMED:
        names[_NAMED - 1 :] = [f"{len(names) - _NAMED + 1} others"]
    return and_list(names)
