import re

import pytest
from msgspec.structs import replace

from made_datasets import LARGE, dataset_of, make
from storebench.errors import StorageError
from storebench.storage.backends import open_backend
from storebench.storage.meter import Meter
from storebench.storage.storage import Storage
from storebench.workloads.datasets.reading import DatasetReader
from storebench.workloads.datasets.sizes import file_bytes, layout_of

pytestmark = pytest.mark.usefixtures("inner_loops")


def reader_of(location, dataset, direct=False, **options):
    """A reader, and a function that gives the bytes read and verified since its last call."""
    backend, meter = open_backend(str(location), direct=direct), Meter()

    def counted():
        seen = meter.finish(backend)
        return seen.requests["read"].size_bytes, seen.verified_bytes

    return DatasetReader(Storage(backend, meter), dataset, **options), counted


def flip(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1 << offset % 8]))


def assert_caught(reader, path, offset):
    flip(path, offset)
    with pytest.raises(StorageError, match=f"{path.name} is corrupted at byte offset {offset}:"):
        reader.read_file(1)
    flip(path, offset)


@pytest.mark.parametrize("format", LARGE)
@pytest.mark.parametrize("request_bytes", [4099, 1 << 20, 8 << 20])
def test_every_byte_is_read_once_and_verified(tmp_path, format, request_bytes):
    dataset = dataset_of(format)
    reader, counted = reader_of(tmp_path, dataset, request_bytes=request_bytes)
    for index, path in enumerate(make(tmp_path, dataset)):
        assert sum(reader.read(index)) == dataset.shape.samples_per_file
        assert counted() == (path.stat().st_size,) * 2


@pytest.mark.parametrize("format", [name for name in LARGE if name not in ("arrow", "tar")])
@pytest.mark.parametrize("request_bytes", [7, 1 << 20])
def test_any_flipped_byte_of_a_small_file_is_caught(tmp_path, format, request_bytes):
    columns = (("a", "float32", 2),)
    dataset = dataset_of(format, record_bytes=9, samples_per_file=2, columns=columns)
    _, path = make(tmp_path, dataset)
    reader, _ = reader_of(tmp_path, dataset, request_bytes=request_bytes)
    for offset in range(path.stat().st_size):
        assert_caught(reader, path, offset)


