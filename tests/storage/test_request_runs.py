import os
import resource
from concurrent.futures import ThreadPoolExecutor

import pytest

from storebench import Storage, StorageError
from storebench.storage import buffers, transfer
from storebench.storage.backends import open_backend
from storebench.storage.meter import Meter
from storebench.storage.payload import Payload
from storebench.storage.request_runs import CHECK_ALL, RequestRuns
from storebench.storage.spare import spare_of

REQUEST = 512 << 10
SIZE = 9 * REQUEST + 5000
LIMITS = {"request_bytes": REQUEST}

pytestmark = pytest.mark.usefixtures("compiled")


def storage_on(folder, direct, **options):
    """The storage, and a function that gives what was counted since its last call."""
    backend, meter = open_backend(str(folder), direct=direct), Meter()
    return Storage(backend, meter, **options), lambda: meter.finish(backend)


def expected(name):
    Payload(f"\0{name}").fill(data := memoryview(bytearray(SIZE)), 0)
    return bytes(data)


def flip(path, offset):
    with path.open("r+b", buffering=0) as file:
        os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, offset)[0] ^ 4]), offset)


@pytest.mark.parametrize("streams", [1, 3])
@pytest.mark.parametrize("direct", [False, True])
def test_each_request_is_made_once_at_its_size(tmp_path, io_engine, direct, streams):
    storage, counted = storage_on(tmp_path, direct)
    storage.write_payload("f", SIZE, streams=streams, sync=False, **LIMITS)
    written = counted()
    assert (tmp_path / "f").read_bytes() == expected("f")
    storage.read_payload("f", SIZE, streams=streams, **LIMITS)
    read = counted()
    for tally in (written.requests["write"], read.requests["read"]):
        assert (tally.count, tally.size_bytes, sum(tally.latency.values())) == (10, SIZE, 10)
    assert (written.verified_bytes, read.verified_bytes) == (0, SIZE)
    assert written.io_engines == read.io_engines == (io_engine,) * direct


def test_streams_of_many_files_share_the_spare_buffer(tmp_path, io_engine):
    storage, counted = storage_on(tmp_path, True)

    def both_ways(name):
        storage.write_payload(name, SIZE, streams=2, sync=False, **LIMITS)
        storage.read_payload(name, SIZE, streams=2, **LIMITS)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(both_ways, "abcdef"))
    assert counted().verified_bytes == 6 * SIZE
    assert all((tmp_path / name).read_bytes() == expected(name) for name in "abcdef")
    assert_each_buffer_has_one_owner()
    assert list(spare_of(REQUEST)._held) == list(spare_of(REQUEST)._slot)


def assert_each_buffer_has_one_owner():
    addresses = [*map(buffers.address_of, buffers._idle), *spare_of(REQUEST)._held]
    assert len(addresses) == len(set(addresses))


@pytest.mark.parametrize("requests", [2, 3])
def test_a_signal_that_raises_gives_no_buffer_two_owners(tmp_path, compiled, monkeypatch, requests):
    def interrupted(*arguments, move=compiled.move_requests):
        move(*arguments)
        raise KeyboardInterrupt

    storage, _ = storage_on(tmp_path, True)
    monkeypatch.setattr(compiled, "move_requests", interrupted)
    with pytest.raises(KeyboardInterrupt):
        storage.write_payload("f", requests * REQUEST, sync=False, **LIMITS)
    assert_each_buffer_has_one_owner()
    spare_of.cache_clear()


@pytest.mark.parametrize("direct", [False, True])
def test_the_first_wrong_byte_is_named(tmp_path, io_engine, direct):
    storage, _ = storage_on(tmp_path, direct)
    storage.write_payload("f", SIZE, sync=False, **LIMITS)
    for offset in (SIZE - 1, 8 * REQUEST, 3 * REQUEST - 1, 2 * REQUEST + 70_001, 65_536, 0):
        flip(tmp_path / "f", offset)
        with pytest.raises(StorageError, match=f"corrupted at byte offset {offset}:"):
            storage.read_payload("f", SIZE, streams=1, **LIMITS)


