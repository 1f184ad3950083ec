"""Device stacks and Lustre clients, on made-up trees in the layout of sysfs and debugfs."""

import errno
import os

import pytest

from storebench.results.records import CacheEvidence
from storebench.storage import devices, lustre, mounts, other_caches
from storebench.storage.backends import open_backend
from storebench.storage.mounts import Mount

PCC = "pcc:\n  -\n    pccpath: /mnt/pcc\n    rwid: 2\n"


@pytest.fixture
def sysfs(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "SYSFS", tmp_path / "sys")
    (tmp_path / "sys/dev/block").mkdir(parents=True)
    return tmp_path / "sys"


def mounted_as(monkeypatch, filesystem):
    monkeypatch.setattr(other_caches, "mount_of", lambda _: Mount(filesystem))


def add_device(sysfs, stack):
    """A name, or a name and the stacks below it. `sda/sda1` is a partition."""
    name, *below = [stack] if isinstance(stack, str) else stack
    (folder := sysfs / "devices" / name).mkdir(parents=True)
    if "/" in name:
        (folder / "partition").touch()
    for device in (add_device(sysfs, each) for each in below):
        (folder / "slaves").mkdir(exist_ok=True)
        (folder / "slaves" / device.name).symlink_to(device)
    return folder


def put_on(sysfs, device):
    number = sysfs.stat().st_dev
    (sysfs / f"dev/block/{os.major(number)}:{os.minor(number)}").symlink_to(device)


@pytest.mark.parametrize(
    ("stack", "state"),
    [
        ("nvme0n1/nvme0n1p2", None),
        ("zram0", "cached"),
        ("ram1/ram1p1", "cached"),
        (("dm-0", ("md0", "ram0/ram0p1", "zram1")), "cached"),
        (("md0", "sda/sda1", "ram0"), "unknown"),
        (("dm-0", "sda", "sdb"), None),
        ("zd16", "unknown"),
    ],
)
def test_a_stack_is_memory_if_all_its_lowest_devices_are(sysfs, monkeypatch, stack, state):
    mounted_as(monkeypatch, "ext4")
    put_on(sysfs, add_device(sysfs, stack))
    verdict = other_caches.other_cache(str(sysfs))
    assert (verdict and verdict.state) == state


def test_every_device_of_a_btrfs_counts(sysfs, monkeypatch):
    mounted_as(monkeypatch, "btrfs")
    (members := sysfs / "fs/btrfs/0123/devices").mkdir(parents=True)
    for name in ("sda", "zram0"):
        (members / name).symlink_to(add_device(sysfs, name))
    put_on(sysfs, members / "sda")
    assert other_caches.other_cache(str(sysfs))[:2] == ("unknown", "the device zram0 is memory")


@pytest.mark.parametrize(
    ("name", "size", "read_only", "is_on_upper", "state"),
    [
        ("sda", 8, 0, True, None),
        ("loop0", 0, 0, True, None),
        ("loop0", 8, 0, True, "unknown"),
        ("loop0", 8, 1, True, None),
        ("loop0", 8, 1, False, "unknown"),
        ("ram0", 8, 0, True, "unknown"),
        ("zram0", 8, 0, True, "unknown"),
        ("zram1", 8, 0, True, None),
    ],
)
def test_a_container_is_in_doubt_only_if_a_device_could_be_behind_its_layers(
    sysfs, monkeypatch, name, size, read_only, is_on_upper, state
):
    layers = Mount("overlay", ("lowerdir=/hidden/a:/hidden/b", "upperdir=/hidden/c"))
    monkeypatch.setattr(other_caches, "mount_of", lambda _: layers)
    monkeypatch.setattr(devices, "SWAPS", sysfs / "swaps")
    devices.SWAPS.write_text("Filename Type\n/dev/zram1 partition\n")
    (disk := sysfs / "block" / name).mkdir(parents=True)
    (disk / "size").write_text(f"{size}\n")
    (disk / "ro").write_text(f"{read_only}\n")
    if name.startswith("loop"):
        (disk / "loop").mkdir()
    verdict = other_caches.other_cache(str(sysfs), [str(disk) if is_on_upper else "/proc/version"])
    assert (verdict and verdict.state) == state


def test_zfs_is_never_called_cold(tmp_path, monkeypatch):
    mounted_as(monkeypatch, "zfs")
    assert other_caches.other_cache(str(tmp_path)).state == "unknown"


@pytest.mark.parametrize(
    ("lists", "answer", "state"),
    [
        ({"my-fs-ffff01": ""}, None, "cold"),
        ({"my-fs-ffff01": None}, None, "cold"),
        ({"my-fs-ffff01": "", "other-ffff02": PCC}, None, "cold"),
        ({"my-fs-ffff01": PCC}, 0, "unknown"),
        ({}, 0, "cold"),
        ({}, 2, "unknown"),
        ({}, None, "unknown"),
    ],
)
def test_lustre_is_cold_only_without_its_client_cache(sysfs, monkeypatch, lists, answer, state):
    def ioctl(_, request, reply):
        if answer is None or request != 0x901066FC:
            raise OSError(errno.ENOTTY, os.strerror(errno.ENOTTY))
        reply[0] = answer

    for client, text in lists.items():
        (folder := sysfs / "kernel/debug/lustre/llite" / client).mkdir(parents=True)
        if text is not None:
            (folder / "pcc").write_text(text)
    monkeypatch.setattr(lustre.fcntl, "ioctl", ioctl)
    monkeypatch.setattr(mounts, "_row_of", lambda *_: ["1@tcp:2@tcp:/my-fs/a", "/", "lustre", "rw"])
    (sysfs / "f").write_bytes(b"x")
    backend = open_backend(str(sysfs))
    backend.evict("f")
    judged = backend.judge_cache(CacheEvidence(evicted_bytes=1, resident_bytes=0), 1)
    assert judged.state == state
    assert ("PCC" in judged.reason) == (state != "cold")
