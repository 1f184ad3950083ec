import os

import pytest

from storebench.results.records import CacheEvidence
from storebench.storage import cache
from storebench.storage.backends import open_backend
from storebench.storage.meter import Meter
from storebench.storage.mounts import Mount, mount_of
from storebench.storage.storage import Storage


@pytest.mark.parametrize(
    ("mount", "direct", "evicted", "resident", "device", "state"),
    [
        ("tmpfs", True, 100, 100, 0, "cached"),
        ("ext4", False, 100, 0, 100, "cold"),
        ("ext4", False, 0, None, 100, "cold"),
        ("ext4", False, 100, 0, 50, "cached"),
        ("ext4", False, 100, 30, 100, "cached"),
        ("ext4", True, 0, None, 0, "cached"),
        ("ext4", False, 100, 0, None, "cold"),
        ("ext4", False, 0, None, None, "unknown"),
        ("overlay", False, 100, 0, 100, "cold"),
        ("overlay", False, 100, 0, 0, "unknown"),
        ("nfs4", False, 100, 0, 0, "cold"),
        ("nfs4", False, 100, None, 0, "unknown"),
        ("nfs4", False, 50, 0, 100, "unknown"),
        ("nfs4,fsc", False, 100, 0, 0, "unknown"),
        ("lustre", False, 100, 40, 0, "cached"),
        ("lustre", True, 0, None, 0, "cold"),
        ("zfs", False, 100, 0, 0, "unknown"),
        ("gpfs", True, 100, 0, 0, "unknown"),
        ("fuse.s3fs", False, 100, 0, 100, "unknown"),
    ],
)
def test_cold_and_cached_need_proof(mount, direct, evicted, resident, device, state):
    filesystem, *options = mount.split(",")
    seen = CacheEvidence(evicted_bytes=evicted, resident_bytes=resident, device_read_bytes=device)
    judged = cache.judge_cache(seen, 100, Mount(filesystem, tuple(options)), direct)
    assert judged.state == state
    assert judged.reason


@pytest.mark.parametrize(
    ("filesystem", "is_on_disk", "bypasses", "resident", "device", "state"),
    [
        ("gpfs", False, True, 100, 0, "cold"),
        ("gpfs", False, None, 0, 100, "unknown"),
        ("wekafs", False, False, 0, 0, "unknown"),
        ("wekafs", False, False, 100, 0, "cached"),
        ("cifs", False, False, 0, 0, "cold"),
        ("cifs", False, False, None, 0, "unknown"),
        ("fuseblk", True, True, 0, 0, "cold"),
        ("bcachefs", True, None, 0, 100, "cold"),
        ("bcachefs", True, True, 0, 50, "unknown"),
    ],
)
def test_a_direct_read_is_judged_by_what_was_seen(
    filesystem, is_on_disk, bypasses, resident, device, state
):
    seen = CacheEvidence(evicted_bytes=100, resident_bytes=resident, device_read_bytes=device)
    ground = cache.Ground(is_on_disk, direct_bypasses=lambda: bypasses)
    assert cache.judge_cache(seen, 100, Mount(filesystem), True, ground).state == state


def test_what_a_device_with_a_cache_delivered_is_not_kept_as_a_disks():
    seen = CacheEvidence(evicted_bytes=100, resident_bytes=0, device_read_bytes=100)
    ground = cache.Ground(other_cache=cache.Verdict("unknown", "loop0 is a file"))
    assert cache.judge_cache(seen, 100, Mount("overlay"), False, ground).device_read_bytes is None


def test_a_read_is_cold_after_eviction_and_cached_the_next_time(tmp_path):
    if mount_of(str(tmp_path)).filesystem not in cache.LOCAL_DISKS or not os.path.exists(
        "/proc/self/io"
    ):
        pytest.skip("needs a temporary folder on a local disk, and the kernel's I/O counters")
    backend, meter = open_backend(str(tmp_path)), Meter()
    storage = Storage(backend, meter)
    storage.write_payload("f", 3_000_001, sync=False)
    storage.evict("f")
    seen = []
    for _ in range(2):
        meter.begin()
        storage.read_payload("f", 3_000_001)
        evidence = meter.finish(backend).cache
        seen.append((evidence.state, evidence.evicted_bytes, evidence.resident_bytes))
    assert seen == [("cold", 3_000_001, 0), ("cached", 0, None)]


def test_resident_pages_are_counted_across_windows(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_WINDOW_BYTES", 1 << 16)
    (tmp_path / "f").write_bytes(bytes(200_001))
    with (tmp_path / "f").open("rb") as file:
        assert cache.resident_bytes(file.fileno(), 200_001) == 200_001


def test_residency_of_another_users_file_is_not_claimed(tmp_path, monkeypatch):
    (tmp_path / "f").write_bytes(b"x")
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    monkeypatch.setattr(os, "access", lambda *_, **__: False)
    assert cache.evict(str(tmp_path / "f"), lambda _: Mount("nfs")).resident_bytes is None
