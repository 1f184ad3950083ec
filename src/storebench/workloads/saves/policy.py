"""The choices of `checkpoint.async`, `checkpoint.keep` and `checkpoint.commit`, and their costs."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from storebench.errors import InputError
from storebench.results.spec import NULL_STORAGE
from storebench.storage.abilities import FOLDER_RENAME, RENAME
from storebench.storage.storage import UNCOMMITTED
from storebench.workloads.saves.staging import STAGING_BYTES

MAX_KEPT = 10_000
Keep = Annotated[int, Meta(ge=1, le=MAX_KEPT)]
Commit = Literal["none", "rename"]


class SavePolicy(Struct, frozen=True, kw_only=True):
    is_async: bool = False
    keep: int | None = None
    commit: Commit = "none"

    def kept(self, count: int) -> int:
        """How many of that many checkpoints stay."""
        return min(count, self.keep or count)

    def most_at_once(self, count: int) -> int:
        """An old checkpoint goes only once the new one is committed."""
        return min(count, self.kept(count) + 1)

    def written_in(self, folder: str) -> str:
        """Where a checkpoint's files are until its commit."""
        return folder + UNCOMMITTED if self.commit == "rename" else folder

    @property
    def memory_bytes(self) -> int:
        """The most memory that the policy adds to a rank."""
        return STAGING_BYTES if self.is_async else 0

    @property
    def needs(self) -> dict[str, str]:
        """What the mount must be able to do, in the form of `Phase.needs`."""
        why = "checkpoint.commit=rename renames each checkpoint's folder"
        return dict.fromkeys((RENAME, FOLDER_RENAME), why) if self.commit == "rename" else {}

    def check_storage(self, location: str) -> None:
        """An object store would copy each object, which is neither atomic nor what a job does."""
        if self.commit == "rename" and "://" in location and not location.startswith(NULL_STORAGE):
            raise InputError(
                f"checkpoint.commit=rename renames a folder, which {location.partition(':')[0]}:// "
                "storage cannot do. Leave it out, or name a mounted folder with --sb-storage=."
            )
