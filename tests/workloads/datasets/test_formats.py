import hashlib
import lzma
import zipfile
import zlib

import h5py
import numpy as np
import pyarrow.parquet
import pytest
from PIL import Image

from made_datasets import COLUMNS, dataset_of, make
from storebench.errors import InputError
from storebench.workloads.datasets.formats import FORMATS
from storebench.workloads.datasets.sizes import file_bytes, sides
from storebench.workloads.training.columns import ELEMENT_BYTES

DIGESTS = {
    "hdf5": "7d106a487e19a4b8",
    "jpeg": "2f294f393e76fbe0",
    "npz": "8ed3d257911324e7",
    "parquet": "5ecde57ec9441bdc",
    "tfrecord": "ceb585bec7a806bd",
    "arrow": "e00593c734fabe91",
    "npy": "973a6469cec05d12",
    "tar": "660704e8ca61e4cd",
    "tokens": "7a3f0914188758e0",
    "png": "2bffc2ac332ef34b",
    "indexed_binary": "2730cfbffdd2b3c4",
    "mmap_indexed_binary": "c3437af242986c22",
}


def test_numpy_opens_npz(tmp_path):
    dataset = dataset_of("npz")
    for index, path in enumerate(make(tmp_path, dataset)):
        with np.load(path) as arrays, zipfile.ZipFile(path) as archive:
            assert arrays["x"].shape == (*sides(dataset.shape, index), 3)
            assert arrays["x"].dtype == np.uint8
            assert arrays["y"].tolist() == [0, 0, 0]
            assert archive.testzip() is None


@pytest.mark.parametrize("side", [2, 568, 1500])
def test_pillow_decodes_jpeg_to_its_last_block(tmp_path, side):
    path, _ = make(tmp_path, dataset_of("jpeg", record_bytes=side**2))
    with Image.open(path) as picture:
        assert (picture.format, picture.mode, picture.size) == ("JPEG", "L", (side, side))
        pixels = np.asarray(picture)
    # A decoder that loses its place fills the rest with flat grey.
    assert pixels[-2:, -2:].std() > 0
    assert side == 2 or abs(pixels[-8:].mean() - 128) < 3


@pytest.mark.parametrize("side", [2, 255, 1100])
def test_pillow_checks_and_decodes_png(tmp_path, side):
    path, _ = make(tmp_path, dataset_of("png", record_bytes=side**2))
    with Image.open(path) as picture:
        picture.verify()
    with Image.open(path) as picture:
        assert (picture.format, picture.mode, picture.size) == ("PNG", "L", (side, side))
        assert np.asarray(picture)[-1, -2:].tobytes() in path.read_bytes()[-60:]


def test_pyarrow_opens_parquet(tmp_path):
    path, _ = make(tmp_path, dataset_of("parquet"))
    file = pyarrow.parquet.ParquetFile(path)
    assert [file.metadata.row_group(n).num_rows for n in range(3)] == [900, 900, 201]
    table = file.read()
    table.validate(full=True)
    assert table.column_names == [name for name, _, _ in COLUMNS]
    for name, element, count in COLUMNS:
        column = table[name].combine_chunks()
        if count > 1:
            assert set(column.value_lengths().to_pylist()) == {count}
            column = column.flatten()
        values = column.to_numpy()
        assert (values.dtype, len(values)) == (element, 2001 * count)
    assert table["d"].to_numpy()[-201:].tobytes() in path.read_bytes()


@pytest.mark.parametrize(("element", "size_bytes"), ELEMENT_BYTES.items())
def test_parquet_holds_every_type_that_a_preset_may_name(tmp_path, element, size_bytes):
    dataset = dataset_of("parquet", record_bytes=1, columns=(("a", element, 1),))
    kind = pyarrow.parquet.read_table(make(tmp_path, dataset)[0])["a"].type
    assert kind.byte_width == size_bytes
    assert element.endswith("int16") or kind == pyarrow.from_numpy_dtype(np.dtype(element))


