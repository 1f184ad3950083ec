import struct
import tracemalloc
from itertools import islice

import numpy as np
import pytest

from made_datasets import dataset_of, make
from storebench.storage.backends import open_backend
from storebench.storage.storage import Storage
from storebench.workloads.datasets.generate import FileWriter, _has_indexes
from storebench.workloads.datasets.names import index_names
from storebench.workloads.datasets.reading import DatasetReader
from storebench.workloads.datasets.sizes import layout_of

INDEXED = ("tfrecord", "tokens", "indexed_binary")


def test_a_token_index_of_several_requests_lists_every_sequence(tmp_path):
    count = 60_000
    (path,) = make(tmp_path, dataset_of("tokens", files=1, record_bytes=8, samples_per_file=count))
    data = path.with_suffix(".idx").read_bytes()
    assert struct.unpack_from("<9sQBQQ", data) == (b"MMIDIDX\0\0", 1, 4, count, count + 1)
    assert set(np.frombuffer(data, "<i4", count, 34)) == {2}
    tables = np.frombuffer(data, "<i8", offset=34 + 4 * count)
    assert tables.tolist() == [*range(0, 8 * count, 8), *range(count + 1)]


@pytest.mark.parametrize("format", ["indexed_binary", "mmap_indexed_binary"])
def test_dlios_two_indexes_give_each_samples_offset_and_size(tmp_path, format):
    (path,) = make(tmp_path, dataset_of(format, files=1, record_bytes=1001, samples_per_file=3))
    assert (path.name, path.stat().st_size) == (f"img_0_of_1.{format}", 3003)
    assert np.fromfile(f"{path}.off.idx", "<i8").tolist() == [0, 1001, 2002]
    assert np.fromfile(f"{path}.sz.idx", "<i8").tolist() == [1001] * 3


@pytest.mark.parametrize("format", INDEXED)
def test_an_index_has_the_size_that_was_foretold(format):
    for record_bytes in (4, 49, 64, 10_000):
        for count in (1, 2, 3, 100, 101, 20_000):
            dataset = dataset_of(format, record_bytes=record_bytes, samples_per_file=count)
            layout = layout_of(dataset.shape, 0)
            assert {sum(map(len, parts)) for parts in layout.indexes()} == {layout.index_bytes}


@pytest.mark.parametrize("format", INDEXED)
def test_a_huge_index_is_not_held_in_memory(format):
    layout = layout_of(dataset_of(format, record_bytes=400, samples_per_file=10**7).shape, 0)
    tracemalloc.start()
    try:
        assert all(part for parts in layout.indexes() for part in islice(parts, 3))
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("format", INDEXED)
def test_a_resumed_generation_keeps_only_a_sound_index(tmp_path, format):
    dataset = dataset_of(format, record_bytes=16, samples_per_file=5)
    make(tmp_path, dataset)
    folder = Storage(open_backend(str(tmp_path)), folder="data")
    assert _has_indexes(folder, dataset.shape, 1)
    path = tmp_path / "data" / index_names(dataset.shape, 1)[-1]
    sound = path.read_bytes()
    for damaged in (sound[:-1], sound + b"0", sound[:-1] + b"x"):
        path.write_bytes(damaged)
        assert not _has_indexes(folder, dataset.shape, 1)


@pytest.mark.extended
def test_tokens_and_their_index_are_the_same_on_s3(tmp_path, s3_prefix):
    dataset = dataset_of("tokens", files=1, record_bytes=8, samples_per_file=60_000)
    (path,) = make(tmp_path, dataset)
    storage = Storage(open_backend(s3_prefix.url))
    FileWriter(storage, dataset).write(0)
    DatasetReader(storage, dataset).read_file(0)
    assert _has_indexes(storage.at("data"), dataset.shape, 0)
    for local in (path, path.with_suffix(".idx")):
        assert storage.read(f"data/train/{local.name}") == local.read_bytes()
