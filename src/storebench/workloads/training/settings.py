"""Every training parameter, under its dotted key. docs/training.md says what each means."""

import random
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct, field

from storebench.results.spec import Role, Spec
from storebench.storage.backend import DEFAULT_REQUEST_BYTES
from storebench.storage.queues import MOST_DEPTH
from storebench.units import GIB
from storebench.workloads.accelerators import BatchSize, StepSeconds
from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.datasets.formats import FORMATS
from storebench.workloads.draft import MAX_RANKS
from storebench.workloads.saves.policy import Commit, Keep, SavePolicy
from storebench.workloads.training.columns import Columns, parse_columns
from storebench.workloads.training.loaders import LOADERS

MAX_FILES = 10**10
MAX_EPOCHS = 10_000
_IN_FLIGHT_BYTES = 64 << 10
"""For whole blocks around a sample, and the stack of a thread that may have to read it."""

if TYPE_CHECKING:
    _Format = str
    _Loader = str
else:
    _Format, _Loader = Literal[*FORMATS], Literal[*LOADERS]
_Count = Annotated[int, Meta(ge=1, le=10**9)]
_Epochs = Annotated[int, Meta(ge=1, le=MAX_EPOCHS)]
_Shuffle = Literal["off", "seed", "random"]
# Published sample sizes are means, and one of them is not whole.
_Size = Annotated[int, Meta(ge=1, le=2 * GIB)] | Annotated[float, Meta(ge=1, le=2 * GIB)]
_Spread = Annotated[int, Meta(ge=0, le=2 * GIB)] | Annotated[float, Meta(ge=0, le=2 * GIB)]


