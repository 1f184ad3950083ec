"""What each rank does to publish a model, and to load it."""

import socket
import zlib
from time import perf_counter_ns

import msgspec

from storebench.ranks.rank import Rank
from storebench.results.records import Window
from storebench.results.spec import Spec
from storebench.storage.mapped import share_pages
from storebench.storage.storage import Storage
from storebench.workloads.inference.coldstart import layout
from storebench.workloads.inference.coldstart.layout import INDEX, Shard
from storebench.workloads.inference.coldstart.settings import LoadSettings
from storebench.workloads.inference.coldstart.shard_files import (
    open_shard,
    read_known,
    read_slice,
    write_shard,
)
from storebench.workloads.inference.coldstart.shares import ModelShare
from storebench.workloads.lost_files import confirm_files


def publish(rank: Rank, spec: Spec, folder: str, seed: str = "") -> None:
    """The ranks share out the shards. The index comes last, so it never names a missing one."""
    settings, weights = spec.settings(LoadSettings), layout.weights_of(spec)
    storage = rank.storage.at(folder)
    mine = [weights.shards[number] for number in rank.share(len(weights.shards))]
    storage.warm_up(streams=1, request_bytes=settings.request_bytes)
    rank.expect(sum(shard.size_bytes for shard in mine))
    with rank.timed("publish"):
        for shard in mine:
            write_shard(storage, shard, seed, settings)
        rank.add("files", len(mine))
        rank.barrier()
        if rank.index == 0:
            storage.write(INDEX, weights.index, sync=settings.fsync)
            rank.add("files")


def confirm_model(rank: Rank, spec: Spec, folder: str) -> None:
    weights, storage = layout.weights_of(spec), rank.storage.at(folder)
    files = [(shard.name, shard.size_bytes) for shard in weights.shards]
    confirm_files(storage, rank.share(len(files)), lambda number: [files[number]])
    confirm_files(storage, rank.share(1), lambda _: [(INDEX, len(weights.index))])


def load(rank: Rank, spec: Spec, folder: str, seed: str = "") -> None:
    """Every replica starts at once, from the index, with the host's cache emptied."""
    settings, weights = spec.settings(LoadSettings), layout.weights_of(spec)
    storage = rank.storage.at(folder)
    shards = {shard.name: shard for shard in weights.shards}
    share = ModelShare(spec, rank.index, storage.alignment_bytes)
    reads = [found for shard in weights.shards for found in share.reads(shard, shard.header)]
    # What the scorer needs to tell a host's reads from storage from those that its ranks share.
    sharing = {
        "model_bytes": weights.size_bytes,
        "host": zlib.crc32(socket.gethostname().encode()),
        "shares_cache": not spec.direct and "://" not in storage.location,
        "part": share.part,
        "part_bytes": sum(wanted.size_bytes for wanted, is_own in reads if is_own),
        **share.kept(weights),
    }

    def evidence(window: Window) -> dict[str, float]:
        disk_bytes = window.cache.device_read_bytes if window.cache else None
        return {name: float(n) for name, n in (sharing | {"disk_bytes": disk_bytes or 0}).items()}

    storage.warm_up(streams=settings.streams, request_bytes=settings.request_bytes)
    rank._expect_blocks("load", settings.repeats)
    rank.expect(settings.repeats * sum(wanted.size_bytes for wanted, _ in reads))
    for _ in range(settings.repeats):
        for name in (INDEX, *shards):
            storage.evict(name)
        with rank.timed("load", derive=evidence):
            if settings.access == "mmap":
                share_pages(storage)
            with storage.open(INDEX) as file:
                index = msgspec.json.decode(read_known(file, weights.index, len(weights.index)))
            for shard in (shards[name] for name in dict.fromkeys(index["weight_map"].values())):
                load_shard(storage, shard, share, seed, settings)


def load_shard(
    storage: Storage, shard: Shard, share: ModelShare, seed: str, settings: LoadSettings
) -> None:
    with open_shard(storage, shard, settings) as (file, header):
        for wanted, _ in share.reads(shard, header):
            start_ns = perf_counter_ns()
            used = read_slice(file, shard, wanted, seed, settings)
            storage._meter.record_streams(used, perf_counter_ns() - start_ns)
