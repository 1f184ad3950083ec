"""A folder of data that one phase makes for later ones. This is also its manifest."""

from typing import Any

from msgspec import Struct

from storebench.workloads.seeds import seeds_ending_in

SCHEMA = "storebench-folder/1"
SEEDED_SCHEMA = "storebench-folder/2"
"""The id also seeds the pipeline's shards in the folder, which release 0.1.0 cannot verify."""


class Folder(Struct, frozen=True, kw_only=True):
    """A folder of data that one phase makes for later ones."""

    schema: str = SCHEMA
    id: str
    """New each time that the folder is made. Use it as the seed of `write_payload`."""
    name: str
    """Where the folder is, as `rank.storage.at` takes it."""
    facts: dict[str, Any] = {}
    """What later phases need to know, as JSON values. Fill it inside the `with` block."""

    def seeds(self, repeats: int) -> list[str]:
        """A seed for each of `repeats` writes of the same names, so that no bytes repeat.

        The last seed is the folder's id, so a later phase can verify the data that stays.
        """
        return seeds_ending_in(self.id, repeats)
