"""Deletion stops at links, and the cache evidence follows them."""

import json
import os
import shutil
import tempfile

import pytest

from storebench.cli.main import main
from storebench.errors import StorageError
from storebench.results.records import CacheEvidence
from storebench.storage import mounts
from storebench.storage.areas import Area
from storebench.storage.backends import open_backend
from storebench.storage.claims import CLAIM
from storebench.storage.overlay import WORK, with_users_files
from storebench.storage.storage import Storage
from storebench.storage.walking import walk_behind
from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.datasets.names import claim_of
from storebench.workloads.ingestion import raw
from storebench.workloads.recognition import is_own_file
from storebench.workloads.training.saving import FILE_PATTERN


def write(storage, folder="m", seed="seed"):
    backend = open_backend(str(storage))
    area = Area(backend, folder, is_own_file)
    area.claim(places=["train"], pattern="1/f|g", seed=seed)
    area.clear()
    Storage(backend, folder=folder).write_payload("train/1/f", 5000, seed=seed)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("folder", "linked"),
    [(folder, folder + place) for folder in ("m", f"{WORK}/w") for place in ("/train", "/train/1")]
    + [("m", "m")],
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


def lay_link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(path, ignore_errors=True)
    target.mkdir(exist_ok=True)
    path.symlink_to(target)


@pytest.mark.parametrize("linked", ["m", "m/train/1"])
def test_a_write_replaces_what_it_wrote_through_a_link(tmp_path, linked):
    lay_link(tmp_path / linked, tmp_path / "pool")
    write(tmp_path)
    before = (tmp_path / "m/train/1/f").read_bytes()
    for _ in range(2):
        write(tmp_path, seed="another")
    assert (tmp_path / "m/train/1/f").read_bytes() != before


def test_a_write_replaces_the_data_of_0_1_0_behind_any_link(tmp_path):
    write(tmp_path)
    old = json.loads((claim := tmp_path / "m" / CLAIM).read_text())
    del old["links"]
    claim.write_text(json.dumps(old))
    (tmp_path / "m/train/1").rename(pool := tmp_path / "pool")
    (tmp_path / "m/train/1").symlink_to(pool)
    before = contents(pool)
    write(tmp_path, seed="another")
    assert contents(pool).keys() == before.keys()
    assert contents(pool) != before


def dataset(format):
    places, pattern = claim_of(Shape(format=format, files=4, subfolders=2, record_bytes=9))
    return {"places": places, "pattern": pattern}


WRITERS = {
    "train/1/img_1_of_4.npz": dataset("npz"),
    "index/train/img_1_of_4.tfrecord.idx": dataset("tfrecord"),
    "raw/000000/0000000000.raw": {"places": [raw.PLACE], "pattern": raw.PATTERN},
    "global_epoch1_step2/model_states.pt": {"pattern": FILE_PATTERN},
    "step/rank/model.pt": {"places": ["step"], "names": ["rank/model.pt"]},
}


@pytest.mark.parametrize(("folder", "is_first"), [("m", True), ("m", False), (f"{WORK}/w", False)])
@pytest.mark.parametrize("name", WRITERS)
def test_a_users_file_behind_a_linked_subfolder_is_never_touched(tmp_path, name, is_first, folder):
    storage, theirs = tmp_path / "storage", tmp_path / "theirs"
    backend, path = open_backend(str(storage)), storage / folder / name
    if not is_first:
        Area(backend, folder, is_own_file).claim(**WRITERS[name])
    lay_link(path.parent, theirs)
    path.write_text("mine")
    for seed in ("", "another"):
        with pytest.raises(StorageError, match=f"{name} was not made by storebench"):
            Area(backend, folder, is_own_file).claim(**WRITERS[name], seed=seed)
    Area(backend, folder, is_own_file).release()
    assert path.read_text() == "mine"


def test_a_link_to_a_parent_is_entered_for_its_own_files_only(tmp_path):
    lay_link(tmp_path / "m/train/1", tmp_path)
    (tmp_path / "f").write_text("mine")
    assert list(walk_behind(open_backend(str(tmp_path)), "m", "train/1")) == ["train/1/f"]
    with pytest.raises(StorageError, match="train/1/f was not made by storebench"):
        write(tmp_path)


def test_a_link_whose_name_is_not_utf_8_does_not_stop_a_write(tmp_path):
    lay_link(tmp_path / "m/train" / os.fsdecode(b"\xff"), tmp_path / "pool")
    write(tmp_path)
    assert (tmp_path / "m/train/1/f").exists()


def test_clean_keeps_the_claim_of_a_subfolder_whose_mount_is_missing(tmp_path, capsys):
    write(tmp_path)
    lay_link(tmp_path / "m/train/1", tmp_path / "pool")
    (tmp_path / "pool").rmdir()
    assert main(["clean", str(tmp_path)]) == 0
    assert f"Did not follow the link {tmp_path}/m/train/1." in capsys.readouterr().out
    assert (tmp_path / "m" / CLAIM).exists()


def test_emptying_a_work_folder_removes_a_link_and_not_what_it_leads_to(tmp_path):
    lay_link(link := tmp_path / WORK / "w/data/input", tmp_path / "theirs")
    (link / "f").write_text("mine")
    area = Area(open_backend(str(tmp_path)), f"{WORK}/w", is_own_file)
    area.claim(places=["data"], pattern=".*")
    area.clear()
    assert (link.exists(), (tmp_path / "theirs/f").read_text()) == (False, "mine")


def test_clean_passes_over_every_kind_of_link_in_a_users_folder(tmp_path):
    storage, other = tmp_path / "storage", tmp_path / "other"
    for each in (storage, other):
        write(each)
    (storage / "photos").mkdir()
    targets = {"far": other / "m", "up": "..", "self": "self", "gone": "nowhere"}
    for name, target in targets.items():
        (storage / "photos" / name).symlink_to(target)
    (storage / "m/train/g").symlink_to(other / "m/train/1/f")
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


def test_a_place_of_several_levels_is_guarded_and_cleaned_but_not_through_a_link(tmp_path):
    storage, pool = tmp_path / "storage", tmp_path / "pool"
    backend = open_backend(str(storage))
    Storage(backend).write("m/raw/new/2", b"mine")
    with pytest.raises(StorageError, match="m/raw/new/2 was not made by storebench"):
        Area(backend, "m", is_own_file).claim(places=["raw/new"], pattern="[12]")
    Area(backend, "m", is_own_file).claim(places=["raw/new"], pattern="1")
    Storage(backend, folder="m").write_payload("raw/new/1", 5000)
    (storage / "m/raw").rename(pool)
    (storage / "m/raw").symlink_to(pool)
    assert main(["clean", str(storage)]) == 0
    assert len(contents(pool)) == 2
    assert main(["clean", str(storage), "--follow-links"]) == 0
    assert contents(pool) == {pool / "new/2": b"mine"}
