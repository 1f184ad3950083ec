"""What each rank does to land raw files, and to pack them into shards."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import islice
from math import ceil

from msgspec.structs import replace

from storebench.errors import StorageError
from storebench.ranks.rank import Rank
from storebench.results.spec import Spec
from storebench.storage.faults import wrong_size
from storebench.storage.storage import Storage
from storebench.storage.streams import run_streams
from storebench.workloads.datasets.dataset import Dataset
from storebench.workloads.datasets.generate import FileWriter
from storebench.workloads.datasets.names import file_name, index_names
from storebench.workloads.datasets.sizes import total_bytes
from storebench.workloads.ingestion.raw import RawFiles
from storebench.workloads.ingestion.raw_io import RawIo
from storebench.workloads.ingestion.settings import IngestionSettings
from storebench.workloads.ingestion.shards import STAGING, shape_of
from storebench.workloads.lost_files import confirm_files

_SHORTEST_SLEEP_S = 0.005
"""Think time is saved up to this, because a shorter sleep mostly measures the scheduler."""
_MOST_TOGETHER = 16
"""Raw files that one thread writes or reads in a row, which costs less than one by one."""


def announce(rank: Rank, spec: Spec, blocks: list[str]) -> None:
    """Tell the progress display of all repeats at once, since each repeat is a separate call."""
    settings = spec.settings(IngestionSettings)
    files = RawFiles(settings)
    for block in blocks:
        if block == "land":
            size_bytes = files.total_bytes(_landed_by(rank, files))
        else:
            share = rank.share(files.shards)
            size_bytes = sum(files.total_bytes(files.of_shard(shard)) for shard in share)
            size_bytes += total_bytes(shape_of(spec), share)
        rank._expect_blocks(block, settings.repeats)
        rank.expect(settings.repeats * size_bytes)


def land(rank: Rank, spec: Spec, folder: str, seed: str = "") -> None:
    """Write every raw file once. Those of an earlier call go first, so that each is created."""
    settings, storage = spec.settings(IngestionSettings), rank.storage.at(folder)
    files = RawFiles(settings)
    share = _landed_by(rank, files)

    def remove(shard: int) -> None:
        ours = set(map(files.name, files.of_shard(shard)))
        for name in ours.intersection(storage.list(files.folder(shard))):
            storage.remove(name)

    def write(indexes: Iterator[int]) -> None:
        raw = idle.pop()
        while run := list(islice(indexes, _MOST_TOGETHER)):
            raw.write(run, settings.fsync)

    storage.warm_up(streams=settings.threads)
    _for_each(remove, rank.share(files.shards), settings.threads)
    with ExitStack() as held:
        threads = range(settings.threads)
        idle = [held.enter_context(closing(RawIo(storage, files, seed))) for _ in threads]
        with rank.timed("land"):
            run_streams(write, share, settings.threads)
            rank.add("files", len(share))


def confirm_raw(rank: Rank, spec: Spec, folder: str) -> None:
    files = RawFiles(spec.settings(IngestionSettings))
    confirm_files(
        rank.storage.at(folder),
        _landed_by(rank, files),
        lambda index: [(files.name(index), files.size_bytes(index))],
    )


def pack(rank: Rank, spec: Spec, folder: str, shards: Dataset, seed: str = "") -> None:
    """Turn what `land` left in `folder` into shards, in place of those of an earlier call."""
    settings, storage = spec.settings(IngestionSettings), rank.storage.at(folder)
    files, output = RawFiles(settings), rank.storage.at(shards.folder)
    share = rank.share(files.shards)
    share_files = sum(len(files.of_shard(shard)) for shard in share)

    def prepare(shard: int) -> None:
        for index in files.of_shard(shard):
            storage.evict(files.name(index))
        for name in filter(output.exists, _shard_names(shards, shard)):
            output.remove(name)

    def convert(turns: Iterator[int]) -> None:
        raw, writer = idle.pop()
        for shard in turns:
            _transform(rank, raw, files.of_shard(shard), settings.transform_s)
            writer.write(shard)
            for name in _shard_names(shards, shard):
                output.rename(f"{STAGING}/{name}", name)
                rank.add("published_files")

    storage.warm_up(streams=settings.threads)
    with rank.timed("list"):
        _for_each(lambda shard: _survey(storage, files, shard), share, settings.threads)
        rank.add("files", share_files if storage.keeps_data else 0)
    _for_each(prepare, share, settings.threads)
    staged = replace(shards, folder=f"{shards.folder}/{STAGING}".lstrip("/"))
    with ExitStack() as held:
        idle = [
            (
                held.enter_context(closing(RawIo(storage, files, seed))),
                held.enter_context(closing(FileWriter(rank.storage, staged))),
            )
            for _ in range(settings.threads)
        ]
        with rank.timed("pack"):
            run_streams(convert, share, settings.threads)
            rank.add("files", share_files)


def _landed_by(rank: Rank, files: RawFiles) -> range:
    start, end = (files.count * edge // rank.count for edge in (rank.index, rank.index + 1))
    return range(start, end)


def _for_each(act: Callable[[int], None], shards: range, threads: int) -> None:
    def stream(turns: Iterator[int]) -> None:
        for shard in turns:
            act(shard)

    run_streams(stream, shards, threads)


def _survey(storage: Storage, files: RawFiles, shard: int) -> None:
    """List one shard's folder, and ask for the size of each raw file."""
    listed = set(storage.list(files.folder(shard)))
    for index in files.of_shard(shard) if storage.keeps_data else ():
        name = files.name(index)
        if name not in listed:
            raise StorageError(
                f"{storage.location}/{name} was landed, but is missing from its folder's listing. "
                "Check the storage's health, then land it again."
            )
        if (found_bytes := storage.size(name)) != files.size_bytes(index):
            raise wrong_size(f"{storage.location}/{name}", found_bytes, files.size_bytes(index))


def _transform(rank: Rank, raw: RawIo, indexes: range, each_s: float) -> None:
    together = min(ceil(_SHORTEST_SLEEP_S / each_s), _MOST_TOGETHER) if each_s else _MOST_TOGETHER
    owed_s = 0.0
    for first in range(0, len(indexes), together):
        raw.read(run := indexes[first : first + together])
        owed_s += each_s * len(run)
        if owed_s >= _SHORTEST_SLEEP_S:
            rank.think(owed_s)
            owed_s = 0.0
    rank.think(owed_s)


def _shard_names(shards: Dataset, shard: int) -> list[str]:
    """The list of records comes first, so that no shard is ever seen without it."""
    return [*index_names(shards.shape, shard), file_name(shards, shard)]
