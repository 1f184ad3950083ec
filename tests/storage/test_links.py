"""Deletion stops at links, and the cache evidence follows them."""

import os
import tempfile

import pytest

from storebench.cli.main import main
from storebench.errors import StorageError
from storebench.results.records import CacheEvidence
from storebench.storage import mounts
from storebench.storage.areas import Area
from storebench.storage.backends import open_backend
from storebench.storage.overlay import WORK, with_users_files
from storebench.storage.storage import Storage
from storebench.workloads.recognition import is_own_file


def write(storage, folder="m", seed="seed"):
    backend = open_backend(str(storage))
    area = Area(backend, folder, is_own_file)
    area.claim(places=["train"], pattern=".*", seed=seed)
    area.clear()
    Storage(backend, folder=folder).write_payload("train/f", 5000, seed=seed)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("folder", "linked"), [("m", "m"), ("m", "m/train"), (f"{WORK}/w", f"{WORK}/w/train")]
)
def test_data_that_a_link_was_laid_to_goes_only_when_that_is_asked(
    tmp_path, capsys, folder, linked
):
    storage, pool = tmp_path / "storage", tmp_path / "pool"
    Area(open_backend(str(storage)), WORK, is_own_file).claim(pattern=".*")
    write(storage, folder)
    (storage / linked).rename(pool)
    (storage / linked).symlink_to(pool)
    before = contents(pool)
    for seed in ("seed", "another"):
        with pytest.raises(StorageError, match=f"{linked} lies behind a link"):
            write(storage, folder, seed)
    assert main(["clean", str(storage)]) == 0
    assert f"Did not follow the link {storage / linked}." in capsys.readouterr().out
    assert contents(pool) == before != {}
    assert main(["clean", str(storage), "--follow-links"]) == 0
    assert not contents(pool)


def test_a_write_replaces_what_it_wrote_through_a_link(tmp_path):
    (pool := tmp_path / "pool").mkdir()
    (tmp_path / "m").symlink_to(pool)
    write(tmp_path)
    before = (pool / "train/f").read_bytes()
    write(tmp_path, seed="another")
    assert (pool / "train/f").read_bytes() != before


def test_clean_passes_over_every_kind_of_link_in_a_users_folder(tmp_path):
    storage, other = tmp_path / "storage", tmp_path / "other"
    for each in (storage, other):
        write(each)
    (storage / "photos").mkdir()
    targets = {"far": other / "m", "up": "..", "self": "self", "gone": "nowhere"}
    for name, target in targets.items():
        (storage / "photos" / name).symlink_to(target)
    (storage / "m/train/g").symlink_to(other / "m/train/f")
    before = contents(other)
    assert main(["clean", str(storage)]) == 0
    assert (os.listdir(storage), contents(other)) == (["photos"], before)
    assert set(os.listdir(storage / "photos")) == set(targets)


def test_a_workload_lists_and_reads_its_users_linked_files_and_cannot_remove_them(tmp_path):
    for folder in ("mine", "pool"):
        (tmp_path / folder).mkdir()
    (tmp_path / "pool/f").write_bytes(b"data")
    for name, target in {"far": "../pool", "again": "far/f", "up": ".."}.items():
        (tmp_path / "mine" / name).symlink_to(target)
    seen = with_users_files(open_backend(str(tmp_path)), f"{WORK}/mine")
    storage = Storage(seen, folder=f"{WORK}/mine")
    assert (storage.list(), storage.read("far/f")) == (["again", "far/f"], b"data")
    with pytest.raises(StorageError, match="can only be read"):
        storage.remove("far/f")


@pytest.mark.parametrize(
    ("far", "names", "state", "said"),
    [
        ("nfs4", ["near", "far"], "cold", "2 mounts (nfs4): eviction left"),
        ("zfs", ["near", "far"], "unknown", "2 mounts (nfs4 and zfs)"),
        ("zfs", ["far"], "unknown", "ZFS has a cache of its own"),
        ("tmpfs", ["far"], "cached", "tmpfs keeps its files in memory"),
        ("tmpfs", ["near"], "cold", "eviction left"),
    ],
)
def test_reads_are_judged_by_the_mounts_that_their_links_lead_to(
    tmp_path, monkeypatch, far, names, state, said
):
    def row_of(path, *_):
        is_far = os.path.realpath(path).startswith("/dev/shm")
        return ["server:/", "/dev/shm" if is_far else "/", far if is_far else "nfs4", "rw"]

    monkeypatch.setattr(mounts, "_row_of", row_of)
    monkeypatch.setattr("storebench.storage.devices.disks_of", lambda _: [])
    (tmp_path / "near").write_bytes(b"x")
    backend = open_backend(str(tmp_path))
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        if os.stat(file.name).st_dev == tmp_path.stat().st_dev:
            pytest.skip("this needs a temporary folder outside /dev/shm")
        (tmp_path / "far").symlink_to(file.name)
        for name in names:
            backend.evict(name)
        judged = backend.judge_cache(CacheEvidence(evicted_bytes=1, resident_bytes=0), 1)
    assert judged.state == state
    assert said in judged.reason
