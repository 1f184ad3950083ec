"""The settings that read a dataset as a traced job did: streamed, at random or mapped."""

import math
from collections.abc import Sequence
from itertools import count
from statistics import fmean, pstdev

from msgspec import Struct, structs

from storebench.traces.dataset_reads import DatasetReads
from storebench.traces.fit import TracedJob
from storebench.traces.mappings import named_sizes
from storebench.traces.roles import MANY_FILES
from storebench.units import GIB, count_of, format_size
from storebench.workloads.datasets.formats import SAMPLE_FORMATS
from storebench.workloads.training.fitted_sizes import (
    PAGE_BYTES,
    SMALLEST_SAMPLE_BYTES,
    closest_requests,
    closest_shape,
    largest_request_bytes,
    whole_pages,
)

_MAX_SAMPLE_BYTES = GIB // 2
_NO_STEPS = "a guess: the trace marks no steps, so give --batch-size"
_UNMARKED_STEPS = 100
_GUESSED_SAMPLE_BYTES = 32 << 10
"""For a mapped dataset: about a sequence of 8,192 tokens."""
_MAX_SAMPLES_PER_FILE = 10**9

Entry = tuple[str, object, str]
"""A dotted key, its value, and where that came from."""


class FittedReading(Struct, frozen=True, kw_only=True):
    """The part of a model that follows from how the dataset is read."""

    format: str
    files: int
    samples: int
    """In each file."""
    batch: int
    passes: float
    entries: list[Entry]
    remarks: list[str] = []


def fitted_reading(
    job: TracedJob, data: DatasetReads, batch: int | None, threads: int
) -> FittedReading:
    if job.mapped_bytes:
        return _mapped(job, data, batch)
    if data.is_random and job.format != "parquet":
        return _random(job, data, batch, threads)
    return _streamed(job, data, batch, threads)


def sample_format(job: TracedJob) -> str:
    """One whose samples can be read alone."""
    if job.format and job.format in SAMPLE_FORMATS:
        return job.format
    return "tokens" if job.suffix == ".bin" else "npy"


def _mapped(job: TracedJob, side: DatasetReads, batch: int | None) -> FittedReading:
    """Only the side files show how many samples the job took, and when."""
    sizes = list(job.mapped_bytes.values())
    sample_bytes = min(_GUESSED_SAMPLE_BYTES, fmean(sizes))
    why = "a guess: set the job's own, and keep the files' size"
    reading = _by_sample(job, sizes, sample_bytes, side.pieces, batch, why)
    remark = (
        f"Mapped: the dataset is taken to be {named_sizes(job.mapped_bytes)}, which the job mapped "
        "into memory (mmap), where a tracer sees no reads. The reads that it did see, of "
        f"{count_of(len(side.file_bytes), 'small file')}, are taken for labels or an index and "
        "left out. The sample size is a guess, and so is one sample for each of those reads."
    )
    limit = "use pread with --sb-direct or an object store"
    entries = [*reading.entries, ("reader.access", "mmap", limit)]
    return structs.replace(reading, entries=entries, remarks=[remark])


def _random(job: TracedJob, data: DatasetReads, batch: int | None, threads: int) -> FittedReading:
    sample_bytes, why = data.piece_bytes, f"the bytes read after a seek; {_sizes(data.file_bytes)}"
    reading = _by_sample(
        job, data.file_bytes, sample_bytes, data.bytes_read / sample_bytes, batch, why
    )
    # A sample takes one request, with room for the blocks that direct I/O adds at its ends.
    request_bytes = min(whole_pages(sample_bytes) + 2 * PAGE_BYTES, largest_request_bytes(threads))
    if data.request_bytes < sample_bytes / 2:
        request_bytes = min(request_bytes, whole_pages(data.request_bytes))
    entries = [
        *reading.entries,
        ("reader.access", "pread", f"{1 - data.sequential_share:.0%} of the bytes followed a seek"),
        ("reader.transfer_size", request_bytes, _requests(data)),
    ]
    return structs.replace(reading, entries=entries)


