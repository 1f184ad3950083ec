"""Every rank writes its shard of each checkpoint, and later reads it back and verifies it."""

from storebench import Checkpoints, Ranks, read_checkpoints, write_checkpoints
from storebench.workloads.checkpointing.definition import WORKLOAD as WORKLOAD


def test_write(ranks: Ranks, checkpoints: Checkpoints) -> None:
    with checkpoints.new_set() as new:
        ranks.run(write_checkpoints, spec=ranks.spec, checkpoints=new)


def test_read(ranks: Ranks, checkpoints: Checkpoints) -> None:
    ranks.run(read_checkpoints, spec=ranks.spec, checkpoints=checkpoints.last_set())
