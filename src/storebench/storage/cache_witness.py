"""Gathers the evidence on one folder's reads. It looks at the mount only to evict or to judge."""

import os
from collections import deque
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from storebench.results.records import CacheEvidence
from storebench.storage import cache, devices
from storebench.storage.backend import Eviction
from storebench.storage.mounts import (
    Mount,
    backing_folder,
    mount_of,
    nearest_existing,
    point_of,
    twin_of,
)
from storebench.storage.other_caches import other_cache

_SAMPLE_FILES = 8


class _Backing(NamedTuple):
    """A FUSE mount at `point` passes through to `folder`, which is on `mount`."""

    point: str
    folder: str
    mount: Mount


class _Place:
    """One mount that holds files which are read, seen from `path`."""

    def __init__(self, path: str) -> None:
        self.path, self.mount, self.point = path, mount_of(path), point_of(path)
        folder = backing_folder(path)
        self.backing = _Backing(self.point, folder, mount_of(folder)) if folder else None
        self.files: deque[str] = deque(maxlen=_SAMPLE_FILES)
        self._bypasses: bool | None = None

    def judge(self, seen: CacheEvidence, read_bytes: int, direct: bool) -> CacheEvidence:
        ground = cache.Ground(
            is_on_disk=bool(devices.disks_of(self.path)),
            other_cache=other_cache(self.path, self._sample()),
            direct_bypasses=self._direct_bypasses,
            backing=self.backing.mount if self.backing else None,
        )
        return cache.judge_cache(seen, read_bytes, self.mount, direct, ground)

    def _direct_bypasses(self) -> bool | None:
        for path in self._sample():
            if self._bypasses is None:
                self._bypasses = cache.direct_read_bypasses(path)
        return self._bypasses

    def _sample(self) -> list[str]:
        return list(dict.fromkeys(self.files.copy()))


class CacheWitness:
    """Links may lead out of the folder's mount, so the files show which mounts are judged."""

    def __init__(self, location: str, direct: bool) -> None:
        self._location, self._direct = location, direct
        self._by_device: dict[int, _Place] = {}
        self._by_point: dict[str, _Place] = {}
        self.files: deque[str] = deque(maxlen=_SAMPLE_FILES)
        """The paths that were last opened. Several, as a workload may remove some."""

    def evict(self, path: str) -> Eviction:
        backing = None

        def mount_on(device: int) -> Mount:
            nonlocal backing
            place = self._place_of(path, device)  # Another process may read the file.
            backing = place.backing
            return place.mount

        own = cache.evict(path, mount_on)
        return own if backing is None else _evict_behind(path, own, backing)

    def judge(self, seen: CacheEvidence, read_bytes: int) -> CacheEvidence:
        for path in dict.fromkeys(self.files.copy()):
            with suppress(OSError):
                self._place_of(path, os.stat(path).st_dev)
        places = [*self._by_point.values()] or [self._own]
        first, *others = (place.judge(seen, read_bytes, self._direct) for place in places)
        if not others:
            return first
        kinds = " and ".join(sorted({place.mount.filesystem or "unknown" for place in places}))
        spread = f"the files lie on {len(places)} mounts ({kinds})"
        if any(each.state != first.state for each in others):
            # The counts are for all the mounts together, and so cannot settle a difference.
            first = replace(first, state="unknown", reason="their cache states differ")
        else:
            reasons = sorted({str(each.reason) for each in (first, *others)})
            first = replace(first, reason=", and ".join(reasons))
        if any(each != first for each in others):
            first = replace(first, device_read_bytes=None, needed_bytes=None)
        return replace(first, reason=f"{spread}: {first.reason}")

    @cached_property
    def _own(self) -> _Place:
        return _Place(nearest_existing(self._location))

    def _place_of(self, path: str, device: int) -> _Place:
        """One mount can have several devices, as overlays and btrfs do."""
        if (place := self._by_device.get(device)) is None:
            is_own = (point := point_of(path)) == self._own.point
            new = self._own if is_own else _Place(point)
            place = self._by_device[device] = self._by_point.setdefault(point, new)
        place.files.append(path)
        return place


def _evict_behind(path: str, own: Eviction, backing: _Backing) -> Eviction:
    with suppress(OSError):
        twin = twin_of(path, backing.point, backing.folder)
        behind = cache.evict(twin, lambda _: backing.mount).resident_bytes if twin else None
        if behind is not None and own.resident_bytes is not None:
            return Eviction(own.size_bytes, max(behind, own.resident_bytes))
    return Eviction(own.size_bytes, None)
