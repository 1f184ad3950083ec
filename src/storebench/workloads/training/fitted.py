"""Write the model that does what a traced job did, as commented YAML."""

import json
import math
from collections.abc import Sequence
from statistics import fmean

from storebench.errors import InputError
from storebench.traces.dataset_reads import DatasetReads
from storebench.traces.events import shown
from storebench.traces.fit import TracedJob
from storebench.traces.mappings import named_sizes
from storebench.traces.roles import MANY_FILES
from storebench.traces.saves import TracedSaves
from storebench.units import count_of, decimals, format_size
from storebench.workloads.saves.policy import MAX_KEPT
from storebench.workloads.training.fitted_reading import Entry, fitted_reading, sample_format

_MAX_EPOCHS = 10_000


def fitted_yaml(job: TracedJob, name: str, batch: int | None = None) -> str:
    """`batch` is the job's batch size, where the user knows it."""
    data = job.data
    if job.mapped_bytes and (data is None or data.pieces < MANY_FILES):
        raise _only_mapped(job)
    if data is None:
        raise _no_dataset(job)
    threads = min(1024, math.ceil(data.readers_at_once / job.ranks))
    reading = fitted_reading(job, data, batch, threads)
    epochs = min(_MAX_EPOCHS, max(1, math.ceil(reading.passes - 0.05)))
    samples, per_step = reading.files * reading.samples, reading.batch * job.ranks
    # From the bytes, so that a batch size that was rounded does not change them.
    steps = min(max(round(reading.passes * samples / (per_step * epochs)), 2), samples // per_step)
    if steps < 2:
        raise InputError(
            f"The trace's {count_of(reading.files, 'data file')} give each rank less than 2 steps "
            "an epoch. Trace more of the job, or give a smaller --batch-size."
        )
    entries: list[Entry] = [
        ("model.name", name, ""),
        ("dataset.format", reading.format, _format_source(job, reading.format)),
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
        f"dataset.format={sample_format(job)}, dataset.num_files_train={len(sizes)}, "
        "dataset.record_length_bytes to the size of a sample, dataset.num_samples_per_file to "
        f"{round(fmean(sizes))} over that size, and the job's own reader.batch_size and "
        "train.computation_time. Or trace the job again with mmap turned off."
    )


def _format_source(job: TracedJob, format: str) -> str:
    if format == job.format:
        return f"the files end in {job.suffix}"
    return f"a stand-in: the files end in {job.suffix}" if job.suffix else "a stand-in"


def _think_time(job: TracedJob, data: DatasetReads, steps: int) -> Entry:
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


def _checkpoints(saves: TracedSaves, epochs: int, steps: int) -> list[Entry]:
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
    ways: list[Entry] = [
        ("checkpoint.sharded", saves.writers > 1, f"{saves.writers} processes wrote a share each"),
        ("checkpoint.async", saves.overlap_training, "training went on during the writes"),
        ("checkpoint.keep", min(saves.kept or 0, MAX_KEPT), "older ones were removed"),
        ("checkpoint.commit", saves.renamed and "rename", "they were written under another name"),
    ]
    return [
        ("workflow.checkpoint", True, f"{count_of(bursts, 'burst')} of writes"),
        ("model.model_size_bytes", round(fmean(saves.sizes_bytes)), "the size of a checkpoint"),
        *((f"checkpoint.{key}", value, "") for key, value in schedule.items()),
        *(way for way in ways if way[1]),
    ]


def _left_out(job: TracedJob) -> list[str]:
    lines = []
    if job.is_made_by_job:
        lines.append("The job wrote this dataset itself. Those writes are left out.")
    if job.loaded_bytes:
        lines.append(f"Left out: a checkpoint was loaded, from {named_sizes(job.loaded_bytes)}.")
    if job.saves.is_dcp:
        lines.append(
            "Differs: the job saved in PyTorch's DCP format, and this model saves in large writes. "
            "The checkpointing suite has DCP's requests, with checkpoint.layout=dcp."
        )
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


def _sections(entries: Sequence[Entry]) -> str:
    sections: dict[str, str] = {}
    for dotted, value, why in entries:
        section, _, key = dotted.partition(".")
        text = f"{value:f}" if isinstance(value, float) else json.dumps(value)
        line = f"  {key}: {text}"
        sections[section] = sections.get(section, "") + (f"{line:38}  # {why}" if why else line)
        sections[section] += "\n"
    return "".join(f"{section}:\n{lines}" for section, lines in sections.items())
