"""storebench deletes and overwrites only the files that show that it made them."""

import json
import os
import random

import msgspec
import pytest

from storebench.cli.main import main
from storebench.errors import StorageError
from storebench.storage.areas import Area
from storebench.storage.backends import open_backend
from storebench.storage.claims import CLAIM, MANIFEST
from storebench.storage.overlay import WORK
from storebench.storage.payload import Payload
from storebench.storage.storage import Storage
from storebench.workloads.datasets.dataset import Dataset, Shape
from storebench.workloads.datasets.formats import FORMATS
from storebench.workloads.datasets.generate import FileWriter
from storebench.workloads.datasets.names import claim_of, index_names, suffix_of
from storebench.workloads.datasets.recognition import is_dataset_file

STEPS = [f"step{number}" for number in range(1, 10)]
SIZE_BYTES = 200_000
USERS = {
    "text": b"my own weights\n",
    "one byte": b"\n",
    "empty": b"",
    "our size": random.Random(1).randbytes(SIZE_BYTES),
    "zeros": bytes(SIZE_BYTES),
}


@pytest.fixture
def area(tmp_path):
    return lambda: Area(open_backend(str(tmp_path)), "m", is_dataset_file)


def claim(area, seed="seed"):
    return area.claim(places=STEPS, names=["a", "b", "c"], seed=seed)


def write(area, name, size_bytes=SIZE_BYTES):
    Storage(open_backend(area.location)).write_payload(name, size_bytes, seed="seed")


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def left(folder):
    return {path for path in folder.rglob("*") if path.is_file() or not any(path.iterdir())}


@pytest.mark.parametrize("content", USERS.values(), ids=USERS)
@pytest.mark.parametrize("is_finished", [False, True])
def test_a_users_file_at_a_claimed_name_is_kept(area, tmp_path, content, is_finished):
    claim(writer := area())
    write(writer, "step1/a")
    if is_finished:
        writer.publish(writer.taken)
    mine = put(tmp_path / "m" / ("step1/b" if is_finished else "step9/b"), content)
    for seed in ("seed", "another"):
        with pytest.raises(StorageError, match=f"{mine} was not made by storebench"):
            claim(area(), seed)
    assert (tmp_path / "m/step1/a").exists()
    area().release()
    assert (left(tmp_path), mine.read_bytes()) == ({mine}, content)


def test_all_that_a_killed_writer_leaves_is_removed(area, tmp_path):
    claim(writer := area())
    for name, size_bytes in {"step1/a": 1, "step1/b": 15, "step1/c": 16, "step2/a": 70_000}.items():
        write(writer, name, size_bytes)
    Payload("seed\0step2/b").fill(memoryview(data := bytearray(100)), 1 << 20)
    put(tmp_path / "m/step2/b", bytes(1 << 20) + data)  # Only its last stream had begun.
    put(tmp_path / "m/step3/a", b"")
    (tmp_path / "m/step4").mkdir()
    assert area().survey().files == 6
    area().release()
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("record_bytes", [4, 20_000])
@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_of_dataset_is_known_whole_or_cut_short(area, tmp_path, kind, record_bytes):
    columns = (("data", "uint8", record_bytes),) if kind == "parquet" else ()
    shape = Shape(format=kind, files=4, subfolders=2, record_bytes=record_bytes, columns=columns)
    places, pattern = claim_of(shape)
    content = msgspec.json.encode(shape).decode()
    area().claim(places=places, pattern=pattern, content=content, seed="s")
    dataset = Dataset(id="", folder="m", shape=shape, size_bytes=None, seed="s")
    writer = FileWriter(Storage(open_backend(str(tmp_path))), dataset)
    for index in range(4):
        writer.write(index)
    os.truncate(next(tmp_path.rglob(f"img_1_*.{suffix_of(kind)}")), 9)
    replaced = put(next(tmp_path.rglob(f"img_3_*.{suffix_of(kind)}")), USERS["our size"])
    (mine := tmp_path / "m/train/notes").mkdir()
    area().release()
    # An index says nothing of who made it, so it stays with its data file.
    index = {tmp_path / "m" / name for name in index_names(shape, 3)}
    assert left(tmp_path) == {replaced, mine, *index}


