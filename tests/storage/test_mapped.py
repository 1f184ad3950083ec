"""Reads through a mapping: what they count, what they fetch, and how they fail."""

import ctypes
import errno
import mmap
import os
import random
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

from storebench.errors import InputError, StorageError
from storebench.storage import mapped_memory
from storebench.storage.cache import device_read_bytes
from storebench.storage.mapped import MappedReader, require_mappable, share_pages
from storebench.storage.meter import Meter
from storebench.storage.null import NullBackend
from storebench.storage.payload import Payload
from storebench.storage.posix import PosixBackend
from storebench.storage.storage import Storage
from storebench.storage.traced import traced

PAGE = mmap.PAGESIZE
DATA = bytes(random.Random(16).choices(range(1, 256), k=3 * PAGE + 100))


@pytest.fixture
def storage(tmp_path):
    (tmp_path / "file").write_bytes(DATA)
    return Storage(PosixBackend(str(tmp_path)), Meter())


@pytest.fixture(params=["allowed", "forbidden"])
def each_copy(request, monkeypatch, inner_loops):
    """Some containers forbid process_vm_writev, which only the Python path calls."""

    def forbidden(*arguments):
        ctypes.set_errno(errno.EPERM)
        return -1

    if request.param == "forbidden":
        monkeypatch.setattr(mapped_memory, "_write_memory", forbidden)


def with_payload(tmp_path):
    payload, data = Payload("seed"), bytearray(len(DATA))
    payload.fill(memoryview(data), 0)
    (tmp_path / "file").write_bytes(data)
    return payload, data


def reading_of(storage):
    return storage._meter.finish(storage._backend)


def test_each_access_is_a_read_and_ends_with_the_file(storage, each_copy):
    with MappedReader(storage, "file") as file:
        assert file.read(PAGE - 5, 10) == DATA[PAGE - 5 : PAGE + 5]
        assert file.read(len(DATA) - 3, 10) == DATA[-3:]
        assert file.read_into(bytearray(1), len(DATA) + 1) == 0
    assert file.read() == b""
    requests = reading_of(storage).requests
    assert (requests["read"].count, requests["read"].size_bytes) == (2, 13)
    assert set(requests) == {"open", "map", "read", "unmap", "close"}


def test_an_empty_file_has_nothing_to_map(storage):
    storage.write("empty", b"", sync=False)
    with MappedReader(storage, "empty") as file:
        assert file.read() == b""


def test_only_the_pieces_are_compared_however_many_there_are(storage, tmp_path, each_copy):
    (payload, data), room = with_payload(tmp_path), memoryview(bytearray(3 * 1025))
    last = 2 + 7 * 1024
    data[last - 1] ^= 1
    data[last + 2] ^= 1
    (tmp_path / "file").write_bytes(data)
    with MappedReader(storage, "file") as file:
        assert file.first_difference(payload, room, 2, 1025, 7)[0] == last + 2
        assert file.first_difference(payload, room[:-3], 2, 1024, 7)[0] is None
        with pytest.raises(ValueError, match="inside"):
            file.first_difference(payload, room, len(DATA) - last, 1025, 7)
        for cut in (last + 1, 100):
            os.truncate(tmp_path / "file", cut)
            with pytest.raises(StorageError, match="cut short"):
                file.first_difference(payload, room, 2, 1025, 7)
    read = reading_of(storage).requests["read"]
    assert (read.count, read.size_bytes) == (2, 3 * 2049)


@pytest.mark.parametrize("cut", [0, PAGE, PAGE + 1, 2 * PAGE - 1, 3 * PAGE + 99])
def test_a_cut_fails_exactly_the_reads_beyond_it(storage, tmp_path, each_copy, cut):
    with MappedReader(storage, "file") as file:
        os.truncate(tmp_path / "file", cut)
        assert file.read(0, cut) == DATA[:cut]
        for offset, size_bytes in ((0, cut + 1), (cut, 1), (0, None), (len(DATA) - 1, 1)):
            with pytest.raises(StorageError, match=f"file was cut short .* has {cut} bytes"):
                file.read(offset, size_bytes)


def test_other_bus_errors_and_other_handlers_are_left_as_they_were(storage, tmp_path, compiled):
    script = """
import faulthandler, mmap, os, signal
from storebench.errors import StorageError
from storebench.storage.mapped import MappedReader
from storebench.storage.posix import PosixBackend
from storebench.storage.storage import Storage
file, plain = MappedReader(Storage(PosixBackend(".")), "file"), open("file", "r+b")
unguarded = mmap.mmap(plain.fileno(), 0)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGBUS])
file.read()
faulthandler.enable()
plain.truncate(0)
try:
    file.read()
except StorageError:
    print("caught", flush=True)
unguarded[0]
"""
    command = ["sh", "-c", 'ulimit -c 0; exec "$@"', "sh", sys.executable, "-c", script]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.returncode) == ("caught\n", -signal.SIGBUS)
    assert done.stderr.count("Bus error") == 1


