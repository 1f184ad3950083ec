"""Real libraries take the storage's files, on every back end, and each byte is counted."""

import gzip
import io
import pickle
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from storebench.errors import InputError, StorageError
from storebench.storage.backends import open_backend
from storebench.storage.deputy.backend import DeputyBackend
from storebench.storage.deputy.process import Deputy
from storebench.storage.meter import Meter
from storebench.storage.storage import Storage
from storebench.storage.traced import traced
from storebench.units import MIB

DATA = np.random.default_rng(0).bytes(2 * MIB + 70_001)
ARRAY = np.frombuffer(DATA, np.uint8)
TABLE = pa.table({"bytes": ARRAY})
LINES = [f"línea {number}\n" for number in range(3000)]


def save_tar(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        member = tarfile.TarInfo("data")
        member.size = len(DATA)
        archive.addfile(member, io.BytesIO(DATA))


def load_tar(file):
    with tarfile.open(fileobj=file) as archive:
        return archive.extractfile("data").read() == DATA


def save_zip(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("data", DATA)
        archive.writestr("more", b"x")


def save_gzip(file):
    with gzip.GzipFile(fileobj=file, mode="wb", compresslevel=0) as packed:
        packed.write(DATA)


def save_text(file):
    with io.TextIOWrapper(file, "utf-8") as text:
        text.writelines(LINES)


def save_ipc(file):
    with pa.ipc.new_file(file, TABLE.schema) as writer:
        writer.write_table(TABLE)


LIBRARIES = {
    "npy": (lambda f: np.save(f, ARRAY), lambda f: np.load(f).tobytes() == DATA),
    "npz": (lambda f: np.savez(f, a=ARRAY), lambda f: np.load(f)["a"].tobytes() == DATA),
    "tar": (save_tar, load_tar),
    "zip": (save_zip, lambda f: zipfile.ZipFile(f).read("data") == DATA),
    "pickle": (lambda f: pickle.dump([DATA, 1], f), lambda f: pickle.load(f) == [DATA, 1]),
    "gzip": (save_gzip, lambda f: gzip.GzipFile(fileobj=f).read() == DATA),
    "text": (save_text, lambda f: list(io.TextIOWrapper(f, "utf-8")) == LINES),
    "parquet": (lambda f: pq.write_table(TABLE, f), lambda f: pq.read_table(f) == TABLE),
    "ipc": (save_ipc, lambda f: pa.ipc.open_file(f).read_all() == TABLE),
}


@pytest.fixture(
    params=["posix", "direct", "traced", "deputy", pytest.param("s3", marks=pytest.mark.extended)]
)
def kind(request):
    return request.param


@pytest.fixture
def backend(kind, request, tmp_path):
    if kind == "deputy":
        with Deputy(60) as deputy:
            yield DeputyBackend(deputy, str(tmp_path))
        return
    location = request.getfixturevalue("s3_prefix").url if kind == "s3" else str(tmp_path)
    backend = open_backend(location, direct=kind == "direct")
    try:
        Storage(backend).write("probe", b"", sync=False)
    except StorageError as error:
        pytest.skip(str(error))
    backend.remove("probe")
    yield traced(backend, lambda *call: None) if kind == "traced" else backend


def round_trip(backend, name, save, load):
    storage = Storage(backend, meter := Meter())
    with storage.create(name) as file:
        save(file)
    written = meter.finish(backend)
    with storage.open(name) as file:
        assert load(file), name
    read, size_bytes = meter.finish(backend), storage.size(name)
    assert (written.operations, read.operations, read.verified_bytes) == (1, 1, 0), name
    # A zip file's headers are written twice where it can seek, and some readers go back.
    assert size_bytes <= written.requests["write"].size_bytes < size_bytes + 200, name
    assert 0.99 * size_bytes < read.requests["read"].size_bytes <= 2 * size_bytes, name


def test_libraries_save_and_load(backend):
    for name, (save, load) in LIBRARIES.items():
        round_trip(backend, name, save, load)


@pytest.mark.extended
def test_torch_saves_and_loads(backend):
    torch = pytest.importorskip("torch")
    state = {"weights": torch.arange(5_000_001, dtype=torch.int32)}  # Three parts of an upload.
    for is_zip in (True, False):
        round_trip(
            backend,
            "model.pt",
            lambda file, z=is_zip: torch.save(state, file, _use_new_zipfile_serialization=z),
            lambda file: torch.load(file)["weights"].equal(state["weights"]),
        )


def test_the_position_moves_as_in_any_file_and_offsets_leave_it_alone(backend):
    storage = Storage(backend)
    storage.write("f", b"one\ntwo\nthree", sync=False)
    with storage.open("f") as file:
        assert isinstance(file, io.BufferedIOBase)
        assert (file.readable(), file.seekable(), file.writable()) == (True, True, False)
        assert (file.read(2), file.read(4, 3), file.readline()) == (b"on", b"two", b"e\n")
        assert (file.read(offset=8), file.read(size_bytes=3), file.tell()) == (b"three", b"one", 4)
        assert (file.seek(-5, io.SEEK_END), file.readinto(into := bytearray(9))) == (8, 5)
        assert (into[:5], file.read(), file.seek(4)) == (b"three", b"", 4)
        assert list(file) == [b"two\n", b"three"]
        with pytest.raises(InputError, match="0 or more"):
            file.read(-1, 2)
        with pytest.raises(io.UnsupportedOperation):
            file.fileno()
    with pytest.raises(ValueError, match="is closed"):
        file.read(1)


def test_a_writer_seeks_only_where_it_says_so(backend, kind):
    storage = Storage(backend)
    with storage.create("f") as file:
        assert (file.write(b"hello world"), file.tell()) == (11, 11)
        assert file.seekable() == (kind not in ("direct", "s3"))
        if file.seekable():
            file.seek(0)
            file.write(b"J")
            assert file.seek(0, io.SEEK_END) == 11
        else:
            with pytest.raises(io.UnsupportedOperation):
                file.seek(0)
        file.sync()
        assert storage.read("f")[1:] == b"ello world"
        file.write(b"!" * 5000)
    assert storage.read("f") == (b"J" if file.seekable() else b"h") + b"ello world" + b"!" * 5000
    with Storage(backend, in_order=True).at("below").create("f") as file:
        assert not file.seekable()


def test_a_failed_save_leaves_no_file_and_a_dropped_file_is_finished(backend):
    storage = Storage(backend)

    def fail(wrap):
        with storage.create("f") as file, wrap(file):
            file.write(b"half")
            raise KeyError

    for wrap in (lambda _: io.BytesIO(), io.TextIOWrapper):
        with pytest.raises(KeyError):
            fail(wrap)
        assert storage.list() == []
    pickle.dump("kept", storage.create("f"))
    assert pickle.load(storage.open("f")) == "kept"


def test_null_counts_what_is_saved_and_reads_as_empty():
    backend, meter = open_backend("null://"), Meter()
    storage = Storage(backend, meter)
    for save, _ in LIBRARIES.values():
        with storage.create("f") as file:
            save(file)
    meter.begin()
    with storage.create("f") as file:
        np.save(file, ARRAY)
    assert meter.finish(backend).requests["write"].size_bytes == 128 + len(DATA)
    with storage.open("f") as file:
        assert (file.readline(), file.read(), file.read(0, 3)) == (b"", b"", bytes(3))
