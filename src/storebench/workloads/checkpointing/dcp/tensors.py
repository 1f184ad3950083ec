"""The tensors of a training job's state, and the rows of each that a rank holds.

Each weight has three optimizer tensors and a step counter. Every tensor is split by rows over the
tensor x data ranks of its pipeline stage, whatever the ZeRO stage.
"""

from collections import Counter
from collections.abc import Iterator
from math import gcd, prod

from msgspec import Struct

from storebench.workloads.checkpointing.settings import DATATYPE_BYTES, CheckpointSettings

OPTIMIZER_STATES = ("master", "exp_avg", "exp_avg_sq")

_LEAST_SHARD_ELEMENTS = 32
"""A trial's shard keeps enough payload to show whose file it is in."""


class StateTensor(Struct, frozen=True):
    """A tensor that is split by rows. One with no axes is whole on each rank of its stage."""

    name: str
    shape: tuple[int, ...]
    datatype: str
    stage: int

    @property
    def rows(self) -> int:
        return self.shape[0] if self.shape else 1

    @property
    def row_bytes(self) -> int:
        return prod(self.shape[1:]) * DATATYPE_BYTES[self.datatype]

    def rows_of(self, rank: int, holders: range) -> range:
        """As `torch.chunk` deals them: the last ranks may get fewer, or none."""
        if not self.shape:
            return range(1)
        each, place = self.rows_each(holders), rank - holders.start
        return range(min(place * each, self.rows), min((place + 1) * each, self.rows))

    def rows_each(self, holders: range) -> int:
        return -(-self.rows // len(holders))

    def holders_of(self, rows: range, holders: range) -> range:
        """The ranks among `holders` whose rows overlap `rows`."""
        if not (self.shape and rows):
            return holders if rows else range(0)
        each = self.rows_each(holders)
        return holders[rows.start // each : (rows.stop - 1) // each + 1]


class State(Struct, frozen=True):
    """What the ranks that save hold between them. Under a subset that is a part of the model."""

    tensors: tuple[StateTensor, ...]
    savers: tuple[range, ...]
    """The ranks of each pipeline stage."""

    @property
    def ranks(self) -> int:
        return self.savers[-1].stop

    def holders(self, ranks: int) -> tuple[range, ...]:
        """Each stage's ranks in a job of this size. It keeps as many stages as divide it."""
        if ranks == self.ranks:
            return self.savers
        groups = gcd(len(self.savers), ranks)
        width, merged = ranks // groups, len(self.savers) // groups
        firsts = (stage // merged * width for stage in range(len(self.savers)))
        return tuple(range(first, first + width) for first in firsts)

    def most_held_bytes(self, ranks: int) -> int:
        """The bytes of tensors on the rank that holds the most."""
        holders, held = self.holders(ranks), Counter[range]()
        for tensor in self.tensors:
            own = holders[tensor.stage]
            held[own] += tensor.rows_each(own) * tensor.row_bytes
        return max(held.values())

    def held_by(self, rank: int, ranks: int) -> Iterator[tuple[StateTensor, range]]:
        """The tensors of a rank's stages, with its rows of each."""
        holders = self.holders(ranks)
        for tensor in self.tensors:
            if rank in holders[tensor.stage]:
                yield tensor, tensor.rows_of(rank, holders[tensor.stage])


def state_of(settings: CheckpointSettings, ranks: int, scale: float) -> State:
    width = settings.tensor * settings.data
    savers = tuple(range(first, min(first + width, ranks)) for first in range(0, ranks, width))
    weights, optimizer = [], []
    for stage, holders in enumerate(savers):
        for name, full_shape in _parameters(settings, stage):
            rows, *others = _shrunk(full_shape, scale, width)
            shape = (min(rows, -(-rows // width) * len(holders)), *others)
            weights.append(StateTensor(f"model.{name}", shape, settings.model_datatype, stage))
            optimizer.append(StateTensor(f"optimizer.state.{name}.step", (), "fp32", stage))
            optimizer += (
                StateTensor(
                    f"optimizer.state.{name}.{kind}", shape, settings.optimizer_datatype, stage
                )
                for kind in OPTIMIZER_STATES
            )
    return State((*weights, *optimizer), savers)


def stage_blocks(settings: CheckpointSettings, stage: int) -> range:
    """The transformer blocks of a pipeline stage, from 0. The first stages may have one more."""
    each, longer = divmod(settings.layers, settings.pipeline)
    start = stage * each + min(stage, longer)
    return range(start, start + each + (stage < longer))


def _parameters(settings: CheckpointSettings, stage: int) -> Iterator[tuple[str, tuple[int, ...]]]:
    """The names and shapes of a stage's weights, as in the Llama reference model."""
    hidden, ffn = settings.hidden, settings.ffn_hidden
    kv_width = hidden // settings.attention_heads * settings.kv_heads
    block = {
        "attention.wq": (hidden, hidden),
        "attention.wk": (kv_width, hidden),
        "attention.wv": (kv_width, hidden),
        "attention.wo": (hidden, hidden),
        "feed_forward.w1": (ffn, hidden),
        "feed_forward.w2": (hidden, ffn),
        "feed_forward.w3": (ffn, hidden),
        "attention_norm": (hidden,),
        "ffn_norm": (hidden,),
    }
    if stage == 0:
        yield "tok_embeddings.weight", (settings.vocabulary, hidden)
    for layer in stage_blocks(settings, stage):
        yield from ((f"layers.{layer}.{name}.weight", shape) for name, shape in block.items())
    if stage == settings.pipeline - 1:
        yield "norm.weight", (hidden,)
        yield "output.weight", (settings.vocabulary, hidden)


def _shrunk(shape: tuple[int, ...], scale: float, width: int) -> tuple[int, ...]:
    """Rows get shorter before there are fewer, so that they split among ranks as at full size."""
    full = prod(shape)
    elements = max(round(full * scale), min(full, _LEAST_SHARD_ELEMENTS * width))
    if len(shape) == 1:
        return (elements,)
    columns = -(-elements // shape[0])
    return round(elements / columns), columns
