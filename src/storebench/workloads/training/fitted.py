"""Write the model that does what a traced job did, as commented YAML."""

import json
import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import count
from statistics import fmean, pstdev

from msgspec import Struct, structs

from storebench.errors import InputError
from storebench.traces.events import shown
from storebench.traces.fit import DatasetReads, TracedJob
from storebench.traces.mappings import named_sizes
from storebench.traces.roles import MANY_FILES
from storebench.traces.saves import Saves
from storebench.units import GIB, count_of, decimals, format_size
from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.datasets.formats import SAMPLE_FORMATS
from storebench.workloads.datasets.reading import HEADER_READ_BYTES
from storebench.workloads.datasets.sizes import estimated_bytes
from storebench.workloads.draft import MAX_BUFFER_BYTES

_PAGE_BYTES = 4096
_MAX_HEADER_READS = 100_000
_MAX_EPOCHS = 10_000
_MAX_SAMPLE_BYTES = GIB // 2
_UNMARKED_STEPS = 100
_GUESSED_SAMPLE_BYTES = 32 << 10
"""For a mapped dataset: about a sequence of 8,192 tokens."""
_SMALLEST_SAMPLE_BYTES = 4
_MAX_SAMPLES_PER_FILE = 10**9
_MAX_KEPT = 10_000
_SIZES_TRIED = 2048

_Entry = tuple[str, object, str]
"""A dotted key, its value, and where that came from."""


class _Reading(Struct, frozen=True, kw_only=True):
    """The part of a model that follows from how the dataset is read."""

    format: str
    files: int
    samples: int
    """In each file."""
    batch: int
    passes: float
    entries: list[_Entry]
    remarks: list[str] = []


