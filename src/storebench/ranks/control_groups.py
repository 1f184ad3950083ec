"""The CPU time and memory that control groups allow this process, as in a pod or a batch job."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from storebench.storage.mounts import unescaped

_SELF = Path("/proc/self")
_NO_LIMIT_BYTES = 1 << 62
"""For no limit, cgroup v1 gives the largest multiple of a page below 2**63."""


def cpu_quota_cores(process: Path = _SELF) -> float | None:
    """The tightest quota of its group and those above it, or None if none that is seen has one."""
    return min(filter(None, map(_quota_cores, _groups(process, "cpu"))), default=None)


def limited_groups(process: Path = _SELF) -> list[Path]:
    """Its group and those above it, if they have a quota. The tightest comes first."""
    return sorted(filter(_quota_cores, _groups(process, "cpu")), key=lambda g: _quota_cores(g) or 0)


def memory_limit_bytes(process: Path = _SELF) -> int | None:
    """The tightest limit of its group and those above it, or None if none is seen."""
    group = memory_group(process)
    return _limit_bytes(group) if group else None


def memory_group(process: Path = _SELF) -> Path | None:
    """The group with that limit."""
    limited = filter(_limit_bytes, _groups(process, "memory"))
    return min(limited, key=lambda group: _limit_bytes(group) or 0, default=None)


def memory_in_use_bytes(group: Path) -> tuple[int, int] | tuple[None, None]:
    """What the group holds apart from the page cache, and the page cache that is charged to it."""
    counts = _counts(group / "memory.stat")
    for name, prefix in (("memory.current", ""), ("memory.usage_in_bytes", "total_")):
        with suppress(OSError, ValueError, KeyError):
            cached_bytes = counts[f"{prefix}active_file"] + counts[f"{prefix}inactive_file"]
            return max(int((group / name).read_text()) - cached_bytes, 0), cached_bytes
    return None, None


def out_of_memory_kills(process: Path = _SELF) -> int:
    """How many processes of its own group the kernel has killed for lack of memory."""
    for group in _groups(process, "memory"):
        for name in ("memory.events", "memory.oom_control"):
            if "oom_kill" in (counts := _counts(group / name)):
                return counts["oom_kill"]
    return 0


def cpu_used_s(group: Path) -> float | None:
    """Version 1 tells this only where cpuacct is mounted together with cpu."""
    with suppress(OSError, ValueError):
        return int((group / "cpuacct.usage").read_text()) / 1e9
    used_us = _counts(group / "cpu.stat").get("usage_usec")
    return None if used_us is None else used_us / 1e6


def throttled_s(group: Path) -> float:
    """Version 2 counts in microseconds, and version 1 in nanoseconds."""
    counts = dict(map(str.split, _lines(group / "cpu.stat")))
    return int(counts.get("throttled_usec", 0)) / 1e6 + int(counts.get("throttled_time", 0)) / 1e9


def _groups(process: Path, controller: str) -> list[Path]:
    """Its own group first, then those above it. Under cgroup v2 a container hides those."""
    with suppress(OSError):
        return list(_walk(process, controller))
    return []


def _walk(process: Path, controller: str) -> Iterator[Path]:
    own = {}
    for line in _lines(process / "cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in _lines(process / "mountinfo"):
        fields = line.split(" ")
        kind, options = fields[-3], fields[-1].split(",")
        if kind not in own or (kind == "cgroup" and controller not in options):
            continue
        # A container's mount shows only its own part of the tree.
        root, point = map(unescaped, fields[3:5])
        if own[kind].is_relative_to(root):
            below = own[kind].relative_to(root)
            if ".." not in below.parts:
                yield from (Path(point, group) for group in (below, *below.parents))


def _quota_cores(group: Path) -> float | None:
    """For no quota, version 2 says "max" and version 1 says -1."""
    for names in (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us")):
        with suppress(OSError, ValueError):
            words = " ".join((group / name).read_text() for name in names).split()
            quota_us, period_us = map(int, words)
            return quota_us / period_us if quota_us > 0 else None
    return None


def _limit_bytes(group: Path) -> int | None:
    """The kernel reclaims the page cache from memory.high on, so that bounds it as well."""
    # Version 1 also tells of the groups above, which a container cannot see.
    limits = [_counts(group / "memory.stat").get("hierarchical_memory_limit", _NO_LIMIT_BYTES)]
    for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int((group / name).read_text()))
    return min(limits) if min(limits) < _NO_LIMIT_BYTES else None


def _counts(path: Path) -> dict[str, int]:
    with suppress(OSError, ValueError):
        return {name: int(count) for name, count in map(str.split, _lines(path))}
    return {}


def _lines(path: Path) -> list[str]:
    return [os.fsdecode(line) for line in path.read_bytes().split(b"\n") if line]
