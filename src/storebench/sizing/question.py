"""What the user asks of `storebench size`, and the model's settings at full size."""

import re

from msgspec import Struct

from storebench.errors import InputError, unknown
from storebench.inputs.names import yaml_path
from storebench.results.spec import Spec
from storebench.workloads.checkpointing.definition import WORKLOAD as CHECKPOINTING
from storebench.workloads.draft import Request
from storebench.workloads.presets import read_model_file
from storebench.workloads.training.definition import WORKLOAD as TRAINING
from storebench.workloads.workload import Workload

MAX_ACCELERATORS = 10**7


class Question(Struct, frozen=True, kw_only=True):
    """None leaves the choice to the sizing, which then says what it chose."""

    model: str
    accelerator: str | None = None
    accelerators: int | None = None
    parameters: dict[str, str] = {}
    accelerators_per_host: int | None = None
    client_memory_bytes: int | None = None
    dataset_bytes: int | None = None
    checkpoints_kept: int | None = None
    headroom: float = 0.0
    """Spare capacity, as a share of what is stored."""
    mtbf_s: float | None = None
    restart_s: float | None = None
    save_s: float | None = None
    interval_s: float | None = None
    goodput: float | None = None
    system: str | None = None
    """This and the storage narrow the choice among results."""
    storage: str | None = None


def spec_of(question: Question) -> Spec:
    """Resolved with no hosts and few ranks, so that the answer is the same on any machine."""
    try:
        workload = _workload(question.model)
        return workload.resolve(
            Request(
                model=question.model,
                accelerator=question.accelerator,
                ranks=1 if workload is TRAINING else None,
                scale=1.0,
                parameters=question.parameters,
            )
        )
    except InputError as error:
        # The resolver names pytest's options.
        raise InputError(re.sub(r"--sb-(?=model|accelerator|param)", "--", str(error))) from None


def _workload(model: str) -> Workload:
    for workload in (TRAINING, CHECKPOINTING):
        if workload.presets.named(model):
            return workload
    if path := yaml_path(model):
        shape = {key for key in CHECKPOINTING.roles if key.startswith("model.")}
        return CHECKPOINTING if shape & read_model_file(path)[1].keys() else TRAINING
    names = (*TRAINING.presets.names, *CHECKPOINTING.presets.names)
    error = unknown("training or checkpointing model", model, names, "--model")
    raise InputError(f"{error} Or give the path of a .yaml file.")
