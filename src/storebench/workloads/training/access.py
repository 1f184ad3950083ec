"""Which settings and datasets go with `reader.access`. Nothing here does any I/O."""

from msgspec.structs import replace

from storebench.errors import InputError
from storebench.storage.mapped import require_mappable
from storebench.units import format_size
from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.datasets.formats.layout import SPAN_BYTES
from storebench.workloads.datasets.sizes import layout_of
from storebench.workloads.training.settings import TrainingSettings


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
    return f"{what} at a time by {settings.access}, {order}{advice}"
