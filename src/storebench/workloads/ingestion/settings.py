"""Every ingestion parameter, under its dotted key. docs/ingestion.md says what each means."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from storebench.results.spec import Role
from storebench.units import MIB


class IngestionSettings(Struct, frozen=True, kw_only=True):
    files: Annotated[int, Meta(ge=1, le=10**10), Role.DATA] = field(name="raw.files")
    mean_bytes: Annotated[int, Meta(ge=64, le=4 * MIB), Role.DATA] = field(name="raw.mean_bytes")
    spread: Annotated[float, Meta(ge=0, le=1.5), Role.DATA] = field(name="raw.spread", default=0.0)
    fsync: bool = field(name="raw.fsync", default=True)
    transform_s: Annotated[float, Meta(ge=0, le=60)] = field(
        name="transform.seconds_per_file", default=0.0
    )
    format: Literal["tfrecord", "parquet"] = field(name="shards.format", default="tfrecord")
    files_per_shard: Annotated[int, Meta(ge=1, le=100_000), Role.DATA] = field(
        name="shards.raw_files", default=1024
    )
    record_bytes: Annotated[int, Meta(ge=16, le=64 * MIB)] = field(name="shards.record_bytes")
    output_ratio: Annotated[float, Meta(gt=0, le=100)] = field(
        name="shards.output_ratio", default=1.0
    )
    training_model: Literal["resnet50", "bert", "dlrm"] = field(
        name="shards.training_model", default="resnet50"
    )
    threads: Annotated[int, Meta(ge=1, le=256)] = field(name="run.threads", default=4)
    repeats: Annotated[int, Meta(ge=1, le=1000), Role.REPEATS] = field(
        name="run.repeats", default=3
    )

    @property
    def shards(self) -> int:
        return -(-self.files // self.files_per_shard)