def _by_sample(
    job: TracedJob,
    sizes: Sequence[int],
    sample_bytes: float,
    taken: float,
    batch: int | None,
    why: str,
) -> FittedReading:
    """The model of a job that took `taken` samples at random from files of these sizes."""
    format, record_bytes = sample_format(job), round(sample_bytes)
    if format == "tar":  # Its headers and its label come with each sample.
        record_bytes -= 3 * 512
    record_bytes = min(max(record_bytes, SMALLEST_SAMPLE_BYTES), _MAX_SAMPLE_BYTES)
    samples = min(max(1, round(fmean(sizes) / sample_bytes)), _MAX_SAMPLES_PER_FILE)
    guess = "" if batch or job.steps else _NO_STEPS
    if job.steps and not batch:
        batch = max(1, round(taken / job.steps))
    batch = batch or max(1, int(min(taken, len(sizes) * samples) / job.ranks / _UNMARKED_STEPS))
    return FittedReading(
        format=format,
        files=len(sizes),
        samples=samples,
        batch=batch,
        passes=taken / (len(sizes) * samples),
        entries=[
            ("dataset.record_length_bytes", record_bytes, why),
            ("reader.batch_size", batch, guess),
            ("reader.sample_shuffle", "seed", ""),
        ],
    )


def _streamed(job: TracedJob, data: DatasetReads, batch: int | None, threads: int) -> FittedReading:
    files, passes = len(data.file_bytes), data.passes
    format, known = job.format or "tfrecord", bool(batch)
    per_step = passes * files / job.steps if job.steps else _unmarked_step(files, job.ranks, batch)
    batch, samples = _split(per_step, fmean(data.file_bytes), format, batch)
    if format == "jpeg" and samples > 1:
        format = "tfrecord"
    request_bytes, headers = closest_requests(data, threads)
    shape = closest_shape(data, format, samples, batch)
    order = "files were read " + ("out of" if data.shuffled else "in") + " the order of their names"
    guess = "" if known or job.steps else _NO_STEPS
    if samples > 1 and not known:
        guess = "a guess: only its ratio to the samples per file shows"
    entries: list[Entry] = [
        ("dataset.record_length_bytes", int(shape.record_bytes), _sizes(data.file_bytes)),
        ("dataset.record_length_bytes_stdev", int(shape.record_stdev_bytes), ""),
        ("reader.batch_size", batch, guess),
        ("reader.transfer_size", request_bytes, _requests(data)),
        ("reader.header_reads", headers, "small reads, which stand in for all the traced ones"),
        ("reader.file_shuffle", "seed" if data.shuffled else "off", order),
    ]
    if format == "parquet":
        entries.append(("dataset.parquet.row_group_size", shape.row_group_samples, "one batch"))
    remarks = []
    if data.sequential_share < 0.5:
        remarks.append(
            f"Differs: {1 - data.sequential_share:.0%} of the traced bytes followed a seek, "
            "and this model reads each file from front to back."
        )
    if data.request_bytes < 0.75 * min(PAGE_BYTES, fmean(data.file_bytes)):
        remarks.append("Differs: requests are raised to 4 KiB, the least that direct I/O takes.")
    return FittedReading(
        format=format,
        files=files,
        samples=samples,
        batch=batch,
        passes=passes,
        entries=entries,
        remarks=remarks,
    )


def _unmarked_step(files: int, ranks: int, batch: int | None) -> float:
    """Files in a step, where the trace has no steps. Any will do: think time is shared out."""
    if files < MANY_FILES * ranks:
        return files / (_UNMARKED_STEPS * ranks)
    if batch and 2 * batch * ranks <= files:
        return batch
    return max(1, files // (_UNMARKED_STEPS * ranks))


def _split(per_step: float, file_bytes: float, format: str, batch: int | None) -> tuple[int, int]:
    """The smallest batch size and samples per file that make a step read that many files."""
    if batch:
        return batch, max(1, round(batch / per_step))
    fewest = math.ceil(file_bytes / _MAX_SAMPLE_BYTES)
    # A short last batch makes the mean a little less than the batch size.
    slack = 0.5 if format == "jpeg" else 0.02
    for batch in count(max(1, round(per_step * fewest))):
        samples = max(fewest, round(batch / per_step))
        if math.isclose(batch / samples, per_step, rel_tol=slack):
            return batch, samples
    raise AssertionError


def _sizes(sizes: Sequence[int]) -> str:
    return f"files of {format_size(fmean(sizes))}, deviation {format_size(pstdev(sizes))}"


def _requests(data: DatasetReads) -> str:
    mean, weighted = format_size(data.bytes_read / data.reads), format_size(data.request_bytes)
    return f"traced reads: mean {mean}, or {weighted} weighted by bytes"
