"""Turn a request for checkpointing into the one spec that runs and is recorded."""

from collections.abc import Collection
from typing import Any

from msgspec import structs

from storebench.errors import InputError
from storebench.inputs.settings import (
    Layer,
    parameters_of,
    resolve_settings,
    text_layer,
    value_layer,
)
from storebench.results.spec import Source, Spec
from storebench.storage.abilities import RANDOM_WRITES
from storebench.units import MIB, count_of, format_size
from storebench.workloads.accelerators import (
    find_accelerator,
    known_accelerators,
    usual_accelerator,
)
from storebench.workloads.checkpointing import layout
from storebench.workloads.checkpointing.models import (
    DATA_KEY,
    PRESETS,
    find_model,
    preset_parameters,
)
from storebench.workloads.checkpointing.recovery import require_other_host
from storebench.workloads.checkpointing.settings import MAX_RANKS, CheckpointSettings, settings_of
from storebench.workloads.options import MAX_BUFFER_BYTES, check_options
from storebench.workloads.workload import RANK_BASE_BYTES, Plan, Request, Workload

__all__ = ["CHECKPOINTING", "preset_parameters"]

SUBSET_RANKS = 8
TRIAL_BYTES = 256 * MIB

_MODE_KEY = "checkpoint.mode"
_READS_KEY = "checkpoint.num_checkpoints_read"


def _resolve(request: Request) -> Spec:
    check_options(request, MAX_RANKS, {"reader.odirect": "--sb-direct"})
    model = find_model(PRESETS[0] if request.model is None else request.model)
    accelerator, memory = _accelerator(request)
    layers = [memory, *model.layers, text_layer(request.parameters)]
    asked, sources = resolve_settings(CheckpointSettings, layers)
    _check_model(model.name, asked)
    _check_io(asked)
    if asked.read_from_other_host and request.hosts:
        require_other_host(min(len(request.hosts), request.ranks or MAX_RANKS))
    ranks = request.ranks or _default_ranks(request, model.name, asked, sources)
    derived = value_layer("derived", _fit(model.name, ranks, asked, sources), "--sb-ranks")
    reads = value_layer("derived", _fit_reads(asked, sources), "--sb-param")
    settings, sources = resolve_settings(CheckpointSettings, [*layers, derived, reads])
    spec = request.spec(
        model=model.name,
        ranks=ranks,
        scale=float(request.scale or 1),
        accelerator=accelerator,
        parameters=parameters_of(settings),
        sources=sources,
    )
    if request.scale is None and request.division is None:
        return structs.replace(spec, scale=_trial_scale(layout.checkpoint_bytes(spec)))
    return spec


def _accelerator(request: Request) -> tuple[str, Layer]:
    source: Source
    if request.accelerator is None:
        accelerator, source = usual_accelerator(request.edition), "default"
    else:
        accelerator = find_accelerator(request.accelerator)
        source = "preset" if accelerator.name in known_accelerators() else "file"
    memory = {"accelerator.memory_gb": accelerator.memory_gb}
    return accelerator.name, value_layer(source, memory, "--sb-accelerator")


def _check_model(name: str, settings: CheckpointSettings) -> None:
    if settings.zero_stage == 3 and settings.pipeline > 1:
        raise InputError(
            f"{name}: ZeRO 3 cannot be combined with {settings.pipeline} pipeline stages. "
            "Set model.parallelism.pipeline to 1, or lower model.parallelism.zero_stage."
        )
    for part, parts, whole, limit in (
        ("model.parallelism.pipeline", settings.pipeline, "model.num_layers", settings.layers),
        ("num_attention_heads", settings.attention_heads, "hidden_size", settings.hidden),
        ("num_kv_heads", settings.kv_heads, "num_attention_heads", settings.attention_heads),
    ):
        if parts > limit:
            raise InputError(f"{name}: {part} ({parts}) exceeds {whole} ({limit}). Lower it.")
    if settings.job_ranks > MAX_RANKS:
        raise InputError(
            f"{name}: tensor x pipeline x data makes {settings.job_ranks} ranks, and the limit is "
            f"{MAX_RANKS}. Lower the values under model.parallelism."
        )


def _check_io(settings: CheckpointSettings) -> None:
    if settings.writes == settings.reads == 0:
        raise InputError(
            "checkpoint.num_checkpoints_write and checkpoint.num_checkpoints_read are both 0, "
            "so nothing would run. Raise one of them."
        )
    if settings.buffer_bytes > MAX_BUFFER_BYTES:
        raise InputError(
            f"The streams would need {format_size(settings.buffer_bytes)} of buffers in each rank, "
            f"and the limit is {format_size(MAX_BUFFER_BYTES)}. Lower checkpoint.request_bytes, "
            "checkpoint.read_streams or checkpoint.write_streams."
        )


