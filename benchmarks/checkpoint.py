"""One checkpoint written and read, beside fio with the same files, streams, requests and syncs.

storebench makes unique data and verifies every byte. fio does neither, except in one more side on
tmpfs, with `verify=crc32c`. The same is compared with `torch.save` and `torch.load`.

The checkpoint is llama3-8b at `--scale`, on 8 ranks. Beside the verifying fio, which uses psync,
the published ratios ranged from 1.36 to 2.12 for the write and from 1.43 to 2.15 for the read.

Reads from tmpfs vary. Linux moves each newly read page to its active list under a shared lock,
which took a third to a half of the CPU time, and moved one command between 6.5 and 8.4 GiB/s. fio
pays that too, but a few rounds can catch the two sides in different states.

A request of 2 MiB pushes the interpreter out of the L2 cache, and Python then took 4% of a read's
time. Streams therefore stay in compiled code for up to 50 ms. Ranks that have finished poll the
barrier lazily, which halves the context switches.

For writes to disk, neither the queue nor uncached stores moved the median by more than 4%.
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path

from benchmarks.command import CHECKOUT, run_suite
from benchmarks.fio import Job, run_fio
from benchmarks.fio_engines import beside_fio, fio_sides
from benchmarks.harness import (
    MissingPeerError,
    Options,
    Row,
    has_file,
    interleave,
    require_module,
    run,
    scratch,
    warm_memory,
)
from storebench.results.run import Run
from storebench.results.spec import Spec
from storebench.storage.backends import open_backend
from storebench.workloads.checkpointing.layout import checkpoint_bytes, checkpoint_files, rank_files
from storebench.workloads.checkpointing.settings import CheckpointSettings

GIB = 1 << 30
TARGET_RATIO, VERIFYING_TARGET_RATIO = 0.95, 1.5
TORCH_TARGETS = {"write GiB/s": 1.4, "read GiB/s": 2.0}
DIRECT_CPU_TARGET_S_PER_GIB = 0.10
PHASES = ("write", "read")
CRC32C: Job = {"verify": "crc32c", "verify_state_save": 0}


def on_tmpfs(options: Options) -> Iterator[Row]:
    return _compare(options, options.tmpfs, direct=False)


def on_tmpfs_direct(options: Options) -> Iterator[Row]:
    """tmpfs takes the flag from Linux 6.6, but still copies, so the CPU target is the disk's."""
    with scratch(options.tmpfs) as folder:
        try:
            os.close(os.open(folder / "trial", os.O_WRONLY | os.O_CREAT | os.O_DIRECT))
        except OSError as error:
            raise MissingPeerError(f"{options.tmpfs} has no direct I/O.") from error
    return _compare(options, options.tmpfs, direct=True)


def on_disk(options: Options) -> Iterator[Row]:
    return _compare(options, options.disk, direct=False)


def on_disk_direct(options: Options) -> Iterator[Row]:
    return _compare(options, options.disk, direct=True)


def beside_torch(options: Options) -> Iterator[Row]:
    require_module("torch")
    spec = resolved_spec(options, options.scale)
    sides = {
        "storebench": lambda: _storebench(options, spec, options.tmpfs, direct=False),
        "torch": lambda: _torch(options, spec),
    }
    ours, torch = interleave(sides, options.rounds).values()
    for (name, target), peer in zip(TORCH_TARGETS.items(), ("save", "load"), strict=True):
        yield Row(name, ours[name], f"torch.{peer}", torch[name], at_least=target)


def resolved_spec(options: Options, scale: float) -> Spec:
    """A peer's work is made from the settings that storebench really resolved."""
    return one_checkpoint(options, "null://", scale, "-k", "write").spec


def figures_of(done: Run) -> dict[str, float]:
    (write,), (read,) = done.windows("write"), done.windows("read")
    return {
        **phase_figures("write", write.written_bytes, write.duration_s, write.cpu_s),
        **phase_figures("read", read.read_bytes, read.duration_s, read.cpu_s),
    }


def one_checkpoint(options: Options, location: object, scale: float, *extra: str) -> Run:
    arguments = [
        f"--sb-storage={location}",
        f"--sb-scale={scale}",
        "--sb-model=llama3-8b",
        "--sb-ranks=8",
        "--sb-param=checkpoint.num_checkpoints_write=1",
        "--sb-param=checkpoint.num_checkpoints_read=1",
    ]
    return run_suite("checkpointing", [*arguments, *extra], options)


