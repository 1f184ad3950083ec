"""Which files each rank of a checkpoint writes, and their exact sizes."""

from collections.abc import Iterator
from fractions import Fraction

from msgspec import Struct
from msgspec.structs import replace

from storebench.inputs.settings import parameters_of
from storebench.results.spec import Spec
from storebench.units import shown
from storebench.workloads.checkpointing.dcp.files import UNFINISHED_METADATA, DcpLayout, layout_of
from storebench.workloads.checkpointing.dcp.tensors import stage_blocks
from storebench.workloads.checkpointing.settings import DATATYPE_BYTES, CheckpointSettings

SAVE_RANKS_KEY = "checkpoint.save_ranks"
"""Recorded, and never set: how many ranks wrote, in a run that reads on another number."""

_DEFINING = ("model.", "checkpoint.layout", "checkpoint.engine")


class CheckpointFile(Struct, frozen=True):
    name: str
    size_bytes: int


def step_folder(step: int) -> str:
    """The folder of one checkpoint; steps count from 1."""
    return f"global_epoch1_step{step}"


def step_folders(spec: Spec, count: int) -> list[str]:
    """Every folder that a write makes, in turn, a temporary one included."""
    policy = spec.settings(CheckpointSettings).policy
    folders = map(step_folder, range(1, count + 1))
    return list(dict.fromkeys(each for f in folders for each in (policy.written_in(f), f)))


def saving_ranks(spec: Spec) -> int:
    return int(spec.parameters.get(SAVE_RANKS_KEY, spec.ranks))


def as_loaded(spec: Spec) -> Spec:
    """The settings of the read, which `checkpoint.load_ranks` gives ranks of its own."""
    ranks = spec.parameters.get("checkpoint.load_ranks") or spec.ranks
    if ranks == spec.ranks:
        return spec
    parameters = spec.parameters | {SAVE_RANKS_KEY: spec.ranks}
    sources = spec.sources | {SAVE_RANKS_KEY: "derived"}
    return replace(spec, ranks=ranks, parameters=parameters, sources=sources)


def dcp_layout(spec: Spec) -> DcpLayout | None:
    """The files of a DCP checkpoint, or None if the layout is DeepSpeed's."""
    settings = spec.settings(CheckpointSettings)
    return layout_of(settings, saving_ranks(spec), spec.scale) if settings.layout == "dcp" else None


def rank_files(spec: Spec, rank: int) -> tuple[CheckpointFile, ...]:
    """The rank's files in write order, at the spec's scale. Under ZeRO 0 there may be none."""
    if dcp := dcp_layout(spec):
        return tuple(CheckpointFile(*file) for file in dcp.sizes(rank).items())
    return _files(spec.settings(CheckpointSettings), rank, spec.scale)


def file_names(spec: Spec) -> list[str]:
    """The names that all ranks' files have in one checkpoint, while it is written too."""
    if dcp := dcp_layout(spec):
        names = (name for rank in range(spec.ranks) for name in dcp.names(rank))
        return [*names, UNFINISHED_METADATA]
    settings = spec.settings(CheckpointSettings)
    return [file.name for rank in range(spec.ranks) for file in _files(settings, rank, 1)]


def checkpoint_bytes(spec: Spec) -> int:
    if dcp := dcp_layout(spec):
        return dcp.total_bytes()
    return sum(copies * file.size_bytes for copies, file in _census(spec))


def checkpoint_files(spec: Spec) -> int:
    if dcp := dcp_layout(spec):
        return dcp.file_count()
    return sum(copies for copies, _ in _census(spec))


def optimizer_bytes(spec: Spec) -> int:
    """The part of `checkpoint_bytes` that is not weights."""
    if dcp := dcp_layout(spec):
        return dcp.total_bytes() - dcp.archives_bytes("model.")
    return sum(n * file.size_bytes for n, file in _census(spec) if "_optim_" in file.name)


def layout_differences(written: Spec, wanted: Spec) -> list[str]:
    """The settings that define the data and differ between a write and a later read."""
    before, now = _defining(written), _defining(wanted)
    if written.ranks != wanted.ranks and wanted.sources.get("model.parallelism.data") != "user":
        del now["model.parallelism.data"]  # It follows from the ranks, which are named.
    return [
        f"{name}: written with {shown(before[name])}, now {shown(value)}"
        for name, value in now.items()
        if value != before[name]
    ]


