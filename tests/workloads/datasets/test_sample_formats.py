"""The formats in which each sample has a seal of its own."""

import sys
import tarfile
from bisect import bisect_right
from importlib import import_module
from importlib.util import find_spec, module_from_spec

import numpy as np
import pyarrow
import pytest

from made_datasets import dataset_of, make
from storebench import native
from storebench.storage.checksum import crc32c
from storebench.workloads.datasets.formats import SAMPLE_FORMATS
from storebench.workloads.datasets.seals import BrokenSeal, SealCheck, content_id, sample_crcs
from storebench.workloads.datasets.sizes import layout_of


def made(folder, format, **shape):
    """The second file of a dataset, its layout, and what each sample's range holds."""
    dataset = dataset_of(format, **shape)
    _, path = make(folder, dataset)
    layout, data = layout_of(dataset.shape, 1), path.read_bytes()
    return path, layout, [data[slice(*layout.sample_range(n))] for n in range(layout.samples)]


@pytest.fixture
def megatron(monkeypatch):
    """Megatron's dataset module, without the seconds that its package takes to import models."""
    spec = pytest.importorskip("megatron") and find_spec("megatron.core")
    monkeypatch.setitem(sys.modules, "megatron.core", module_from_spec(spec))
    import_module("megatron.core.parallel_state")  # It must come first, to break a cycle.
    return import_module("megatron.core.datasets.indexed_dataset")


def test_numpy_maps_npy(tmp_path):
    path, _, samples = made(tmp_path, "npy", record_bytes=1001.5, samples_per_file=1100)
    rows = np.load(path, mmap_mode="r")
    assert (type(rows), rows.shape, rows.dtype) == (np.memmap, (1100, 1001), np.uint8)
    assert [row.tobytes() for row in rows] == samples


@pytest.mark.parametrize(
    ("row_bytes", "batches"), [(5, [1]), (4, [1000]), (9, [1000, 1000]), (601, [1000, 1000, 3])]
)
def test_pyarrow_maps_arrow(tmp_path, row_bytes, batches):
    shape = {"record_bytes": row_bytes, "samples_per_file": sum(batches)}
    path, layout, samples = made(tmp_path, "arrow", **shape)
    whole = pyarrow.memory_map(str(path)).read_buffer()
    table = pyarrow.ipc.open_stream(whole).read_all()
    table.validate(full=True)
    chunks = table["data"].chunks
    assert [len(chunk) for chunk in chunks] == batches
    assert table["data"].to_pylist() == samples
    assert {len(sample) for sample in samples} == {row_bytes}
    first_rows = [chunk.buffers()[2].address - whole.address for chunk in chunks]
    assert first_rows == [end for _, end in layout.opening_ranges()]


def test_arrow_batches_shrink_to_fit_their_offsets():
    shape = dataset_of("arrow", record_bytes=(3 << 20) + 1, samples_per_file=1400).shape
    layout = layout_of(shape, 0)
    assert layout.batch_samples == 682
    assert [end % 8 for _, end in layout.opening_ranges()] == [0, 0, 0]


@pytest.mark.parametrize(("size_bytes", "count"), [(1, 1), (512, 9), (10_001, 101)])
def test_tarfile_opens_tar_and_would_write_the_same_size(tmp_path, size_bytes, count):
    path, layout, samples = made(tmp_path, "tar", record_bytes=size_bytes, samples_per_file=count)
    copy = tmp_path / "copy.tar"
    with tarfile.open(path) as ours, tarfile.open(copy, "w", format=tarfile.USTAR_FORMAT) as theirs:
        members = ours.getmembers()
        assert [m.name for m in members] == [
            f"{n:09}.{suffix}" for n in range(count) for suffix in ("bin", "cls")
        ]
        assert [m.offset for m in members[::2]] == [layout.sample_range(n)[0] for n in range(count)]
        data = [ours.extractfile(member).read() for member in members[::2]]
        assert data == [sample[512 : 512 + size_bytes] for sample in samples]
        for member in members:
            theirs.addfile(member, ours.extractfile(member))
    assert copy.stat().st_size == path.stat().st_size


@pytest.mark.extended
@pytest.mark.parametrize("count", [1, 120])
def test_webdataset_streams_tar(tmp_path, count):
    import webdataset

    path, _, samples = made(tmp_path, "tar", record_bytes=10_001, samples_per_file=count)
    shards = webdataset.WebDataset([str(path)] * 2, shardshuffle=False)
    found = list(shards.decode().to_tuple("bin", "cls"))
    assert found == [(sample[512:10_513], 0) for sample in samples] * 2