@pytest.mark.parametrize("direct", [False, True])
def test_a_sample_is_the_same_part_as_in_python(tmp_path, direct):
    storage, counted = storage_on(tmp_path, direct)
    storage.write_payload("f", SIZE, sync=False, **LIMITS)
    part, start = transfer.sample(memoryview(bytes(REQUEST)), 5 * REQUEST, 5)
    for offset in (start - 1, start + len(part)):
        flip(tmp_path / "f", offset)
    storage.read_payload("f", SIZE, verify="sample", **LIMITS)
    assert counted().verified_bytes == -(-SIZE // 16)
    flip(tmp_path / "f", start)
    storage.read_payload("f", SIZE, verify="none", **LIMITS)
    assert counted().verified_bytes == 0
    with pytest.raises(StorageError, match=f"corrupted at byte offset {start}:"):
        storage.read_payload("f", SIZE, verify="sample", **LIMITS)


@pytest.mark.parametrize("direct", [False, True])
@pytest.mark.parametrize("left_bytes", [2 * REQUEST, 2 * REQUEST + 4096, 2 * REQUEST + 77])
def test_a_file_that_is_cut_while_open_is_short(tmp_path, io_engine, direct, left_bytes):
    storage, _ = storage_on(tmp_path, direct)
    storage.write_payload("f", SIZE, sync=False, **LIMITS)
    with storage.reader("f") as file:
        os.truncate(tmp_path / "f", left_bytes)
        runs = RequestRuns(file, SIZE, buffers.take(REQUEST))
        with pytest.raises(StorageError, match=f"short: it has {left_bytes} bytes, not {SIZE}"):
            runs.move(CHECK_ALL, Payload("\0f").secret, range(0, SIZE, REQUEST))


@pytest.mark.parametrize("direct", [False, True])
@pytest.mark.parametrize("request_bytes", [REQUEST, 8 << 20])
def test_a_write_that_falls_short_and_then_fails_leaves_nothing(
    tmp_path, io_engine, direct, request_bytes
):
    storage, _ = storage_on(tmp_path, direct)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8 * REQUEST + 8192, limits[1]))
    try:
        with pytest.raises(StorageError, match="/f: the file is larger than allowed"):
            storage.write_payload("f", SIZE, request_bytes=request_bytes)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_a_stream_stops_when_another_has_failed(tmp_path):
    storage, counted = storage_on(tmp_path, False)
    storage.write_payload("f", SIZE, sync=False, **LIMITS)
    offsets = range(0, SIZE, REQUEST)
    with storage.reader("f") as file:
        runs = RequestRuns(file, SIZE, buffers.take(REQUEST))
        assert runs.move(CHECK_ALL, Payload("\0f").secret, offsets, lambda: True) == offsets
    assert "read" not in counted().requests


def test_a_mount_that_takes_only_ordered_writes_gets_no_queued_ones(tmp_path):
    storage, counted = storage_on(tmp_path, True, in_order=True)
    storage.write_payload("f", SIZE, sync=False, **LIMITS)
    assert counted().io_engines == ()
    assert (tmp_path / "f").read_bytes() == expected("f")


@pytest.mark.extended
def test_short_writes_are_continued_and_each_is_counted(mounts, io_engine):
    point = f"/proc/{mounts._holder.pid}/root{mounts.limited('short')}"
    storage, counted = storage_on(point, True)
    storage.write_payload("f", 256 << 10, request_bytes=128 << 10, sync=False)
    storage.read_payload("f", 256 << 10, request_bytes=128 << 10, streams=1)
    seen = counted()
    assert seen.requests["write"].count > 2
    assert seen.requests["write"].size_bytes == 256 << 10
    assert (seen.verified_bytes, seen.io_engines) == (256 << 10, (io_engine,))
