"""Gathers the evidence on one folder's reads. It looks at the mount only to evict or to judge."""

from collections import deque
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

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


class CacheWitness:
    def __init__(self, location: str, direct: bool) -> None:
        self._location, self._direct = location, direct
        self._bypasses: bool | None = None
        self.files: deque[str] = deque(maxlen=_SAMPLE_FILES)
        """The paths that were last opened or evicted. Several, as a workload may remove some."""

    def evict(self, path: str, mount: Mount) -> Eviction:
        self.files.append(path)  # Another process may read it.
        own = cache.evict(path, mount)
        if not (backing := self._backing):
            return own
        with suppress(OSError):
            twin = twin_of(path, backing.point, backing.folder)
            behind = cache.evict(twin, backing.mount).resident_bytes if twin else None
            if behind is not None and own.resident_bytes is not None:
                return Eviction(own.size_bytes, max(behind, own.resident_bytes))
        return Eviction(own.size_bytes, None)

    def judge(self, seen: CacheEvidence, read_bytes: int, mount: Mount) -> CacheEvidence:
        folder = nearest_existing(self._location)
        ground = cache.Ground(
            is_on_disk=bool(devices.disks_of(folder)),
            other_cache=other_cache(folder, self._sample()),
            direct_bypasses=self._direct_bypasses,
            backing=self._backing.mount if self._backing else None,
        )
        return cache.judge_cache(seen, read_bytes, mount, self._direct, ground)

    @cached_property
    def _backing(self) -> _Backing | None:
        path = nearest_existing(self._location)
        folder = backing_folder(path)
        return _Backing(point_of(path), folder, mount_of(folder)) if folder else None

    def _direct_bypasses(self) -> bool | None:
        for path in self._sample():
            if self._bypasses is None:
                self._bypasses = cache.direct_read_bypasses(path)
        return self._bypasses

    def _sample(self) -> list[str]:
        return list(dict.fromkeys(self.files.copy()))
