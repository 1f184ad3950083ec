"""Describes and samples the host that this process runs on."""

import contextlib
import math
import os
import socket
from datetime import UTC, datetime

from storebench import native
from storebench.ranks.cpu_quota import cpu_quota_cores
from storebench.results.records import Host, HostSample


def describe_host(ranks: tuple[int, ...]) -> Host:
    system, cpus, quota = os.uname(), len(os.sched_getaffinity(0)), cpu_quota_cores()
    return Host(
        name=socket.gethostname(),
        ranks=ranks,
        memory_bytes=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        cpu_count=min(cpus, math.ceil(quota or cpus)),
        cpu_quota_cores=quota,
        cpu_model=_field("/proc/cpuinfo", "model name") or system.machine,
        operating_system=f"{system.sysname} {system.release}",
        compiled_loops=native.compiled is not None,
    )


def peak_memory_bytes() -> int:
    # getrusage would do, but it starts from the size of the process that launched this one.
    return int((_field("/proc/self/status", "VmHWM") or "0").split()[0]) * 1024


class HostSampler:
    def __init__(self) -> None:
        import psutil  # Only one rank of each host samples.

        self._psutil = psutil
        self._cpu = psutil.cpu_times()

    def sample(self) -> HostSample:
        before, self._cpu = self._cpu, self._psutil.cpu_times()
        spent_s = sum(self._cpu[:8]) - sum(before[:8])  # Guest time is already in user time.
        idle_s, iowait_s = self._cpu.idle - before.idle, self._cpu.iowait - before.iowait
        memory = self._psutil.virtual_memory()
        disk = self._psutil.disk_io_counters()
        network = self._psutil.net_io_counters(pernic=True)
        external = [counters for name, counters in network.items() if name != "lo"]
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
        )


def _percent(part_s: float, whole_s: float) -> float | None:
    # The kernel counts in ticks of 10 ms, so a shorter span says nothing.
    return round(min(max(100 * part_s / whole_s, 0), 100), 1) if whole_s >= 0.1 else None


def _field(path: str, name: str) -> str | None:
    with contextlib.suppress(OSError), open(path, errors="replace") as lines:
        for line in lines:
            key, _, value = line.partition(":")
            if key.strip() == name:
                return value.strip()
    return None
