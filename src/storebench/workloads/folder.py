"""A folder of data that one phase makes for later ones. This is also its manifest."""

from typing import Any

from msgspec import Struct

from storebench.workloads.seeds import seeds_ending_in

SCHEMA = "storebench-folder/1"
SEEDED_SCHEMA = "storebench-folder/2"
"""The pipeline's: its id also seeds the shards in it, which a reader of version 1 cannot verify."""


class Folder(Struct, frozen=True, kw_only=True):
    schema: str = SCHEMA
    id: str
    """New each time. As a payload's seed, it keeps older data from passing for this."""
    name: str
    """What `rank.storage.at` takes."""
    facts: dict[str, Any] = {}
    """What later phases need to know, as JSON values. Fill it before the folder is published."""

    def seeds(self, repeats: int) -> list[str]:
        """A new seed for each time that the same names are written. The last is the id."""
        return seeds_ending_in(self.id, repeats)
