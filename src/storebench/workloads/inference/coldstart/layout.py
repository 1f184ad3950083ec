"""A Llama model's tensors, and how they lie in safetensors shards. Does no I/O."""

import json
from collections.abc import Iterator
from math import prod, sqrt

import msgspec
from msgspec import Struct

from storebench.errors import InputError
from storebench.results.spec import Spec
from storebench.workloads.inference.coldstart.settings import (
    VALUE_BYTES,
    Dimensions,
    LoadSettings,
    shape_of,
)

INDEX = "model.safetensors.index.json"
PAGE_BYTES = 4096
"""Headers are padded to a multiple of this, so that direct I/O finds the data aligned."""
LENGTH_BYTES = 8

Sizes = dict[str, tuple[int, ...]]


class Tensor(Struct, frozen=True):
    """An entry of a header. The offsets count from the header's end."""

    dtype: str
    shape: tuple[int, ...]
    data_offsets: tuple[int, int]


class Shard(Struct, frozen=True):
    name: str
    header: bytes
    """With its length before it and its padding after it."""
    size_bytes: int


class Weights(Struct, frozen=True):
    shards: tuple[Shard, ...]
    index: bytes
    tensors: int

    @property
    def size_bytes(self) -> int:
        return len(self.index) + sum(shard.size_bytes for shard in self.shards)


def weights_of(spec: Spec) -> Weights:
    if (shape := shape_of(spec)) is None:
        raise InputError(f"{spec.model} has no tensor shapes. Use a model such as llama3-8b.")
    tensors = _dimensions(shape, spec.scale)
    total_bytes = tensor_bytes(shape, spec.scale)
    limit_bytes = spec.settings(LoadSettings).shard_bytes * total_bytes // tensor_bytes(shape, 1)
    groups = list(_grouped(tensors, limit_bytes))
    names = [f"model-{n:05}-of-{len(groups):05}.safetensors" for n in range(1, len(groups) + 1)]
    places = {tensor: name for name, group in zip(names, groups, strict=True) for tensor in group}
    index = {"metadata": {"total_size": total_bytes}, "weight_map": places}
    return Weights(
        tuple(map(_shard, names, groups)), json.dumps(index, indent=2).encode(), len(tensors)
    )


def tensor_bytes(shape: Dimensions, scale: float) -> int:
    return VALUE_BYTES * sum(map(prod, _dimensions(shape, scale).values()))


def parse_header(header: bytes) -> dict[str, Tensor]:
    entries = msgspec.json.decode(header[LENGTH_BYTES:])
    entries.pop("__metadata__", None)
    return msgspec.convert(entries, dict[str, Tensor])


def slice_of(name: str, tensor: Tensor, part: int, parts: int, kv_heads: int) -> range | None:
    """The bytes that one of a replica's ranks reads; None where each reads the whole tensor.

    `o_proj` and `down_proj` are split by column, so a rank wants a few KiB of every row. Pages
    and read-ahead bring in the rest, and loaders cut the slice out in memory.
    """
    if len(tensor.shape) == 1 or name.endswith(("o_proj.weight", "down_proj.weight")):
        return None
    if parts > kv_heads and name.endswith(("k_proj.weight", "v_proj.weight")):
        part, parts = part * kv_heads // parts, kv_heads  # A head is copied, never cut.
    rows, row_bytes = tensor.shape[0], tensor.shape[1] * VALUE_BYTES
    start, end = (tensor.data_offsets[0] + rows * p // parts * row_bytes for p in (part, part + 1))
    return range(start, end)


def _dimensions(shape: Dimensions, scale: float) -> Sizes:
    """Both sides of a matrix shrink by the root of the scale."""
    vocabulary, hidden, ffn, head = (
        max(round(width * sqrt(scale)), 1)
        for width in (shape.vocabulary, shape.hidden, shape.ffn_hidden, shape.head_size)
    )
    queries, keys = shape.attention_heads * head, shape.kv_heads * head
    layer: Sizes = {
        "self_attn.q_proj": (queries, hidden),
        "self_attn.k_proj": (keys, hidden),
        "self_attn.v_proj": (keys, hidden),
        "self_attn.o_proj": (hidden, queries),
        "mlp.gate_proj": (ffn, hidden),
        "mlp.up_proj": (ffn, hidden),
        "mlp.down_proj": (hidden, ffn),
        "input_layernorm": (hidden,),
        "post_attention_layernorm": (hidden,),
    }
    return {
        "model.embed_tokens.weight": (vocabulary, hidden),
        **{
            f"model.layers.{number}.{name}.weight": sides
            for number in range(shape.layers)
            for name, sides in layer.items()
        },
        "model.norm.weight": (hidden,),
        "lm_head.weight": (vocabulary, hidden),
    }


def _grouped(tensors: Sizes, limit_bytes: int) -> Iterator[dict[str, Tensor]]:
    group: dict[str, Tensor] = {}
    offset = 0
    for name, sides in tensors.items():
        size_bytes = VALUE_BYTES * prod(sides)
        if group and offset + size_bytes > limit_bytes:
            yield group
            group, offset = {}, 0
        group[name] = Tensor("BF16", sides, (offset, offset + size_bytes))
        offset += size_bytes
    yield group


def _shard(name: str, tensors: dict[str, Tensor]) -> Shard:
    text = msgspec.json.encode({"__metadata__": {"format": "pt"}, **tensors})
    text += b" " * (-(LENGTH_BYTES + len(text)) % PAGE_BYTES)
    header = len(text).to_bytes(LENGTH_BYTES, "little") + text
    return Shard(name, header, len(header) + max(t.data_offsets[1] for t in tensors.values()))
