import json

import pytest

from storebench import InputError, Storage, StorageError
from storebench.storage.backends import open_backend
from storebench.storage.meter import Meter

SIZE = 300_001


@pytest.fixture
def storage(tmp_path, inner_loops):
    return Storage(open_backend(str(tmp_path)), Meter(), "in")


def calls(storage):
    seen = storage._meter.finish(storage._backend)
    counts = {kind: (tally.count, tally.size_bytes) for kind, tally in seen.requests.items()}
    return counts, seen.operations, seen.verified_bytes


def test_a_file_of_one_request_is_counted_like_any_other(storage, tmp_path):
    for name, sync in (("new/a", True), ("new/b", False), ("new/b", True)):
        storage.write_payload(name, SIZE, sync=sync)
    ends = {"open": (3, 0), "close": (3, 0)}
    assert calls(storage) == (ends | {"write": (3, 3 * SIZE), "fsync": (2, 0)}, 3, 0)
    for verify in ("all", "sample", "none"):
        storage.read_payload("new/b", SIZE, verify=verify)
    assert calls(storage) == (ends | {"read": (3, 3 * SIZE)}, 3, SIZE + -(-SIZE // 16))
    storage.read_payload("new/b", SIZE, request_bytes=4096)
    assert (tmp_path / "in/new/a").stat().st_mode == (tmp_path / "in/new/b").stat().st_mode


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-1], f"short: it has {SIZE - 1} bytes, not {SIZE}"),
        (lambda data: data + b"x", f"too long: it has {SIZE + 1} bytes, not {SIZE}"),
        (lambda data: data[:9] + bytes([data[9] ^ 1]) + data[10:], "corrupted at byte offset 9:"),
    ],
)
def test_a_changed_file_is_named(storage, tmp_path, change, message):
    storage.write_payload("f", SIZE, sync=False)
    path = tmp_path / "in/f"
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(StorageError, match=f"{path} is {message}"):
        storage.read_payload("f", SIZE)


def test_nothing_of_anothers_is_overwritten_or_removed(storage, tmp_path):
    storage.write("mine", b"precious")
    (tmp_path / "in/link").symlink_to("mine")
    with pytest.raises(StorageError, match="symbolic link"):
        storage.write_payload("link", SIZE)
    for name in ("../out", "/out"):
        with pytest.raises(InputError, match="not a name inside"):
            storage.write_payload(name, SIZE)
    with pytest.raises(StorageError, match="absent: it is missing"):
        storage.read_payload("absent", SIZE)
    assert storage.read("link") == b"precious"


def test_a_folder_that_cannot_be_made_is_named(storage, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/gone").symlink_to("nowhere")
    with pytest.raises(StorageError, match="gone/f: part of the path is not a folder"):
        storage.write_payload("gone/f", SIZE)


TRIAL = """
import json, sys
from storebench import Storage, StorageError
from storebench.storage.backends import open_backend

found = {}
for direct, request_bytes in ((False, 1 << 20), (False, 1 << 17), (True, 1 << 17)):
    storage = Storage(open_backend(sys.argv[1], direct=direct))
    for name in ("f.write", "f.fsync", "f.flush", "f.read", "f.create"):
        try:
            storage.write_payload(name, 1 << 19, request_bytes=request_bytes)
            storage.read_payload(name, 1 << 19, streams=1, request_bytes=request_bytes)
            outcome = "no fault"
        except StorageError as error:
            outcome = str(error).replace(sys.argv[1], "").partition(". ")[0]
        found.setdefault(name, []).append(outcome)
print(json.dumps(found))
"""


@pytest.mark.extended
def test_a_mounts_faults_are_told_alike_on_every_path(mounts, compiled):
    limits = ("write=EDQUOT:.write", "fsync=EIO:.fsync", "flush=EIO:.flush", "read=EIO:.read")
    point = mounts.limited(*limits, "create=EACCES:.create")
    done = mounts.product.finish(mounts.product.python("-c", TRIAL, str(point)))
    found = json.loads(done.output)
    assert found == {
        "f.write": ["Cannot write /f.write: the quota is full"] * 3,
        "f.fsync": ["Cannot sync /f.fsync: Input/output error"] * 3,
        "f.flush": ["Cannot write /f.flush: Input/output error"] * 3,
        "f.read": ["Cannot read /f.read: Input/output error"] * 3,
        "f.create": ["Cannot write /f.create: permission is denied"] * 3,
    }
    assert [path.name for path in mounts.files()] == ["f.read"]
