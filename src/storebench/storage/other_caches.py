"""Finds what may serve a read on the client, though the files are not in the page cache."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from storebench.storage import devices, lustre
from storebench.storage.cache import IN_MEMORY, PAGE_CACHED_REMOTES, Verdict
from storebench.storage.mounts import mount_of, source_of, unescaped

_MEMORY_DISK = re.compile(r"(zram|ram|nullb)\d+")
_ZFS_VOLUME = re.compile(r"zd\d+")
_ARC = Verdict("unknown", "ZFS has a cache of its own, the ARC, which cannot be seen")


def other_cache(path: str, files: Sequence[str] = ()) -> Verdict | None:
    """Why reads below `path` cannot be called cold, if so. `files` are some that were read."""
    mount = mount_of(path)
    if mount.filesystem in IN_MEMORY:
        return Verdict("cached", f"{mount.filesystem} keeps its files in memory")
    if mount.filesystem == "zfs":  # It may accept O_DIRECT, and serve the read from the ARC.
        return _ARC
    if mount.filesystem == "lustre":
        doubt = lustre.pcc_doubt(source_of(path), files)
        return Verdict("unknown", doubt) if doubt else None
    if mount.filesystem == "overlay":
        options = dict(option.partition("=")[::2] for option in mount.options)
        upper = unescaped(options.get("upperdir", ""))
        # A container does not see its layers, and one may be hidden under the overlay itself.
        is_seen = os.path.isabs(upper) and os.path.isdir(upper) and mount_of(upper) != mount
        return other_cache(upper) if is_seen else None
    verdicts = [_in_disk(disk) for disk in _lowest_disks(path)]
    found = [verdict for verdict in verdicts if verdict]
    if not found:
        return None
    if all(verdict and verdict.state == "cached" for verdict in verdicts):
        return found[0]
    return Verdict("unknown", found[0].reason)


def _lowest_disks(path: str) -> list[Path]:
    return [disk for top in devices.disks_of(path) for disk in devices.lowest(top)]


def _in_disk(disk: Path) -> Verdict | None:
    if _MEMORY_DISK.fullmatch(disk.name):
        return Verdict("cached", f"the device {disk.name} is memory")
    if _ZFS_VOLUME.fullmatch(disk.name):
        return _ARC
    image = devices.attribute(disk, "loop/backing_file")
    if image is None:
        return None
    is_seen = os.path.isfile(image)
    if not is_seen and image.endswith(" (deleted)"):
        is_seen = os.path.isdir(image := os.path.dirname(image))
    behind = f"the file behind {disk.name}"
    # The name may be from outside a container, or be hidden by the device's own mount.
    if not is_seen or disk in _lowest_disks(image):
        return Verdict("unknown", f"{behind} cannot be seen from here")
    if below := other_cache(image, [image]):
        return Verdict(below.state, f"{disk.name} is a file, and {below.reason}")
    if devices.attribute(disk, "loop/dio") != "1":
        return Verdict("unknown", f"{behind} may be in the page cache, as it has no --direct-io")
    if devices.disks_of(image) or mount_of(image).filesystem in PAGE_CACHED_REMOTES:
        return None
    return Verdict("unknown", f"{behind} is on a file system that may have a cache of its own")
