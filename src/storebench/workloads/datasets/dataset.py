"""What a dataset is. For one that storebench made, this is also its manifest."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

SCHEMA = "storebench-dataset/2"
UNSEEDED_SCHEMA = "storebench-dataset/1"
"""A dataset with no seed. All those of one shape hold the same bytes, which can be deduplicated."""


class Shape(Struct, frozen=True, kw_only=True):
    """Everything that decides the names and sizes of a dataset's files."""

    format: str
    files: int
    """How many files the dataset has."""
    subfolders: int = 0
    samples_per_file: int = 1
    """How many samples each file holds."""
    record_bytes: float
    """The mean size of a sample."""
    record_stdev_bytes: float = 0.0
    columns: tuple[tuple[str, str, int], ...] = ()
    """For Parquet: each column's name, element type and elements per row."""
    row_group_samples: int = 1024
    """The samples in one row group of a Parquet file."""
    seed: int = 10
    """The seed of the files' sizes, which are the same in every run."""


class Recipe(Struct, frozen=True, kw_only=True):
    """What a dataset was generated for. A trial's shape depends on its ranks too."""

    model: str
    scale: float
    samples_per_file: int
    record_bytes: float
    """This and the count of samples are those before a trial shrank them."""


class Dataset(Struct, frozen=True, kw_only=True):
    """A training dataset on the storage."""

    schema: str = UNSEEDED_SCHEMA
    id: str
    """Tells this dataset from every other one."""
    folder: str
    """Where the dataset is, as `rank.storage.at` takes it."""
    shape: Shape
    """The files that are there, which may be more than a run uses."""
    size_bytes: int | None
    """The size of all its files, or None while that is not known."""
    origin: Literal["storebench", "official", "user"] = "storebench"
    """Only storebench's own data can be verified."""
    names: tuple[str, ...] = ()
    """The files of a user's folder. Other datasets derive each name from its index."""
    seed: str = ""
    """Makes the content differ from that of every other dataset of this shape."""
    recipe: Recipe | None = None
    """Only the `datasets` fixture records one, and release 0.1.0 did not."""


def seeded(dataset: Dataset, seed: str) -> Dataset:
    """A reader that knows no seeds would call the data corrupted, so a seed takes version 2."""
    return replace(dataset, seed=seed, schema=SCHEMA if seed else UNSEEDED_SCHEMA)
