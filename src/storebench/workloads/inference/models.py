"""The presets, and the dimensions that a model's file gives."""

import re
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, field

from storebench.errors import InputError
from storebench.inputs.settings import Layer, resolve_settings
from storebench.workloads.inference.coldstart.settings import Dimensions
from storebench.workloads.presets import Model, Presets

KV_KEY = "model.kv_bytes_per_token"


class _Cache(Struct, frozen=True):
    per_token: Annotated[int, Meta(ge=1, le=1 << 26)] = field(name=KV_KEY)


def _preset_name(choice: str) -> str:
    """`Llama3.1_70B-Instruct` has the shapes of `llama3-70b`."""
    name = choice.replace("_", "-").removesuffix("-instruct")
    return re.sub(r"^llama-?(3(\.1)?)?-(?=\d+b$)", "llama3-", name)


PRESETS = Presets(Path(__file__).with_name("presets"), default="llama3-8b", spelling=_preset_name)


def dimensions_of(model: Model) -> tuple[Dimensions | None, int]:
    """The shape, unless the model can only be served, and the KV bytes per token."""
    source, entries = model.layer.source, model.layer.entries
    stated = entries.get(KV_KEY)
    shaping = {
        key: entry
        for key, entry in entries.items()
        if key != KV_KEY and key.partition(".")[0] not in ("load", "kv")
    }
    shape, per_token = None, 0
    if shaping or not stated:
        shape = resolve_settings(Dimensions, [Layer(source, shaping)], model.where)
        for key, parts, whole in (
            ("num_attention_heads", shape.attention_heads, shape.hidden),
            ("num_kv_heads", shape.kv_heads, shape.attention_heads),
        ):
            if whole % parts:
                where = entries[f"model.transformer.{key}"].where
                raise InputError(f"{where}: {key} must divide {whole}, and {parts} does not.")
        per_token = shape.kv_bytes_per_token
    if stated:
        per_token = resolve_settings(_Cache, [Layer(source, {KV_KEY: stated})]).per_token
    return shape, per_token
