"""Finds a missing or wrong-sized file before the long run does."""

from collections.abc import Iterator

from storebench.errors import StorageError
from storebench.ranks.rank import Rank
from storebench.storage.faults import wrong_size
from storebench.storage.streams import run_streams
from storebench.workloads.datasets.dataset import Dataset
from storebench.workloads.datasets.names import index_names, namer
from storebench.workloads.datasets.sizes import file_bytes, has_one_size, layout_of
from storebench.workloads.lost_files import confirm_files

_THREADS = 4


def check_dataset(rank: Rank, dataset: Dataset, files: int, repair: str = "") -> int:
    """Look at this rank's share of the first `files` files, and return their size in bytes.

    `repair` is the advice for a fault in storebench's own dataset.
    """
    storage, name_of, shape = rank.storage.at(dataset.folder), namer(dataset), dataset.shape
    if not storage.keeps_data:
        return 0
    is_ours = dataset.origin == "storebench"
    every_bytes = file_bytes(shape, 0) if is_ours and has_one_size(shape) else None

    def check(indexes: Iterator[int]) -> int:
        total_bytes = 0
        for index in indexes:
            found_bytes = storage.size(name_of(index))
            total_bytes += found_bytes
            if not is_ours and not found_bytes:
                raise StorageError(
                    f"{storage.location}/{name_of(index)} is empty, so it holds no sample. "
                    "Restore it, or move it out of the dataset."
                )
            if is_ours and found_bytes != (wanted := every_bytes or file_bytes(shape, index)):
                raise wrong_size(f"{storage.location}/{name_of(index)}", found_bytes, wanted)
        return total_bytes

    try:
        return sum(run_streams(check, rank.share(files), _THREADS))
    except StorageError as error:
        if is_ours and repair:
            raise StorageError(f"{error} {repair}") from error
        raise


def confirm_dataset(rank: Rank, dataset: Dataset) -> None:
    """Make sure of the files that this rank has just written."""
    name_of, shape = namer(dataset), dataset.shape

    def sizes_of(index: int) -> tuple[int, int]:
        layout = layout_of(shape, index)
        return layout.size_bytes, layout.index_bytes

    every = sizes_of(0) if has_one_size(shape) else None

    def files_of(index: int) -> Iterator[tuple[str, int]]:
        size_bytes, records_bytes = every or sizes_of(index)
        yield name_of(index), size_bytes
        for name in index_names(shape, index):
            yield name, records_bytes

    confirm_files(rank.storage.at(dataset.folder), rank.share(shape.files), files_of)


def is_whole(rank: Rank, dataset: Dataset) -> bool:
    """Whether this rank's share of all the files is there, each with its size."""
    try:
        check_dataset(rank, dataset, dataset.shape.files)
    except StorageError:
        return False
    storage, shape = rank.storage.at(dataset.folder), dataset.shape
    return all(
        storage.exists(name) and storage.size(name) == layout_of(shape, index).index_bytes
        for index in (rank.share(shape.files) if storage.keeps_data else ())
        for name in index_names(shape, index)
    )
