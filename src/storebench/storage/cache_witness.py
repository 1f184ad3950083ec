"""Gathers the evidence on one folder's reads. It looks at the mount only after a timed block."""

from collections import deque

from storebench.results.records import CacheEvidence
from storebench.storage import cache, devices
from storebench.storage.mounts import Mount, nearest_existing
from storebench.storage.other_caches import other_cache

_SAMPLE_FILES = 8


class CacheWitness:
    def __init__(self, location: str, direct: bool) -> None:
        self._location, self._direct = location, direct
        self._bypasses: bool | None = None
        self.files: deque[str] = deque(maxlen=_SAMPLE_FILES)
        """The paths that were last opened or evicted. Several, as a workload may remove some."""

    def judge(self, seen: CacheEvidence, read_bytes: int, mount: Mount) -> CacheEvidence:
        folder = nearest_existing(self._location)
        ground = cache.Ground(
            is_on_disk=bool(devices.disks_of(folder)),
            other_cache=other_cache(folder, self._sample()),
            direct_bypasses=self._direct_bypasses,
        )
        return cache.judge_cache(seen, read_bytes, mount, self._direct, ground)

    def _direct_bypasses(self) -> bool | None:
        for path in self._sample():
            if self._bypasses is None:
                self._bypasses = cache.direct_read_bypasses(path)
        return self._bypasses

    def _sample(self) -> list[str]:
        return list(dict.fromkeys(self.files.copy()))
