"""What each rank does to write and to read a set of checkpoints."""

from msgspec.structs import replace

from storebench.ranks.rank import Rank
from storebench.results.spec import Spec
from storebench.storage.storage import Storage
from storebench.workloads.checkpointing.layout import rank_files, step_folder
from storebench.workloads.checkpointing.manifest import CheckpointSet, kept_of
from storebench.workloads.checkpointing.settings import CheckpointSettings
from storebench.workloads.lost_files import confirm_files
from storebench.workloads.saves.saves import Contents, Saves


def write_checkpoints(rank: Rank, spec: Spec, checkpoints: CheckpointSet) -> None:
    write_unconfirmed(rank, spec, checkpoints)
    confirm_checkpoints(rank, spec, checkpoints)


def write_unconfirmed(rank: Rank, spec: Spec, checkpoints: CheckpointSet) -> None:
    settings, storage = spec.settings(CheckpointSettings), rank.storage.at(checkpoints.folder)
    storage.warm_up(streams=settings.write_streams, request_bytes=settings.request_bytes)
    contents = _contents(rank, spec, storage, checkpoints.id)
    saves = Saves(rank, storage, settings.policy, contents, sharers=_sharers(rank, checkpoints))
    pause_s = settings.pause_s * spec.scale
    # A background write runs during the pause, which then is no time apart from the writing.
    pace = {"least_s" if settings.saves_async else "pause_s": pause_s}
    rank._expect_blocks("write", checkpoints.count, "checkpoint", **pace)
    rank.expect(checkpoints.count * contents.share_bytes)
    for step in range(checkpoints.count):
        if step:
            saves.compute(pause_s)
        if settings.saves_async:
            rank.barrier()  # As at the end of a step, so that all ranks ask at once.
        saves.save(step_folder(checkpoints.first_step + step))
    saves.wait()


def confirm_checkpoints(rank: Rank, spec: Spec, checkpoints: CheckpointSet) -> None:
    kept = kept_of(replace(checkpoints, spec=spec))
    confirm_files(
        rank.storage.at(kept.folder),
        range(1, kept.count + 1),
        lambda step: checkpoint_files(kept, step, rank.index).items(),
    )


def read_checkpoints(rank: Rank, spec: Spec, checkpoints: CheckpointSet) -> None:
    settings, storage = spec.settings(CheckpointSettings), rank.storage.at(checkpoints.folder)
    storage.warm_up(streams=settings.read_streams, request_bytes=settings.request_bytes)
    shares = [writer for writer, reader in enumerate(checkpoints.readers) if reader == rank.index]
    writers = shares if checkpoints.readers else [rank.index]
    files = [file for writer in writers for file in rank_files(spec, writer)]
    pause_s, first_step = settings.pause_s * spec.scale, kept_of(checkpoints).first_step
    rank._expect_blocks("read", settings.reads, "checkpoint", pause_s=pause_s)
    rank.expect(settings.reads * sum(file.size_bytes for file in files))
    for step in range(settings.reads):
        if step:
            rank.think(pause_s)
        folder = step_folder(first_step + step)
        for file in files:
            storage.evict(f"{folder}/{file.name}")
        with rank.timed("read"):
            for file in files:
                storage.read_payload(
                    f"{folder}/{file.name}",
                    file.size_bytes,
                    seed=checkpoints.id,
                    streams=settings.read_streams,
                    request_bytes=settings.request_bytes,
                    verify=settings.verify,
                )


def checkpoint_files(checkpoints: CheckpointSet, step: int, rank: int) -> dict[str, int]:
    """The sizes by name, below the set's folder, of one rank's files. Steps count from 1."""
    folder = step_folder(checkpoints.first_step + step - 1)
    return {f"{folder}/{file.name}": file.size_bytes for file in rank_files(checkpoints.spec, rank)}


def _contents(rank: Rank, spec: Spec, storage: Storage, seed: str) -> Contents:
    settings, files = spec.settings(CheckpointSettings), rank_files(spec, rank.index)

    def write(folder: str) -> None:
        for file in files:
            storage.write_payload(
                f"{folder}/{file.name}",
                file.size_bytes,
                seed=seed,
                streams=settings.write_streams,
                request_bytes=settings.request_bytes,
                sync=settings.fsync,
            )

    def names(writer: int) -> list[str]:
        return [file.name for file in rank_files(spec, writer)]

    return Contents(share_bytes=sum(file.size_bytes for file in files), write=write, names=names)


def _sharers(rank: Rank, checkpoints: CheckpointSet) -> tuple[int, ...] | None:
    hosts = checkpoints.writers.values() if checkpoints.is_node_local else ()
    return next((own for own in hosts if rank.index in own), None)