def test_parquet_without_columns_has_one_of_bytes(tmp_path):
    path, _ = make(tmp_path, dataset_of("parquet", record_bytes=1001, samples_per_file=3))
    assert [len(row) for row in pyarrow.parquet.read_table(path)["data"].to_pylist()] == [1001] * 3


def test_h5py_opens_hdf5(tmp_path):
    path, _ = make(tmp_path, dataset_of("hdf5"))
    with h5py.File(path) as file:
        assert (file["records"].shape, file["records"].dtype) == ((250, 100, 100), np.uint8)
        assert path.read_bytes().endswith(file["records"][:].tobytes())
        assert file["labels"][:].tolist() == [0] * 250


@pytest.mark.extended
@pytest.mark.parametrize(("side", "samples"), [(2, 3), (50, 901), (338, 20), (1681, 1)])
def test_tensorflow_parses_tfrecord(tmp_path, side, samples):
    import tensorflow as tf

    dataset = dataset_of("tfrecord", record_bytes=side**2, samples_per_file=samples)
    path, _ = make(tmp_path, dataset)
    records = list(tf.data.TFRecordDataset(str(path)).as_numpy_iterator())
    features = {
        "image": tf.io.FixedLenFeature([], tf.string),
        "size": tf.io.FixedLenFeature([], tf.int64),
    }
    parsed = tf.io.parse_example(records, features)
    assert [len(image) for image in parsed["image"].numpy()] == [side**2] * samples
    assert parsed["size"].numpy().tolist() == [side**2] * samples


def test_the_tfrecord_index_lists_every_record(tmp_path):
    path, _ = make(tmp_path, dataset_of("tfrecord"))
    data, offset, expected = path.read_bytes(), 0, []
    while offset < len(data):
        length = int.from_bytes(data[offset : offset + 8], "little") + 16
        expected.append(f"{offset} {length}")
        offset += length
    assert len(expected) == 901
    assert (tmp_path / f"data/index/train/{path.name}.idx").read_text().splitlines() == expected


@pytest.mark.parametrize("format", FORMATS)
def test_the_stored_bytes_never_change(tmp_path, format, inner_loops):
    data = b"".join(path.read_bytes() for path in make(tmp_path, dataset_of(format)))
    assert hashlib.sha256(data).hexdigest()[:16] == DIGESTS[format]


@pytest.mark.parametrize("format", FORMATS)
def test_files_do_not_compress_alone_or_together(tmp_path, format):
    record_bytes = 407_000 if format == "tar" else 200_000  # It is padded to whole 10 KiB.
    paths = make(tmp_path, dataset_of(format, record_bytes=record_bytes))
    data = b"".join(path.read_bytes() for path in paths)
    assert len(lzma.compress(data, preset=1)) > 0.98 * len(data)
    assert len(zlib.compress(data)) > 0.98 * len(data)


@pytest.mark.parametrize(
    ("format", "shape", "message"),
    [
        ("jpeg", {"record_bytes": 70_000**2}, "at most 65500 pixels"),
        ("tfrecord", {"record_bytes": 3 << 30}, "under 2 GiB"),
        ("parquet", {"record_bytes": 1, "columns": (("a", "float", 1),)}, "column a: Unknown"),
        ("parquet", {"record_bytes": 1, "samples_per_file": 10**12}, "footer of over 64 MiB"),
        ("tokens", {"record_bytes": 3}, "needs 4 bytes for its checksum, and has 3"),
        ("npy", {"record_bytes": 3.9}, "needs 4 bytes"),
        ("arrow", {"record_bytes": 0}, "needs 4 bytes"),
        ("arrow", {"record_bytes": 2 << 30}, "under 2 GiB"),
        ("tar", {"record_bytes": 8 << 30}, "under 8 GiB"),
        ("tokens", {"record_bytes": 8 << 30}, r"under 2\*\*31 tokens"),
        ("npzz", {"record_bytes": 1}, "Did you mean npz"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(format, shape, message):
    with pytest.raises(InputError, match=message):
        file_bytes(dataset_of(format, **shape).shape, 0)
