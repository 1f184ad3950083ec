"""The block devices under a path, as sysfs shows them."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from storebench.storage.mounts import source_of

SYSFS = Path("/sys")
SWAPS = Path("/proc/swaps")


def disks_of(path: str) -> list[Path]:
    """The whole devices that its file system is on: none for one that is remote, or in memory."""
    device = _device(os.stat(path).st_dev)
    # btrfs gives its files a device number of its own.
    if device is None and (source := source_of(path)).startswith("/dev/"):
        with suppress(OSError):
            status = os.stat(source)
            device = _device(status.st_rdev) if stat.S_ISBLK(status.st_mode) else None
    if device is None:
        return []
    for member in SYSFS.glob(f"fs/btrfs/*/devices/{device.name}"):
        return [_whole(each) for each in member.parent.iterdir()]
    return [_whole(device)]


def lowest(disk: Path) -> Iterator[Path]:
    """The devices at the bottom of a device-mapper or md stack, or else the disk itself."""
    below = sorted(disk.glob("slaves/*"))
    if not below:
        yield disk
    for device in below:
        yield from lowest(_whole(device))


def attached() -> list[Path]:
    """The host's devices that may hold a file system: those with a size, other than swap."""
    swaps = []
    with suppress(OSError):
        swaps = os.fsdecode(SWAPS.read_bytes()).split()
    disks = (disk for disk in sorted(SYSFS.glob("block/*")) if f"/dev/{disk.name}" not in swaps)
    return [disk for disk in disks if attribute(disk, "size") != "0"]


def attribute(disk: Path, name: str) -> str | None:
    with suppress(OSError):
        return os.fsdecode((disk / name).read_bytes()).removesuffix("\n")
    return None


def sector_bytes(path: str) -> int:
    """The smallest request that its devices take, or 0 if it is on none."""
    sizes = (attribute(disk, "queue/logical_block_size") for disk in disks_of(path))
    return max((int(size) for size in sizes if size), default=0)


def _device(number: int) -> Path | None:
    link = SYSFS / f"dev/block/{os.major(number)}:{os.minor(number)}"
    return link.resolve() if link.exists() else None


def _whole(device: Path) -> Path:
    device = device.resolve()
    return device.parent if (device / "partition").exists() else device
