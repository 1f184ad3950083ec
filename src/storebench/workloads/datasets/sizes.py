"""How large each file is. Any rank can tell for any file, from the seed and the index alone."""

from math import cos, isqrt, log, sin, sqrt, tau

from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.datasets.formats import FORMATS, layout_type
from storebench.workloads.datasets.formats.layout import Layout

MIN_SIDE = 2
"""A sample has room for a seal."""

_MEASURED_FILES = 2048
_MASK = (1 << 64) - 1


def has_one_size(shape: Shape) -> bool:
    return not shape.record_stdev_bytes or shape.format == "parquet"


def sides(shape: Shape, index: int) -> tuple[int, int]:
    """The height and width of a file's samples: two normal draws, as in the official tool.

    Their mean is the root of the sample size, so sizes spread by about the deviation over root 2.
    The draws come from a hash of the index, and so are not the official tool's own.
    """
    mean = max(isqrt(int(shape.record_bytes)), MIN_SIDE)
    if has_one_size(shape):
        return mean, mean
    bits = _mix(_mix(shape.seed) + index)
    stdev = shape.record_stdev_bytes / (2 * sqrt(max(shape.record_bytes, 1)))
    radius = stdev * sqrt(-2 * log(((bits >> 32) + 1) / (1 << 32)))
    angle = tau * (bits & 0xFFFFFFFF) / (1 << 32)
    return (
        max(int(mean + radius * cos(angle)), MIN_SIDE),
        max(int(mean + radius * sin(angle)), MIN_SIDE),
    )


def layout_of(shape: Shape, index: int) -> Layout:
    return layout_type(shape.format)(shape, *sides(shape, index))


def file_bytes(shape: Shape, index: int) -> int:
    return layout_of(shape, index).size_bytes


def total_bytes(shape: Shape, indexes: range) -> int:
    if has_one_size(shape):
        return len(indexes) * file_bytes(shape, 0)
    return sum(file_bytes(shape, index) for index in indexes)


def estimated_bytes(shape: Shape) -> int:
    """The size of the data files. Past 2,048 files of differing sizes, it is scaled from those."""
    if shape.format not in FORMATS:
        return round(shape.files * shape.samples_per_file * shape.record_bytes)
    measured = range(min(shape.files, _MEASURED_FILES))
    return total_bytes(shape, measured) * shape.files // max(len(measured), 1)


def _mix(counter: int) -> int:
    """SplitMix64."""
    bits = (counter + 1) * 0x9E3779B97F4A7C15 & _MASK
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & _MASK
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & _MASK
    return bits ^ bits >> 31


def shared_layout(shape: Shape) -> Layout | None:
    """That of every file, if they have one size. Any footer is built now, and not once timed."""
    if not has_one_size(shape):
        return None
    layout = layout_of(shape, 0)
    layout.ending(layout.spans - 1, 0, 0)
    return layout
