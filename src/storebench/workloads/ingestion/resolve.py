"""Turn a request for ingestion into the one spec that runs and is recorded."""

from collections.abc import Collection
from pathlib import Path

from msgspec import structs

from storebench.errors import InputError
from storebench.inputs.names import yaml_path
from storebench.inputs.settings import (
    Layer,
    Source,
    parameters_of,
    resolve_settings,
    text_layer,
    value_layer,
)
from storebench.inputs.yaml_file import read_flat_yaml
from storebench.results.spec import OWN_EDITION, Spec
from storebench.storage.abilities import RENAME
from storebench.units import MIB, count_of, format_size
from storebench.workloads.datasets.sizes import estimated_bytes
from storebench.workloads.ingestion.raw import RawFiles
from storebench.workloads.ingestion.settings import MAX_RANKS, IngestionSettings, settings_of
from storebench.workloads.ingestion.shards import shape_of
from storebench.workloads.model_files import read_model_file, unknown_model
from storebench.workloads.options import MAX_BUFFER_BYTES, check_options
from storebench.workloads.workload import RANK_BASE_BYTES, Plan, Request, Workload

PRESETS = ("images", "text", "clicks")
DEFAULT_RANKS = 2
TRIAL_BYTES = 128 * MIB
TRIAL_FILES = 2048
TRIAL_SHARDS = 16
MAX_SHARD_SAMPLES = 10_000_000


def _resolve(request: Request) -> Spec:
    check_options(request, MAX_RANKS, {})
    choice = PRESETS[0] if request.model is None else request.model
    name, model = _find_model(choice)
    layers = [model, text_layer(request.parameters)]
    full, sources = resolve_settings(IngestionSettings, layers, choice)
    scale = request.scale or (1.0 if request.division else _trial_scale(full))
    if model.source == "preset" and not (request.scale or request.division):
        # A preset that parameters have made small is still a trial of it.
        scale = min(scale, _trial_scale(resolve_settings(IngestionSettings, [model])[0]))
    layers.append(value_layer("derived", _shrunk(full, sources, scale), "--sb-scale"))
    settings, sources = resolve_settings(IngestionSettings, layers)
    spec = structs.replace(request, edition=OWN_EDITION).spec(
        model=name,
        ranks=request.ranks or DEFAULT_RANKS,
        scale=float(scale),
        accelerator=None,
        parameters=parameters_of(settings),
        sources=sources,
    )
    _check(spec, settings)
    return spec


def _find_model(choice: str) -> tuple[str, Layer]:
    if path := yaml_path(choice):
        name, entries = read_model_file(path)
        return f"custom-{name}" if name.lower() in PRESETS else name, Layer("file", entries)
    if (name := choice.strip().lower()) not in PRESETS:
        raise unknown_model(choice, PRESETS)
    return name, Layer("preset", read_flat_yaml(Path(__file__).parent / "presets" / f"{name}.yaml"))


def _trial_scale(full: IngestionSettings) -> float:
    """The largest scale of one significant digit that keeps within a trial's limits."""
    size_bytes = full.files * full.mean_bytes * max(full.output_ratio, 1)
    excess = max(1, size_bytes / TRIAL_BYTES, full.files / TRIAL_FILES)
    digits, _, exponent = f"{1 / excess:e}".partition("e")
    return float(f"{digits[0]}e{exponent}")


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


def _check(spec: Spec, settings: IngestionSettings) -> None:
    if (buffer_bytes := _buffer_bytes(settings)) > MAX_BUFFER_BYTES:
        raise InputError(
            f"The threads would need {format_size(buffer_bytes)} of buffers in each rank, and the "
            f"limit is {format_size(MAX_BUFFER_BYTES)}. Lower run.threads or raw.spread."
        )
    if (samples := shape_of(spec).samples_per_file) > MAX_SHARD_SAMPLES:
        raise InputError(
            f"A shard would hold {samples:,} samples, and the limit is {MAX_SHARD_SAMPLES:,}. "
            "Lower shards.raw_files, or raise shards.record_bytes."
        )


def _plan(spec: Spec, phases: Collection[str]) -> Plan:
    settings, shape = settings_of(spec), shape_of(spec)
    raw_bytes = RawFiles(settings).total_bytes()
    shards, shard_bytes = (shape.files, estimated_bytes(shape)) if "pack" in phases else (0, 0)
    return Plan(
        storage_bytes=raw_bytes + shard_bytes,
        files=settings.files + shards * (2 if shape.format == "tfrecord" else 1),
        memory_per_rank_bytes=RANK_BASE_BYTES + _buffer_bytes(settings),
        details={
            "Raw": f"{format_size(raw_bytes)} in {count_of(settings.files, 'file')}",
            "Shards": f"{format_size(shard_bytes)} in {count_of(shards, 'file')}",
            "Repeats": str(settings.repeats),
        },
    )


def _needs(spec: Spec, phase: str) -> dict[str, str]:
    return {RENAME: "each shard is published by one"} if phase == "pack" else {}


INGESTION = Workload(name="ingestion", resolve=_resolve, plan=_plan, needs=_needs)
