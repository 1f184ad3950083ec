"""Evicting files from the page cache, and judging whether reads were cold."""

import ctypes
import mmap
import os
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from storebench.results.records import CacheEvidence, CacheState
from storebench.results.shared_pages import COLD_SHARE
from storebench.storage.backend import Eviction
from storebench.storage.mapped_memory import libc, map_file
from storebench.storage.mounts import Mount

IN_MEMORY = frozenset({"tmpfs", "ramfs", "devtmpfs", "hugetlbfs", "rootfs"})
LOCAL_DISKS = frozenset({"ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "vfat", "exfat"})
PAGE_CACHED_REMOTES = frozenset({"nfs", "nfs4", "lustre", "ceph", "cifs", "smb3"})
"""Their client caches in the page cache alone. ZFS, GPFS, BeeGFS and FUSE may cache elsewhere."""

TOLERANCE = 1 - COLD_SHARE
"""The share of a cold read that may have come from memory."""

_WINDOW_BYTES = 256 << 20
_TRIAL_BYTES = 256 << 10
_LOWEST_BIT = bytes(value & 1 for value in range(256))


class Verdict(NamedTuple):
    state: CacheState
    reason: str
    is_by_count: bool = False
    """It rests on what the disks delivered, which can be added up over a host's ranks."""


class Ground(NamedTuple):
    """What lies under a mount, as far as that bears on whether a read was cold."""

    is_on_disk: bool = False
    other_cache: Verdict | None = None
    direct_bypasses: Callable[[], bool | None] = lambda: None
    """Makes a trial read, so it is called only where nothing else can tell."""
    backing: Mount | None = None
    """The mount of the folder to which a FUSE mount passes its reads."""


_UNSEEN = Ground()


def evict(path: str, mount_on: Callable[[int], Mount]) -> Eviction:
    """`mount_on` takes the file's device, since a link may lead to another mount."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        status = os.fstat(descriptor)
        if mount_on(status.st_dev).filesystem in IN_MEMORY:
            return Eviction(status.st_size, status.st_size)
        # For a file that the caller neither owns nor may write, mincore claims every page.
        if status.st_uid != os.geteuid() and not os.access(path, os.W_OK, effective_ids=True):
            _drop_pages(descriptor)
            return Eviction(status.st_size, None)
        return Eviction(status.st_size, _evict(descriptor, status.st_size))
    finally:
        os.close(descriptor)


def resident_bytes(descriptor: int, size_bytes: int) -> int | None:
    """How much of a file is in the page cache, or None if it cannot be mapped."""
    pages = 0
    for offset in range(0, size_bytes, _WINDOW_BYTES):
        length = min(_WINDOW_BYTES, size_bytes - offset)
        try:  # FUSE refuses a shared mapping of a file that it serves directly.
            address = map_file(descriptor, length, mmap.MAP_PRIVATE, offset)
        except OSError:
            return None
        flags = ctypes.create_string_buffer(-(-length // mmap.PAGESIZE))
        failed = libc.mincore(address, length, flags)
        libc.munmap(address, length)
        if failed:
            return None
        pages += flags.raw.translate(_LOWEST_BIT).count(1)
    return min(pages * mmap.PAGESIZE, size_bytes)


def device_read_bytes() -> int | None:
    """What all threads of this process have fetched from block devices so far."""
    with suppress(OSError), open("/proc/self/io", "rb") as lines:
        for line in lines:
            if line.startswith(b"read_bytes:"):
                return int(line.split()[1])
    return None


def direct_read_bypasses(path: str) -> bool | None:
    """Whether a trial direct read leaves the page cache empty. None if this file cannot show it.

    Some file systems accept O_DIRECT and cache all the same. One descriptor serves throughout,
    because FUSE may empty a file's cache whenever it is opened.
    """
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECT)
        try:
            size_bytes = min(os.fstat(descriptor).st_size, _TRIAL_BYTES)
            if not size_bytes or _evict(descriptor, size_bytes) != 0:
                return None
            os.preadv(descriptor, (mmap.mmap(-1, _TRIAL_BYTES),), 0)
            resident = resident_bytes(descriptor, size_bytes)
            return None if resident is None else not resident
        finally:
            os.close(descriptor)
    except OSError:
        return None


def judge_cache(
    seen: CacheEvidence, read_bytes: int, mount: Mount, direct: bool, ground: Ground = _UNSEEN
) -> CacheEvidence:
    """Cold and cached each need proof. Without it the state is unknown."""
    verdict = _judge(seen, read_bytes, mount, direct, ground)
    if ground.other_cache and (ground.other_cache.state == "cached" or verdict.state != "cached"):
        verdict = ground.other_cache
    if ground.other_cache:  # Drop the count, or the host's total would take it for a disk's.
        seen = replace(seen, device_read_bytes=None)
    if ground.other_cache or not verdict.is_by_count:
        seen = replace(seen, needed_bytes=None)
    return replace(seen, state=verdict.state, reason=verdict.reason)


def _judge(
    seen: CacheEvidence, read_bytes: int, mount: Mount, direct: bool, ground: Ground
) -> Verdict:
    filesystem = mount.filesystem or "this file system"
    if filesystem in IN_MEMORY:
        return Verdict("cached", f"{filesystem} keeps its files in memory")
    # fuseblk has a device, but another process reads it.
    has_disk = filesystem in LOCAL_DISKS or (ground.is_on_disk and filesystem != "fuseblk")
    is_counted = (has_disk or filesystem == "overlay") and seen.device_read_bytes is not None
    bypasses = ground.direct_bypasses() if direct and not is_counted else None
    is_buffered = not direct or bypasses is False
    needs_eviction = is_buffered or ground.backing is not None
    if needs_eviction and (seen.resident_bytes or 0) > TOLERANCE * seen.evicted_bytes:
        share = (seen.resident_bytes or 0) / seen.evicted_bytes
        return Verdict("cached", f"{share:.0%} of the data stayed in the page cache after eviction")
    if is_counted:
        share = min((seen.device_read_bytes or 0) / max(read_bytes, 1), 1)
        reason = f"the disk served {share:.0%} of the bytes read"
        if share >= 1 - TOLERANCE:
            return Verdict("cold", reason, is_by_count=True)
        # Another file system may compress, or have layers that the disk counter cannot see.
        return Verdict("cached" if filesystem in LOCAL_DISKS else "unknown", reason, True)
    if filesystem == "overlay":
        return Verdict("unknown", "what lies under the overlay cannot be seen")
    has_page_cache_only = filesystem in LOCAL_DISKS | PAGE_CACHED_REMOTES
    if bypasses and ground.backing:
        return _judge_backing(seen, read_bytes, ground.backing)
    if not is_buffered:
        owner = "the FUSE daemon" if mount.is_fuse else filesystem
        return _judge_direct(filesystem, owner, has_page_cache_only, was_seen=bool(bypasses))
    verdict = _judge_eviction(seen, read_bytes, mount, has_page_cache_only)
    ignored = f"{filesystem} fills the page cache in spite of direct I/O, and " if direct else ""
    return Verdict(verdict.state, ignored + verdict.reason)


def _judge_direct(
    filesystem: str, owner: str, has_page_cache_only: bool, was_seen: bool
) -> Verdict:
    if has_page_cache_only:
        return Verdict("cold", "direct I/O bypassed the page cache")
    if not was_seen:
        return Verdict(
            "unknown", f"no trial read could show whether {filesystem} honours direct I/O"
        )
    return Verdict(
        "cold", f"a direct read left the page cache empty; {owner}'s own cache cannot be seen"
    )


def _judge_backing(seen: CacheEvidence, read_bytes: int, backing: Mount) -> Verdict:
    """The daemon's own reads are buffered, even where those from the mount are direct."""
    if seen.evicted_bytes and seen.resident_bytes is None:
        return Verdict("unknown", "the files behind the FUSE mount cannot be found or examined")
    has_page_cache_only = backing.filesystem in {*LOCAL_DISKS, *PAGE_CACHED_REMOTES, "overlay"}
    verdict = _judge_eviction(seen, read_bytes, backing, has_page_cache_only)
    return Verdict(verdict.state, f"behind the FUSE mount, {verdict.reason}")


def _judge_eviction(
    seen: CacheEvidence, read_bytes: int, mount: Mount, has_page_cache_only: bool
) -> Verdict:
    if not has_page_cache_only:
        filesystem = mount.filesystem or "this file system"
        doubt = f"{filesystem} may have a cache of its own, which cannot be seen"
    elif any(option.partition("=")[0] == "fsc" for option in mount.options):
        doubt = "the mount uses FS-Cache, which cannot be seen"
    elif seen.evicted_bytes < (1 - TOLERANCE) * read_bytes:
        doubt = "more was read than had been evicted"
    elif seen.resident_bytes is None:
        doubt = "the files were evicted, but the kernel does not show whether that worked"
    else:
        return Verdict("cold", "eviction left the files out of the page cache")
    return Verdict("unknown", doubt)


def _evict(descriptor: int, size_bytes: int) -> int | None:
    """Returns how much of the file's first `size_bytes` stayed in the page cache."""
    _drop_pages(descriptor)
    resident = resident_bytes(descriptor, size_bytes)
    if resident:
        with suppress(OSError):  # Dirty pages stay until they are written.
            os.fdatasync(descriptor)
        _drop_pages(descriptor)
        resident = resident_bytes(descriptor, size_bytes)
    return resident


def _drop_pages(descriptor: int) -> None:
    with suppress(OSError):  # What counts is the evidence afterwards.
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
