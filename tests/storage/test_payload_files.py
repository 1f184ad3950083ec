import errno
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from storebench import InputError, Storage, StorageError
from storebench.storage import buffers, payload_files, queues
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


def test_each_engine_reads_the_same_and_finds_damage(tmp_path, io_engine):
    meter, backend = Meter(), open_backend(str(tmp_path), direct=True)
    storage = Storage(backend, meter)
    for name, size_bytes in SIZES.items():
        storage.write_payload(name, size_bytes, sync=False)
    meter.finish(backend)
    with storage.open_payloads(SIZES) as files:
        assert files.read(PLACES, 4096) == word_of(tmp_path, PLACES)
        assert meter.finish(backend).io_engines == (io_engine,)
        with (tmp_path / "b").open("r+b") as file:
            os.pwrite(file.fileno(), bytes(64), 8192)
        with pytest.raises(StorageError, match="/b is corrupted at byte offset 819"):
            files.read(PLACES, 4096)


@pytest.fixture
def direct(tmp_path, io_engine):
    storage = Storage(open_backend(str(tmp_path), direct=True), Meter())
    for name, size_bytes in SIZES.items():
        storage.write_payload(name, size_bytes, sync=False)
    with storage.open_payloads(SIZES) as files:
        yield files


@pytest.mark.parametrize("io_engine", [queues.LINUX_AIO], indirect=True)
def test_a_failed_queue_is_named_and_keeps_its_buffer(direct, compiled, monkeypatch):
    def fail(*arguments):
        raise OSError(errno.EBADF, "Bad file descriptor")

    monkeypatch.setattr(compiled, "read_together", fail)
    monkeypatch.setattr(payload_files, "_abandoned", [])
    with pytest.raises(StorageError, match=r"queue \(aio\) .*/a failed: Bad file descriptor"):
        direct.read(PLACES, 4096)
    (kept,) = payload_files._abandoned
    assert not any(kept is each for each in buffers._idle)


@pytest.mark.parametrize("io_engine", [queues.LINUX_AIO], indirect=True)
def test_threads_take_over_after_four_rounds_without_overlap(direct, compiled, monkeypatch):
    rounds = []

    def one_by_one(*arguments):
        rounds.append(arguments)
        return [10**7, 4096] * len(PLACES), 10**7, 0, 0, -1, 0

    monkeypatch.setattr(compiled, "read_together", one_by_one)
    for _ in range(6):
        direct.read(PLACES, 4096)
    assert len(rounds) == 4