def test_real_zeros_are_no_cut(storage):
    storage.write("zeros", bytes(100), sync=False)
    with MappedReader(storage, "zeros") as file:
        assert file.read(0, 10) + file.read(10) == bytes(100)


def test_a_cut_at_any_moment_gives_the_data_or_an_error(storage, tmp_path, inner_loops):
    def read_until_it_fails():
        try:
            while file.read() == DATA:
                begun.set()
        except StorageError as error:
            errors.append(str(error))

    errors = []
    for cut in range(1, len(DATA), 1000):
        (tmp_path / "file").write_bytes(DATA)
        with MappedReader(storage, "file") as file:
            begun, reader = threading.Event(), threading.Thread(target=read_until_it_fails)
            reader.start()
            assert begun.wait(30)
            os.truncate(tmp_path / "file", cut)
            reader.join()
        assert "cut short" in errors.pop()


@pytest.mark.parametrize("advice", ["normal", "random", "sequential"])
def test_the_disk_delivers_what_it_does_to_a_numpy_memmap(storage, tmp_path, advice, inner_loops):
    # A file each, because pages that are still being read ahead cannot be evicted.
    for name in ("large", "twin"):
        storage.write(name, bytes(range(256)) * (32 << 10))
    offsets = [5_000_000, 1_000_001, 7_500_000]

    def fetched(read):
        before = device_read_bytes() or 0
        for offset in offsets:
            read(offset)
        return (device_read_bytes() or 0) - before

    storage.evict("large")
    with MappedReader(storage, "large", advice) as file:
        ours = fetched(lambda offset: file.read(offset, 9000))
    storage.evict("twin")
    real = np.memmap(tmp_path / "twin", mode="r")
    real.base.madvise(getattr(mmap, f"MADV_{advice.upper()}"))
    real_bytes = fetched(lambda offset: real[offset : offset + 9000].tobytes())
    assert ours == pytest.approx(real_bytes, rel=0.15)


def test_a_recorded_trace_has_each_piece(storage):
    calls = []
    seen = Storage(traced(storage._backend, lambda _, *call: calls.append(call[:4])))
    with MappedReader(seen, "file") as file:
        file.first_difference(Payload(""), memoryview(bytearray(4)), 10, 2, 50)
    assert calls[1:-1] == [("read", "file", 10, 2), ("read", "file", 60, 2)]


def test_storage_that_cannot_map_is_refused(storage, tmp_path):
    with pytest.raises(InputError, match=r"a=mmap needs a folder.* s3://bucket .*Use a=read"):
        require_mappable("s3://bucket", False, "a=mmap", "a=read")
    with pytest.raises(InputError, match="--sb-direct"):
        MappedReader(Storage(PosixBackend(str(tmp_path), direct=True)), "file")
    with pytest.raises(InputError, match="cannot be mapped"):
        MappedReader(Storage(NullBackend(str(tmp_path))), "file")
    with pytest.raises(StorageError, match="missing"):
        MappedReader(storage, "absent")


def test_a_mount_without_mmap_is_named():
    with pytest.raises(StorageError, match="does not offer mmap"):
        MappedReader(Storage(PosixBackend("/sys/devices/system/cpu")), "online")


def test_only_a_count_from_a_disk_is_left_to_the_host(storage):
    storage.evict("file")
    share_pages(storage, repeated_bytes=10)
    storage.read("file")
    cache = reading_of(storage).cache
    assert cache.needed_bytes == (len(DATA) - 10 if "disk served" in cache.reason else None)
    storage.read("file")
    assert reading_of(storage).cache.needed_bytes is None


@pytest.mark.extended
def test_an_io_error_in_a_fault_is_an_error_and_no_signal(mounts, inner_loops):
    (mounts.disk / "file.bad").write_bytes(DATA)
    script = f"""
from storebench.storage.mapped import MappedReader
from storebench.storage.posix import PosixBackend
from storebench.storage.storage import Storage
if {inner_loops == "python"}:
    import storebench.native
    storebench.native.compiled = None
MappedReader(Storage(PosixBackend("{mounts.limited("read=EIO:.bad")}")), "file.bad").read()
"""
    done = mounts.product.finish(mounts.product.python("-c", script))
    assert done.returncode == 1
    assert "could not be fetched, because of an I/O error" in done.stderr.splitlines()[-1]
