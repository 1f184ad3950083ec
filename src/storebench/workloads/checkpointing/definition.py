"""Checkpointing: save and restore the sharded checkpoints of a large language model."""

from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import structs

from storebench.errors import InputError
from storebench.inputs.settings import Layer, value_layer
from storebench.results import departures
from storebench.results.spec import BUILT_IN, Role, Source, Spec
from storebench.storage.abilities import RANDOM_WRITES, RENAME
from storebench.units import MIB, count_of, format_size
from storebench.workloads.accelerators import (
    find_accelerator,
    known_accelerators,
    usual_accelerator,
)
from storebench.workloads.checkpointing import layout, scoring
from storebench.workloads.checkpointing.dcp import limits
from storebench.workloads.checkpointing.dcp.files import DcpLayout
from storebench.workloads.checkpointing.models import DATA_KEY, PRESETS, name_and_layers
from storebench.workloads.checkpointing.recovery import require_other_host
from storebench.workloads.checkpointing.rules import RULES
from storebench.workloads.checkpointing.settings import CheckpointSettings
from storebench.workloads.dlio_keys import record_departures
from storebench.workloads.draft import MAX_RANKS, Draft, Request, check_buffers
from storebench.workloads.hooks import RANK_BASE_BYTES, Official, Phase, Plan
from storebench.workloads.trials import power_of_ten
from storebench.workloads.workload import define_workload

SUBSET_RANKS = 8
TRIAL_BYTES = 256 * MIB

_MODE_KEY = "checkpoint.mode"
_WRITES_KEY = "checkpoint.num_checkpoints_write"
_READS_KEY = "checkpoint.num_checkpoints_read"
_KEEP_KEY = "checkpoint.keep"


def _fit(draft: Draft) -> None:
    request = draft.request
    draft.accelerator, memory = _accelerator(request)
    draft.name, layers, not_followed = name_and_layers(draft.model)
    draft.layers[:1] = [memory, *layers]
    record_departures(draft, not_followed)
    name, asked, sources = draft.name, draft.settings(CheckpointSettings), draft.spec.sources
    _check_model(name, asked)
    _check_io(asked)
    limits.check_combination(draft.spec)
    if asked.writes:
        asked.policy.check_storage(request.storage)
    if asked.read_from_other_host and request.hosts:
        require_other_host(min(len(request.hosts), request.ranks or MAX_RANKS))
    draft.ranks = request.ranks or _default_ranks(request, name, asked, sources)
    draft.derive(_fit_ranks(name, draft.ranks, asked, sources), "--sb-ranks")
    draft.derive(_fit_reads(asked, sources), "--sb-param")
    draft.scale = draft.scale or power_of_ten(layout.checkpoint_bytes(draft.spec) / TRIAL_BYTES)
    if dcp := layout.dcp_layout(draft.spec):
        draft.derive({limits.READ_STREAMS_KEY: 1}, "checkpoint.layout")
        limits.check_memory(draft.spec, dcp, request.hosts)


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
    keys = "checkpoint.request_bytes, checkpoint.read_streams or checkpoint.write_streams"
    check_buffers(settings.buffer_bytes, keys)


def _default_ranks(
    request: Request, name: str, settings: CheckpointSettings, sources: dict[str, Source]
) -> int:
    whole_job = request.division or name not in PRESETS.names or sources[_MODE_KEY] != "default"
    if settings.mode == "subset" or not whole_job:
        return min(SUBSET_RANKS, settings.job_ranks)
    return settings.job_ranks


