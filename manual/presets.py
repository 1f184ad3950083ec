"""The presets of checkpointing, ingestion, inference and the pipeline, and their limits."""

from collections.abc import Iterator, Sequence
from importlib.resources import files

import msgspec

from manual.tables import table
from storebench.inputs.settings import parameters_of, resolve_settings
from storebench.results.spec import OWN_EDITION, Spec
from storebench.rules.project import ProjectLimits
from storebench.units import format_size
from storebench.workloads.checkpointing.definition import SUBSET_RANKS
from storebench.workloads.checkpointing.layout import checkpoint_bytes, checkpoint_files
from storebench.workloads.checkpointing.settings import CheckpointSettings
from storebench.workloads.draft import Request
from storebench.workloads.inference.coldstart.layout import weights_of
from storebench.workloads.inference.coldstart.settings import shape_of
from storebench.workloads.inference.models import KV_KEY
from storebench.workloads.registry import built_in


def page() -> Iterator[str]:
    yield "# Presets and limits"
    yield (
        "`--sb-model` chooses a preset, and the first one of each suite is its default. Sizes are "
        "those at full scale. For a suite that follows storebench's own [rules](rules.md), this "
        "page also gives the limits that those rules name."
    )
    yield "## Checkpointing"
    sharding, subset = "Tensor x pipeline x data", f"Subset of {SUBSET_RANKS} ranks"
    names = built_in("checkpointing").presets.names
    subsets = [_full_size("checkpointing", name, SUBSET_RANKS) for name in names]
    subsets.sort(key=lambda spec: spec.settings(CheckpointSettings).job_ranks)
    yield table(
        ["Preset", sharding, "ZeRO stage", "Ranks", "One checkpoint", "Files", subset],
        map(_checkpointing, subsets),
    )
    yield "## Ingestion"
    yield _by_parameter("ingestion")
    yield from _limits("ingestion")
    yield "## Inference"
    yield table(
        ["Preset", "Weights", "Tensors", "KV bytes per token"],
        map(_inference, built_in("inference").presets.names),
    )
    yield "A preset without weights can only be served, so it skips the publish and the load."
    yield from _limits("inference")
    yield "## Pipeline"
    yield _by_parameter("pipeline")
    yield from _limits("pipeline")


def _full_size(suite: str, preset: str, ranks: int | None = None) -> Spec:
    return built_in(suite).resolve(Request(model=preset, scale=1.0, ranks=ranks))


def _checkpointing(subset: Spec) -> list[str]:
    preset, job = subset.model, subset.settings(CheckpointSettings)
    whole = _full_size("checkpointing", preset, job.job_ranks)
    return [
        f"`{preset}`",
        f"{job.tensor} x {job.pipeline} x {job.data}",
        str(job.zero_stage),
        f"{job.job_ranks:,}",
        format_size(checkpoint_bytes(whole)),
        f"{checkpoint_files(whole):,}",
        format_size(checkpoint_bytes(subset)),
    ]


def _inference(preset: str) -> list[str]:
    spec = _full_size("inference", preset)
    weights = weights_of(spec) if shape_of(spec) else None
    shown = [format_size(weights.size_bytes), f"{weights.tensors:,}"] if weights else ["-", "-"]
    return [f"`{preset}`", *shown, f"{spec.parameters[KV_KEY]:,}"]


def _by_parameter(suite: str) -> str:
    """A column for each preset, and a row for each parameter that the presets set."""
    presets, (kind,) = built_in(suite).presets, built_in(suite).structs
    layers = [presets.find(name).layer for name in presets.names]
    values = [parameters_of(resolve_settings(kind, [layer])) for layer in layers]
    return table(
        ["Parameter", *(f"`{name}`" for name in presets.names)],
        ([f"`{key}`", *(_shown(each[key]) for each in values)] for key in layers[0].entries),
    )


def _shown(value: object) -> str:
    return f"`{value}`" if isinstance(value, str) else f"{value:,}"


def _limits(suite: str) -> Iterator[str]:
    path = files(f"storebench.workloads.{suite}") / "limits" / f"{OWN_EDITION}.yaml"
    limits = msgspec.yaml.decode(path.read_bytes(), type=ProjectLimits)
    models, keys = _listed(limits.models, "or"), _listed(limits.closed_keys)
    yield f"CLOSED takes {models}, and may tune {keys}."
    if limits.fixed_keys:
        yield f"Not even OPEN may set {_listed(limits.fixed_keys, 'or')}."
    yield table(["Limit", "Value"], ([f"`{k}`", f"{v:,.10g}"] for k, v in limits.figures.items()))


def _listed(names: Sequence[str], word: str = "and") -> str:
    *others, last = (f"`{name}`" for name in names)
    return f"{', '.join(others)} {word} {last}" if others else last
