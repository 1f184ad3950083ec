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


class TensorSlice(Struct, frozen=True):
    """Equal pieces of a file. Rows of a tensor make one piece, and columns make one in each row."""

    start: int
    piece_bytes: int
    pieces: int = 1
    stride_bytes: int = 0
    """From one piece's start to the next one's; 0 unless columns were cut."""

    @property
    def size_bytes(self) -> int:
        return self.piece_bytes * self.pieces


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


def is_replicated(tensor: Tensor) -> bool:
    """Every rank of a replica holds the norms whole."""
    return len(tensor.shape) == 1


def is_kv(name: str) -> bool:
    return name.endswith(("k_proj.weight", "v_proj.weight"))


def kv_part(part: int, parts: int, kv_heads: int) -> tuple[int, int]:
    """`part` and `parts` for keys and values. Ranks share a KV head, which is never split."""
    return (part * kv_heads // parts, kv_heads) if parts > kv_heads else (part, parts)


def slice_of(name: str, tensor: Tensor, part: int, parts: int, kv_heads: int) -> TensorSlice:
    """What one of a replica's ranks keeps of a tensor, counted from the header's end."""
    start, end = tensor.data_offsets
    if parts == 1 or is_replicated(tensor):
        return TensorSlice(start, end - start)
    if is_kv(name):
        part, parts = kv_part(part, parts, kv_heads)
    rows, columns = tensor.shape
    row_bytes = columns * VALUE_BYTES
    if name.endswith(("o_proj.weight", "down_proj.weight")):
        left, right = (columns * p // parts * VALUE_BYTES for p in (part, part + 1))
        return TensorSlice(start + left, right - left, rows, row_bytes)
    top, bottom = (rows * p // parts * row_bytes for p in (part, part + 1))
    return TensorSlice(start + top, bottom - top)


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
