from dataclasses import dataclass
from typing import Annotated

from storebench import Folder, Phase, Plan, Role, define_workload


@dataclass(frozen=True)
class Snapshots:
    file_bytes: Annotated[int, Role.SIZE]


def quick_restore(scores):
    """Reading a snapshot takes at most ten times as long as writing it."""
    return scores["read_s"] <= 10 * scores["write_s"]


WORKLOAD = define_workload(
    "snapshots",
    settings=Snapshots,
    presets={"small": {"file_bytes": 16 << 20}, "large": {"file_bytes": 4 << 30}},
    phases={"write": Phase(sample="Snapshot"), "read": Phase(after="write", sample="Snapshot")},
    rules=[quick_restore],
    plan=lambda s, _: Plan(files=(n := 8 * s.ranks), storage_bytes=n * s.parameters["file_bytes"]),
)


def move(rank, verb: str, data: Folder):
    for name in (f"{data.name}/{rank.index}-{step}" for step in range(8)):
        with rank.timed(verb):
            getattr(rank.storage, f"{verb}_payload")(name, data.facts["file_bytes"], seed=data.id)
        rank.storage.evict(name)


def test_write(ranks, folders):
    with folders.new("snapshots") as folder:
        ranks.run(move, verb="write", data=folder)


def test_read(ranks, folders):
    ranks.run(move, verb="read", data=folders.find("snapshots"))
