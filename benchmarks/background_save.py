"""A checkpoint written in the background, committed by rename, beside fio with the same files."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.checkpoint import (
    GIB,
    fio_figures,
    one_checkpoint,
    phase_figures,
    resolved_spec,
    warmed_folder,
)
from benchmarks.fio_engines import beside_fio, fio_sides
from benchmarks.harness import Options, Row, interleave
from storebench.results.spec import Spec
from storebench.units import MIB
from storebench.workloads.saves.figures import STAGE_S

TARGET_RATIO = 0.8
MEMORY_TARGET_MIB = 150
SAVING = ("-k", "write", "--sb-param=checkpoint.async=true", "--sb-param=checkpoint.commit=rename")


def on_tmpfs(options: Options) -> Iterator[Row]:
    return _compare(options, options.tmpfs)


def on_disk(options: Options) -> Iterator[Row]:
    return _compare(options, options.disk)


def _compare(options: Options, parent: Path) -> Iterator[Row]:
    spec = resolved_spec(options, options.scale)
    sides = {
        "storebench": lambda: _storebench(options, spec, parent),
        **fio_sides(partial(fio_figures, options, spec, parent, False), options),
    }
    figures = interleave(sides, options.rounds)
    yield from beside_fio(figures, TARGET_RATIO, "write ")
    ours = figures["storebench"]
    yield Row("staging GiB/s", ours["staging GiB/s"])
    yield Row("MiB a rank", ours["MiB a rank"], at_most=MEMORY_TARGET_MIB)


def _storebench(options: Options, spec: Spec, parent: Path) -> dict[str, float]:
    with warmed_folder(spec, parent) as folder:
        done = one_checkpoint(options, folder, options.scale, *SAVING)
    (write,), (phase,) = done.windows("write"), done.phases
    assert write.written_bytes
    assert phase.peak_memory_bytes
    return phase_figures("write", write.written_bytes, write.duration_s, write.cpu_s) | {
        "staging GiB/s": write.written_bytes / GIB / max(write.values[STAGE_S]),
        "MiB a rank": phase.peak_memory_bytes / MIB,
    }
