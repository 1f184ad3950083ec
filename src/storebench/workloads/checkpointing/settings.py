"""Every parameter, under its dotted key. docs/checkpointing.md says what each means."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from storebench.results.spec import Role
from storebench.storage.backend import DEFAULT_REQUEST_BYTES
from storebench.units import GIB
from storebench.workloads.accelerators import MemoryGb
from storebench.workloads.draft import MAX_RANKS
from storebench.workloads.saves.policy import Commit, Keep, SavePolicy

DATATYPE_BYTES = {"fp64": 8, "fp32": 4, "fp16": 2, "bf16": 2, "fp8": 1, "int8": 1, "uint8": 1}

_Datatype = Literal["fp64", "fp32", "fp16", "bf16", "fp8", "int8", "uint8"]
_Width = Annotated[int, Meta(ge=1, le=10_000_000)]
_Degree = Annotated[int, Meta(ge=1, le=MAX_RANKS)]
_Count = Annotated[int, Meta(ge=0, le=10_000)]
_Streams = Annotated[int, Meta(ge=1, le=256)]
_Seconds = Annotated[float, Meta(ge=0, le=86_400)]


class CheckpointSettings(Struct, frozen=True, kw_only=True):
    layers: Annotated[int, Meta(ge=1, le=10_000), Role.SIZE] = field(name="model.num_layers")
    model_datatype: Annotated[_Datatype, Role.DATA] = field(
        name="model.model_datatype", default="fp16"
    )
    optimizer_datatype: Annotated[_Datatype, Role.DATA] = field(
        name="model.optimizer_datatype", default="fp32"
    )
    vocabulary: Annotated[_Width, Role.DATA] = field(name="model.transformer.vocab_size")
    hidden: Annotated[_Width, Role.DATA] = field(name="model.transformer.hidden_size")
    ffn_hidden: Annotated[_Width, Role.DATA] = field(name="model.transformer.ffn_hidden_size")
    attention_heads: Annotated[_Width, Role.DATA] = field(
        name="model.transformer.num_attention_heads"
    )
    kv_heads: Annotated[_Width, Role.DATA] = field(name="model.transformer.num_kv_heads")
    tensor: Annotated[_Degree, Role.DATA] = field(name="model.parallelism.tensor", default=1)
    pipeline: Annotated[_Degree, Role.DATA] = field(name="model.parallelism.pipeline", default=1)
    data: Annotated[_Degree, Role.DATA] = field(name="model.parallelism.data", default=1)
    zero_stage: Annotated[int, Meta(ge=0, le=3), Role.DATA] = field(
        name="model.parallelism.zero_stage", default=0
    )

    mode: Literal["default", "subset"] = field(name="checkpoint.mode", default="default")
    writes: Annotated[_Count, Role.REPEATS] = field(
        name="checkpoint.num_checkpoints_write", default=10
    )
    reads: Annotated[_Count, Role.REPEATS] = field(
        name="checkpoint.num_checkpoints_read", default=10
    )
    pause_s: _Seconds = field(name="checkpoint.time_between_checkpoints", default=5.0)
    fsync: bool = field(name="checkpoint.fsync", default=True)
    saves_async: bool = field(name="checkpoint.async", default=False)
    keep: Keep | None = field(name="checkpoint.keep", default=None)
    commit: Commit = field(name="checkpoint.commit", default="none")
    layout: Annotated[Literal["deepspeed", "dcp"], Role.DATA] = field(
        name="checkpoint.layout", default="deepspeed"
    )
    engine: Annotated[Literal["emulated", "torch"], Role.DATA] = field(
        name="checkpoint.engine", default="emulated"
    )
    load_ranks: _Degree | None = field(name="checkpoint.load_ranks", default=None)
    write_streams: _Streams = field(name="checkpoint.write_streams", default=1)
    read_streams: _Streams = field(name="checkpoint.read_streams", default=4)
    request_bytes: Annotated[int, Meta(ge=4096, le=GIB, multiple_of=4096)] = field(
        name="checkpoint.request_bytes", default=DEFAULT_REQUEST_BYTES
    )
    verify: Literal["all", "sample", "none"] = field(name="checkpoint.verify", default="all")
    read_from_other_host: bool = field(name="checkpoint.read_from_other_host", default=False)

    accelerator_memory_gb: MemoryGb | None = field(name="accelerator.memory_gb", default=None)
    multi_host: Annotated[bool | None, Role.INCIDENTAL] = field(
        name="system.multi_host", default=None
    )
    simultaneous_write: Annotated[bool | None, Role.INCIDENTAL] = field(
        name="system.simultaneous_write", default=None
    )
    simultaneous_read: Annotated[bool | None, Role.INCIDENTAL] = field(
        name="system.simultaneous_read", default=None
    )
    remap_time_s: Annotated[_Seconds | None, Role.INCIDENTAL] = field(
        name="system.remap_time_in_seconds", default=None
    )

    @property
    def replica_ranks(self) -> int:
        """The ranks that hold one copy of the model."""
        return self.tensor * self.pipeline

    @property
    def job_ranks(self) -> int:
        """The ranks of the full job, of which a subset runs only the first."""
        return self.replica_ranks * self.data

    @property
    def policy(self) -> SavePolicy:
        return SavePolicy(is_async=self.saves_async, keep=self.keep, commit=self.commit)

    @property
    def buffer_bytes(self) -> int:
        """One request for each stream of the wider phase."""
        return max(self.write_streams, self.read_streams) * self.request_bytes
