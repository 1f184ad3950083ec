"""Which settings and datasets go with `reader.access`. Nothing here does any I/O."""

from msgspec.structs import replace

from storebench.errors import InputError
from storebench.storage.mapped import require_mappable
from storebench.units import format_size
from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.datasets.formats.layout import SPAN_BYTES
from storebench.workloads.datasets.sizes import layout_of
from storebench.workloads.training.loaders.prefetch import prefetch_batches, reads_allowed
from storebench.workloads.training.settings import TrainingSettings

MOST_IN_FLIGHT = 4096
"""The most reads in flight in one rank, because each may need a thread."""


def check_access(settings: TrainingSettings, storage: str) -> None:
    if settings.access == "mmap":
        # With no storage named yet, it will be a folder.
        require_mappable(
            storage or "/", settings.direct, "reader.access=mmap", "reader.access=pread"
        )
    if settings.reads_by_sample and settings.header_reads:
        raise InputError(
            f"reader.header_reads is for files that are read from their start, which "
            f"reader.access={settings.access} does not do. Set reader.header_reads=0."
        )
    if settings.queue_depth > 1:
        _check_depth(settings)


def _check_depth(settings: TrainingSettings) -> None:
    given = f"reader.queue_depth={settings.queue_depth}"
    if settings.access != "pread":
        raise InputError(
            f"{given} keeps several samples' reads in flight, which reader.access="
            f"{settings.access} cannot do. Set reader.access=pread, or leave the depth at 1."
        )
    if settings.loader != "builtin":
        raise InputError(
            f"{given} needs the built-in loader, since a worker of the {settings.loader} loader "
            "reads one sample at a time. Set reader.data_loader=builtin, or leave the depth at 1."
        )
    if (reads := settings.read_threads * settings.queue_depth) > MOST_IN_FLIGHT:
        raise InputError(
            f"{given} on {settings.read_threads} threads would keep {reads} reads in flight in "
            f"each rank, and the limit is {MOST_IN_FLIGHT}. Lower it or reader.read_threads."
        )


def require_single_samples(shape: Shape, access: str) -> None:
    """Refuse our own files if their samples cannot be verified alone. Parquet goes by groups."""
    if shape.format == "parquet":
        return
    if layout_of(replace(shape, record_stdev_bytes=0), 0).span_samples == 1:
        return
    cause = (
        "an npz file interleaves the bytes of its samples"
        if shape.format == "npz"
        else f"{shape.format} samples of up to {format_size(SPAN_BYTES // 2)} share a checksum"
    )
    raise InputError(
        f"reader.access={access} reads and verifies one sample at a time, but {cause}. "
        "Set dataset.format to tokens, npy, arrow or tar, or use reader.access=stream."
    )


def describe_access(settings: TrainingSettings) -> str:
    """For a plan."""
    what = "a row group" if settings.format == "parquet" else "a sample"
    order = "in stored order" if settings.sample_shuffle == "off" else "shuffled across all files"
    advice = f", with {settings.advice} advice" * (settings.access == "mmap")
    if settings.queue_depth == 1:
        return f"{what} at a time by {settings.access}, {order}{advice}"
    said = f"{what} to a read by pread, {order}, {settings.queue_depth} in flight on each thread"
    allowed = capped_depth(settings)
    return f"{said}, but reader.prefetch_size allows a rank only {allowed}" if allowed else said


def capped_depth(settings: TrainingSettings) -> int | None:
    """The reads that a rank may have in flight, if the prefetch limit holds them down."""
    threads, is_grouped = settings.read_threads, settings.format == "parquet"
    group = min(settings.row_group_samples, settings.samples_per_file) if is_grouped else 1
    batches = prefetch_batches(settings.prefetch, threads)
    allowed = reads_allowed(batches, threads, settings.batch, group)
    return allowed if allowed < threads * settings.queue_depth else None
