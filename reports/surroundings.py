"""A run's surroundings, with the hosts that agree taken together."""

from collections import Counter
from fractions import Fraction

from msgspec import Struct

from storebench.results.records import Host
from storebench.results.run import Run
from storebench.units import count_of, format_size, plain

NOT_SET = "not set"
NAMED_HOSTS = 3
NAMED_VALUES = 4

SETTINGS = {
    "kernel": "The operating system's kernel.",
    "cpu.*": "The CPU's model and governor, the usable cores, any quota, and the number of NUMA "
    "nodes on which ranks were placed.",
    "memory.limit": "The memory limit of a container or batch job.",
    "machine.hosts": "How many of the run's hosts share one machine, if several do.",
    "vm.*": "The kernel's writeback settings, such as `vm.dirty_ratio`.",
    "mount.*": "The mount's type, point, source, read-ahead and flags. The source keeps no user "
    "name, a URL keeps only its scheme, host and port, and unknown text becomes `REDACTED`.",
    "mount.option.*": "Mount options that have a value, such as NFS's `rsize`. Options and flags "
    "can hold secrets, so only those on a fixed list are kept. `mount.options_left_out` counts "
    "the others.",
    "device.*": "The block device's model, firmware, scheduler, read-ahead, queue depth, largest "
    "request, write cache and RAID level.",
    "device.member.*": "The same settings for the disks under a RAID or device-mapper device.",
    "network.*": "The MTU and speed of the link to the server, if the server has a numeric "
    "address, or else of every card that is up. `network.links` says which.",
    "nfs.*": "The NFS client's slot limits and congestion threshold.",
    "lustre.*": "The Lustre client's version, read-ahead, cache and RPC limits on its first 32 "
    "targets, and the folder's striping. Some releases show a few of these only to root.",
    "s3.* gs.* az.*": "The endpoints and the smallest part size, and on S3 the region and the "
    "addressing style. `client` is `plain` if obstore could not be used, and `s3.checksums` is "
    "`sent` if the bucket demands them. Both cost client CPU.",
}
"""For the manual's reference: what the keys that match each pattern hold."""


class HostValues(Struct, frozen=True):
    """One setting on all the hosts of a run."""

    hosts: dict[str, list[str]]
    """The names of those that have each value."""

    @property
    def shares(self) -> frozenset[tuple[str, Fraction]]:
        """What runs are compared by, since equal hosts may have other names."""
        total = sum(map(len, self.hosts.values()))
        return frozenset((value, Fraction(len(own), total)) for value, own in self.hosts.items())

    @property
    def text(self) -> str:
        groups = sorted(self.hosts.items(), key=lambda group: (-len(group[1]), group[0]))
        if len(groups) == 1:
            return groups[0][0]
        parts = [
            f"{value} on {count_of(len(own), 'host') if len(own) > NAMED_HOSTS else ', '.join(own)}"
            for value, own in groups[:NAMED_VALUES]
        ]
        rest = len(groups[NAMED_VALUES:])
        return "; ".join(parts) + f"; and {count_of(rest, 'more value')}" * bool(rest)


def or_not_set(value: str | None) -> str:
    return NOT_SET if value is None else value


def records_key(run: Run, key: str) -> bool:
    """Whether the run would have recorded the key if it were set. Older records lack some keys."""
    is_new = key in ("memory.limit", "machine.hosts")
    is_surveyed = any(host.surroundings for host in run.hosts)
    return is_surveyed and (not is_new or any(host.machine_id for host in run.hosts))


def surroundings_of(run: Run) -> dict[str, HostValues]:
    hosts = [host for host in run.hosts if host.surroundings] or run.hosts
    sharing = Counter(host.machine_id for host in run.hosts if host.machine_id)
    each = [(host.name, _of_host(host, run, sharing[host.machine_id])) for host in hosts]
    found = {}
    for key in dict.fromkeys(key for _, settings in each for key in settings):
        found[key] = values = HostValues({})
        for name, settings in each:
            values.hosts.setdefault(settings.get(key, NOT_SET), []).append(name)
    return found


def surroundings_text(run: Run) -> dict[str, str]:
    return {key: values.text for key, values in surroundings_of(run).items()}


def _of_host(host: Host, run: Run, neighbours: int) -> dict[str, str]:
    recorded = {
        "kernel": host.operating_system,
        "cpu.model": host.cpu_model,
        "cpu.cores": host.cpu_count,
        "cpu.quota_cores": host.cpu_quota_cores and plain(host.cpu_quota_cores),
        "cpu.numa_nodes": len(host.numa_nodes),
        "memory.limit": host.memory_limit_bytes and format_size(host.memory_limit_bytes),
        "machine.hosts": neighbours > 1 and neighbours,
        "mount.type": not host.surroundings and run.storage and run.storage.filesystem,
    }
    return {key: str(value) for key, value in recorded.items() if value} | host.surroundings
