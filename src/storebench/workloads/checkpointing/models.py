"""The presets, and what a user's model file has to do with them."""

import re
from functools import cache, partial
from pathlib import Path
from typing import Any

from storebench.errors import InputError
from storebench.inputs.settings import Layer, parameters_of, resolve_settings
from storebench.workloads.checkpointing.settings import CheckpointSettings
from storebench.workloads.dlio_keys import Departures, Ignored, add_defaults, set_aside
from storebench.workloads.presets import Model, Presets, read_model_file

DATA_KEY = "model.parallelism.data"

_SPELLINGS = {
    "model": "model.name",
    "checkpoint.num_layers": "model.num_layers",
    "checkpoint.tensor_parallelism": "model.parallelism.tensor",
    "checkpoint.pipeline_parallelism": "model.parallelism.pipeline",
    "checkpoint.model_datatype": "model.model_datatype",
    "checkpoint.optimizer_datatype": "model.optimizer_datatype",
    "checkpoint.num_checkpoints": "checkpoint.num_checkpoints_write",
}
_OWN_SIZES = r"(model|checkpoint)\.(model_size(_bytes)?|optimization_groups|layer_parameters)"
_IGNORED = (
    Ignored(_OWN_SIZES, "the transformer's sizes decide what a checkpoint holds", (0,)),
    Ignored(r"checkpoint\.type", "every rank saves its share", ("all_ranks",)),
    Ignored(
        r"checkpoint\.recovery_rank_shift",
        "checkpoint.read_from_other_host decides who reads",
        (False,),
    ),
    Ignored(r"checkpoint\.recovery_after_steps", "the reads follow all the writes", (-1,)),
    Ignored(r"workflow\.train", "no dataset is read between checkpoints", (False,)),
    Ignored(
        r"(framework|workflow|dataset|(data_)?reader|train|metric)(\..*)?"
        r"|checkpoint\.(checkpoint_after_epoch|(epochs|steps)_between_checkpoints)"
    ),
)
_DLIO_HEADS = {"model.transformer.num_attention_heads": 32, "model.transformer.num_kv_heads": 8}


PRESETS = Presets(
    Path(__file__).with_name("presets"),
    default="llama3-8b",
    spelling=lambda name: re.sub(r"^llama[-_ ]?3?", "llama3", name),
    read=partial(read_model_file, spelling=lambda key: _SPELLINGS.get(key, key)),
)


@cache
def preset_settings(model: str) -> CheckpointSettings | None:
    name = PRESETS.named(model)
    return resolve_settings(CheckpointSettings, [PRESETS.find(name).layer]) if name else None


def name_and_layers(model: Model) -> tuple[str, list[Layer], Departures]:
    """The rules trust a preset's name, so a file keeps one only if it is that model."""
    _require_transformer(model)
    entries, departures = set_aside(model.layer.entries, _IGNORED)
    if workflow := model.layer.entries.get("workflow.checkpoint"):  # The file is DLIO's.
        departures |= add_defaults(entries, _DLIO_HEADS, workflow.where)
    layer = Layer(model.layer.source, entries)
    own = parameters_of(resolve_settings(CheckpointSettings, [layer], model.where))
    if model.mimics and (preset := preset_settings(model.mimics)):
        if model_shape(own) == model_shape(parameters_of(preset)):
            return model.mimics, [PRESETS.find(model.mimics).layer, layer], departures
        return f"custom-{model.name}", [layer], departures
    return model.name, [layer], departures


def _require_transformer(model: Model) -> None:
    entries = model.layer.entries
    sized_by = next((key for key in entries if re.fullmatch(_OWN_SIZES, key)), None)
    if sized_by and not any(key.startswith("model.transformer.") for key in entries):
        raise InputError(
            f"{entries[sized_by].where}: This suite cannot size a checkpoint by {sized_by}, only "
            "by a transformer's shape. Add vocab_size, hidden_size and ffn_hidden_size under "
            "model.transformer."
        )


def model_shape(parameters: dict[str, Any]) -> dict[str, Any]:
    """The `model.*` values that make a model what it is. The rank count decides the rest."""
    return {k: v for k, v in parameters.items() if k.startswith("model.") and k != DATA_KEY}