@pytest.mark.parametrize(("size_bytes", "tokens"), [(32_772, 8193), (11, 2)])
def test_tokens_are_whole_and_back_to_back(tmp_path, size_bytes, tokens):
    path, _, samples = made(tmp_path, "tokens", record_bytes=size_bytes, samples_per_file=40)
    assert [row.tobytes() for row in np.memmap(path, "<i4", "r").reshape(40, tokens)] == samples


@pytest.mark.extended
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("size_bytes", "count"), [(32_772, 70), (8, 17_000)])
def test_megatron_opens_tokens_and_writes_the_same_index(tmp_path, megatron, size_bytes, count):
    path, _, samples = made(tmp_path, "tokens", record_bytes=size_bytes, samples_per_file=count)
    builder = megatron.IndexedDatasetBuilder(str(tmp_path / "copy.bin"), dtype=np.int32)
    for _ in range(count):
        builder.sequence_lengths.append(size_bytes // 4)
        builder.end_document()
    builder.finalize(str(tmp_path / "copy.idx"))
    assert path.with_suffix(".idx").read_bytes() == (tmp_path / "copy.idx").read_bytes()
    sequences = megatron.IndexedDataset(str(path.with_suffix("")))
    assert (len(sequences), sequences[0].dtype) == (count, np.int32)
    assert [sequences[n].tobytes() for n in range(count)] == samples


@pytest.mark.parametrize("format", SAMPLE_FORMATS)
@pytest.mark.parametrize("size_bytes", [4, 301, 1029])
def test_the_bytes_are_the_same_without_c(tmp_path, compiled, monkeypatch, format, size_bytes):
    dataset = dataset_of(format, files=1, record_bytes=size_bytes, samples_per_file=1100)
    (by_c,) = make(tmp_path / "c", dataset)
    monkeypatch.setattr(native, "compiled", None)
    (by_python,) = make(tmp_path / "python", dataset)
    assert by_c.read_bytes() == by_python.read_bytes()


@pytest.mark.parametrize("format", SAMPLE_FORMATS)
def test_a_sample_is_verified_alone_and_only_in_its_own_place(tmp_path, format):
    shape = {"record_bytes": 600, "samples_per_file": 2002}
    _, layout, samples = made(tmp_path, format, **shape)
    content = content_id(dataset_of(format, **shape))

    def is_sound(data, sample, index=1):
        start, end = sample_crcs(layout, content, index, sample)
        return crc32c(data, start) == end

    assert all(is_sound(data, sample) for sample, data in enumerate(samples))
    for sample in (0, 1, 1000, 2001):
        data = samples[sample]
        assert not is_sound(data, sample, index=0)
        assert not is_sound(samples[sample - 1], sample)
        assert not any(
            is_sound(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :], sample)
            for at in range(len(data))
        )


@pytest.mark.parametrize("format", SAMPLE_FORMATS)
@pytest.mark.parametrize("request_bytes", [1531, 1 << 20])
def test_a_stream_names_the_span_of_any_flipped_byte(tmp_path, format, request_bytes):
    shape = {"record_bytes": 9, "samples_per_file": {"arrow": 1002, "tar": 3}.get(format, 200)}
    path, layout, _ = made(tmp_path, format, **shape)
    content, data = (
        content_id(dataset_of(format, **shape)),
        memoryview(bytearray(path.read_bytes())),
    )
    ends = [layout.bounds(span)[-1] for span in range(layout.spans)]
    offsets = range(len(data) + 1)
    assert [layout.spans_before(at) for at in offsets] == [bisect_right(ends, at) for at in offsets]

    def verify():
        check = SealCheck(layout, content, 1, range(layout.spans), 1, True)
        for offset in range(0, len(data), request_bytes):
            check.feed(data[offset : offset + request_bytes], offset)
        return check.verified_bytes

    assert verify() == len(data)
    for at in {*range(0, len(data), len(data) // 40), 1530, 1531, ends[-2], ends[-1] - 1}:
        data[at] ^= 4
        with pytest.raises(BrokenSeal) as broken:
            verify()
        assert broken.value.span == bisect_right(ends, at)
        data[at] ^= 4