@pytest.mark.parametrize("users", ["valid/img_0_of_1.npz", "valid/cats", "test"])
def test_a_users_data_in_or_beside_the_valid_folder_is_kept(area, tmp_path, users):
    places, pattern = claim_of(Shape(format="npz", files=1, record_bytes=4))
    area().claim(places=places, pattern=pattern)
    (tmp_path / "m/valid").mkdir()
    mine = tmp_path / "m" / users
    put(mine, USERS["our size"]) if mine.suffix else mine.mkdir()
    area().release()
    assert left(tmp_path) == {mine}


def test_data_whose_claim_was_taken_meanwhile_is_not_published(area, tmp_path):
    claim(writer := area())
    area().release()
    with pytest.raises(StorageError, match="was cleared or taken over"):
        writer.publish(writer.taken)
    assert not list(tmp_path.rglob(MANIFEST))


@pytest.mark.parametrize(
    "damage",
    [
        {"pattern": "("},
        {"pattern": "a{99999999999}"},
        {"places": ["../x"]},
        {"folder": 7},
        "{",
        "[]",
    ],
)
def test_a_damaged_claim_is_named_and_does_not_stop_clean(area, tmp_path, capsys, damage):
    claim(writer := area())
    write(writer, "step1/a")
    sound = json.loads((tmp_path / "m" / CLAIM).read_text())
    text = damage if isinstance(damage, str) else json.dumps(sound | damage)
    kept = {put(tmp_path / "a" / CLAIM, text.encode()), put(tmp_path / "a/step1/a", b"data")}
    assert main(["clean", str(tmp_path)]) == 2
    assert f"{tmp_path}/a/{CLAIM} is damaged" in capsys.readouterr().err
    assert left(tmp_path) == kept


@pytest.mark.parametrize("name", [CLAIM, f"{CLAIM}.partial"])
def test_an_empty_claim_blocks_neither_clean_nor_a_run(area, tmp_path, name):
    put(tmp_path / "m" / name, b"")
    mine = put(tmp_path / "m/mine", b"data")
    assert main(["clean", str(tmp_path)]) == 0
    assert left(tmp_path) == {mine}
    put(tmp_path / "m" / name, b"")
    assert claim(area()) is False


def test_a_folder_that_was_moved_out_of_the_work_folder_is_not_emptied_whole(tmp_path):
    Area(open_backend(str(tmp_path)), WORK, is_dataset_file).claim(pattern=".*")
    kept = (tmp_path / WORK).rename(tmp_path / "kept")
    mine = {put(kept / "thesis.txt", b"mine"), put(kept / "empty", b"")}
    assert main(["clean", str(tmp_path)]) == 0
    assert left(tmp_path) == mine


def test_the_work_folder_is_ours_whatever_its_claims_hold(tmp_path):
    for name, data in {CLAIM: b"", "w/made": b"data", f"w/inner/{CLAIM}": b"{"}.items():
        put(tmp_path / WORK / name, data)
    assert Area(open_backend(str(tmp_path)), WORK, is_dataset_file).claim(pattern=".*")
    put(tmp_path / WORK / CLAIM, b"")
    assert main(["clean", str(tmp_path)]) == 0
    assert not os.listdir(tmp_path)


def test_the_files_that_a_stalled_datagen_of_0_1_0_had_begun_are_ours(area, tmp_path):
    old = {"schema": "storebench-claim/1", "folder": "m", "pattern": "img_[0-9]+"}
    put(tmp_path / "m" / CLAIM, json.dumps(old).encode())
    for index in range(8):
        put(tmp_path / f"m/img_{index}", b"")
    assert area().claim(pattern=old["pattern"], reach=4)
    area().release()
    assert not os.listdir(tmp_path)
