"""Ingestion: land many small raw files, then list, read and pack them into training shards."""

from collections.abc import Collection
from pathlib import Path

from storebench.errors import InputError
from storebench.inputs.settings import Source, resolve_settings
from storebench.results.spec import BUILT_IN, OWN_EDITION, Spec
from storebench.storage.abilities import RENAME
from storebench.units import MIB, count_of, format_size
from storebench.workloads.datasets.sizes import estimated_bytes
from storebench.workloads.draft import Draft, check_buffers
from storebench.workloads.hooks import RANK_BASE_BYTES, Phase, Plan
from storebench.workloads.ingestion.raw import RawFiles
from storebench.workloads.ingestion.rules import RULES
from storebench.workloads.ingestion.scoring import measure_phases
from storebench.workloads.ingestion.settings import IngestionSettings
from storebench.workloads.ingestion.shards import shape_of
from storebench.workloads.presets import Presets
from storebench.workloads.trials import one_digit
from storebench.workloads.workload import define_workload

TRIAL_BYTES = 128 * MIB
TRIAL_FILES = 2048
TRIAL_SHARDS = 16
MAX_SHARD_SAMPLES = 10_000_000

_PACKING_KEYS = (
    "transform.seconds_per_file",
    *(f"shards.{name}" for name in ("format", "record_bytes", "output_ratio", "training_model")),
)


def _fit(draft: Draft) -> None:
    full, model = draft.settings(IngestionSettings), draft.model
    if model.mimics:
        draft.name = f"custom-{draft.name}"
    if draft.scale is None:
        # A preset that parameters have made small is still a trial of it.
        preset = (
            [resolve_settings(IngestionSettings, [model.layer])]
            if model.layer.source == "preset"
            else []
        )
        draft.scale = min(map(_trial_scale, [full, *preset]))
    draft.derive(_shrunk(full, draft.spec.sources, draft.scale))
    check_buffers(
        _buffer_bytes(draft.spec.settings(IngestionSettings)), "run.threads or raw.spread"
    )
    if (samples := shape_of(draft.spec).samples_per_file) > MAX_SHARD_SAMPLES:
        raise InputError(
            f"A shard would hold {samples:,} samples, and the limit is {MAX_SHARD_SAMPLES:,}. "
            "Lower shards.raw_files, or raise shards.record_bytes."
        )


def _trial_scale(full: IngestionSettings) -> float:
    size_bytes = full.files * full.mean_bytes * max(full.output_ratio, 1)
    return one_digit(size_bytes / TRIAL_BYTES, full.files / TRIAL_FILES)


def _shrunk(full: IngestionSettings, sources: dict[str, Source], scale: float) -> dict[str, int]:
    """Fewer files of the same sizes, in shards small enough to keep several threads busy."""
    if scale == 1:
        return {}
    files = full.files
    if sources["raw.files"] != "user":
        files = min(files, max(round(files * scale), TRIAL_SHARDS))
    values = {
        "raw.files": files,
        "shards.raw_files": min(full.files_per_shard, -(-files // TRIAL_SHARDS)),
    }
    return {key: value for key, value in values.items() if sources[key] != "user"}


def _buffer_bytes(settings: IngestionSettings) -> int:
    return settings.threads * (RawFiles(settings).largest_bytes + 4 * MIB)


def _plan(spec: Spec, phases: Collection[str]) -> Plan:
    settings, shape = spec.settings(IngestionSettings), shape_of(spec)
    raw_bytes = RawFiles(settings).total_bytes()
    shards, shard_bytes = (shape.files, estimated_bytes(shape)) if "pack" in phases else (0, 0)
    transforms = settings.repeats * settings.files if shards else 0
    return Plan(
        storage_bytes=raw_bytes + shard_bytes,
        files=settings.files + shards * (2 if shape.format == "tfrecord" else 1),
        memory_per_rank_bytes=RANK_BASE_BYTES + _buffer_bytes(settings),
        least_s=transforms * settings.transform_s / (spec.ranks * settings.threads),
        details={
            "Raw": f"{format_size(raw_bytes)} in {count_of(settings.files, 'file')}",
            "Shards": f"{format_size(shard_bytes)} in {count_of(shards, 'file')}",
            "Repeats": str(settings.repeats),
        },
    )


WORKLOAD = define_workload(
    "ingestion",
    origin=BUILT_IN,
    edition=OWN_EDITION,
    settings=IngestionSettings,
    presets=Presets(Path(__file__).with_name("presets"), default="images"),
    phases={
        "land": Phase(ignores=_PACKING_KEYS),
        "pack": Phase(
            after="land",
            ignores=("raw.fsync",),
            needs=lambda spec: {RENAME: "each finished shard is renamed into place"},
        ),
    },
    metrics=Path(__file__).with_name("benchmark.yaml"),
    rules=RULES,
    fit=_fit,
    plan=_plan,
    measure=lambda attempt: measure_phases(attempt.passed),
    own_folder=False,
)