class TrainingSettings(Struct, frozen=True, kw_only=True):
    format: Annotated[_Format, Role.DATA] = field(name="dataset.format")
    files: Annotated[int, Meta(ge=1, le=MAX_FILES), Role.SIZE] = field(
        name="dataset.num_files_train", default=1
    )
    subfolders: Annotated[int, Meta(ge=0, le=1_000_000), Role.DATA] = field(
        name="dataset.num_subfolders_train", default=0
    )
    samples_per_file: Annotated[int, Meta(ge=1, le=10**10), Role.SIZE] = field(
        name="dataset.num_samples_per_file", default=1
    )
    record_bytes: Annotated[_Size, Role.SIZE] = field(name="dataset.record_length_bytes")
    record_stdev_bytes: Annotated[_Spread, Role.SIZE] = field(
        name="dataset.record_length_bytes_stdev", default=0
    )
    columns_text: Annotated[str, Role.DATA] = field(name="dataset.parquet.columns", default="")
    row_group_samples: Annotated[_Count, Role.DATA] = field(
        name="dataset.parquet.row_group_size", default=1024
    )
    data_folder: Annotated[str | None, Role.INCIDENTAL] = field(
        name="dataset.data_folder", default=None
    )

    framework: Literal["pytorch", "tensorflow"] | None = field(name="framework", default=None)
    loader: _Loader = field(name="reader.data_loader", default="builtin")
    batch: BatchSize = field(name="reader.batch_size")
    read_threads: Annotated[int, Meta(ge=1, le=1024)] = field(name="reader.read_threads", default=1)
    computation_threads: Annotated[int, Meta(ge=1, le=1024)] = field(
        name="reader.computation_threads", default=1
    )
    prefetch: Annotated[int, Meta(ge=0, le=1024)] = field(name="reader.prefetch_size", default=2)
    request_bytes: Annotated[int, Meta(ge=64, le=GIB)] = field(
        name="reader.transfer_size", default=DEFAULT_REQUEST_BYTES
    )
    access: Literal["stream", "pread", "mmap"] = field(name="reader.access", default="stream")
    queue_depth: Annotated[int, Meta(ge=1, le=MOST_DEPTH)] = field(
        name="reader.queue_depth", default=1
    )
    advice: Literal["normal", "random", "sequential"] = field(
        name="reader.madvise", default="normal"
    )
    header_reads: Annotated[int, Meta(ge=0, le=100_000)] = field(
        name="reader.header_reads", default=0
    )
    file_shuffle: _Shuffle = field(name="reader.file_shuffle", default="off")
    sample_shuffle: _Shuffle = field(name="reader.sample_shuffle", default="off")
    direct: bool = field(name="reader.odirect", default=False)
    verify: Literal["all", "sample", "none"] = field(name="reader.verify", default="all")

    seed: Annotated[int, Meta(ge=0, le=2**32 - 1), Role.INCIDENTAL] = field(
        name="train.seed", default=123
    )
    epochs: Annotated[_Epochs, Role.REPEATS] = field(name="train.epochs", default=1)
    compute_s: StepSeconds = field(name="train.computation_time")
    total_steps: _Count | None = field(name="train.total_training_steps", default=None)
    au_floor: Annotated[Annotated[float, Meta(ge=0, le=1)] | None, Role.INCIDENTAL] = field(
        name="metric.au", default=None
    )

    checkpointing: bool = field(name="workflow.checkpoint", default=False)
    checkpoint_bytes: Annotated[int, Meta(ge=0, le=1 << 44)] = field(
        name="model.model_size_bytes", default=0
    )
    checkpoint_after_epoch: _Epochs = field(name="checkpoint.checkpoint_after_epoch", default=1)
    epochs_between_checkpoints: _Epochs = field(
        name="checkpoint.epochs_between_checkpoints", default=1
    )
    steps_between_checkpoints: _Count | None = field(
        name="checkpoint.steps_between_checkpoints", default=None
    )
    sharded: bool = field(name="checkpoint.sharded", default=False)
    saves_async: bool = field(name="checkpoint.async", default=False)
    keep: Keep | None = field(name="checkpoint.keep", default=None)
    commit: Commit = field(name="checkpoint.commit", default="none")

    client_memory_gib: Annotated[
        Annotated[float, Meta(gt=0, le=1_000_000)] | None, Role.INCIDENTAL
    ] = field(name="client.memory_gib", default=None)
    client_hosts: Annotated[Annotated[int, Meta(ge=1, le=MAX_RANKS)] | None, Role.INCIDENTAL] = (
        field(name="client.hosts", default=None)
    )

    @property
    def columns(self) -> Columns:
        return parse_columns(self.columns_text) if self.format == "parquet" else ()

    @property
    def reads_by_sample(self) -> bool:
        """Whether samples are fetched one by one, and not by going through their files."""
        return self.access != "stream"

    @property
    def buffer_bytes(self) -> int:
        """Of a rank's readers. Each further read in flight takes about a sample's size."""
        samples = self.row_group_samples if self.format == "parquet" else 1
        read_bytes = samples * int(self.record_bytes + 3 * self.record_stdev_bytes)
        each_bytes = min(read_bytes, self.request_bytes) + _IN_FLIGHT_BYTES
        further_bytes = self.queue_depth * each_bytes if self.queue_depth > 1 else 0
        return self.read_threads * (self.request_bytes + further_bytes)

    @property
    def policy(self) -> SavePolicy:
        if not self.checkpointing:
            return SavePolicy()
        return SavePolicy(is_async=self.saves_async, keep=self.keep, commit=self.commit)

    @property
    def dataset_bytes(self) -> int:
        """The samples' nominal size, without the format's own bytes."""
        return int(self.files * self.samples_per_file * self.record_bytes)


def shuffle_seed(spec: Spec) -> int:
    """The rules want another order in every run, so that the storage cannot learn it."""
    chosen = "train.seed" in spec.overrides
    return spec.settings(TrainingSettings).seed if chosen else random.SystemRandom().getrandbits(31)


def shape_of(spec: Spec) -> Shape:
    settings = spec.settings(TrainingSettings)
    return Shape(
        format=settings.format,
        files=settings.files,
        subfolders=settings.subfolders,
        samples_per_file=settings.samples_per_file,
        record_bytes=float(settings.record_bytes),
        record_stdev_bytes=float(settings.record_stdev_bytes),
        columns=settings.columns,
        row_group_samples=settings.row_group_samples,
    )


def steps_per_epoch(settings: TrainingSettings, ranks: int, files: int) -> int:
    """The steps that every rank takes. Partial batches are dropped."""
    steps = files * settings.samples_per_file // (settings.batch * ranks)
    return min(steps, settings.total_steps or steps)


def checkpoint_count(settings: TrainingSettings, steps: int) -> int:
    """In a whole run, whose epochs have that many steps."""
    if not settings.checkpointing:
        return 0
    if settings.steps_between_checkpoints:
        return settings.epochs * steps // settings.steps_between_checkpoints
    first, every = settings.checkpoint_after_epoch, settings.epochs_between_checkpoints
    return len(range(first, settings.epochs + 1, every))
