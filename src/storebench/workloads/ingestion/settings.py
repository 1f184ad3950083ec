"""Every ingestion parameter, under its dotted key."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from storebench.results.spec import Role
from storebench.units import MIB


class IngestionSettings(Struct, frozen=True, kw_only=True):
    files: Annotated[int, Meta(ge=1, le=10**10), Role.DATA] = field(name="raw.files")
    """How many raw files are landed. A trial shrinks the model's number, but not one that
    `--sb-param` sets."""
    mean_bytes: Annotated[int, Meta(ge=64, le=4 * MIB), Role.DATA] = field(name="raw.mean_bytes")
    """The mean size of a raw file."""
    spread: Annotated[float, Meta(ge=0, le=1.5), Role.DATA] = field(name="raw.spread", default=0.0)
    """How much the sizes of the raw files vary. Sizes are log-normal, and this is the standard
    deviation of their logarithm."""
    fsync: bool = field(name="raw.fsync", default=True)
    """Whether each raw file is synced before it is closed, as part of the timed landing."""
    transform_s: Annotated[float, Meta(ge=0, le=60)] = field(
        name="transform.seconds_per_file", default=0.0
    )
    """How long a packing thread sleeps for each raw file, in place of decoding or transforming
    it."""
    format: Literal["tfrecord", "parquet"] = field(name="shards.format", default="tfrecord")
    """The file format of the shards. A Parquet shard has one column."""
    files_per_shard: Annotated[int, Meta(ge=1, le=100_000), Role.DATA] = field(
        name="shards.raw_files", default=1024
    )
    """The most raw files that go into one shard. Each shard's raw files are in a folder of their
    own."""
    record_bytes: Annotated[int, Meta(ge=16, le=64 * MIB)] = field(name="shards.record_bytes")
    """The size of one sample in a shard. TFRecord rounds it down to a square number."""
    output_ratio: Annotated[float, Meta(gt=0, le=100)] = field(
        name="shards.output_ratio", default=1.0
    )
    """How many bytes of samples are written for each byte of raw data."""
    training_model: Literal["resnet50", "bert", "dlrm"] = field(
        name="shards.training_model", default="resnet50"
    )
    """The training preset that reads the shards, in the printed training command and in the
    pipeline suite."""
    threads: Annotated[int, Meta(ge=1, le=256)] = field(name="run.threads", default=4)
    """How many threads in each rank land and pack files."""
    repeats: Annotated[int, Meta(ge=1, le=1000), Role.REPEATS] = field(
        name="run.repeats", default=3
    )
    """How many times each phase is timed. Each repeat writes new data under the same names, and the
    last one's data stays."""

    @property
    def shards(self) -> int:
        return -(-self.files // self.files_per_shard)