def _fit_ranks(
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
    """Fewer writes, or fewer kept, mean fewer reads, unless the user asked for the reads too."""
    kept = settings.policy.kept(settings.writes or settings.reads)
    if kept >= settings.reads:
        return {}
    if sources[_READS_KEY] == "user":
        fate, key = ("written", _WRITES_KEY) if kept == settings.writes else ("kept", _KEEP_KEY)
        raise InputError(
            f"{_READS_KEY}={settings.reads} reads more checkpoints than the {kept} "
            f"that are {fate}. Lower it, or raise {key}."
        )
    return {_READS_KEY: kept}


def _plan(spec: Spec, phases: Collection[str]) -> Plan:
    settings = spec.settings(CheckpointSettings)
    size_bytes, files = layout.checkpoint_bytes(spec), layout.checkpoint_files(spec)
    optimizer_bytes = layout.optimizer_bytes(spec)
    writes = settings.writes if "write" in phases else 0
    reads = settings.reads if "read" in phases else 0
    policy = settings.policy
    kept = policy.most_at_once(writes) or reads
    details = {
        "Parameters": f"{layout.parameter_count(settings):,}",
        "One checkpoint": f"{format_size(size_bytes)} ({size_bytes} bytes) in "
        + count_of(files, "file"),
        "Weights": format_size(size_bytes - optimizer_bytes),
        "Optimizer": format_size(optimizer_bytes),
        "Checkpoints": f"{count_of(writes, 'write')}, {count_of(reads, 'read')}",
        "Mode": f"{settings.mode}: {spec.ranks} of {count_of(settings.job_ranks, 'rank')}",
        "Sharding": f"tensor {settings.tensor} x pipeline {settings.pipeline} x "
        f"data {settings.data}, ZeRO {settings.zero_stage}",
    }
    memory_bytes = RANK_BASE_BYTES + settings.buffer_bytes + policy.memory_bytes
    if dcp := layout.dcp_layout(spec):
        details |= _dcp_details(settings, dcp)
        memory_bytes = max(limits.memory_bytes(spec, dcp, phase) for phase in phases or ["write"])
    if policy.kept(writes) < writes:
        details["Kept"] = f"the last {policy.keep}, which needs space for {kept}"
    if spec.scale < 1:
        details["At full size"] = format_size(
            layout.checkpoint_bytes(structs.replace(spec, scale=1.0))
        )
    return Plan(
        storage_bytes=kept * size_bytes,
        files=kept * files,
        memory_per_rank_bytes=memory_bytes,
        least_s=(max(writes - 1, 0) + max(reads - 1, 0)) * settings.pause_s * spec.scale,
        details=details,
    )


def _dcp_details(settings: CheckpointSettings, dcp: DcpLayout) -> dict[str, str]:
    stages, width = count_of(settings.pipeline, "pipeline stage"), settings.tensor * settings.data
    details = {
        "Sharding": f"DCP: {stages}, with each tensor split over {count_of(width, 'rank')}",
        "Shards": f"{dcp.shard_count():,} of {len(dcp.state.tensors):,} tensors, "
        f"the largest of {format_size(dcp.largest_shard_bytes())}",
        "Metadata": f"{format_size(dcp.metadata_bytes())}, which every loading rank reads",
    }
    if settings.load_ranks:
        details["Loaded by"] = count_of(settings.load_ranks, "rank")
    return details


def _none_of(phase: str, spec: Spec) -> str | None:
    key = f"checkpoint.num_checkpoints_{phase}"
    return f"{key} is 0" if spec.parameters.get(key) == 0 else None


def _write_needs(spec: Spec) -> dict[str, str]:
    settings = spec.settings(CheckpointSettings)
    if settings.layout == "dcp":
        return {RENAME: "DCP renames each checkpoint's metadata"} | settings.policy.needs
    why = "with checkpoint.write_streams above 1 a file is written out of order"
    return settings.policy.needs | ({RANDOM_WRITES: why} if settings.write_streams > 1 else {})


def _may_be_node_local(spec: Spec) -> bool:
    settings = spec.settings(CheckpointSettings)
    return not settings.read_from_other_host and settings.layout != "dcp"


WORKLOAD = define_workload(
    "checkpointing",
    origin=BUILT_IN,
    settings=CheckpointSettings,
    roles={departures.KEY: Role.INCIDENTAL},
    presets=PRESETS,
    phases={
        "write": Phase(
            ignores=(
                _READS_KEY,
                "checkpoint.read_streams",
                "checkpoint.verify",
                "checkpoint.load_ranks",
            ),
            skips=partial(_none_of, "write"),
            needs=_write_needs,
            sample="Checkpoint",
        ),
        "read": Phase(
            after="write",
            ignores=(
                _WRITES_KEY,
                _KEEP_KEY,
                "checkpoint.write_streams",
                "checkpoint.fsync",
                "checkpoint.async",
                "checkpoint.commit",
            ),
            skips=partial(_none_of, "read"),
            sample="Checkpoint",
            _runs_as=layout.as_loaded,
        ),
    },
    metrics=Path(__file__).with_name("benchmark.yaml"),
    rules=RULES,
    fit=_fit,
    plan=_plan,
    join=scoring.join,
    measure=scoring.measure,
    official=Official(
        summary=scoring.summary_keys,
        epoch_stats=scoring.epoch_stats,
        replaced={"reader.odirect": "--sb-direct"},
        emulates=False,
    ),
    own_folder=False,
    node_local=_may_be_node_local,
)
