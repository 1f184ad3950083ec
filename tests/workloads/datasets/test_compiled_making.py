"""The compiled loops take short cuts, and must make and accept exactly what Python does."""

import random
import zlib

import pytest

from made_datasets import LARGE, dataset_of, make
from storebench import Storage, StorageError, native
from storebench.storage.backends import open_backend
from storebench.storage.meter import Meter
from storebench.storage.payload import Payload
from storebench.workloads.datasets.generate import FileWriter
from storebench.workloads.datasets.reading import DatasetReader

SHAPES = [
    *LARGE.items(),
    ("tfrecord", {"record_bytes": 114_660, "samples_per_file": 31}),
    ("tfrecord", {"record_bytes": 2_800_000}),
    ("hdf5", {"record_bytes": (1 << 20) - 300, "samples_per_file": 3}),
    ("npz", {"record_bytes": 40_000}),
    ("jpeg", {"record_bytes": 322_957}),
    ("jpeg", {"record_bytes": 9}),
]


@pytest.mark.parametrize(("format", "shape"), SHAPES)
def test_files_are_the_same_byte_for_byte(tmp_path, compiled, monkeypatch, format, shape):
    dataset = dataset_of(format, 3, **shape)
    FileWriter(Storage(open_backend(str(tmp_path / "c"))), dataset).write_each([0, 1, 2])
    monkeypatch.setattr(native, "compiled", None)
    for path in make(tmp_path / "python", dataset):
        twin = tmp_path / "c" / path.relative_to(tmp_path / "python")
        assert twin.read_bytes() == path.read_bytes()


def test_a_worked_out_crc_is_that_of_the_bytes(compiled):
    draw, payload = random.Random(1), Payload("seed")
    for _ in range(200):
        offset = draw.choice([0, 1 << 40]) + draw.choice([0, 4096, draw.randrange(1 << 17)])
        size_bytes, start = draw.choice([0, 4096, draw.randrange(200_000)]), draw.getrandbits(32)
        framing = draw.randbytes(draw.choice([0, 37]))
        payload.fill(data := memoryview(bytearray(len(framing) + size_bytes)), offset)
        data[: len(framing)] = framing
        for is_zip, crc in enumerate((compiled.crc32c, zlib.crc32)):
            found = compiled.payload_crc(payload.secret, data, len(framing), offset, start, is_zip)
            assert found == crc(data, start)


@pytest.mark.parametrize("direct", [False, True])
@pytest.mark.parametrize(("format", "shape"), [SHAPES[0], SHAPES[2], SHAPES[3], SHAPES[-5]])
def test_a_run_of_requests_misses_no_flipped_byte(tmp_path, io_engine, format, shape, direct):
    dataset = dataset_of(format, 1, **shape)
    (path,) = make(tmp_path, dataset)
    backend, meter, data = open_backend(str(tmp_path), direct=direct), Meter(), path.read_bytes()
    reader = DatasetReader(Storage(backend, meter), dataset, request_bytes=128 << 10)
    reader.read_file(0)
    seen = meter.finish(backend)
    assert seen.io_engines == (io_engine,) * direct
    assert seen.requests["read"].count == -(-len(data) // (128 << 10))
    assert seen.verified_bytes == len(data)
    for offset in (3, 5 << 17, (6 << 17) + 64, (7 << 17) - 1):
        path.write_bytes(data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :])
        with pytest.raises(StorageError, match=f"corrupted at byte offset {offset}:"):
            reader.read_file(0)
