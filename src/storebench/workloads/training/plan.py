"""What a training case will need, for `--sb-plan` and the check of free space."""

import math
from collections.abc import Collection
from typing import Any

from storebench.results.documents import DatasetSizing
from storebench.results.machines import machine_memory
from storebench.results.run import Run
from storebench.results.spec import FOR_LIMITS_KEY, Spec
from storebench.units import GIB, count_of, fitting_unit, format_duration, format_size, plain
from storebench.workloads.datasets.formats import SAMPLE_FORMATS
from storebench.workloads.datasets.sizes import estimated_bytes
from storebench.workloads.hooks import RANK_BASE_BYTES, Plan
from storebench.workloads.training.access import describe_access
from storebench.workloads.training.settings import (
    TrainingSettings,
    checkpoint_count,
    shape_of,
    steps_per_epoch,
)
from storebench.workloads.training.sizing import FOLDER_FILES, Minimum, subfolders_for
from storebench.workloads.training.trial import shrunken

FILES_KEY, SUBFOLDERS_KEY = "dataset.num_files_train", "dataset.num_subfolders_train"
SIZED_FILES_KEY, SIZED_BOUND_KEY = "sizing.minimum_files", "sizing.bound"
SIZING_KEYS = (
    *(SIZED_FILES_KEY, "sizing.minimum_bytes", "sizing.files_by_memory", SIZED_BOUND_KEY),
    *("sizing.record_bytes", "sizing.samples_per_file"),
)


def sizing_record(minimum: Minimum, full: TrainingSettings) -> dict[str, Any]:
    """What a spec keeps of the sizing, whose inputs a trial's settings no longer show."""
    needed = (minimum.files, minimum.size_bytes, math.ceil(minimum.files_by_memory), minimum.reason)
    return dict(zip(SIZING_KEYS, (*needed, full.record_bytes, full.samples_per_file), strict=True))


def sizing_submitted(run: Run) -> dict[str, Any] | None:
    """storebench sizes the dataset as part of each run, so this comes from the run's record."""
    spec = run.spec
    if spec.edition == "2.0" or SIZED_FILES_KEY not in spec.parameters:
        return None
    sized: DatasetSizing = {
        "accelerator": spec.accelerator,
        "accelerators": spec.ranks,
        "host_memory_bytes": machine_memory(run.hosts),
        "files": spec.parameters[SIZED_FILES_KEY],
        "bound": spec.parameters.get(SIZED_BOUND_KEY),
    }
    return dict(sized)


def plan_training(spec: Spec, phases: Collection[str]) -> Plan:
    settings, recorded = spec.settings(TrainingSettings), spec.parameters
    steps = steps_per_epoch(settings, spec.ranks, settings.files)
    checkpoints = checkpoint_count(settings, steps) if "train" in phases else 0
    need = _need(settings, settings.record_bytes)
    if recorded["sizing.record_bytes"] != settings.record_bytes and settings.compute_s:
        need += f" ({_need(settings, recorded['sizing.record_bytes'])} at full size)"
    # These formats can frame a small sample with more bytes than it has.
    is_framed = settings.format in SAMPLE_FORMATS
    dataset_bytes = estimated_bytes(shape_of(spec)) if is_framed else settings.dataset_bytes
    details = {
        "Dataset": f"{_files(settings.files, dataset_bytes)}, {settings.format}",
        "Folders": _folders(settings),
        "Samples": f"{settings.samples_per_file:,} per file, of "
        f"{format_size(settings.record_bytes)}",
        "Minimum at full size": _files(
            recorded["sizing.minimum_files"], recorded["sizing.minimum_bytes"]
        ),
        "Decided by": recorded["sizing.bound"],
        "Steps per epoch": f"{steps:,}, each {count_of(settings.batch, 'sample')} "
        f"and {plain(settings.compute_s)} s",
        "Epochs": f"{settings.epochs}, with "
        f"{format_duration(settings.epochs * steps * settings.compute_s)} of compute in all",
        "Each accelerator needs": need,
    }
    if reason := recorded.get(FOR_LIMITS_KEY):
        details["Sized for the limits"] = (
            f"{reason}. That is below the minimum, so the run is a trial. "
            "--sb-division sizes it for the machines."
        )
    if settings.reads_by_sample:
        details["Reading"] = describe_access(settings)
    if why := shrunken(spec):
        details["Shrunken"] = f"{why}, so a search gives no count of accelerators"
    if checkpoints:
        details["Checkpoints"] = _checkpoints(settings, checkpoints)
    at_once = settings.policy.most_at_once(checkpoints)
    buffer_bytes = settings.buffer_bytes + settings.policy.memory_bytes
    return Plan(
        storage_bytes=dataset_bytes + at_once * settings.checkpoint_bytes,
        files=settings.files + at_once * (spec.ranks if settings.sharded else 1),
        memory_per_rank_bytes=RANK_BASE_BYTES + buffer_bytes,
        least_s=settings.epochs * steps * settings.compute_s if "train" in phases else 0,
        details=details,
    )


def _checkpoints(settings: TrainingSettings, count: int) -> str:
    kept = settings.policy.kept(count)
    parts = {
        f"{count} of {format_size(settings.checkpoint_bytes)}": True,
        "a share from each rank": settings.sharded,
        "in the background": settings.saves_async,
        "committed by a rename": settings.commit == "rename",
        f"keeping the last {kept}": kept < count,
    }
    return ", ".join(part for part, applies in parts.items() if applies)


def _files(files: int, size_bytes: int) -> str:
    return f"{count_of(files, 'file')}, {format_size(size_bytes)} ({size_bytes} bytes)"


def _folders(settings: TrainingSettings) -> str:
    folders = min(max(settings.subfolders, 1), settings.files)
    most = math.ceil(settings.files / folders)
    text = f"{folders}, with up to {count_of(most, 'file')} in each" if folders > 1 else "1"
    if most <= FOLDER_FILES:
        return text
    option = f"--sb-param={SUBFOLDERS_KEY}={subfolders_for(settings.files)}"
    return f"{text}. For at most {FOLDER_FILES:,} files in a folder, add {option}"


def _need(settings: TrainingSettings, record_bytes: float) -> str:
    if not settings.compute_s:
        return "all it can get: there is no compute time"
    gib_per_s = settings.batch * record_bytes / settings.compute_s / GIB
    factor, unit = fitting_unit(gib_per_s, "GiB/s")
    return f"{plain(gib_per_s * factor, 3)} {unit}"