def _compare(options: Options, parent: Path, direct: bool) -> Iterator[Row]:
    spec = resolved_spec(options, options.scale)
    sides = {
        "storebench": lambda: _storebench(options, spec, parent, direct),
        **fio_sides(partial(fio_figures, options, spec, parent, direct), options),
    }
    if verifies := parent == options.tmpfs and not direct:
        sides["verifying"] = partial(fio_figures, options, spec, parent, direct, "psync", CRC32C)
    figures = interleave(sides, options.rounds)
    for phase in PHASES:
        rate, cpu = beside_fio(figures, TARGET_RATIO, f"{phase} ")
        yield from (rate, cpu)
        if verifies:
            peer = "fio psync verify=crc32c", figures["verifying"][rate.name]
            yield Row(rate.name, rate.ours, *peer, at_least=VERIFYING_TARGET_RATIO)
        if direct and parent != options.tmpfs:
            yield Row(f"{cpu.name}, client", cpu.ours, at_most=DIRECT_CPU_TARGET_S_PER_GIB)


def _storebench(options: Options, spec: Spec, parent: Path, direct: bool) -> dict[str, float]:
    with warmed_folder(spec, parent) as folder:
        return figures_of(one_checkpoint(options, folder, options.scale, *["--sb-direct"] * direct))


def _torch(options: Options, spec: Spec) -> dict[str, float]:
    sizes = [[file.size_bytes for file in rank_files(spec, rank)] for rank in range(spec.ranks)]
    with warmed_folder(spec, options.tmpfs) as folder:
        command = [sys.executable, "-m", "benchmarks.torch_save", str(folder), json.dumps(sizes)]
        run(command, CHECKOUT, os.environ)
        seconds = json.loads((folder / "seconds.json").read_text())
    return {f"{phase} GiB/s": sum(map(sum, sizes)) / GIB / seconds[phase] for phase in PHASES}


def fio_figures(
    options: Options, spec: Spec, parent: Path, direct: bool, engine: str, extra: Job | None = None
) -> dict[str, float]:
    settings = spec.settings(CheckpointSettings)
    with warmed_folder(spec, parent) as folder:
        shared = {
            "directory": folder,
            "ioengine": engine,
            "bs": settings.request_bytes,
            "direct": int(direct),
            "invalidate": 0,
            **(extra or {}),
        }
        # Making and allocating the files is part of a write, so it belongs inside the clock.
        writing = {"rw": "write", "end_fsync": 1, "create_on_open": 1, "fallocate": "none"}
        writing["do_verify"] = 0  # Only the read verifies, as in storebench.
        write = run_fio(_stages(spec, settings.write_streams), shared | writing, options.disk)
        backend = open_backend(str(folder))
        for name in backend.list(""):
            backend.evict(name)
        read = run_fio(_stages(spec, settings.read_streams), shared | {"rw": "read"}, options.disk)
    files = checkpoint_files(spec)
    assert read.size_bytes == write.size_bytes
    assert abs(write.size_bytes - checkpoint_bytes(spec)) <= files * settings.request_bytes
    return {
        **phase_figures("write", write.size_bytes, write.duration_s, write.cpu_s),
        **phase_figures("read", read.size_bytes, read.duration_s, read.cpu_s),
    }


def _stages(spec: Spec, streams: int) -> list[list[Job]]:
    """Stage n holds each rank's nth file. fio moves whole requests, so it skips a file's tail."""
    request_bytes = spec.settings(CheckpointSettings).request_bytes
    stages: dict[int, list[Job]] = {}
    for rank in range(spec.ranks):
        for index, file in enumerate(rank_files(spec, rank)):
            requests = max(file.size_bytes // request_bytes, 1)
            bounds = sorted({requests * n // streams * request_bytes for n in range(streams + 1)})
            stages.setdefault(index, []).extend(
                {"filename": file.name, "offset": start, "size": end - start}
                for start, end in pairwise(bounds)
            )
    return list(stages.values())


def phase_figures(
    phase: str, size_bytes: int | None, duration_s: float | None, cpu_s: float | None
) -> dict[str, float]:
    assert size_bytes
    assert duration_s
    assert cpu_s is not None
    size_gib = size_bytes / GIB
    return {f"{phase} GiB/s": size_gib / duration_s, f"{phase} CPU s/GiB": cpu_s / size_gib}


@contextmanager
def warmed_folder(spec: Spec, parent: Path) -> Iterator[Path]:
    warm_bytes = checkpoint_bytes(spec) * 5 // 4
    with scratch(parent) as folder, warm_memory(warm_bytes, lambda: has_file(folder, "*.pt")):
        yield folder