def _default_ranks(
    request: Request, name: str, settings: CheckpointSettings, sources: dict[str, Source]
) -> int:
    whole_job = request.division or name not in PRESETS or sources[_MODE_KEY] != "default"
    if settings.mode == "subset" or not whole_job:
        return min(SUBSET_RANKS, settings.job_ranks)
    return settings.job_ranks


def _fit(
    name: str, ranks: int, settings: CheckpointSettings, sources: dict[str, Source]
) -> dict[str, Any]:
    """The mode or the data-parallel count that makes the job fit the ranks."""
    job, replica = settings.job_ranks, settings.replica_ranks
    if ranks == job or (ranks < job and settings.mode == "subset"):
        return {}
    if ranks < job and sources[_MODE_KEY] == "default":
        return {_MODE_KEY: "subset"}
    if settings.mode == "subset":
        raise InputError(
            f"A subset of {name} has at most {count_of(job, 'rank')}, not {ranks}. "
            f"Lower --sb-ranks, raise {DATA_KEY}, or leave out {_MODE_KEY}."
        )
    if ranks % replica:
        below = ranks - ranks % replica
        nearest = " or ".join(f"--sb-ranks={n}" for n in (below, below + replica) if n)
        raise InputError(
            f"{name} needs a multiple of {replica} ranks (tensor x pipeline), not {ranks}. "
            f"Use {nearest}."
        )
    if sources[DATA_KEY] == "user":
        raise InputError(
            f"{DATA_KEY}={settings.data} gives {name} {count_of(job, 'rank')}, not {ranks}. "
            f"Use --sb-ranks={job}, or leave out {DATA_KEY}."
        )
    return {DATA_KEY: ranks // replica}


def _fit_reads(settings: CheckpointSettings, sources: dict[str, Source]) -> dict[str, Any]:
    """Fewer writes mean fewer reads, unless the user asked for the reads too."""
    if not 0 < settings.writes < settings.reads:
        return {}
    if sources[_READS_KEY] == "user":
        raise InputError(
            f"{_READS_KEY}={settings.reads} reads more checkpoints than the {settings.writes} "
            "that are written. Lower it, or raise checkpoint.num_checkpoints_write."
        )
    return {_READS_KEY: settings.writes}


def _trial_scale(full_bytes: int) -> float:
    divisor = 1
    while full_bytes > TRIAL_BYTES * divisor:
        divisor *= 10
    return 1 / divisor


def _plan(spec: Spec, phases: Collection[str]) -> Plan:
    settings = settings_of(spec)
    size_bytes, files = layout.checkpoint_bytes(spec), layout.checkpoint_files(spec)
    optimizer_bytes = layout.optimizer_bytes(spec)
    writes = settings.writes if "write" in phases else 0
    reads = settings.reads if "read" in phases else 0
    kept = writes or reads
    details = {
        "Parameters": f"{layout.parameter_count(settings):,}",
        "One checkpoint": f"{format_size(size_bytes)} ({size_bytes} bytes) in {files} files",
        "Weights": format_size(size_bytes - optimizer_bytes),
        "Optimizer": format_size(optimizer_bytes),
        "Checkpoints": f"{count_of(writes, 'write')}, {count_of(reads, 'read')}",
        "Mode": f"{settings.mode}: {spec.ranks} of {count_of(settings.job_ranks, 'rank')}",
        "Sharding": f"tensor {settings.tensor} x pipeline {settings.pipeline} x "
        f"data {settings.data}, ZeRO {settings.zero_stage}",
    }
    if spec.scale < 1:
        details["At full size"] = format_size(
            layout.checkpoint_bytes(structs.replace(spec, scale=1.0))
        )
    return Plan(
        storage_bytes=kept * size_bytes,
        files=kept * files,
        memory_per_rank_bytes=RANK_BASE_BYTES + settings.buffer_bytes,
        details=details,
    )


def _skips(spec: Spec, phase: str) -> str | None:
    key = f"checkpoint.num_checkpoints_{phase}"
    return f"{key} is 0" if spec.parameters.get(key) == 0 else None


def _needs(spec: Spec, phase: str) -> dict[str, str]:
    if phase != "write" or settings_of(spec).write_streams == 1:
        return {}
    return {RANDOM_WRITES: "with checkpoint.write_streams above 1 a file is written out of order"}


CHECKPOINTING = Workload(
    name="checkpointing", resolve=_resolve, plan=_plan, skips=_skips, needs=_needs
)
