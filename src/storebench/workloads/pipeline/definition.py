"""The pipeline: every stage of machine learning on one storage, alone and in competition."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import astuple, replace

from storebench.errors import InputError
from storebench.inputs.settings import Layer
from storebench.results.spec import BUILT_IN, OWN_EDITION, Role, Spec
from storebench.units import count_of
from storebench.workloads.draft import Draft
from storebench.workloads.hooks import Phase, Plan
from storebench.workloads.join import join_phases
from storebench.workloads.pipeline import scoring
from storebench.workloads.pipeline.rules import RULES
from storebench.workloads.pipeline.stages import OWNERS, Stages, resolve_stages, stages_of
from storebench.workloads.presets import Presets
from storebench.workloads.workload import define_workload

JOBS = 6
"""The stages that run together."""

SIZING_KEYS = tuple(
    f"sizing.{name}" for name in ("storage_bytes", "files", "memory_per_rank_bytes", "shard_bytes")
)

_REWRITES = "it writes the same checkpoints over and over"
_FIXED = {
    "checkpoint.read_from_other_host": (False, "each rank restores its own files"),
    "checkpoint.layout": ("deepspeed", "each rank restores its own files"),
    "checkpoint.keep": (None, _REWRITES),
    "checkpoint.commit": ("none", _REWRITES),
}

_Llama = Literal["llama3-8b", "llama3-70b", "llama3-405b"]


class PipelineSettings(Struct, frozen=True, kw_only=True):
    ingested: Literal["images", "text", "clicks"] = field(
        name="pipeline.ingested", default="images"
    )
    """The ingestion preset whose files are landed, packed and trained on."""
    checkpointed: Literal[_Llama, "llama3-1t"] = field(
        name="pipeline.checkpointed", default="llama3-8b"
    )
    """The checkpointing preset that is saved and restored. With fewer ranks than its full job, only
    the first ranks' files are written."""
    served: _Llama = field(name="pipeline.served", default="llama3-8b")
    """The inference preset that is published, loaded and served."""


def _fit(draft: Draft) -> None:
    places: dict[str, str] = {}
    for number, layer in enumerate(draft.layers):
        entries = {key.strip().lower(): entry for key, entry in layer.entries.items()}
        theirs = {k: e for k, e in entries.items() if "." in k and k.partition(".")[0] in OWNERS}
        for key, entry in entries.items():
            if key.startswith(("dataset.", "model.")) and key != "model.name":
                raise InputError(
                    f"{entry.where}: The pipeline takes no {key[:200]}, as its stages' presets "
                    f"decide that. Use a key under pipeline, {', '.join(OWNERS)}."
                )
        draft.layers[number] = Layer(
            layer.source, {k: e for k, e in entries.items() if k not in theirs}
        )
        draft.record({key: entry.text or "" for key, entry in theirs.items()}, layer.source)
        places |= {key: entry.where for key, entry in theirs.items()}
    asked = replace(draft.request, ranks=draft.ranks, scale=draft.scale, places=places)
    stages = resolve_stages(asked, draft.spec.parameters)
    for key, (usual, why) in _FIXED.items():
        if stages.checkpointing.parameters[key] != usual:
            raise InputError(
                f"The pipeline takes no {key}, as {why}. "
                "Leave it out, or run the checkpointing suite."
            )
    if stages.training.direct:  # reader.odirect is the same as --sb-direct.
        draft.request = replace(draft.request, direct=True, given=asked.given | {"direct"})
    draft.scale = draft.scale or min(stage.scale for stage in astuple(stages))
    draft.accelerator = stages.training.accelerator
    draft.record(dict(zip(SIZING_KEYS, _sizing(stages), strict=True)))


def _sizing(stages: Stages) -> tuple[int, ...]:
    def plan(word: str, spec: Spec, *phases: str) -> Plan:
        planner = OWNERS[word].plan
        assert planner is not None
        return planner(spec, phases)

    ingest = plan("raw", stages.ingestion, "land", "pack")
    train = plan("train", stages.training, "train")
    save = plan("checkpoint", stages.checkpointing, "write", "read")
    infer = plan("load", stages.inference, "publish", "load", "serve")
    # Ingestion and checkpoints keep one copy to be read, and write another.
    stored = (ingest, ingest, save, save, infer)
    running = (ingest, train, save, save, infer, infer)
    return (
        sum(each.storage_bytes for each in stored),
        sum(each.files for each in stored),
        sum(each.memory_per_rank_bytes for each in running),
        train.storage_bytes,
    )


def _plan(spec: Spec, phases: Collection[str]) -> Plan:
    """Each phase runs every stage, so the selection changes little."""
    values = spec.parameters
    return Plan(
        storage_bytes=values["sizing.storage_bytes"],
        files=values["sizing.files"],
        memory_per_rank_bytes=values["sizing.memory_per_rank_bytes"],
        details={
            "Ingested": values["pipeline.ingested"],
            "Checkpointed": values["pipeline.checkpointed"],
            "Served": values["pipeline.served"],
            "Jobs": f"up to {JOBS} at once, of {count_of(spec.ranks, 'rank')} each",
        },
    )


def _needs(spec: Spec) -> dict[str, str]:
    """Every phase ingests and writes checkpoints."""
    stages = stages_of(spec)
    pack, write = OWNERS["raw"].phase("pack"), OWNERS["checkpoint"].phase("write")
    return {**pack.needs(stages.ingestion), **write.needs(stages.checkpointing)}


PHASES = {"sequence": Phase(needs=_needs), "together": Phase(after="sequence", needs=_needs)}

WORKLOAD = define_workload(
    "pipeline",
    origin=BUILT_IN,
    edition=OWN_EDITION,
    settings=PipelineSettings,
    roles={
        k: r for word, w in OWNERS.items() for k, r in w.roles.items() if k.startswith(f"{word}.")
    }
    | dict.fromkeys(SIZING_KEYS, Role.INCIDENTAL),
    presets=Presets(Path(__file__).with_name("presets"), default="vision-8b"),
    ranks=1,
    phases=PHASES,
    metrics=Path(__file__).with_name("benchmark.yaml"),
    rules=RULES,
    fit=_fit,
    plan=_plan,
    join=lambda runs: join_phases(map(scoring.as_scored, runs), PHASES),
    measure=scoring.measure,
    own_folder=False,
)
