"""Where a dataset's files are: the layout of the official tool. This is a stored format.

File 7 of 168 is train/img_007_of_168.npz, as numbers count from 0 and are padded to the digits of
the count. With 10 subfolders, file 17 is in train/07/, which is its number modulo 10. TFRecord's
indexes all stay in index/train/.
"""

import re
from collections.abc import Callable, Iterator

from storebench.workloads.datasets.dataset import Dataset, Shape
from storebench.workloads.datasets.formats import indexed_binary

_TWO_INDEXES = (".off.idx", ".sz.idx")


def file_name(dataset: Dataset, index: int) -> str:
    """Relative to the dataset's folder."""
    return namer(dataset)(index)


def namer(dataset: Dataset) -> Callable[[int], str]:
    """`file_name` for one dataset, with the work that all its names share already done."""
    return dataset.names.__getitem__ if dataset.origin == "user" else _own_namer(dataset.shape)


def suffix_of(format: str) -> str:
    return "bin" if format == "tokens" else format


def index_names(shape: Shape, index: int) -> tuple[str, ...]:
    """The lists of samples that go with a data file. Most formats have none."""
    if shape.format == "tokens":
        return (_own_namer(shape)(index).removesuffix("bin") + "idx",)
    if shape.format in indexed_binary.NAMES:
        return tuple(_own_namer(shape)(index) + ending for ending in _TWO_INDEXES)
    return (f"index/train/{_template(shape) % index}.idx",) if shape.format == "tfrecord" else ()


def empty_folders(shape: Shape) -> Iterator[str]:
    """Those that DLIO wants though they hold no file: it lists `valid`, and counts subfolders."""
    yield "valid"
    for number in range(shape.files, shape.subfolders):
        yield f"train/{number:0{len(str(shape.subfolders))}d}"


def claim_of(shape: Shape) -> tuple[tuple[str, ...], str]:
    """The places and the pattern for `Area.claim`."""
    suffix = "(?:bin|idx)" if shape.format == "tokens" else re.escape(shape.format)
    if shape.format in indexed_binary.NAMES:
        suffix += f"(?:{'|'.join(map(re.escape, _TWO_INDEXES))})?"
    name = f"img_[0-9]{{{len(str(shape.files))}}}_of_{shape.files}\\.{suffix}"
    subfolder = f"[0-9]{{{len(str(shape.subfolders))}}}/" if shape.subfolders > 1 else ""
    if shape.format == "tfrecord":
        return ("train", "index"), f"{subfolder}{name}|train/{name}\\.idx"
    return ("train",), subfolder + name


def _own_namer(shape: Shape) -> Callable[[int], str]:
    if shape.subfolders <= 1:
        return f"train/{_template(shape)}".__mod__
    template = f"train/%0{len(str(shape.subfolders))}d/{_template(shape)}"
    return lambda index: template % (index % shape.subfolders, index)


def _template(shape: Shape) -> str:
    return f"img_%0{len(str(shape.files))}d_of_{shape.files}.{suffix_of(shape.format)}"
