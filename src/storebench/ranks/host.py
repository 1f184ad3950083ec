"""Describes and samples the host that this process runs on."""

import contextlib
import math
import os
import socket
import time
from datetime import UTC, datetime

from storebench import native
from storebench.ranks import control_groups
from storebench.ranks.cores import format_list, given_cores
from storebench.ranks.cpu_model import cpu_model
from storebench.results.records import Host, HostSample
from storebench.storage.locks.holder import boot_id


def describe_host(ranks: tuple[int, ...] = ()) -> Host:
    """The host that this process runs on, with the limits of its container or control group."""
    system, cores = os.uname(), given_cores()
    quota = control_groups.cpu_quota_cores()
    return Host(
        name=socket.gethostname(),
        ranks=ranks,
        machine_id=_machine(),
        memory_bytes=_machine_memory_bytes(),
        memory_limit_bytes=binding_limit_bytes(),
        cpu_count=min(len(cores), math.ceil(quota or len(cores))),
        cpu_quota_cores=quota,
        cpu_list=format_list(cores),
        cpu_model=cpu_model(),
        operating_system=f"{system.sysname} {system.release}",
        compiled_loops=native.compiled is not None,
    )


def binding_limit_bytes() -> int | None:
    """The memory limit, if it is less than the machine has."""
    limit_bytes = control_groups.memory_limit_bytes()
    return limit_bytes if limit_bytes and limit_bytes < _machine_memory_bytes() else None


def _machine_memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _machine() -> str:
    with contextlib.suppress(OSError):
        return boot_id()
    return ""


def peak_memory_bytes() -> int:
    # getrusage would do, but it starts from the size of the process that launched this one.
    return int((status_field("VmHWM") or "0").split()[0]) * 1024


def status_field(name: str) -> str | None:
    with contextlib.suppress(OSError), open("/proc/self/status", errors="replace") as lines:
        for line in lines:
            key, _, value = line.partition(":")
            if key.strip() == name:
                return value.strip()
    return None


class HostSampler:
    def __init__(self) -> None:
        import psutil  # Only one rank of each host samples.

        self._psutil = psutil
        self._cpu = psutil.cpu_times()
        self._memory_group = control_groups.memory_group() if binding_limit_bytes() else None
        self._cpu_group = next(iter(control_groups.limited_groups()), None)
        self._quota_cores = control_groups.cpu_quota_cores() or 0
        self._group_cpu: tuple[float, float | None] = (0.0, None)

    def sample(self) -> HostSample:
        before, self._cpu = self._cpu, self._psutil.cpu_times()
        spent_s = sum(self._cpu[:8]) - sum(before[:8])  # Guest time is already in user time.
        idle_s, iowait_s = self._cpu.idle - before.idle, self._cpu.iowait - before.iowait
        memory = self._psutil.virtual_memory()
        disk = self._psutil.disk_io_counters()
        network = self._psutil.net_io_counters(pernic=True)
        external = [counters for name, counters in network.items() if name != "lo"]
        group = self._memory_group
        used, cached = control_groups.memory_in_use_bytes(group) if group else (None, None)
        return HostSample(
            timestamp=datetime.now(UTC),
            cpu_percent=_percent(spent_s - idle_s - iowait_s, spent_s),
            iowait_percent=_percent(iowait_s, spent_s),
            memory_used_bytes=memory.total - memory.available,
            memory_cached_bytes=memory.cached,
            disk_read_bytes=disk.read_bytes if disk else None,
            disk_written_bytes=disk.write_bytes if disk else None,
            network_received_bytes=sum(counters.bytes_recv for counters in external),
            network_sent_bytes=sum(counters.bytes_sent for counters in external),
            group_cpu_percent=self._quota_percent(),
            group_memory_used_bytes=used,
            group_memory_cached_bytes=cached,
        )

    def _quota_percent(self) -> float | None:
        if self._cpu_group is None:
            return None
        before_s, used_before_s = self._group_cpu
        now_s, used_s = time.monotonic(), control_groups.cpu_used_s(self._cpu_group)
        self._group_cpu = now_s, used_s
        if used_s is None or used_before_s is None:
            return None
        return _percent((used_s - used_before_s) / self._quota_cores, now_s - before_s)


def _percent(part_s: float, whole_s: float) -> float | None:
    # The kernel counts in ticks of 10 ms, so a shorter span says nothing.
    return round(min(max(100 * part_s / whole_s, 0), 100), 1) if whole_s >= 0.1 else None