def parameter_count(settings: CheckpointSettings) -> int:
    hidden = settings.hidden
    layer = 2 * hidden + sum(_matrices(settings))
    return 2 * settings.vocabulary * hidden + hidden + settings.layers * layer


def _defining(spec: Spec) -> dict[str, object]:
    values = parameters_of(spec.settings(CheckpointSettings))
    options = {"--sb-model": spec.model, "--sb-ranks": spec.ranks, "--sb-scale": spec.scale}
    return options | {key: value for key, value in values.items() if key.startswith(_DEFINING)}


def _census(spec: Spec) -> Iterator[tuple[int, CheckpointFile]]:
    """Each distinct file size with its number of copies, without visiting every rank.

    The ranks of one stage are alike, except that the first replica may write more than the rest.
    """
    settings = spec.settings(CheckpointSettings)
    replicas, extra = divmod(spec.ranks, settings.replica_ranks)
    for first in range(0, min(settings.replica_ranks, spec.ranks), settings.tensor):
        leading = min(settings.tensor, spec.ranks - first)
        total = replicas * settings.tensor + max(0, min(settings.tensor, extra - first))
        for copies, rank in ((leading, first), (total - leading, first + settings.replica_ranks)):
            yield from ((copies, file) for file in _files(settings, rank, spec.scale))


def _files(settings: CheckpointSettings, rank: int, scale: float) -> tuple[CheckpointFile, ...]:
    # Exact, so that 0.001 is a thousandth of any size.
    top, bottom = Fraction(str(scale)).as_integer_ratio()
    return tuple(
        CheckpointFile(f"{stem}_states.pt", max(1, size_bytes * top // bottom))
        for stem, size_bytes in _full_sizes(settings, rank)
    )


def _full_sizes(settings: CheckpointSettings, rank: int) -> Iterator[tuple[str, int]]:
    """Yield the stem of each file's name, as DeepSpeed gives it, and the file's size.

    Weights are in one file a rank, or one a layer under ZeRO 1 or 2 with a pipeline. Only the first
    replica writes them, except under ZeRO 3.
    """
    replica, index = divmod(rank, settings.replica_ranks)
    if settings.zero_stage == 0 and replica > 0:
        return
    shard = f"zero_pp_rank_{replica}_mp_rank_{index}"
    if settings.zero_stage == 3 or replica == 0:
        layers = _stage_layers(settings, index // settings.tensor)
        sizes = {layer: _layer_bytes(settings, layer) for layer in layers}
        if settings.zero_stage in (0, 3):
            yield f"{shard}_model", sum(sizes.values())
        elif settings.pipeline == 1:
            yield f"model_{index}_model", sum(sizes.values())
        else:
            yield from ((f"layer_{n}-model_{index}_model", size) for n, size in sizes.items())
    shards = settings.job_ranks if settings.zero_stage else settings.replica_ranks
    # Three states, each a share of the parameters and a small tensor of five hidden widths.
    elements = 3 * (parameter_count(settings) // shards + 5 * settings.hidden)
    yield f"{shard}_optim", elements * DATATYPE_BYTES[settings.optimizer_datatype]


def _stage_layers(settings: CheckpointSettings, stage: int) -> range:
    """Layer 0 is the embedding; the output head and the final norm follow the last block."""
    blocks = stage_blocks(settings, stage)
    start, stop = blocks.start + 1, blocks.stop + 1
    return range(start if stage else 0, stop + 2 if stage == settings.pipeline - 1 else stop)


def _layer_bytes(settings: CheckpointSettings, layer: int) -> int:
    shards = settings.data if settings.zero_stage == 3 else 1
    norm = settings.hidden // shards
    if layer in (0, settings.layers + 1):
        elements = settings.vocabulary * settings.hidden // (settings.tensor * shards)
    elif layer == settings.layers + 2:
        elements = norm
    else:
        elements = 2 * norm + sum(m // (settings.tensor * shards) for m in _matrices(settings))
    return elements * DATATYPE_BYTES[settings.model_datatype]


def _matrices(settings: CheckpointSettings) -> tuple[int, ...]:
    """A block's elements: query-key-value, attention output, gate and up, down."""
    hidden, ffn = settings.hidden, settings.ffn_hidden
    kv_width = hidden // settings.attention_heads * settings.kv_heads
    return hidden * (hidden + 2 * kv_width), hidden * hidden, 2 * hidden * ffn, hidden * ffn
