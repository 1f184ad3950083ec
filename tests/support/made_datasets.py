"""Small datasets of every format, written without ranks."""

from storebench.storage.backends import open_backend
from storebench.storage.storage import Storage
from storebench.workloads.datasets.dataset import Dataset, Shape
from storebench.workloads.datasets.generate import FileWriter
from storebench.workloads.datasets.names import file_name

COLUMNS = (
    ("a", "int8", 1),
    ("100%", "float16", 1),
    ("c", "float32", 300),
    ("d", "float64", 1),
    ("e", "uint8", 7),
    ("f", "int32", 1),
    ("g", "int64", 2),
)

# Each has several requests to a file, and several spans where the format allows.
LARGE = {
    "npz": {"record_bytes": 700_000, "record_stdev_bytes": 50_000, "samples_per_file": 3},
    "tfrecord": {"record_bytes": 2500, "samples_per_file": 901},
    "jpeg": {"record_bytes": 1500**2},
    "parquet": {
        "record_bytes": 1238,
        "samples_per_file": 2001,
        "columns": COLUMNS,
        "row_group_samples": 900,
    },
    "png": {"record_bytes": 1100**2, "samples_per_file": 2},
    "hdf5": {"record_bytes": 10_000, "samples_per_file": 250},
    "arrow": {"record_bytes": 1001, "samples_per_file": 2301},
    "indexed_binary": {"record_bytes": 10_003, "samples_per_file": 230},
    "mmap_indexed_binary": {
        "record_bytes": 9001,
        "record_stdev_bytes": 500,
        "samples_per_file": 300,
    },
    "npy": {"record_bytes": 10_001, "record_stdev_bytes": 500, "samples_per_file": 250},
    "tar": {"record_bytes": 10_001, "samples_per_file": 200},
    "tokens": {"record_bytes": 32_772, "samples_per_file": 70},
}


def dataset_of(format, files=2, **shape):
    shape = Shape(format=format, files=files, **(shape or LARGE[format]))
    return Dataset(id="test", folder="data", shape=shape, size_bytes=None)


def make(folder, dataset, direct=False):
    """Write the dataset, and return its files' paths."""
    writer = FileWriter(Storage(open_backend(str(folder), direct=direct)), dataset)
    indexes = range(dataset.shape.files)
    for index in indexes:
        writer.write(index)
    return [folder / dataset.folder / file_name(dataset, index) for index in indexes]
