"""What each rank does. Programs come over the protocol, and wait in a local, nameless file."""

import os
import threading
import zlib
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from tempfile import TemporaryFile
from time import perf_counter_ns

import msgspec

from storebench.errors import StorageError
from storebench.ranks.rank import Rank
from storebench.storage import buffers
from storebench.storage.backend import DEFAULT_REQUEST_BYTES
from storebench.storage.payload import Payload
from storebench.storage.streams import run_streams
from storebench.workloads.folder import Folder
from storebench.workloads.lost_files import confirm_files
from storebench.workloads.replay.player import Copy, Player
from storebench.workloads.replay.steps import (
    Abilities,
    Group,
    Input,
    LeftFile,
    Piece,
    ReplayStep,
    Seeds,
    place,
)

_THREADS = 4


class _Spool:
    def __init__(self) -> None:
        self.file = TemporaryFile(prefix="storebench-replay-")  # noqa: SIM115
        self.share: list[tuple[int, int]] = []
        self.spans: dict[int, list[tuple[int, int]]] = {}

    def pieces(self, stream: int) -> Iterator[list[ReplayStep]]:
        decode = msgspec.msgpack.Decoder(list[ReplayStep]).decode
        for span in self.spans[stream]:
            yield decode(zlib.decompress(os.pread(self.file.fileno(), *span)))


_spool = cache(_Spool)


def announce(rank: Rank, block: str, size_bytes: int, duration_s: float | None = None) -> None:
    """Tell progress of the whole job's work, which may come in many calls."""
    rank._expect_blocks(block, 1, each_s=duration_s)
    rank.expect(size_bytes // rank.count)


def write_inputs(
    rank: Rank, folder: Folder, seeds: Seeds, inputs: list[Input], copies: int, window: str
) -> None:
    storage, share = rank.storage.at(folder.name), rank.share(len(inputs) * copies)

    def write(turns: Iterator[int]) -> None:
        buffer = buffers.take(DEFAULT_REQUEST_BYTES)
        for turn in turns:
            each, copy = inputs[turn // copies], turn % copies
            payload = Payload(seeds.of(copy, each.number))
            with storage.create(f"{copy}/{each.name}", each.size_bytes) as file:
                for offset in range(0, each.size_bytes, DEFAULT_REQUEST_BYTES):
                    data = buffer[: min(DEFAULT_REQUEST_BYTES, each.size_bytes - offset)]
                    payload.fill(data, offset)
                    file.write(data, offset)
                file.sync()
        buffers.give_back(buffer)

    storage.warm_up(streams=_THREADS)
    with rank.timed(window):
        run_streams(write, share, _THREADS)


def confirm_inputs(rank: Rank, folder: Folder, inputs: list[Input], copies: int) -> None:
    def files_of(turn: int) -> list[tuple[str, int]]:
        each = inputs[turn // copies]
        return [(f"{turn % copies}/{each.name}", each.size_bytes)]

    confirm_files(rank.storage.at(folder.name), rank.share(len(inputs) * copies), files_of)


def remove_outputs(rank: Rank, folder: Folder, names: list[str], copies: int) -> None:
    storage = rank.storage.at(folder.name)
    for turn in rank.share(len(names) * copies):
        if storage.exists(name := f"{turn % copies}/{names[turn // copies]}"):
            storage.remove(name)


def take_share(rank: Rank, groups: list[Group], copies: int) -> Abilities:
    _spool.cache_clear()
    spool = _spool()
    spool.share = place(groups, copies, rank.count, rank.index)
    spool.spans = {stream: [] for _, stream in spool.share}
    return Abilities(rank.storage.alignment_bytes, rank.storage._defers)


def keep_pieces(rank: Rank, pieces: list[Piece]) -> None:
    spool = _spool()
    for piece in pieces:
        if piece.stream in spool.spans:
            spool.spans[piece.stream].append((len(piece.packed), spool.file.tell()))
            spool.file.write(piece.packed)
    spool.file.flush()


def evict_inputs(rank: Rank, folder: Folder, names: list[str], copies: int) -> None:
    """A rank drops the files of every copy that it has a part in."""
    storage = rank.storage.at(folder.name)
    for copy in sorted({copy for copy, _ in _spool().share}):
        for name in names:
            storage.evict(f"{copy}/{name}")


def play(
    rank: Rank, folder: Folder, seeds: Seeds, on_schedule: bool, totals: dict[str, float]
) -> None:
    """`totals` are the job's figures about the source, to be recorded beside what was done."""
    spool, storage, failed = _spool(), rank.storage.at(folder.name), threading.Event()
    copies = {copy: Copy(storage, seeds, copy) for copy, _ in spool.share}
    ready, start_ns = threading.Event(), 0

    def run(player: Player, stream: int) -> None:
        ready.wait()
        player.play(spool.pieces(stream), start_ns)

    storage.warm_up(streams=1)
    with ThreadPoolExecutor(max(len(spool.share), 1), thread_name_prefix="replay") as threads:
        try:
            running = [
                threads.submit(run, Player(rank, copies[copy], failed, on_schedule), stream)
                for copy, stream in spool.share
            ]
            with rank.timed("replay"):
                start_ns = perf_counter_ns()
                ready.set()
                for each in running:
                    each.result()
                for name, total in totals.items():
                    rank.add(name, 0 if rank.index else total)
        finally:
            failed.set()
            ready.set()


def confirm_outcomes(rank: Rank, folder: Folder, outcomes: list[LeftFile]) -> None:
    """The rank that changed a name looks it up, since another host's cache may be behind."""
    storage = rank.storage.at(folder.name)
    if not storage.keeps_data:
        return
    copies: defaultdict[int, list[int]] = defaultdict(list)
    for copy, stream in _spool().share:
        copies[stream].append(copy)

    def confirm(turns: Iterator[int]) -> None:
        for each in map(outcomes.__getitem__, turns):
            for name in (f"{copy}/{each.name}" for copy in copies.get(each.stream, ())):
                if storage.exists(name) != each.is_left:
                    fate = (
                        "is gone, though the job left"
                        if each.is_left
                        else ("is still there, though the job removed or renamed")
                    )
                    raise StorageError(
                        f"The replay left other files than the trace did: {storage.location}/{name}"
                        f" {fate} {each.traced_path}. Make sure that nothing else uses this "
                        "folder, and that the storage carries out removals and renames."
                    )

    run_streams(confirm, range(len(outcomes)), _THREADS)
