"""Finds what may serve a read on the client, though the files are not in the page cache."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from storebench.storage import devices, lustre
from storebench.storage.cache import IN_MEMORY, PAGE_CACHED_REMOTES, Verdict
from storebench.storage.mounts import (
    Mount,
    backing_folder,
    mount_of,
    point_of,
    source_of,
    twin_of,
    unescaped,
)

_MEMORY_DISK = re.compile(r"(zram|ram|nullb)\d+")
_ZFS_VOLUME = re.compile(r"zd\d+")
_LOWER_OPTIONS = ("lowerdir", "lowerdir+", "datadir+")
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
        return _in_overlay(mount, point_of(path), [*filter(os.path.exists, files)])
    if folder := backing_folder(path):
        if mount_of(folder).is_fuse:  # Such as the mount itself, where it hides its source.
            return Verdict("unknown", "what lies behind the FUSE mount cannot be seen")
        below = other_cache(folder)
        return below and Verdict(below.state, f"behind the FUSE mount, {below.reason}")
    return _together([_in_disk(disk) for disk in _lowest_disks(path)])


def _together(verdicts: Sequence[Verdict | None]) -> Verdict | None:
    found = [verdict for verdict in verdicts if verdict]
    if not found:
        return None
    if all(verdict and verdict.state == "cached" for verdict in verdicts):
        return found[0]
    return Verdict("unknown", found[0].reason)


def _in_overlay(mount: Mount, point: str, files: Sequence[str]) -> Verdict | None:
    options = [unescaped(option).partition("=")[::2] for option in mount.options]
    upper = dict(options).get("upperdir")
    lowers = [each for key, value in options if key in _LOWER_OPTIONS for each in value.split(":")]
    # An upper layer is written to, so a read-only device, such as a snap, is not behind its files.
    is_writable = bool(upper and files) and all(_is_on_upper(file, point) for file in files)
    hidden = _behind_hidden_layer(is_writable)
    verdicts = [
        other_cache(layer) if _is_seen(layer, mount) else hidden
        for layer in filter(None, (upper, *lowers))
    ]
    is_all_upper = upper and files and all(twin_of(file, point, upper) for file in files)
    if is_all_upper and verdicts[0] and verdicts[0].state == "cached":
        return verdicts[0]
    return _together(verdicts)


def _is_seen(layer: str, overlay: Mount) -> bool:
    """A container does not see its layers. One may also be under the overlay, or unmounted."""
    with suppress(OSError):
        return os.path.isabs(layer) and bool(os.listdir(layer)) and mount_of(layer) != overlay
    return False


def _is_on_upper(file: str, point: str) -> bool:
    """A file of another file system has another device, or with xino, high bits in its inode."""
    with suppress(OSError):
        status = os.stat(file)
        return status.st_dev == os.stat(point).st_dev and not status.st_ino >> 48
    return False


def _behind_hidden_layer(is_writable: bool) -> Verdict | None:
    for disk in devices.attached():
        may_cache = _MEMORY_DISK.fullmatch(disk.name) or (disk / "loop").exists()
        if may_cache and not (is_writable and devices.attribute(disk, "ro") == "1"):
            doubt = f"a layer of the overlay cannot be seen, and {disk.name} may be behind it"
            return Verdict("unknown", doubt)
    return None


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