def fitted_yaml(job: TracedJob, name: str, batch: int | None = None) -> str:
    """`batch` is the job's batch size, where the user knows it."""
    data = job.data
    if job.mapped_bytes and (data is None or data.pieces < MANY_FILES):
        raise _only_mapped(job)
    if data is None:
        raise _no_dataset(job)
    threads = min(1024, math.ceil(data.readers_at_once / job.ranks))
    if job.mapped_bytes:
        reading = _mapped(job, data, batch)
    elif data.is_random and job.format != "parquet":
        reading = _random(job, data, batch, threads)
    else:
        reading = _streamed(job, data, batch, threads)
    epochs = min(_MAX_EPOCHS, max(1, math.ceil(reading.passes - 0.05)))
    samples, per_step = reading.files * reading.samples, reading.batch * job.ranks
    # From the bytes, so that a batch size that was rounded does not change them.
    steps = min(max(round(reading.passes * samples / (per_step * epochs)), 2), samples // per_step)
    if steps < 2:
        raise InputError(
            f"The trace's {count_of(reading.files, 'data file')} give each rank less than 2 steps "
            "an epoch. Trace more of the job, or give a smaller --batch-size."
        )
    entries: list[_Entry] = [
        ("model.name", name, ""),
        ("dataset.format", reading.format, f"the files end in {job.suffix}" if job.suffix else ""),
        (
            "dataset.num_files_train",
            reading.files,
            "raise it for more ranks, or delete it to size by rule",
        ),
        ("dataset.num_samples_per_file", reading.samples, ""),
        *reading.entries,
        ("reader.read_threads", threads, f"{data.readers_at_once} read at once, on all ranks"),
        ("train.epochs", epochs, f"the dataset was read {decimals(reading.passes)} times"),
        _think_time(job, data, steps * epochs),
        *_checkpoints(job.saves, epochs, steps),
    ]
    if steps < samples // per_step:
        entries.append(("train.total_training_steps", steps, "the epochs ended early"))
    remarks = [*reading.remarks, *_left_out(job), *_overhead(job, data, steps * epochs)]
    return _header(job, data, remarks) + _sections(entries)


def _no_dataset(job: TracedJob) -> InputError:
    amounts = {
        "the job's own output": job.own_bytes_read,
        f"a checkpoint, {named_sizes(job.loaded_bytes)}": sum(job.loaded_bytes.values()),
        "code, settings, logs or headers": job.other_bytes_read,
    }
    read = [f"{format_size(size)} of {what}" for what, size in amounts.items() if size]
    cause = f"the job read only {', and '.join(read)}" if read else "it has no reads at all"
    return InputError(
        f"The trace holds no dataset reads: {cause}. {' '.join([*job.notes.warnings, ''])}"
        "Trace the job again with its loader's workers and its dataset's folder, or replay it."
    )


def _only_mapped(job: TracedJob) -> InputError:
    sizes = list(job.mapped_bytes.values())
    return InputError(
        f"The trace holds no dataset reads: the job mapped {named_sizes(job.mapped_bytes)} into "
        "memory (mmap), where a tracer sees none. To model it, set reader.access=mmap, "
        f"dataset.format={_sample_format(job)}, dataset.num_files_train={len(sizes)}, "
        "dataset.record_length_bytes to the size of a sample, dataset.num_samples_per_file to "
        f"{round(fmean(sizes))} over that size, and the job's own reader.batch_size and "
        "train.computation_time. Or trace the job again with mmap turned off."
    )


def _sample_format(job: TracedJob) -> str:
    """One whose samples can be read alone."""
    if job.format and job.format in SAMPLE_FORMATS:
        return job.format
    return "tokens" if job.suffix == ".bin" else "npy"


def _mapped(job: TracedJob, side: DatasetReads, batch: int | None) -> _Reading:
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
    entries = [*reading.entries, ("reader.access", "mmap", "use pread with --sb-direct or S3")]
    return structs.replace(reading, entries=entries, remarks=[remark])


def _random(job: TracedJob, data: DatasetReads, batch: int | None, threads: int) -> _Reading:
    sample_bytes, why = data.piece_bytes, f"the bytes read after a seek; {_sizes(data.file_bytes)}"
    reading = _by_sample(
        job, data.file_bytes, sample_bytes, data.bytes_read / sample_bytes, batch, why
    )
    # A sample takes one request, with room for the blocks that direct I/O adds at its ends.
    request_bytes = min(_pages(sample_bytes) + 2 * _PAGE_BYTES, _largest_request_bytes(threads))
    if data.request_bytes < sample_bytes / 2:
        request_bytes = min(request_bytes, _pages(data.request_bytes))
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
) -> _Reading:
    """The model of a job that took `taken` samples at random from files of these sizes."""
    format, record_bytes = _sample_format(job), round(sample_bytes)
    if format == "tar":  # Its headers and its label come with each sample.
        record_bytes -= 3 * 512
    record_bytes = min(max(record_bytes, _SMALLEST_SAMPLE_BYTES), _MAX_SAMPLE_BYTES)
    samples = min(max(1, round(fmean(sizes) / sample_bytes)), _MAX_SAMPLES_PER_FILE)
    guess = "" if batch or job.steps else "a guess: the trace marks no steps"
    if job.steps and not batch:
        batch = max(1, round(taken / job.steps))
    batch = batch or max(1, int(min(taken, len(sizes) * samples) / job.ranks / _UNMARKED_STEPS))
    return _Reading(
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


def _streamed(job: TracedJob, data: DatasetReads, batch: int | None, threads: int) -> _Reading:
    files, passes = len(data.file_bytes), data.passes
    format, known = job.format or "tfrecord", bool(batch)
    per_step = passes * files / job.steps if job.steps else _unmarked_step(files, job.ranks, batch)
    batch, samples = _split(per_step, fmean(data.file_bytes), format, batch)
    if format == "jpeg" and samples > 1:
        format = "tfrecord"
    request_bytes, headers = _reads(data, threads)
    shape = _shape(data, format, samples, batch)
    order = "files were read " + ("out of" if data.shuffled else "in") + " the order of their names"
    guess = "" if known or samples == 1 else "a guess: only its ratio to the samples per file shows"
    entries: list[_Entry] = [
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
    if data.request_bytes < 0.75 * min(_PAGE_BYTES, fmean(data.file_bytes)):
        remarks.append("Differs: requests are raised to 4 KiB, the least that direct I/O takes.")
    return _Reading(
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


def _shape(data: DatasetReads, format: str, samples: int, batch: int) -> Shape:
    """The samples whose files, with the format's own bytes, come closest to the traced ones."""
    mean_bytes = fmean(data.file_bytes)
    # Both sides of a sample are drawn, which spreads the files by the deviation over root 2.
    spread = 0 if format == "parquet" else math.sqrt(2) * pstdev(data.file_bytes) / mean_bytes
    plain = Shape(
        format=format,
        files=min(len(data.file_bytes), _SIZES_TRIED),
        samples_per_file=samples,
        record_bytes=1,
        row_group_samples=min(batch, samples) if format == "parquet" else 1024,
    )

    is_exact = format == "parquet" or (format in SAMPLE_FORMATS and spread * mean_bytes < samples)

    def sized(step: int) -> Shape:
        if format == "parquet":
            return structs.replace(plain, record_bytes=step, columns=(("data", "uint8", step),))
        if is_exact:
            return structs.replace(plain, record_bytes=step)
        size_bytes = step * step
        stdev_bytes = int(spread * size_bytes)
        return structs.replace(plain, record_bytes=size_bytes, record_stdev_bytes=stdev_bytes)

    def excess_bytes(step: int) -> float:
        return estimated_bytes(sized(step)) / plain.files - mean_bytes

    most = mean_bytes / samples if is_exact else 1.5 * math.sqrt(mean_bytes / samples)
    least = _SMALLEST_SAMPLE_BYTES if is_exact and format != "parquet" else 2
    steps = range(least, int(most) + least + 2)
    above = bisect_left(steps, 0.0, hi=len(steps) - 1, key=excess_bytes)
    return sized(min(steps[max(0, above - 1) : above + 1], key=lambda s: abs(excess_bytes(s))))


def _reads(data: DatasetReads, threads: int) -> tuple[int, int]:
    """The request size and header reads that give the traced mean, both by count and by bytes."""
    sizes = data.file_bytes[:: max(1, len(data.file_bytes) // _SIZES_TRIED)]
    reads_per_file = data.reads * fmean(sizes) / data.bytes_read
    most = min(_MAX_HEADER_READS, int(fmean(sizes) / 2 / HEADER_READ_BYTES))

    def missing_reads(headers: int) -> float:
        request, rests = _request_bytes(data, sizes, headers, threads), _rests(sizes, headers)
        return reads_per_file - headers - fmean(math.ceil(rest / request) for rest in rests)

    headers = 0
    if missing_reads(0) > 0.05 * reads_per_file:
        enough = bisect_left(range(most), 0.0, key=lambda headers: -missing_reads(headers))
        headers = min(max(0, enough - 1), enough, key=lambda n: abs(missing_reads(n)))
    return _request_bytes(data, sizes, headers, threads), headers


def _rests(sizes: Sequence[int], headers: int) -> list[int]:
    return [max(0, size - headers * HEADER_READ_BYTES) for size in sizes]


def _request_bytes(data: DatasetReads, sizes: Sequence[int], headers: int, threads: int) -> int:
    """The request that brings the average byte in a read of the traced size, file ends included."""
    rests = _rests(sizes, headers)
    header_squares = (sum(sizes) - sum(rests)) * HEADER_READ_BYTES

    def excess_bytes(request: int) -> float:
        squares = sum(rest // request * request**2 + (rest % request) ** 2 for rest in rests)
        return (header_squares + squares) / sum(sizes) - data.request_bytes

    largest = min(_pages(max(data.file_bytes) + 1), _largest_request_bytes(threads))
    if excess_bytes(largest) <= 0.001 * data.request_bytes:
        return largest
    requests = range(_PAGE_BYTES, largest + 1, _PAGE_BYTES)
    above = bisect_left(requests, 0.0, key=excess_bytes)
    return min(requests[max(0, above - 1) : above + 1], key=lambda size: abs(excess_bytes(size)))


def _pages(size_bytes: float) -> int:
    """Rounded up to a size that direct I/O takes."""
    return math.ceil(size_bytes / _PAGE_BYTES) * _PAGE_BYTES


def _largest_request_bytes(threads: int) -> int:
    return min(GIB, MAX_BUFFER_BYTES // threads) // _PAGE_BYTES * _PAGE_BYTES


def _think_time(job: TracedJob, data: DatasetReads, steps: int) -> _Entry:
    if job.steps:
        seconds, why = job.compute_s / job.steps, f"the mean of {job.steps:,} compute spans"
    else:
        seconds = data.idle.job_s / data.readers_at_once / steps
        why = "approximate: from the gaps between calls, as no step is marked"
    return "train.computation_time", min(3600, round(seconds, 6)), why


def _overhead(job: TracedJob, data: DatasetReads, steps: int) -> list[str]:
    if job.steps:
        return []
    idle, share = data.idle, 1 / data.readers_at_once / steps
    if "strace" in job.notes.source:
        tracer_ms, whole_ms = (1e3 * share * s for s in (idle.tracer_s, idle.tracer_s + idle.job_s))
        return [
            f"Overhead: strace likely added {tracer_ms:.3f} ms to a step, which is left out of "
            "computation_time. The job's shortest pauses cannot be told apart from that overhead, "
            f"so its own figure is at most {whole_ms:.3f} ms."
        ]
    return [
        "Overhead: the tracer's own time cannot be told apart, and is part of computation_time. "
        f"Each microsecond that it takes for a call adds {share * idle.gaps / 1e3:.3f} ms "
        "to a step."
    ]


def _checkpoints(saves: Saves, epochs: int, steps: int) -> list[_Entry]:
    if not (bursts := len(saves.sizes_bytes)):
        return []
    if bursts <= epochs:
        every = epochs // bursts
        schedule = {
            "checkpoint_after_epoch": epochs - (bursts - 1) * every,
            "epochs_between_checkpoints": every,
        }
    else:
        schedule = {"steps_between_checkpoints": max(1, epochs * steps // bursts)}
    ways: list[_Entry] = [
        ("checkpoint.sharded", saves.writers > 1, f"{saves.writers} processes wrote a share each"),
        ("checkpoint.async", saves.overlap_training, "training went on during the writes"),
        ("checkpoint.keep", min(saves.kept or 0, _MAX_KEPT), "older ones were removed"),
        ("checkpoint.commit", saves.renamed and "rename", "they were written under another name"),
    ]
    return [
        ("workflow.checkpoint", True, f"{count_of(bursts, 'burst')} of writes"),
        ("model.model_size_bytes", round(fmean(saves.sizes_bytes)), "the size of a checkpoint"),
        *((f"checkpoint.{key}", value, "") for key, value in schedule.items()),
        *(way for way in ways if way[1]),
    ]


def _sizes(sizes: Sequence[int]) -> str:
    return f"files of {format_size(fmean(sizes))}, deviation {format_size(pstdev(sizes))}"


def _requests(data: DatasetReads) -> str:
    mean, weighted = format_size(data.bytes_read / data.reads), format_size(data.request_bytes)
    return f"traced reads: mean {mean}, or {weighted} weighted by bytes"


def _left_out(job: TracedJob) -> list[str]:
    lines = []
    if job.is_made_by_job:
        lines.append("The job wrote this dataset itself. Those writes are left out.")
    if job.loaded_bytes:
        lines.append(f"Left out: a checkpoint was loaded, from {named_sizes(job.loaded_bytes)}.")
    if job.own_bytes_read:
        lines.append(f"Left out: {format_size(job.own_bytes_read)} read from the job's own output.")
    if job.other_bytes_read:
        lines.append(f"Left out: {format_size(job.other_bytes_read)} read from other files.")
    return lines + [f"Warning: {warning}" for warning in job.notes.warnings]


def _header(job: TracedJob, data: DatasetReads, remarks: Sequence[str]) -> str:
    lines = [
        f"Fitted to a trace of {format_size(data.bytes_read)} in {count_of(data.reads, 'read')}. "
        "To run it as it was traced:",
        "  pytest --pyargs storebench.suites.training --sb-model=THIS.yaml "
        f"--sb-ranks={job.ranks} --sb-scale=1",
    ]
    return "".join(f"# {line}\n" for line in [*lines, *map(shown, remarks)])


def _sections(entries: Sequence[_Entry]) -> str:
    sections: dict[str, str] = {}
    for dotted, value, why in entries:
        section, _, key = dotted.partition(".")
        text = f"{value:f}" if isinstance(value, float) else json.dumps(value)
        line = f"  {key}: {text}"
        sections[section] = sections.get(section, "") + (f"{line:38}  # {why}" if why else line)
        sections[section] += "\n"
    return "".join(f"{section}:\n{lines}" for section, lines in sections.items())
