"""Random access beside numpy's memmap, os.pread and pyarrow, on the same cold files.

A trace shows no reads of a mapping, so there the bytes used and the amplification are the test.
"""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.command import CHECKOUT, run_suite
from benchmarks.fidelity.compare import (
    TOTALS_WITHIN,
    _row,
    amplification_row,
    evict,
    trace_program,
    trace_rows,
    trace_suite,
)
from benchmarks.harness import BenchmarkError, Options, Row, require_module, run, scratch
from storebench.results.run import Run
from storebench.units import MIB
from storebench.workloads.training import series
from storebench.workloads.training.scoring import measure

DATASET_BYTES, FILES, BATCH = 768 * MIB, 4, 8


class Job(NamedTuple):
    title: str
    real: str
    """Its name in `memmap_jobs`."""
    settings: tuple[str, ...]


def memmap(options: Options) -> Iterator[Row]:
    """Llama 3's sequences of 8,193 tokens."""
    jobs = (
        Job("memmap", "memmap", ("reader.access=mmap",)),
        Job("MADV_RANDOM", "memmap-random", ("reader.access=mmap", "reader.madvise=random")),
        Job("pread", "pread", ("reader.access=pread",)),
    )
    yield from _compare(options, "tokens", 32_772, 256, jobs)


def arrow(options: Options) -> Iterator[Row]:
    require_module("pyarrow")
    yield from _compare(
        options, "arrow", 16_384, 256, (Job("Arrow", "arrow", ("reader.access=mmap",)),)
    )


def _compare(
    options: Options, format: str, sample_bytes: int, samples: int, jobs: tuple[Job, ...]
) -> Iterator[Row]:
    parameters = {
        "dataset.format": format,
        "dataset.num_files_train": FILES,
        "dataset.num_samples_per_file": DATASET_BYTES // FILES // sample_bytes,
        "dataset.record_length_bytes": sample_bytes,
        "reader.batch_size": BATCH,
        "reader.read_threads": 1,
        "train.computation_time": 0,
        "train.epochs": 1,
        "train.total_training_steps": samples // BATCH,
    }
    case = ["--sb-model=resnet50", "--sb-ranks=1", "--sb-scale=1"]
    case += [f"--sb-param={key}={value}" for key, value in parameters.items()]
    with scratch(options.disk) as folder, scratch(options.disk) as own:
        place, output = f"--sb-storage={folder}", own / "figures.json"
        run_suite("training", [*case, place, "-k", "test_datagen"], options)
        for job in jobs:
            ours = [*case, *(f"--sb-param={each}" for each in job.settings), "-k", "test_train"]
            real = [sys.executable, "-m", "benchmarks.fidelity.memmap_jobs", job.real, str(folder)]
            real += [str(sample_bytes), str(samples), str(output)]
            traced, _ = trace_suite("training", ours, folder, _is_data, options)
            yield from trace_rows(job.title, traced, trace_program(real, folder, _is_data))
            rounds = [
                (
                    *_scored(run_suite("training", [*ours, place], options)),
                    *_real(real, folder, output),
                )
                for _ in range(options.rounds)
            ]
            our_mib, our_ratios, real_mib, real_ratios = zip(*rounds, strict=True)
            yield _row(f"{job.title}: MiB used", our_mib, real_mib, TOTALS_WITHIN)
            yield amplification_row(job.title, our_ratios, real_ratios)


def _is_data(name: str) -> bool:
    return name.endswith((".bin", ".idx", ".arrow"))


def _scored(done: Run) -> tuple[float, float]:
    """The MiB used and the amplification, as the product reports them."""
    (attempt,) = series.join([done])
    scores = measure(attempt)
    used, ratio = scores["used_gib"], scores["read_amplification"]
    if used.value is None or ratio.value is None:
        raise BenchmarkError(f"{ratio.remark}. Give --disk a folder on a local disk.")
    return used.value * 1024, ratio.value


def _real(command: list[str], folder: Path, output: Path) -> tuple[float, float]:
    evict(folder)
    run(command, CHECKOUT, os.environ)
    used_bytes, fetched_bytes = json.loads(output.read_text())
    return used_bytes / MIB, fetched_bytes / used_bytes