@pytest.mark.parametrize("format", LARGE)
def test_a_flipped_byte_at_any_edge_of_a_span_is_caught(tmp_path, format):
    dataset = dataset_of(format)
    _, path = make(tmp_path, dataset)
    reader, _ = reader_of(tmp_path, dataset, request_bytes=65536)
    layout = layout_of(dataset.shape, 1)
    for span in {0, layout.spans // 2, layout.spans - 1}:
        start, split, seal, end = layout.bounds(span)
        for offset in {start, split - 1, split, seal - 1, seal, end - 1}:
            assert_caught(reader, path, offset)


@pytest.mark.parametrize("format", LARGE)
def test_another_file_or_another_seed_is_caught(tmp_path, format):
    dataset = dataset_of(format, record_bytes=10_000)
    first, second = make(tmp_path, dataset)
    second.write_bytes(first.read_bytes())
    reseeded = replace(dataset, shape=replace(dataset.shape, seed=11))
    for expected, index in ((dataset, 1), (reseeded, 0)):
        with pytest.raises(StorageError, match="corrupted"):
            reader_of(tmp_path, expected)[0].read_file(index)


def test_swapped_records_are_caught_though_their_own_crcs_hold(tmp_path):
    dataset = dataset_of("tfrecord", record_bytes=100_000, samples_per_file=2)
    path, _ = make(tmp_path, dataset)
    data = path.read_bytes()
    path.write_bytes(data[len(data) // 2 :] + data[: len(data) // 2])
    with pytest.raises(StorageError, match="corrupted"):
        reader_of(tmp_path, dataset)[0].read_file(0)


@pytest.mark.parametrize("request_bytes", [4096, 1 << 20])
@pytest.mark.parametrize(("change", "fault"), [(-1, "short"), (1, "too long")])
def test_a_wrong_size_is_named_even_without_verifying(tmp_path, request_bytes, change, fault):
    dataset = dataset_of("jpeg", record_bytes=10_000)
    path, _ = make(tmp_path, dataset)
    size = path.stat().st_size
    path.write_bytes((path.read_bytes() + b"x")[: size + change])
    reader, _ = reader_of(tmp_path, dataset, request_bytes=request_bytes, verify="none")
    message = f"{path} is {fault}: it has {size + change} bytes, not {size}"
    with pytest.raises(StorageError, match=re.escape(message)):
        reader.read_file(0)


@pytest.mark.parametrize("format", ["tfrecord", "parquet", "hdf5"])
def test_a_part_reads_only_the_spans_that_hold_it(tmp_path, format):
    dataset = dataset_of(format)
    path, _ = make(tmp_path, dataset)
    reader, counted = reader_of(tmp_path, dataset, request_bytes=32768)
    counts = list(reader.read(0, dataset.shape.samples_per_file // 2, 50))
    assert sum(counts) == 50
    assert min(counts) >= 0
    read_bytes, verified_bytes = counted()
    assert 50 * dataset.shape.record_bytes <= verified_bytes == read_bytes
    assert read_bytes < path.stat().st_size / 2


def test_a_sample_is_delivered_as_soon_as_it_is_whole(tmp_path):
    dataset = dataset_of("tfrecord", record_bytes=300**2, samples_per_file=3)
    make(tmp_path, dataset)
    reader, _ = reader_of(tmp_path, dataset, request_bytes=50_000)
    assert list(reader.read(0)) == [0, 1, 0, 1, 0, 1]


@pytest.mark.parametrize(("verify", "verified_files"), [("sample", 2), ("none", 0)])
@pytest.mark.parametrize("request_bytes", [4096, 1 << 20])
def test_sampling_verifies_one_span_in_sixteen(tmp_path, verify, verified_files, request_bytes):
    dataset = dataset_of("npz", files=32, record_bytes=10_000)
    make(tmp_path, dataset)
    reader, counted = reader_of(tmp_path, dataset, verify=verify, request_bytes=request_bytes)
    for index in range(32):
        reader.read_file(index)
    size = file_bytes(dataset.shape, 0)
    assert counted() == (32 * size, verified_files * size)


@pytest.mark.parametrize("format", LARGE)
@pytest.mark.parametrize("request_bytes", [65536, 8 << 20])
def test_null_moves_the_shapes_bytes_and_verifies_none(format, request_bytes):
    dataset = dataset_of(format)
    reader, counted = reader_of("null://", dataset, request_bytes=request_bytes)
    assert sum(reader.read(1)) == dataset.shape.samples_per_file
    assert counted() == (file_bytes(dataset.shape, 1), 0)


@pytest.mark.parametrize("format", LARGE)
def test_direct_io_writes_and_reads_the_same_bytes(tmp_path, format):
    dataset = dataset_of(format)
    try:
        path, _ = make(tmp_path / "direct", dataset, direct=True)
    except StorageError as error:
        assert "has no direct I/O" in str(error)  # noqa: PT017
        pytest.skip(str(error))
    assert path.read_bytes() == make(tmp_path, dataset)[0].read_bytes()
    for request_bytes in (65536, 8 << 20):
        reader, counted = reader_of(tmp_path, dataset, direct=True, request_bytes=request_bytes)
        reader.read_file(0)
        assert counted() == (path.stat().st_size,) * 2
        assert sum(reader.read(0, dataset.shape.samples_per_file // 2, 1)) == 1


@pytest.mark.parametrize("size", [0, 3, 100_001])
def test_a_foreign_file_is_split_in_proportion_and_not_verified(tmp_path, size):
    (tmp_path / "my 100%.wav").write_bytes(b"x" * size)
    dataset = dataset_of("wav", files=1, record_bytes=1, samples_per_file=10)
    dataset = replace(dataset, folder="", origin="user", names=("my 100%.wav",))
    reader, counted = reader_of(tmp_path, dataset, request_bytes=4096)
    assert [sum(reader.read(0, 0, 3)), sum(reader.read(0, 3))] == [3, 7]
    assert not size or counted() == (size, 0)
