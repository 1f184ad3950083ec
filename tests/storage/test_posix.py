import errno
import fcntl
import os
import subprocess
import sys

import pytest

from storebench import native
from storebench.errors import InputError, StorageError
from storebench.storage.backends import normalise_location, open_backend
from storebench.storage.locks import LOCK_NAME
from storebench.storage.meter import Meter
from storebench.storage.mounts import Mount, mount_of
from storebench.storage.posix_files import DirectSink
from storebench.storage.storage import Storage


@pytest.fixture
def backend(tmp_path):
    return open_backend(str(tmp_path / "root"))


def failing(code):
    def call(*_):
        raise OSError(code, os.strerror(code))

    return call


@pytest.mark.parametrize(
    ("text", "location"),
    [
        ("~/data/", "/home/someone/data"),
        ("file:///a/b%20c", "/a/b c"),
        ("file://localhost/a", "/a"),
        ("/a/./b:c", "/a/b:c"),
        ("NULL://", "null://"),
    ],
)
def test_locations_are_normalised(monkeypatch, text, location):
    monkeypatch.setenv("HOME", "/home/someone")
    assert normalise_location(text) == normalise_location(location) == location


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nul://", "Did you mean null"),
        ("null:", "slash missing"),
        ("file://data", "file:///full/path"),
        (" ", "not a storage location"),
    ],
)
def test_a_bad_location_is_explained(text, message):
    with pytest.raises(InputError, match=message):
        normalise_location(text)


def test_facts_do_not_make_the_root(backend, tmp_path):
    facts = backend.facts(str(tmp_path / "results"))
    assert facts.free_bytes > 0
    assert facts.shares_results_filesystem
    assert list(tmp_path.iterdir()) == []


def test_the_deepest_and_latest_mount_wins(tmp_path):
    table = tmp_path / "mounts"
    table.write_text("a / ext4 rw 0 0\nb /m\\040n autofs rw 0 0\nc /m\\040n nfs4 rw,fsc 0 0\n")
    assert mount_of("/m n/data", str(table)) == Mount("nfs4", ("rw", "fsc"))
    assert mount_of("/m no", str(table)).filesystem == "ext4"


@pytest.mark.parametrize("direct", [False, True])
def test_a_folder_is_not_read_as_a_file(tmp_path, direct):
    (tmp_path / "d").mkdir()
    storage = Storage(open_backend(str(tmp_path), direct=direct))
    for call in (storage.read, storage.size, lambda name: storage.read_payload(name, 1)):
        with pytest.raises(StorageError, match="it is a folder"):
            call("d")


def test_a_link_is_not_written_through(tmp_path):
    (tmp_path / "mine").write_text("precious")
    (tmp_path / "link").symlink_to(tmp_path / "mine")
    with pytest.raises(StorageError, match="symbolic link"):
        Storage(open_backend(str(tmp_path))).write("link", b"x")
    assert (tmp_path / "mine").read_text() == "precious"


@pytest.mark.parametrize(
    ("call", "code", "cause"),
    [
        ("pwrite", errno.ENOSPC, "the storage is full"),
        ("fsync", errno.EDQUOT, "the quota is full"),
        ("open", errno.EACCES, "permission is denied"),
        ("pwrite", errno.EIO, "Input/output error"),
    ],
)
def test_a_refused_write_names_path_and_cause(backend, monkeypatch, call, code, cause):
    with monkeypatch.context() as patch:
        patch.setattr(native, "compiled", None)  # Its faults are tried on real mounts.
        patch.setattr(os, call, failing(code))
        with pytest.raises(StorageError, match=f"{backend.location}/f: {cause}\\. \\w"):
            Storage(backend).write_payload("f", 50_000, streams=3, request_bytes=4096)
    assert Storage(backend).list() == []


def test_missing_direct_io_is_an_error(tmp_path, monkeypatch):
    real_open = os.open

    def open_without_direct(path, flags, mode):
        os.close(real_open(path, flags & ~os.O_DIRECT, mode))
        raise OSError(errno.EINVAL, "Invalid argument")

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", open_without_direct)
        with pytest.raises(StorageError, match="no direct I/O"):
            Storage(open_backend(str(tmp_path), direct=True)).write("f", b"x")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("offset", "size_bytes"), [(1, 4096), (0, 5)])
def test_direct_padding_never_overwrites_data(tmp_path, offset, size_bytes):
    path = tmp_path / "f"
    sink = DirectSink(os.open(path, os.O_WRONLY | os.O_CREAT), str(path), 4096)
    sink.write(memoryview(b"a" * 4096), 0)
    with pytest.raises(StorageError, match="multiples of 4096"):
        sink.write(memoryview(bytes(size_bytes)), offset)
    sink.close()
    assert path.read_bytes() == b"a" * 4096


def test_short_writes_and_reads_are_continued(backend, monkeypatch):
    monkeypatch.setattr(native, "compiled", None)
    pwrite, preadv, pread = os.pwrite, os.preadv, os.pread
    monkeypatch.setattr(os, "pwrite", lambda fd, data, at: pwrite(fd, data[:1000], at))
    monkeypatch.setattr(os, "preadv", lambda fd, into, at: preadv(fd, [into[0][:777]], at))
    monkeypatch.setattr(os, "pread", lambda fd, size, at: pread(fd, min(size, 333), at))
    meter = Meter()
    storage = Storage(backend, meter)
    storage.write_payload("f", 10_500)
    storage.read_payload("f", 10_500)
    reading = meter.finish(backend)
    assert (reading.requests["write"].count, reading.verified_bytes) == (11, 10_500)
    assert len(storage.read("f")) == 10_500


@pytest.mark.parametrize(
    "choice",
    [
        {"streams": 0},
        {"streams": 10**6},
        {"request_bytes": 0},
        {"request_bytes": 1000},
        {"verify": "yes"},
    ],
)
def test_senseless_transfers_are_refused_before_any_io(tmp_path, choice):
    with pytest.raises(InputError, match=str(*choice.values())):
        Storage(open_backend(str(tmp_path), direct=True)).read_payload("f", 1, **choice)


@pytest.mark.parametrize("has_flock", [True, False])
def test_the_lock_names_its_holder_and_dies_with_it(backend, monkeypatch, has_flock):
    if not has_flock:
        monkeypatch.setattr(fcntl, "flock", failing(errno.ENOSYS))
    program = (
        "import sys; from storebench.storage.locks.folder import lock_folder\n"
        "with lock_folder(sys.argv[1]): print(flush=True); input()"
    )
    command = [sys.executable, "-c", program, backend.location]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        named = f"pid {holder.pid} on {os.uname().nodename}"
        with pytest.raises(StorageError, match=named), backend.lock():
            pass
        holder.kill()
    with backend.lock():
        assert os.listdir(backend.location) == [LOCK_NAME]
    assert os.listdir(backend.location) == []
