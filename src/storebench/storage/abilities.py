"""Tries on a mount what the suites do there. `doctor` and every run use this, so they agree."""

from collections.abc import Callable
from contextlib import suppress

from storebench.errors import StorageError
from storebench.storage import headway
from storebench.storage.backend import Backend
from storebench.storage.faults import NO_ROOM
from storebench.storage.meter import Meter
from storebench.storage.storage import Storage

PROBE_FOLDER = ".storebench-probe"
FSYNC, RENAME, RANDOM_WRITES = "fsync", "rename", "random writes"
FOLDER_RENAME = "folder rename"
"""Tried only where a file can be renamed. Gateways to object stores may offer just that."""

_DATA = b"storebench tries what this mount can do.\n"


def try_abilities(backend: Backend, name: str) -> tuple[str, ...]:
    """The optional abilities that the mount lacks, such as rename.

    Raises StorageError if it cannot make, list, read and delete a file.
    """
    meter, moved = Meter(), f"{name}-moved"
    storage = Storage(backend, meter, PROBE_FOLDER)
    folders = f"{name}-folder", f"{name}-folder-moved"

    def write_backwards() -> None:
        with storage.create(f"{name}-random") as file:
            file.write(_DATA, len(_DATA))
            file.write(_DATA, 0)

    def rename_folder() -> None:
        storage.write(f"{folders[0]}/{name}", _DATA, sync=False)
        storage.rename(*folders)

    try:
        storage.write(name, _DATA)
        headway.note()
        if (
            name not in storage.list()
            or storage.size(name) != len(_DATA)
            or storage.read(name) != _DATA
        ):
            raise StorageError(
                f"{storage.location}/{name} was just written, but the mount does not list it or "
                "returns other content. Check the mount's options for caching."
            )
        offers = {
            FSYNC: "unsynced" not in meter.finish(backend).requests,
            RENAME: _works(lambda: storage.rename(name, moved)),
            RANDOM_WRITES: _works(write_backwards),
        }
        offers[FOLDER_RENAME] = not offers[RENAME] or _works(rename_folder)
        storage.remove(moved if offers[RENAME] else name)
    finally:
        for each in (name, moved, f"{name}-random", *(f"{f}/{name}" for f in folders)):
            with suppress(StorageError):
                storage.remove(each)
        for folder in folders:
            storage._prune(folder)
        backend.prune(PROBE_FOLDER)
    return tuple(ability for ability, is_offered in offers.items() if not is_offered)


def try_unless_full(backend: Backend, name: str) -> tuple[str, ...] | None:
    """None for full storage, which cannot be tried but can still be read or cleaned."""
    try:
        return try_abilities(backend, name)
    except StorageError as error:
        if _is_full(error):
            return None
        raise


def _is_full(error: StorageError) -> bool:
    return getattr(error.__cause__, "errno", None) in NO_ROOM


def _works(attempt: Callable[[], None]) -> bool:
    headway.note()
    try:
        attempt()
    except StorageError as error:
        if _is_full(error):
            raise
        return False  # Mounts give many different errors for what they lack.
    return True
