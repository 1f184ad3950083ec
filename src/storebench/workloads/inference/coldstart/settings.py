"""The model's dimensions and every `load.*` parameter."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from storebench.results.spec import Role, Spec
from storebench.storage.backend import DEFAULT_REQUEST_BYTES
from storebench.units import GIB

VALUE_BYTES = 2
"""Weights and cached keys and values are 16-bit."""

_Width = Annotated[int, Meta(ge=1, le=1_000_000)]


class Dimensions(Struct, frozen=True, kw_only=True):
    layers: Annotated[int, Meta(ge=1, le=1000)] = field(name="model.num_layers")
    vocabulary: _Width = field(name="model.transformer.vocab_size")
    hidden: _Width = field(name="model.transformer.hidden_size")
    ffn_hidden: _Width = field(name="model.transformer.ffn_hidden_size")
    attention_heads: _Width = field(name="model.transformer.num_attention_heads")
    kv_heads: _Width = field(name="model.transformer.num_kv_heads")

    @property
    def head_size(self) -> int:
        return self.hidden // self.attention_heads

    @property
    def kv_bytes_per_token(self) -> int:
        return self.layers * self.kv_heads * self.head_size * 2 * VALUE_BYTES


class LoadSettings(Struct, frozen=True, kw_only=True):
    pattern: Literal["lazy", "whole", "split"] = field(name="load.pattern", default="lazy")
    """What each rank reads. `lazy` reads every tensor in turn, with no request that spans two
    tensors; `whole` reads each file from start to end; and `split` reads the rank's own slice of
    each tensor. With `load.access=mmap`, the default is `split`."""
    access: Literal["read", "mmap"] = field(name="load.access", default="read")
    """`read` makes read calls, and `mmap` maps the files as the safetensors library does for
    PyTorch. Mapping needs a mounted folder, and cannot be combined with `--sb-direct`."""
    tensor_parallel: Annotated[int, Meta(ge=1, le=1024)] = field(
        name="load.tensor_parallel", default=1
    )
    """How many ranks hold one replica of the model between them. With the pattern `split`, the
    default is the largest of 8, 4, 2 and 1 that divides the number of ranks."""
    repeats: Annotated[int, Meta(ge=1, le=1000), Role.REPEATS] = field(
        name="load.repeats", default=3
    )
    """How many cold starts are timed."""
    streams: Annotated[int, Meta(ge=1, le=256)] = field(name="load.streams", default=4)
    """How many threads in each rank read one tensor or file together. With `load.access=mmap`, the
    default is 1."""
    request_bytes: Annotated[int, Meta(ge=4096, le=GIB, multiple_of=4096)] = field(
        name="load.request_bytes", default=DEFAULT_REQUEST_BYTES
    )
    """The size of one read or write. With `load.access=mmap`, it is how much of a mapping is
    touched and timed at once."""
    shard_bytes: Annotated[int, Meta(ge=4096, le=1024 * GIB), Role.DATA] = field(
        name="load.shard_bytes", default=5_000_000_000
    )
    """The most tensor data in one safetensors file, at full size. A larger tensor gets a file of
    its own. Give a later `-k load` command the same value, and the same `--sb-scale`."""
    fsync: bool = field(name="load.fsync", default=True)
    """Whether each file of the model is synced before it is closed, as part of the timed
    publish."""


def shape_of(spec: Spec) -> Dimensions | None:
    return spec.settings(Dimensions) if "model.num_layers" in spec.parameters else None
