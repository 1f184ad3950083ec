"""Starts what saves and loads on a rank: the emulation, or the library."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from storebench.errors import InputError
from storebench.ranks.rank import Rank
from storebench.storage.storage import Storage
from storebench.workloads.checkpointing.dcp.emulation import EmulatedLoader, EmulatedSaver
from storebench.workloads.checkpointing.dcp.files import DcpLayout, SourceFile
from storebench.workloads.checkpointing.settings import CheckpointSettings


class ShardSaver(Protocol):
    sizes: dict[str, int]
    """The sizes of this rank's files in each checkpoint, by name."""

    @property
    def stage(self) -> Callable[[], None] | None:
        """Copies real state for a background save."""

    def train(self, step: int) -> None:
        """Make the state that is to be saved as this step."""

    def save(self, folder: str) -> None:
        """Write this rank's files. Rank 0 then waits for the others, and writes the metadata."""


class ShardLoader(Protocol):
    def load(self, folder: str, step: int) -> None:
        """Restore this rank's rows, and verify them."""


@contextmanager
def saver_for(
    rank: Rank, storage: Storage, layout: DcpLayout, settings: CheckpointSettings, seed: str
) -> Iterator[ShardSaver]:
    if settings.engine != "torch":
        yield EmulatedSaver(rank, storage, layout, settings, seed)
        return
    with _pytorch(rank):
        from storebench.workloads.checkpointing.dcp.library import LibrarySaver

        yield LibrarySaver(rank, storage, layout, settings, seed)


@contextmanager
def loader_for(
    rank: Rank,
    storage: Storage,
    layout: DcpLayout,
    sources: Sequence[SourceFile],
    settings: CheckpointSettings,
    seed: str,
) -> Iterator[ShardLoader]:
    if settings.engine != "torch":
        yield EmulatedLoader(storage, layout, sources, settings, seed)
        return
    with _pytorch(rank):
        from storebench.workloads.checkpointing.dcp.library import LibraryLoader

        yield LibraryLoader(rank, storage, layout, settings, seed)


@contextmanager
def _pytorch(rank: Rank) -> Iterator[None]:
    from storebench.workloads.training.loaders.frameworks import import_framework

    try:
        import_framework(rank, "torch.distributed.checkpoint", "pytorch")
    except InputError as error:
        raise InputError(
            f"checkpoint.engine=torch cannot import PyTorch: {error.__cause__}. Install it on "
            "every host with: pip install 'storebench[pytorch]', or leave out checkpoint.engine."
        ) from error
    from storebench.workloads.checkpointing.dcp.gloo import process_group

    with process_group(rank):
        yield
