"""Shrink a training job to a trial. Batch size and compute time always stay as they are."""

import math
from collections.abc import Collection
from typing import Any

from msgspec import structs

from storebench.results.spec import Spec
from storebench.units import GIB, KIB, MIB, plain
from storebench.workloads.datasets.formats.layout import SPAN_BYTES
from storebench.workloads.training import columns
from storebench.workloads.training.settings import TrainingSettings, steps_per_epoch
from storebench.workloads.training.sizing import MIN_STEPS
from storebench.workloads.trials import one_digit

TRIAL_BYTES = 256 * MIB
SEARCH_BYTES = 8 * GIB
"""What a search may take, unasked, to keep the samples at their real size."""
TRIAL_FILES = 4096
TRIAL_COMPUTE_S = 6.0
FEWEST_STEPS = 4
SMALLEST_RECORD_BYTES = 4 * KIB

# Short steps need more of them before utilization means anything.
_EPOCH_S = 0.5
_STEPS_WHEN_SHORT = 100
# A dataset for any number of ranks has at least this many: two steps of resnet50 on 16 ranks.
_SHARED_SAMPLES = 12_800
# The samples stored for each one that is read at random. With this many, read-ahead of 2 MiB
# around samples of 32 KiB fetches under a quarter of the dataset.
_HELD_PER_READ = 256


def default_scale(full: TrainingSettings, ranks: int) -> float:
    size_bytes = max(full.dataset_bytes, full.checkpoint_bytes if full.checkpointing else 0)
    compute_s = full.epochs * _epoch_s(full, ranks)
    return one_digit(
        size_bytes / TRIAL_BYTES, full.files / TRIAL_FILES, compute_s / TRIAL_COMPUTE_S
    )


def for_search(
    full: TrainingSettings, ranks: int, scale: float, kept: Collection[str]
) -> TrainingSettings:
    """Few samples of the real size, if they fit: only those can give a count of accelerators."""
    real = shrink(full, ranks, scale, {*kept, "record_bytes"}, SEARCH_BYTES)
    return real if real.dataset_bytes <= SEARCH_BYTES else shrink(full, ranks, scale, kept)


def shrunken(spec: Spec) -> str | None:
    """What a trial made lighter in each step, and how to run the real thing."""
    key, ran = "dataset.record_length_bytes", spec.parameters
    real_bytes = ran.get("sizing.record_bytes")
    if spec.scale == 1:
        return None
    if real_bytes and ran[key] < real_bytes:
        return f"the samples were shrunk (--sb-param={key}={plain(real_bytes, 12)} keeps them)"
    saves = ran.get("workflow.checkpoint") and ran.get("checkpoint.steps_between_checkpoints")
    if saves and spec.sources.get("model.model_size_bytes") == "derived":
        return "the checkpoints were shrunk (--sb-scale=1 keeps them)"
    return None


def shrink(
    full: TrainingSettings, ranks: int, scale: float, kept: Collection[str], room_bytes: int = 0
) -> TrainingSettings:
    """The job at about `scale` of its size. The attributes in `kept` do not change.

    The steps and files shrink first, then the samples in a file, the sample size, the epochs and
    the checkpoints. Short steps may take up to `room_bytes` to be many enough, whatever the scale.
    """

    def change(settings: TrainingSettings, **values: Any) -> TrainingSettings:
        return structs.replace(settings, **{k: v for k, v in values.items() if k not in kept})

    budget_bytes = scale * full.dataset_bytes
    smallest_bytes = full.record_bytes if "record_bytes" in kept else _smallest_record_bytes(full)
    step_samples = full.batch * ranks
    full_steps = full.files * full.samples_per_file // step_samples
    wanted = min(_STEPS_WHEN_SHORT, math.ceil(_EPOCH_S / max(full.compute_s, 1e-9)))
    fitting = int(max(budget_bytes, room_bytes) / (smallest_bytes * step_samples))
    fewest = max(FEWEST_STEPS, min(wanted, fitting))
    samples = min(full_steps, max(fewest, int(scale * full_steps))) * step_samples

    # Whole files for each rank, and one for each of its readers where files can be made smaller.
    files = ranks * math.ceil(samples / (full.samples_per_file * ranks))
    if full.samples_per_file > 1 and "samples_per_file" not in kept:
        files = max(files, min(full.read_threads * ranks, samples))
    else:
        files = min(files, full.files)
    if "files" in kept:
        samples = _samples_in_given_files(full, scale, step_samples)
    trial = change(full, files=files)
    trial = change(
        trial,
        samples_per_file=min(full.samples_per_file, math.ceil(samples / trial.files)),
        subfolders=min(full.subfolders, trial.files),
    )
    record_bytes = max(smallest_bytes, int(budget_bytes / (trial.files * trial.samples_per_file)))
    if record_bytes < full.record_bytes and not (full.columns and "columns_text" in kept):
        trial = change(trial, **with_record_bytes(full, record_bytes))
    if full.total_steps:
        steps = min(full.total_steps, max(fewest, int(scale * full.total_steps)))
        trial = change(trial, total_steps=steps)
    if full.reads_by_sample and not {"files", "samples_per_file"} & {*kept}:
        trial = change(trial, **_room_for_read_ahead(full, trial, ranks, budget_bytes))

    allowed_s = max(TRIAL_COMPUTE_S, scale * full.epochs * _epoch_s(full, ranks))
    epochs = int(allowed_s / max(_epoch_s(trial, ranks), 1e-9) + 1e-6)
    trial = change(trial, epochs=min(full.epochs, max(2, epochs)))
    return change(trial, **_checkpoints(full, trial, ranks, scale)) if full.checkpointing else trial


