"""The CPU time that control groups allow this process, as in a container or a batch job."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from storebench.storage.mounts import unescaped


def cpu_quota_cores(process: Path = Path("/proc/self")) -> float | None:
    """The tightest quota of its group and those above it, or None if none that is seen has one."""
    with suppress(OSError):
        return min(filter(None, map(_quota_cores, _groups(process))), default=None)
    return None


def limited_groups(process: Path = Path("/proc/self")) -> list[Path]:
    """Its group and those above it, if they have a quota."""
    with suppress(OSError):
        return list(filter(_quota_cores, _groups(process)))
    return []


def throttled_s(group: Path) -> float:
    """Version 2 counts in microseconds, and version 1 in nanoseconds."""
    counts = dict(map(str.split, _lines(group / "cpu.stat")))
    return int(counts.get("throttled_usec", 0)) / 1e6 + int(counts.get("throttled_time", 0)) / 1e9


def _groups(process: Path) -> Iterator[Path]:
    own = {}
    for line in _lines(process / "cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in _lines(process / "mountinfo"):
        fields = line.split(" ")
        kind, options = fields[-3], fields[-1].split(",")
        if kind not in own or (kind == "cgroup" and "cpu" not in options):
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


def _lines(path: Path) -> list[str]:
    return [os.fsdecode(line) for line in path.read_bytes().split(b"\n") if line]
