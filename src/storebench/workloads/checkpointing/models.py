"""The presets, and what a user's model file has to do with them."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from storebench.inputs.settings import Layer, parameters_of, resolve_settings
from storebench.inputs.yaml_file import Entry
from storebench.workloads.checkpointing.settings import CheckpointSettings
from storebench.workloads.presets import Model, Presets, read_model_file

DATA_KEY = "model.parallelism.data"

# The official tool's keys and sections that change nothing in what a checkpoint holds.
_PASSED_OVER = re.compile(
    r"(framework|workflow|output|profiling|storage|dataset|reader|train|evaluation|metric|hydra)"
    r"(\..*)?|model\.type|checkpoint\.(checkpoint_folder|checkpoint_after_epoch"
    r"|epochs_between_checkpoints|steps_between_checkpoints)"
)


def _read(path: Path) -> tuple[str, dict[str, Entry]]:
    name, entries = read_model_file(path)
    return name, {key: entry for key, entry in entries.items() if not _PASSED_OVER.fullmatch(key)}


PRESETS = Presets(
    Path(__file__).with_name("presets"),
    default="llama3-8b",
    spelling=lambda name: re.sub(r"^llama[-_ ]?3?", "llama3", name),
    read=_read,
)


@cache
def preset_settings(model: str) -> CheckpointSettings | None:
    name = PRESETS.named(model)
    return resolve_settings(CheckpointSettings, [PRESETS.find(name).layer]) if name else None


def name_and_layers(model: Model) -> tuple[str, list[Layer]]:
    """The rules trust a preset's name, so a file keeps one only if it is that model."""
    own = parameters_of(resolve_settings(CheckpointSettings, [model.layer], model.where))
    if model.mimics and (preset := preset_settings(model.mimics)):
        if model_shape(own) == model_shape(parameters_of(preset)):
            return model.mimics, [PRESETS.find(model.mimics).layer, model.layer]
        return f"custom-{model.name}", [model.layer]
    return model.name, [model.layer]


def model_shape(parameters: dict[str, Any]) -> dict[str, Any]:
    """The `model.*` values that make a model what it is. The rank count decides the rest."""
    return {k: v for k, v in parameters.items() if k.startswith("model.") and k != DATA_KEY}
