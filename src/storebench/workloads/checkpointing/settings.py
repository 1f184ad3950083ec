"""Every checkpointing parameter, under its dotted key."""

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
    """The number of transformer layers in the model."""
    model_datatype: Annotated[_Datatype, Role.DATA] = field(
        name="model.model_datatype", default="fp16"
    )
    """The number format of the weights, which decides their size."""
    optimizer_datatype: Annotated[_Datatype, Role.DATA] = field(
        name="model.optimizer_datatype", default="fp32"
    )
    """The number format of the optimizer's state, which holds three values for each weight."""
    vocabulary: Annotated[_Width, Role.DATA] = field(name="model.transformer.vocab_size")
    """The number of tokens in the model's vocabulary."""
    hidden: Annotated[_Width, Role.DATA] = field(name="model.transformer.hidden_size")
    """The width of the model's hidden state."""
    ffn_hidden: Annotated[_Width, Role.DATA] = field(name="model.transformer.ffn_hidden_size")
    """The width of the feed-forward network in each layer."""
    attention_heads: Annotated[_Width, Role.DATA] = field(
        name="model.transformer.num_attention_heads"
    )
    """The number of attention heads in each layer."""
    kv_heads: Annotated[_Width, Role.DATA] = field(name="model.transformer.num_kv_heads")
    """The number of key and value heads in each layer."""
    tensor: Annotated[_Degree, Role.DATA] = field(name="model.parallelism.tensor", default=1)
    """The number of ranks among which each layer is split."""
    pipeline: Annotated[_Degree, Role.DATA] = field(name="model.parallelism.pipeline", default=1)
    """The number of pipeline stages, each of which holds a run of consecutive layers."""
    data: Annotated[_Degree, Role.DATA] = field(name="model.parallelism.data", default=1)
    """The number of replicas (copies of the model) in the full job. The full job has tensor x
    pipeline x data ranks, and a larger `--sb-ranks` adds replicas."""
    zero_stage: Annotated[int, Meta(ge=0, le=3), Role.DATA] = field(
        name="model.parallelism.zero_stage", default=0
    )
    """What DeepSpeed's ZeRO splits among the replicas. Stages 1 and 2 split the optimizer's state,
    and stage 3 splits the weights too. At stage 0, only the first replica writes a checkpoint."""

    mode: Literal["default", "subset"] = field(name="checkpoint.mode", default="default")
    """`subset` runs only the first ranks of the full job, and `default` spreads a whole checkpoint
    over the ranks that run. If you leave it unset, a run with fewer ranks than the full job is a
    subset."""
    writes: Annotated[_Count, Role.REPEATS] = field(
        name="checkpoint.num_checkpoints_write", default=10
    )
    """How many checkpoints to write. With 0, the write phase is skipped."""
    reads: Annotated[_Count, Role.REPEATS] = field(
        name="checkpoint.num_checkpoints_read", default=10
    )
    """How many checkpoints to read, starting from the oldest. With 0, the read phase is skipped. If
    you leave it unset, it is lowered to the number that the write keeps."""
    pause_s: _Seconds = field(name="checkpoint.time_between_checkpoints", default=5.0)
    """The seconds of emulated training between two checkpoints. `--sb-scale` shrinks this time
    too."""
    fsync: bool = field(name="checkpoint.fsync", default=True)
    """Whether each file is synced before it is closed, as part of the timed write."""
    saves_async: bool = field(name="checkpoint.async", default=False)
    """Whether checkpoints are saved in the background. Each rank then stages its share in memory,
    and a thread writes it while emulated training goes on."""
    keep: Keep | None = field(name="checkpoint.keep", default=None)
    """How many checkpoints stay on the storage; null keeps them all. After each save, the oldest
    one beyond this number is deleted, so the run needs space for one more. Give a later `-k read`
    command the same value."""
    commit: Commit = field(name="checkpoint.commit", default="none")
    """With `rename`, the ranks write into a temporary folder, which rank 0 renames once all have
    finished (on node-local storage, the first rank of each host does). The parent folder is not
    synced. Storage that cannot rename a folder, such as an object store, is refused."""
    layout: Annotated[Literal["deepspeed", "dcp"], Role.DATA] = field(
        name="checkpoint.layout", default="deepspeed"
    )
    """Whose files and requests are reproduced: those of DeepSpeed, or those of PyTorch's
    `torch.distributed.checkpoint` (DCP)."""
    engine: Annotated[Literal["emulated", "torch"], Role.DATA] = field(
        name="checkpoint.engine", default="emulated"
    )
    """What saves and loads in the `dcp` layout: storebench's emulation, or PyTorch itself. PyTorch
    holds real tensors in memory (a second copy with `checkpoint.async`), and a run that a host
    cannot hold is refused."""
    load_ranks: _Degree | None = field(name="checkpoint.load_ranks", default=None)
    """How many ranks read in the `dcp` layout; null means as many as wrote. `--sb-ranks` stays the
    number that wrote, in a later `-k read` command too. A job of P pipeline stages is loaded on M
    ranks as gcd(P, M) stages."""
    write_streams: _Streams = field(name="checkpoint.write_streams", default=1)
    """How many threads in each rank write one file together. In the `dcp` layout, each thread
    writes a file of its own."""
    read_streams: _Streams = field(name="checkpoint.read_streams", default=4)
    """How many threads in each rank read one file together. The `dcp` layout always reads on one
    thread."""
    request_bytes: Annotated[int, Meta(ge=4096, le=GIB, multiple_of=4096)] = field(
        name="checkpoint.request_bytes", default=DEFAULT_REQUEST_BYTES
    )
    """The size of one read or write. Each stream has a buffer of this size, and a rank's buffers
    may not exceed 4 GiB together."""
    verify: Literal["all", "sample", "none"] = field(name="checkpoint.verify", default="all")
    """How much of the data is checked as it is read. `sample` checks one part in 16, which saves
    the client's CPU time."""
    read_from_other_host: bool = field(name="checkpoint.read_from_other_host", default=False)
    """Whether each file is read on another host than the one that wrote it, as after a host has
    failed. It needs two hosts or more."""

    accelerator_memory_gb: MemoryGb | None = field(name="accelerator.memory_gb", default=None)
    """The memory of one accelerator, which `--sb-accelerator` sets. No accelerator is used, but a
    rule checks that the job's accelerators could hold the checkpoint."""
    multi_host: Annotated[bool | None, Role.INCIDENTAL] = field(
        name="system.multi_host", default=None
    )
    """Declares, for a submission, whether several hosts can use the storage."""
    simultaneous_write: Annotated[bool | None, Role.INCIDENTAL] = field(
        name="system.simultaneous_write", default=None
    )
    """Declares, for a submission, whether several hosts can write at the same time."""
    simultaneous_read: Annotated[bool | None, Role.INCIDENTAL] = field(
        name="system.simultaneous_read", default=None
    )
    """Declares, for a submission, whether several hosts can read at the same time."""
    remap_time_s: Annotated[_Seconds | None, Role.INCIDENTAL] = field(
        name="system.remap_time_in_seconds", default=None
    )
    """Declares, for a submission, how many seconds pass after a write until another host can read
    the checkpoint."""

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
