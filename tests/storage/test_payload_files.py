import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from storebench import InputError, Storage, StorageError, native
from storebench.storage import queues
from storebench.storage.backends import open_backend
from storebench.storage.meter import Meter

SIZES = {"a": 1 << 18, "b": 1 << 17}
PLACES = [(0, 4096), (1, 61440), (0, 0), (1, 8192)]


@pytest.fixture(params=[True, False], ids=["direct", "buffered"])
def made(request, tmp_path, inner_loops):
    meter, backend = Meter(), open_backend(str(tmp_path), direct=request.param)
    storage = Storage(backend, meter)
    for name, size_bytes in SIZES.items():
        storage.write_payload(name, size_bytes, seed="s", sync=False)
    meter.finish(backend)
    return storage, lambda: meter.finish(backend)


def word_of(folder, places):
    word = 0
    for number, offset in places:
        data = (folder / list(SIZES)[number]).read_bytes()
        word ^= int.from_bytes(data[offset : offset + 8], "little")
    return word


@pytest.mark.parametrize(("places", "size"), [(PLACES, 8192), ([(1, 3), (0, 4097)], 100)])
def test_every_piece_is_counted_and_verified_and_decides_the_result(made, tmp_path, places, size):
    storage, counted = made
    with storage.open_payloads(SIZES, seed="s") as files:
        assert files.read(places, size) == word_of(tmp_path, places)
        seen = counted()
    assert (seen.requests["read"].count, seen.operations) == (len(places), 1)
    assert seen.requests["read"].size_bytes == seen.verified_bytes == len(places) * size


def test_threads_share_the_files(made, tmp_path):
    rounds = [[(0, 4096 * n), (1, 4096 * (n % 7))] for n in range(60)]
    with made[0].open_payloads(SIZES, seed="s") as files, ThreadPoolExecutor(4) as threads:
        words = list(threads.map(lambda places: files.read(places, 4096), rounds))
    assert words == [word_of(tmp_path, places) for places in rounds]


@pytest.mark.parametrize("offset", [61440, 65536, 61440 + 8191])
def test_one_wrong_byte_is_named(made, tmp_path, offset):
    data = bytearray((tmp_path / "b").read_bytes())
    data[offset] ^= 1
    (tmp_path / "b").write_bytes(data)
    with made[0].open_payloads(SIZES, seed="s") as files:
        with pytest.raises(StorageError, match=f"/b is corrupted at byte offset {offset}:"):
            files.read(PLACES, 8192)
        assert files.read(PLACES[:1], 8192) == word_of(tmp_path, PLACES[:1])


def test_a_file_that_is_cut_fails_before_or_after_it_is_opened(made, tmp_path):
    with made[0].open_payloads(SIZES, seed="s") as files:
        os.truncate(tmp_path / "b", 65536)
        with pytest.raises(StorageError, match="/b is short: it has 65536 bytes"):
            files.read(PLACES, 8192)
    with pytest.raises(StorageError, match="/b is short"), made[0].open_payloads(SIZES, seed="s"):
        pass


@pytest.mark.parametrize(
    ("places", "size"),
    [([], 8), ([(0, 0)] * 257, 8), ([(0, 0)], 7), ([(2, 0)], 8), ([(-1, 0)], 8), ([(0, -8)], 8)],
)
def test_a_read_that_makes_no_sense_is_refused(tmp_path, places, size):
    storage = Storage(open_backend("null://"))
    with storage.open_payloads(SIZES) as files, pytest.raises(InputError):
        files.read(places, size)


def refuse(engine, depth):
    raise PermissionError


def test_direct_reads_need_no_threads_unless_the_kernel_has_no_queue(
    tmp_path, compiled, monkeypatch
):
    storage = Storage(open_backend(str(tmp_path), direct=True))
    for name, size_bytes in SIZES.items():
        storage.write_payload(name, size_bytes, sync=False)
    with storage.open_payloads(SIZES) as files:
        with monkeypatch.context() as patch:
            patch.setattr(files, "_by_threads", None)
            word = files.read(PLACES, 4096)
        queues._idle.clear()
        monkeypatch.setattr(native.compiled, "new_queue", refuse)
        assert files.read(PLACES, 4096) == word == word_of(tmp_path, PLACES)
