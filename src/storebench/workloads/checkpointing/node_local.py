"""What each host's first rank does for a set of checkpoints on node-local storage.

On shared storage the controller does all of this itself.
"""

from storebench.errors import StorageError
from storebench.ranks.rank import Rank
from storebench.storage.areas import Area
from storebench.storage.backends import open_backend
from storebench.workloads.checkpointing import layout
from storebench.workloads.checkpointing.manifest import SCHEMAS, CheckpointSet
from storebench.workloads.checkpointing.settings import CheckpointSettings
from storebench.workloads.host_locks import check_host_lock
from storebench.workloads.recognition import is_own_file


def check_room(rank: Rank, new: CheckpointSet) -> None:
    """Check only, so that no host has deleted its old data when another one refuses."""
    if own := _host_ranks(rank, new):
        spec, area = new.spec, _area(new)
        each_bytes = sum(file.size_bytes for n in own for file in layout.rank_files(spec, n))
        free_bytes = open_backend(spec.storage).facts(spec.storage).free_bytes
        area.require_space(most_at_once(new) * each_bytes, free_bytes)
        places = layout.step_folders(spec, new.count)
        area.refuse_foreign(places=places, names=layout.file_names(spec))
        _refuse_occupied(area, new)


def make_room(rank: Rank, new: CheckpointSet) -> None:
    if _host_ranks(rank, new):
        clear_for(_area(new), new)


def publish(rank: Rank, new: CheckpointSet) -> None:
    if _host_ranks(rank, new):
        _area(new).publish(new)


def confirm(rank: Rank, location: str, wanted: CheckpointSet) -> None:
    if _host_ranks(rank, wanted):
        area = Area(open_backend(location), wanted.folder, is_own_file)
        found = area.manifest(CheckpointSet, *SCHEMAS)
        if found is None or found.id != wanted.id:
            raise StorageError(
                f"This host's {area.location} does not hold its part of the checkpoints "
                f"{wanted.id}. Write them again."
            )


def clear_for(area: Area, new: CheckpointSet) -> None:
    _refuse_occupied(area, new)
    places, names = layout.step_folders(new.spec, new.count), layout.file_names(new.spec)
    area.claim(places=places, names=names, seed=new.id)
    area.clear()


def most_at_once(new: CheckpointSet) -> int:
    """How many checkpoints the write needs space for."""
    return new.spec.settings(CheckpointSettings).policy.most_at_once(new.count)


def _refuse_occupied(area: Area, new: CheckpointSet) -> None:
    """A rename moves every file of one folder, and needs the other to be empty."""
    if new.spec.settings(CheckpointSettings).commit == "rename":
        area.refuse_foreign(places=layout.step_folders(new.spec, new.count), pattern=".*")


def _host_ranks(rank: Rank, checkpoints: CheckpointSet) -> tuple[int, ...]:
    """The ranks of this rank's host if it is their first, and otherwise none."""
    return next((own for own in checkpoints.writers.values() if own[0] == rank.index), ())


def _area(new: CheckpointSet) -> Area:
    return Area(open_backend(new.spec.storage), new.folder, is_own_file, check_host_lock)
