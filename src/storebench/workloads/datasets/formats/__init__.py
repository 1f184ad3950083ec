"""The file formats that storebench writes. A new one is a module and a line here.

The manual shows the first paragraph of each module's docstring. `seals` explains spans and seals.
"""

from collections.abc import Callable

from storebench.errors import unknown
from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.datasets.formats import (
    arrow,
    hdf5,
    indexed_binary,
    jpeg,
    npy,
    npz,
    parquet,
    png,
    tar,
    tfrecord,
    tokens,
)
from storebench.workloads.datasets.formats.chained import Chained
from storebench.workloads.datasets.formats.layout import Layout

LayoutType = Callable[[Shape, int, int], Layout]
"""From the dataset's shape, and the height and width of one file's samples."""

SAMPLE_FORMATS: dict[str, Callable[[Shape, int, int], Chained]] = {
    "arrow": arrow.Arrow,
    **dict.fromkeys(indexed_binary.NAMES, indexed_binary.IndexedBinary),
    "npy": npy.Npy,
    "tar": tar.Tar,
    "tokens": tokens.Tokens,
}
"""Those in which one sample can be read and verified alone."""

FORMATS: dict[str, LayoutType] = {
    "hdf5": hdf5.Hdf5,
    "jpeg": jpeg.Jpeg,
    "npz": npz.Npz,
    "parquet": parquet.layout,
    "png": png.Png,
    "tfrecord": tfrecord.TfRecord,
    **SAMPLE_FORMATS,
}


def layout_type(name: str) -> LayoutType:
    if name not in FORMATS:
        raise unknown("dataset format", name, FORMATS)
    return FORMATS[name]
