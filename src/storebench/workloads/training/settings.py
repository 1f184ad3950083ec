"""Every training parameter, under its dotted key. The manual shows each field's docstring."""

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
"""Added to each read in flight, for block alignment and for a thread's stack if it needs one."""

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
    """The file format of the dataset. [Training models](training-models.md#dataset-formats)
    describes each one."""
    files: Annotated[int, Meta(ge=1, le=MAX_FILES), Role.SIZE] = field(
        name="dataset.num_files_train", default=1
    )
    """The number of files to train on. Unless you or the model's file set it, storebench uses the
    fewest that the rules allow. Every rank must get at least two steps from them."""
    subfolders: Annotated[int, Meta(ge=0, le=1_000_000), Role.DATA] = field(
        name="dataset.num_subfolders_train", default=0
    )
    """The number of subfolders over which the files are spread, where 0 keeps them all in one
    folder. Give the same number to the generation and to every run. `--sb-plan` proposes a number
    for a dataset of over 10,000 files."""
    samples_per_file: Annotated[int, Meta(ge=1, le=10**10), Role.SIZE] = field(
        name="dataset.num_samples_per_file", default=1
    )
    """The number of samples in one file."""
    record_bytes: Annotated[_Size, Role.SIZE] = field(name="dataset.record_length_bytes")
    """The mean size of a sample. With no deviation, `hdf5`, `jpeg`, `npz`, `png` and `tfrecord`
    round it down to a square picture, as the official tool does. In Parquet the columns decide the
    size."""
    record_stdev_bytes: Annotated[_Spread, Role.SIZE] = field(
        name="dataset.record_length_bytes_stdev", default=0
    )
    """How much the sample size varies between files. It follows the official tool's formula, so the
    real standard deviation is about 0.7 times this value. It has no effect on Parquet."""
    columns_text: Annotated[str, Role.DATA] = field(name="dataset.parquet.columns", default="")
    """The columns of a Parquet file, separated by spaces. Write each as `name:type`, or as
    `name:type:length` for a list. The default is one column that holds the whole sample."""
    row_group_samples: Annotated[_Count, Role.DATA] = field(
        name="dataset.parquet.row_group_size", default=1024
    )
    """The number of rows in a Parquet row group. A row group is read whole, so random access
    shuffles row groups and not rows."""
    data_folder: Annotated[str | None, Role.INCIDENTAL] = field(
        name="dataset.data_folder", default=None
    )
    """The dataset's folder, which by default has the model's name. It is relative to the storage,
    or a full path inside it, and without `--sb-storage` any full path or URL becomes the storage.
    Set it with `--sb-param`: it is ignored in a model file, because only options choose the
    storage."""

    framework: Literal["pytorch", "tensorflow"] | None = field(name="framework", default=None)
    """The framework that the model was published for. Setting it with `--sb-param` also chooses
    that framework's loader."""
    loader: _Loader = field(name="reader.data_loader", default="builtin")
    """The code that reads the batches: storebench's own threads, a PyTorch `DataLoader` or a
    `tf.data` pipeline. Only `--sb-param` can choose it, not a model file. Importing a framework is
    not timed, but it can silence a rank for some seconds, so keep `--sb-timeout` above that."""
    batch: BatchSize = field(name="reader.batch_size")
    """The number of samples that one accelerator takes in a step. In a model file, this key and
    `train.computation_time` serve any accelerator that the file does not list."""
    read_threads: Annotated[int, Meta(ge=1, le=1024)] = field(name="reader.read_threads", default=1)
    """The number of readers in each rank. They are threads, except that the PyTorch loader uses
    worker processes."""
    computation_threads: Annotated[int, Meta(ge=1, le=1024)] = field(
        name="reader.computation_threads", default=1
    )
    """The number of threads on which the TensorFlow loader parses TFRecords."""
    prefetch: Annotated[int, Meta(ge=0, le=1024)] = field(name="reader.prefetch_size", default=2)
    """How many batches a rank may read ahead of its steps. As in PyTorch, it is rounded up to a
    multiple of `reader.read_threads`, and 0 gives two batches for each reader. The TensorFlow
    loader passes it to `tf.data` unchanged."""
    request_bytes: Annotated[int, Meta(ge=64, le=GIB)] = field(
        name="reader.transfer_size", default=DEFAULT_REQUEST_BYTES
    )
    """The size of one read request, so a larger sample or file takes several. Direct I/O needs a
    multiple of 4 KiB."""
    access: Literal["stream", "pread", "mmap"] = field(name="reader.access", default="stream")
    """`stream` reads whole files from front to back. `pread` fetches each sample with one
    positioned read, or one ranged request to an object store. `mmap` maps the files and touches
    each sample's pages, which needs a mounted folder and rules out direct I/O."""
    queue_depth: Annotated[int, Meta(ge=1, le=MOST_DEPTH)] = field(
        name="reader.queue_depth", default=1
    )
    """How many reads each reader keeps in flight (up to 4,096 in a rank), with
    `reader.access=pread` and the built-in loader. Each takes about one sample's memory and counts
    toward `reader.prefetch_size`, so raise that too. Where a kernel queue cannot serve the files,
    as with your own data, `tar`, `arrow` or `parquet`, each read in flight takes a thread."""
    advice: Literal["normal", "random", "sequential"] = field(
        name="reader.madvise", default="normal"
    )
    """The advice that the kernel gets for each mapping under `reader.access=mmap`. With `normal`, a
    page fault also fetches the mount's read-ahead, while `random` fetches each page alone, which
    means fewer bytes but more requests. `sequential` suits samples that are not shuffled."""
    header_reads: Annotated[int, Meta(ge=0, le=100_000)] = field(
        name="reader.header_reads", default=0
    )
    """The number of 4 KiB reads with which a streamed file begins, before the reads of
    `reader.transfer_size`. It imitates libraries that make many small reads."""
    file_shuffle: _Shuffle = field(name="reader.file_shuffle", default="off")
    """Whether each epoch deals the files to the ranks anew. With `seed` the order follows from
    `train.seed` and the epoch, and with `random` it cannot be repeated. With `off`, the files are
    dealt to the ranks in turn."""
    sample_shuffle: _Shuffle = field(name="reader.sample_shuffle", default="off")
    """Under `pread` and `mmap`, where the default is `seed`, it shuffles all the samples of all the
    files. Under `stream` it only reorders each rank's own files, because frameworks mix the samples
    of a file in memory, where the storage does not see it."""
    direct: bool = field(name="reader.odirect", default=False)
    """Whether to use direct I/O. It is the official name for `--sb-direct`."""
    verify: Literal["all", "sample", "none"] = field(name="reader.verify", default="all")
    """How much of the data is checked against its checksums. `sample` checks one part in 16, and
    the same parts in each epoch, while `none` checks only the size of each file. Index files are
    never checked."""

    seed: Annotated[int, Meta(ge=0, le=2**32 - 1), Role.INCIDENTAL] = field(
        name="train.seed", default=123
    )
    """The seed of the shuffles. Unless you set it with `--sb-param`, each run draws a new one, so
    that the storage cannot learn the order."""
    epochs: Annotated[_Epochs, Role.REPEATS] = field(name="train.epochs", default=1)
    """The number of passes over the dataset."""
    compute_s: StepSeconds = field(name="train.computation_time")
    """The seconds that an accelerator computes in one step, for which its rank sleeps."""
    total_steps: _Count | None = field(name="train.total_training_steps", default=None)
    """The most steps that one epoch may take. Despite the name, it applies to each epoch."""
    au_floor: Annotated[Annotated[float, Meta(ge=0, le=1)] | None, Role.INCIDENTAL] = field(
        name="metric.au", default=None
    )
    """The AU floor, which is the lowest accelerator utilization that passes, as a fraction. A model
    that has none is held to 0.9."""

    checkpointing: bool = field(name="workflow.checkpoint", default=False)
    """Whether to save checkpoints while training. By default rank 0 writes and syncs each one while
    the other ranks wait."""
    checkpoint_bytes: Annotated[int, Meta(ge=0, le=1 << 44)] = field(
        name="model.model_size_bytes", default=0
    )
    """The size of one whole checkpoint."""
    checkpoint_after_epoch: _Epochs = field(name="checkpoint.checkpoint_after_epoch", default=1)
    """The first epoch that ends with a checkpoint. Such a save is timed by itself and does not
    lower the AU."""
    epochs_between_checkpoints: _Epochs = field(
        name="checkpoint.epochs_between_checkpoints", default=1
    )
    """The number of epochs from one checkpoint to the next."""
    steps_between_checkpoints: _Count | None = field(
        name="checkpoint.steps_between_checkpoints", default=None
    )
    """The number of steps from one checkpoint to the next, counted across epochs. If set, it
    replaces the schedule by epochs. The time for which such a save blocks the steps lowers the
    AU."""
    sharded: bool = field(name="checkpoint.sharded", default=False)
    """Whether every rank writes an equal share of each checkpoint, as one file. Otherwise rank 0
    writes it all."""
    saves_async: bool = field(name="checkpoint.async", default=False)
    """Whether to write checkpoints in the background. The steps then stop only to wait for the
    previous save and to stage the new one in memory. The run waits for its last save before it
    ends."""
    keep: Keep | None = field(name="checkpoint.keep", default=None)
    """How many checkpoints to keep, where null keeps all. An old one is deleted only after the new
    one is complete, so the run needs space for one more."""
    commit: Commit = field(name="checkpoint.commit", default="none")
    """With `rename`, each checkpoint is written into a temporary folder, which is then renamed. An
    object store cannot do this."""

    client_memory_gib: Annotated[
        Annotated[float, Meta(gt=0, le=1_000_000)] | None, Role.INCIDENTAL
    ] = field(name="client.memory_gib", default=None)
    """Declares the memory of one client host, for sizing the dataset. If the hosts turn out to have
    more, the measured figure is used."""
    client_hosts: Annotated[Annotated[int, Meta(ge=1, le=MAX_RANKS)] | None, Role.INCIDENTAL] = (
        field(name="client.hosts", default=None)
    )
    """Declares the number of client hosts, for sizing the dataset. It adds no host to the run,
    which only `--sb-hosts` does."""

    @property
    def columns(self) -> Columns:
        return parse_columns(self.columns_text) if self.format == "parquet" else ()

    @property
    def reads_by_sample(self) -> bool:
        """Whether samples are fetched one by one, and not by going through their files."""
        return self.access != "stream"

    @property
    def buffer_bytes(self) -> int:
        """The memory of a rank's readers. Each read in flight takes about a sample's size."""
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
    """The checkpoints of a whole run, whose epochs have that many steps."""
    if not settings.checkpointing:
        return 0
    if settings.steps_between_checkpoints:
        return settings.epochs * steps // settings.steps_between_checkpoints
    first, every = settings.checkpoint_after_epoch, settings.epochs_between_checkpoints
    return len(range(first, settings.epochs + 1, every))
