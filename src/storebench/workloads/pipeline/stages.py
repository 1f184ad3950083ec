"""The settings of each stage, worked out by the stage's own workload."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from storebench.results.spec import EDITIONS, Spec
from storebench.workloads.checkpointing.definition import WORKLOAD as CHECKPOINTING
from storebench.workloads.draft import Request
from storebench.workloads.inference.definition import WORKLOAD as INFERENCE
from storebench.workloads.ingestion.definition import WORKLOAD as INGESTION
from storebench.workloads.ingestion.shards import training_parameters
from storebench.workloads.training.definition import WORKLOAD as TRAINING
from storebench.workloads.workload import Workload

ALONE = "alone"
SAVING = "saving"
"""Training, while checkpoints are written."""
INGESTING = "ingesting"
"""Serving, while data is ingested."""
TOGETHER = "together"

OWNERS = {
    **dict.fromkeys(("raw", "transform", "shards", "run"), INGESTION),
    "train": TRAINING,
    "reader": TRAINING,
    "checkpoint": CHECKPOINTING,
    "load": INFERENCE,
    "kv": INFERENCE,
}
"""The workload that takes a key, by the key's first word."""

# Without pauses, a checkpoint is being written for as long as training is measured against it.
_ALWAYS = {"checkpoint.time_between_checkpoints": "0", "checkpoint.num_checkpoints_write": "3"}
_TRIAL = {
    "run.repeats": "2",
    "checkpoint.num_checkpoints_write": "2",
    "kv.repeats": "1",
    "train.epochs": "2",
}
TRIAL_SHARE = 0.25
"""A stage's size here, as a share of its own suite's trial, since it runs several times."""


class Stages(Struct, frozen=True, kw_only=True):
    ingestion: Spec
    training: Spec
    checkpointing: Spec
    inference: Spec


def resolve_stages(request: Request, parameters: Mapping[str, object]) -> Stages:
    """`parameters` are the pipeline's; `request` gives the ranks, scale, hosts and storage."""
    texts = _ALWAYS | ({} if request.scale == 1 else _TRIAL)
    texts |= {key: str(value) for key, value in parameters.items()}

    def resolve(workload: Workload, model: str, scale: float | None, fixed: dict[str, str]) -> Spec:
        own = {k: v for k, v in texts.items() if OWNERS.get(k.partition(".")[0]) is workload}
        asked = replace(
            request,
            model=model,
            edition=EDITIONS[0],
            division=None,
            parameters=fixed | own,
        )
        scale = scale or round(workload.resolve(asked).scale * TRIAL_SHARE, 12)
        return workload.resolve(replace(asked, scale=scale))

    ingestion = resolve(INGESTION, texts["pipeline.ingested"], request.scale, {})
    model, fitted = training_parameters(ingestion)
    return Stages(
        ingestion=ingestion,
        training=resolve(TRAINING, model, 1.0, fitted),  # The shards have set its size already.
        checkpointing=resolve(CHECKPOINTING, texts["pipeline.checkpointed"], request.scale, {}),
        inference=resolve(INFERENCE, texts["pipeline.served"], request.scale, {}),
    )


def stages_of(spec: Spec) -> Stages:
    """The same stages as when the spec was resolved."""
    accelerator = spec.accelerator if spec.sources["accelerator"] == "user" else None
    return resolve_stages(Request.beside(spec, accelerator=accelerator), spec.parameters)