def with_record_bytes(settings: TrainingSettings, record_bytes: float) -> dict[str, Any]:
    """The attributes that give samples of about that size, with the same spread or columns."""
    if settings.columns:
        resized = columns.resized(settings.columns, record_bytes)
        return {
            "columns_text": columns.format_columns(resized),
            "record_bytes": columns.row_bytes(resized),
        }
    stdev_bytes = int(settings.record_stdev_bytes * record_bytes / settings.record_bytes)
    return {"record_bytes": record_bytes, "record_stdev_bytes": stdev_bytes}


def _room_for_read_ahead(
    full: TrainingSettings, trial: TrainingSettings, ranks: int, budget_bytes: float
) -> dict[str, int]:
    """Longer files for the same steps. In short ones, read-ahead would fetch the next samples."""
    steps = steps_per_epoch(trial, ranks, trial.files)
    fitting = int(max(budget_bytes, TRIAL_BYTES) / trial.record_bytes)
    samples = min(_HELD_PER_READ * steps * trial.batch * ranks, fitting)
    samples_per_file = min(samples // trial.files, full.samples_per_file)
    if samples_per_file < 2 * trial.samples_per_file:
        return {}
    return {"samples_per_file": samples_per_file, "total_steps": steps}


def _samples_in_given_files(full: TrainingSettings, scale: float, step_samples: int) -> int:
    """The same for any ranks that it gives two steps, so that one dataset serves them all."""
    share = max(scale, FEWEST_STEPS / MIN_STEPS)
    samples = math.ceil(share * full.files * full.samples_per_file)
    return max(samples, _SHARED_SAMPLES, 2 * step_samples)


def _epoch_s(settings: TrainingSettings, ranks: int) -> float:
    return steps_per_epoch(settings, ranks, settings.files) * settings.compute_s


def _smallest_record_bytes(full: TrainingSettings) -> float:
    narrowest = columns.row_bytes(columns.resized(full.columns, 0))
    # The size of a random read decides its cost, and smaller samples may share a checksum.
    floor_bytes = SPAN_BYTES if full.reads_by_sample else SMALLEST_RECORD_BYTES
    return min(full.record_bytes, max(floor_bytes, narrowest))


def _checkpoints(
    full: TrainingSettings, trial: TrainingSettings, ranks: int, scale: float
) -> dict[str, int]:
    """Smaller checkpoints, early enough that a trial saves one if the full job does."""
    values = {"checkpoint_bytes": math.ceil(scale * full.checkpoint_bytes)}
    if full.steps_between_checkpoints:
        steps, full_steps = (steps_per_epoch(s, ranks, s.files) for s in (trial, full))
        between = max(2, full.steps_between_checkpoints * steps // full_steps)
        values["steps_between_checkpoints"] = min(full.steps_between_checkpoints, between)
    elif trial.epochs < full.checkpoint_after_epoch <= full.epochs:
        values["checkpoint_after_epoch"] = trial.epochs
    return values
