"""Turn a request for the pipeline into the one spec that runs and is recorded."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import astuple, replace

from storebench.errors import InputError
from storebench.inputs.names import yaml_path
from storebench.inputs.settings import Layer, parameters_of, resolve_settings, text_layer
from storebench.inputs.yaml_file import Entry
from storebench.results.records import Host
from storebench.results.spec import OWN_EDITION, Source, Spec
from storebench.units import count_of
from storebench.workloads.checkpointing.settings import MAX_RANKS
from storebench.workloads.model_files import read_model_file, unknown_model
from storebench.workloads.options import check_options
from storebench.workloads.pipeline.stages import OWNERS, Stages, resolve_stages
from storebench.workloads.workload import Plan, Request, Workload

PRESETS = ("vision-8b", "text-70b")
DEFAULT_RANKS = 1
JOBS = 6
"""The stages that run together."""

_Llama = Literal["llama3-8b", "llama3-70b", "llama3-405b"]


class PipelineSettings(Struct, frozen=True, kw_only=True):
    ingested: Annotated[
        Literal["images", "text", "clicks"], Meta(description="The ingestion preset")
    ] = field(name="pipeline.ingested", default="images")
    checkpointed: Annotated[
        Literal[_Llama, "llama3-1t"], Meta(description="The checkpointing preset")
    ] = field(name="pipeline.checkpointed", default="llama3-8b")
    served: Annotated[_Llama, Meta(description="The inference preset")] = field(
        name="pipeline.served", default="llama3-8b"
    )


def _resolve(request: Request) -> Spec:
    check_options(request, MAX_RANKS, {})
    name, model = _model(PRESETS[0] if request.model is None else request.model)
    own: list[Layer] = []
    passed: dict[str, tuple[Source, Entry]] = {}
    for layer in (model, text_layer(request.parameters)):
        entries = {key.strip().lower(): entry for key, entry in layer.entries.items()}
        theirs = {k: e for k, e in entries.items() if "." in k and k.partition(".")[0] in OWNERS}
        passed |= {key: (layer.source, entry) for key, entry in theirs.items()}
        own.append(Layer(layer.source, {k: e for k, e in entries.items() if k not in theirs}))
    settings, sources = resolve_settings(PipelineSettings, own)
    parameters = parameters_of(settings) | {k: e.text or "" for k, (_, e) in passed.items()}
    ranks = request.ranks or DEFAULT_RANKS
    asked = replace(request, ranks=ranks, scale=request.scale or (request.division and 1.0) or None)
    try:
        stages = resolve_stages(asked, parameters)
    except InputError as error:
        places = {k: e.where for layer in own for k, e in layer.entries.items()}
        raise _placed(error, places | {k: e.where for k, (_, e) in passed.items()}) from None
    sizing = _sizing(stages)
    spec = request.spec(
        model=name,
        ranks=ranks,
        scale=float(asked.scale or min(stage.scale for stage in astuple(stages))),
        accelerator=stages.training.accelerator,
        parameters=parameters | sizing,
        sources=sources
        | {key: source for key, (source, _) in passed.items()}
        | dict.fromkeys(sizing, "derived"),
    )
    return replace(spec, edition=OWN_EDITION)


def stages_of(spec: Spec, hosts: tuple[Host, ...]) -> Stages:
    """The same stages as when the spec was resolved for these hosts."""
    request = Request(
        workload=spec.workload,
        accelerator=spec.accelerator if spec.sources["accelerator"] == "user" else None,
        ranks=spec.ranks,
        scale=spec.scale if spec.sources["scale"] == "user" or spec.division else None,
        system=spec.system,
        storage=spec.storage,
        results=spec.results,
        direct=spec.direct,
        hosts=hosts,
    )
    return resolve_stages(request, spec.parameters)


def _model(choice: str) -> tuple[str, Layer]:
    is_preset = choice.lower() in PRESETS
    if not (is_preset or yaml_path(choice)):
        raise unknown_model(choice, PRESETS)
    preset = Path(__file__).with_name("presets") / f"{choice.lower()}.yaml"
    name, entries = read_model_file(preset if is_preset else Path(choice))
    return name, Layer("preset" if is_preset else "file", entries)


def _placed(error: InputError, places: dict[str, str]) -> InputError:
    """A stage takes every key for an option, so put the file and line of the one it names."""
    message = str(error)
    key = max((key for key in places if key in message), key=len, default=None)
    if key is None:
        return error
    return InputError(f"{places[key]}: {message.removeprefix('--sb-param: ')}")


def _sizing(stages: Stages) -> dict[str, int]:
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
    return {
        "sizing.storage_bytes": sum(each.storage_bytes for each in stored),
        "sizing.files": sum(each.files for each in stored),
        "sizing.memory_per_rank_bytes": sum(each.memory_per_rank_bytes for each in running),
        "sizing.shard_bytes": train.storage_bytes,
    }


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


def _needs(spec: Spec, phase: str) -> dict[str, str]:
    """Every phase ingests and writes checkpoints."""
    stages = stages_of(spec, ())
    ingesting = OWNERS["raw"].needs(stages.ingestion, "pack")
    return ingesting | OWNERS["checkpoint"].needs(stages.checkpointing, "write")


PIPELINE = Workload(name="pipeline", resolve=_resolve, plan=_plan, needs=_needs)
