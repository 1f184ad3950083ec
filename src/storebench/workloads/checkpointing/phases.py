"""What each rank does to write and to read a set of checkpoints."""

from collections.abc import Callable, Iterator
from time import perf_counter

from msgspec.structs import replace

from storebench.ranks.rank import Rank
from storebench.results.spec import Spec
from storebench.storage.storage import Storage
from storebench.workloads.checkpointing.dcp.engines import loader_for, saver_for
from storebench.workloads.checkpointing.dcp.files import DcpLayout
from storebench.workloads.checkpointing.dcp.restore import Restore
from storebench.workloads.checkpointing.layout import dcp_layout, rank_files, step_folder
from storebench.workloads.checkpointing.manifest import CheckpointSet, kept_of
from storebench.workloads.checkpointing.settings import CheckpointSettings
from storebench.workloads.lost_files import confirm_files
from storebench.workloads.saves.saves import Contents, Saves


def write_checkpoints(rank: Rank, spec: Spec, checkpoints: CheckpointSet) -> None:
    """Write this `rank`'s files of a new set of `checkpoints`. Pass it to `ranks.run`.

    `spec` is that of the `checkpoints` fixture. Each checkpoint is timed as a block called `write`.
    """
    if layout := dcp_layout(spec):
        _write_dcp(rank, spec, checkpoints, layout)
        return
    write_unconfirmed(rank, spec, checkpoints)
    confirm_checkpoints(rank, spec, checkpoints)


def write_unconfirmed(rank: Rank, spec: Spec, checkpoints: CheckpointSet) -> None:
    """Write in DeepSpeed's layout, without checking afterwards that the files are there."""
    settings, storage = spec.settings(CheckpointSettings), rank.storage.at(checkpoints.folder)
    storage.warm_up(streams=settings.write_streams, request_bytes=settings.request_bytes)
    _save_each(rank, spec, checkpoints, _contents(rank, spec, storage, checkpoints.id))


def confirm_checkpoints(rank: Rank, spec: Spec, checkpoints: CheckpointSet) -> None:
    sizes = {file.name: file.size_bytes for file in rank_files(spec, rank.index)}
    _confirm_kept(rank, spec, checkpoints, sizes)


def read_checkpoints(rank: Rank, spec: Spec, checkpoints: CheckpointSet) -> None:
    """Read and verify this `rank`'s files of a set of `checkpoints`. Pass it to `ranks.run`.

    `spec` is that of the `checkpoints` fixture. Each checkpoint is timed as a block called `read`.
    """
    if layout := dcp_layout(checkpoints.spec):
        _read_dcp(rank, spec, checkpoints, layout)
        return
    settings, storage = spec.settings(CheckpointSettings), rank.storage.at(checkpoints.folder)
    storage.warm_up(streams=settings.read_streams, request_bytes=settings.request_bytes)
    shares = [writer for writer, reader in enumerate(checkpoints.readers) if reader == rank.index]
    writers = shares if checkpoints.readers else [rank.index]
    files = [file for writer in writers for file in rank_files(spec, writer)]
    for step in _steps_to_read(rank, spec, checkpoints, sum(file.size_bytes for file in files)):
        folder = step_folder(step)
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
    """The size of each file that `rank` wrote at `step`, by its name below the set's folder.

    Steps count from 1. `read_payload` verifies the files if its seed is the id of `checkpoints`.
    """
    folder = step_folder(checkpoints.first_step + step - 1)
    return {f"{folder}/{file.name}": file.size_bytes for file in rank_files(checkpoints.spec, rank)}


def _save_each(
    rank: Rank,
    spec: Spec,
    checkpoints: CheckpointSet,
    contents: Contents,
    train: Callable[[int], None] = lambda step: None,
) -> None:
    """`train` makes the state of a step, in the time between two saves."""
    settings, storage = spec.settings(CheckpointSettings), rank.storage.at(checkpoints.folder)
    saves = Saves(rank, storage, settings.policy, contents, sharers=_sharers(rank, checkpoints))
    pause_s = settings.pause_s * spec.scale
    # A background write overlaps the pause, so progress must not add the two times.
    pace = {"least_s" if settings.saves_async else "pause_s": pause_s}
    rank._expect_blocks("write", checkpoints.count, "checkpoint", **pace)
    rank.expect(checkpoints.count * contents.share_bytes)
    for step in range(checkpoints.first_step, checkpoints.first_step + checkpoints.count):
        began_s = perf_counter()
        train(step)
        if step > checkpoints.first_step:
            saves.compute(pause_s - (perf_counter() - began_s))
        if settings.saves_async:
            rank.barrier()  # As at the end of a step, so that all ranks ask at once.
        saves.save(step_folder(step))
    saves.wait()


def _steps_to_read(
    rank: Rank, spec: Spec, checkpoints: CheckpointSet, each_bytes: int
) -> Iterator[int]:
    """Yield the step of each checkpoint to read, and pause between two of them."""
    settings, first_step = spec.settings(CheckpointSettings), kept_of(checkpoints).first_step
    pause_s = settings.pause_s * spec.scale
    rank._expect_blocks("read", settings.reads, "checkpoint", pause_s=pause_s)
    rank.expect(settings.reads * each_bytes)
    for step in range(first_step, first_step + settings.reads):
        if step > first_step:
            rank.think(pause_s)
        yield step


def _write_dcp(rank: Rank, spec: Spec, checkpoints: CheckpointSet, layout: DcpLayout) -> None:
    settings, storage = spec.settings(CheckpointSettings), rank.storage.at(checkpoints.folder)
    with saver_for(rank, storage, layout, settings, checkpoints.id) as saver:
        share_bytes = sum(layout.sizes(rank.index).values())
        contents = Contents(
            share_bytes=share_bytes, write=saver.save, names=layout.names, stage=saver.stage
        )
        _save_each(rank, spec, checkpoints, contents, saver.train)
    _confirm_kept(rank, spec, checkpoints, saver.sizes)


def _confirm_kept(
    rank: Rank, spec: Spec, checkpoints: CheckpointSet, sizes: dict[str, int]
) -> None:
    """`sizes` are those of this rank's files in each checkpoint, by name."""
    kept = kept_of(replace(checkpoints, spec=spec))
    confirm_files(
        rank.storage.at(kept.folder),
        range(kept.first_step, kept.first_step + kept.count),
        lambda step: ((f"{step_folder(step)}/{name}", size) for name, size in sizes.items()),
    )


def _read_dcp(rank: Rank, spec: Spec, checkpoints: CheckpointSet, layout: DcpLayout) -> None:
    settings, storage = spec.settings(CheckpointSettings), rank.storage.at(checkpoints.folder)
    restore = Restore(rank, storage, layout)
    with loader_for(rank, storage, layout, restore.sources, settings, checkpoints.id) as loader:
        for step in _steps_to_read(rank, spec, checkpoints, restore.expected_bytes()):
            restore.run(loader, step_folder(step), step)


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
