"""One checkpoint in DCP's layout, written and read beside fio, which replays the same requests.

storebench makes unique data and verifies every byte. fio does neither.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from benchmarks.checkpoint import PHASES, phase_figures
from benchmarks.command import run_suite
from benchmarks.fio import Job, Moved, run_fio
from benchmarks.fio_engines import beside_fio, fio_sides
from benchmarks.harness import Options, Row, interleave, scratch, warm_memory
from storebench.results.run import Run
from storebench.results.spec import Spec
from storebench.storage.backends import open_backend
from storebench.storage.spans import Span
from storebench.units import MIB
from storebench.workloads.checkpointing.dcp import requests
from storebench.workloads.checkpointing.dcp.files import METADATA
from storebench.workloads.checkpointing.layout import checkpoint_bytes, dcp_layout

TARGET_RATIO, MEMORY_TARGET_MIB = 0.8, 150
RANKS = min(max(len(os.sched_getaffinity(0)) // 2, 1), 8)
"""Each has a second thread, which makes and checks the data."""
FULL_SCALE = 0.02
"""From this `--scale` on, the shards have the size that they have in llama3-8b on 8 ranks."""


def on_tmpfs(options: Options) -> Iterator[Row]:
    return _compare(options, options.tmpfs)


def on_disk(options: Options) -> Iterator[Row]:
    return _compare(options, options.disk)


def _compare(options: Options, parent: Path) -> Iterator[Row]:
    spec = _one_checkpoint(options, "null://", "-k", "write").spec
    sides = {
        "storebench": partial(_storebench, options, spec, parent),
        **fio_sides(partial(_fio, options, spec, parent), options),
    }
    figures = interleave(sides, options.rounds)
    for phase in PHASES:
        yield from beside_fio(figures, TARGET_RATIO, f"{phase} ")
    yield Row("MiB a rank", figures["storebench"]["MiB"], at_most=MEMORY_TARGET_MIB)


def _one_checkpoint(options: Options, location: object, *extra: str) -> Run:
    """Three layers and a small vocabulary: few tensors keep their size where many would shrink."""
    arguments = [
        f"--sb-storage={location}",
        f"--sb-scale={min(options.scale / FULL_SCALE, 1)}",
        "--sb-model=llama3-8b",
        f"--sb-ranks={RANKS}",
        "--sb-param=model.num_layers=3",
        "--sb-param=model.transformer.vocab_size=16384",
        "--sb-param=checkpoint.layout=dcp",
        "--sb-param=checkpoint.num_checkpoints_write=1",
    ]
    return run_suite("checkpointing", [*arguments, *extra], options)


def _storebench(options: Options, spec: Spec, parent: Path) -> dict[str, float]:
    with scratch(parent) as folder, _warm(spec, folder):
        done = _one_checkpoint(options, folder)
    (write,), (read,) = done.windows("write"), done.windows("read")
    return {
        **phase_figures("write", write.written_bytes, write.duration_s, write.cpu_s),
        **phase_figures("read", read.read_bytes, read.duration_s, read.cpu_s),
        "MiB": max(phase.peak_memory_bytes or 0 for phase in done.phases) / MIB,
    }


def _fio(options: Options, spec: Spec, parent: Path, engine: str) -> dict[str, float]:
    """Rank 0 writes the metadata after its own file, without waiting for the others."""
    layout = dcp_layout(spec)
    assert layout
    metadata_bytes, ranks = layout.metadata_bytes(), range(spec.ranks)
    with scratch(parent) as folder, scratch(options.disk) as logs, _warm(spec, folder):
        block_bytes = requests.buffer_bytes(str(folder))
        replay = partial(_replay, folder, logs, {"ioengine": engine, "invalidate": 0})
        saves = [
            {
                name: requests.archive_writes([each.data_bytes for each in shards], block_bytes)
                for name, shards in layout.shards(rank).items()
            }
            for rank in ranks
        ]
        saves[0][METADATA] = requests.pickle_writes(metadata_bytes, block_bytes)
        write = replay("write", saves)
        backend = open_backend(str(folder))
        for name in backend.list(""):
            backend.evict(name)
        loads = [
            {METADATA: requests.pickle_reads(metadata_bytes, block_bytes)}
            | {
                name: requests.archive_reads(shards, size_bytes, block_bytes)
                for name, size_bytes, shards, _ in layout.sources(rank, spec.ranks, ranks)
            }
            for rank in ranks
        ]
        read = replay("read", loads)
    assert write.size_bytes == checkpoint_bytes(spec)
    return {
        **phase_figures("write", write.size_bytes, write.duration_s, write.cpu_s),
        **phase_figures("read", read.size_bytes, read.duration_s, read.cpu_s),
    }


def _replay(
    folder: Path,
    logs: Path,
    shared: Job,
    action: str,
    ranks: Iterable[Mapping[str, Iterable[Span]]],
) -> Moved:
    jobs = []
    for rank, files in enumerate(ranks):
        lines, largest_bytes = ["fio version 2 iolog"], 0
        for name, spans in files.items():
            path = folder / name
            lines += [f"{path} add", f"{path} open"]
            for offset, size_bytes in spans:
                lines.append(f"{path} {action} {offset} {size_bytes}")
                largest_bytes = max(largest_bytes, size_bytes)
            lines += [f"{path} sync 0 0"] * (action == "write") + [f"{path} close"]
        (log := logs / f"{action}-{rank}").write_text("\n".join(lines) + "\n")
        jobs.append({"read_iolog": log, "bs": largest_bytes, "rw": action})
    return run_fio([jobs], shared, logs)


def _warm(spec: Spec, folder: Path) -> AbstractContextManager[None]:
    def has_data() -> bool:
        return any(name.endswith(".distcp") for _, _, names in os.walk(folder) for name in names)

    return warm_memory(checkpoint_bytes(spec) * 5 // 4, has_data)
