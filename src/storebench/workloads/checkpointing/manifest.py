"""What a finished write leaves for a later read."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from storebench.results.spec import Spec
from storebench.workloads.checkpointing.settings import CheckpointSettings

SCHEMA = "storebench-checkpoints/1"
LATER_SCHEMA = "storebench-checkpoints/2"
"""For a set in DCP's layout, or without its first steps. A reader of version 1 would miss files."""
SCHEMAS = (SCHEMA, LATER_SCHEMA)


class CheckpointSet(Struct, frozen=True, kw_only=True):
    """The checkpoints that one write phase made."""

    schema: str = SCHEMA
    id: str
    """New for each write. It seeds the data, so an older set cannot pass for this one."""
    folder: str
    """Where the set is, as `rank.storage.at` takes it."""
    count: int
    """How many checkpoints the set holds."""
    first_step: int = 1
    """The number in the name of the oldest checkpoint's folder."""
    spec: Spec
    """The settings of the write."""
    started_at: datetime
    writers: dict[str, tuple[int, ...]] = {}
    """The ranks that wrote on each host."""
    is_node_local: bool = False
    """Whether each host has only its own ranks' files."""
    readers: tuple[int, ...] = ()
    """For each rank's files, the rank that is to read them. Empty where each reads its own."""


def kept_of(written: CheckpointSet) -> CheckpointSet:
    """What `checkpoint.keep` leaves of a set."""
    count = written.spec.settings(CheckpointSettings).policy.kept(written.count)
    if count == written.count:
        return written
    first_step = written.first_step + written.count - count
    return replace(written, schema=LATER_SCHEMA, count=count, first_step=first_step)


def schema_for(spec: Spec) -> str:
    return LATER_SCHEMA if spec.settings(CheckpointSettings).layout == "dcp" else SCHEMA
