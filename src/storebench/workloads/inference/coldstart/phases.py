"""What each rank does to publish a model, and to load it."""

import socket
import zlib
from collections.abc import Iterator
from time import perf_counter_ns

import msgspec

from storebench.ranks.rank import Rank
from storebench.results.records import Window
from storebench.results.spec import Spec
from storebench.workloads.inference.coldstart import layout
from storebench.workloads.inference.coldstart.layout import INDEX, Shard
from storebench.workloads.inference.coldstart.settings import LoadSettings
from storebench.workloads.inference.coldstart.shard_files import read_known, read_span, write_shard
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
    part, unit_bytes = rank.index % settings.tensor_parallel, storage.alignment_bytes
    spans = [found for s in weights.shards for found in _spans(spec, s, s.header, part, unit_bytes)]
    # What the scorer needs to tell a host's reads from storage from those that its ranks share.
    sharing = {
        "model_bytes": weights.size_bytes,
        "host": zlib.crc32(socket.gethostname().encode()),
        "shares_cache": not spec.direct and "://" not in storage.location,
        "part": part,
        "part_bytes": sum(len(span) for span, is_own in spans if is_own),
    }

    def evidence(window: Window) -> dict[str, float]:
        disk_bytes = window.cache.device_read_bytes if window.cache else None
        return {name: float(n) for name, n in (sharing | {"disk_bytes": disk_bytes or 0}).items()}

    storage.warm_up(streams=settings.streams, request_bytes=settings.request_bytes)
    rank._expect_blocks("load", settings.repeats)
    rank.expect(settings.repeats * sum(len(span) for span, _ in spans))
    for _ in range(settings.repeats):
        for name in (INDEX, *shards):
            storage.evict(name)
        with rank.timed("load", derive=evidence):
            with storage.open(INDEX) as file:
                index = msgspec.json.decode(read_known(file, weights.index, len(weights.index)))
            for shard in (shards[name] for name in dict.fromkeys(index["weight_map"].values())):
                with storage.open(shard.name) as file:
                    header = read_known(file, shard.header, shard.size_bytes)
                    for span, _ in _spans(spec, shard, header, part, unit_bytes):
                        start_ns = perf_counter_ns()
                        used = read_span(file, shard, span, seed, settings)
                        rank._meter.record_streams(used, perf_counter_ns() - start_ns)


def _spans(
    spec: Spec, shard: Shard, header: bytes, part: int, unit_bytes: int
) -> Iterator[tuple[range, bool]]:
    """What a rank reads of a shard's body, and whether each span is its own part of a tensor."""
    settings, tensors = spec.settings(LoadSettings), layout.parse_header(header)
    kv_heads, done = spec.parameters["model.transformer.num_kv_heads"], len(header)
    if settings.pattern == "whole":
        yield from ((span, False) for span in _cut(done, shard.size_bytes, unit_bytes))
        return
    for name, tensor in tensors.items():
        own = None
        if settings.pattern == "split":
            own = layout.slice_of(name, tensor, part, settings.tensor_parallel, kv_heads)
        wanted = range(*tensor.data_offsets) if own is None else own
        start, end = len(header) + wanted.start, len(header) + wanted.stop
        # Direct I/O takes whole blocks, and one that came with the last tensor is not read again.
        start = max(start - start % unit_bytes, done)
        end = min(end + -end % unit_bytes, shard.size_bytes)
        if wanted and start < end:
            yield from ((span, own is not None) for span in _cut(start, end, unit_bytes))
            done = end


def _cut(start: int, end: int, unit_bytes: int) -> Iterator[range]:
    """A header may end inside a block. That block's rest comes alone, to align what follows."""
    boundary = min(start + -start % unit_bytes, end)
    return filter(None, (range(start, boundary), range(boundary, end)))
