"""The built-in loader beside fio and PyTorch, and the shuffle's cost.

storebench verifies what it reads. Its peers do not. Each epoch has a new order, and starts with the
files evicted.

One rank reads with no compute time: files of 32 MiB on 4 threads, or of 315 KiB on 8. The ratios
without verification are from 5 rounds beside psync, with `--param reader.verify=none`.

On large files from tmpfs, fio takes 0.10 CPU s/GiB and one more pass over the data takes 0.02,
which alone limits the ratio to about 0.83. On small files, a JPEG's CRC adds 0.03 to fio's 0.12,
and Python's hand-over 0.02. From disk, where fio takes 0.40, a reader takes one file at a time so
that a slow file holds up no other. Python then has 15% of the profile, and the CRC 5%.

The published ratio to the DataLoader ranged from 8.49 to 9.66.
"""

import json
import os
import random
import sys
import time
from collections.abc import Iterator, Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from benchmarks.command import CHECKOUT, run_case, run_suite
from benchmarks.fio import run_fio
from benchmarks.fio_engines import beside_fio, fio_sides
from benchmarks.harness import Options, Row, Side, interleave, require_module, run, scratch
from storebench.ranks.host import peak_memory_bytes
from storebench.results.run import Run
from storebench.storage.backends import open_backend
from storebench.workloads.training.settings import TrainingSettings

GIB = 1 << 30
MANY_FILES = 10_000_000
EPOCHS = 3


class Files(NamedTuple):
    model: str
    threads: int
    sizes: Mapping[str, int]
    target: float


LARGE = Files(
    "unet3d",
    4,
    {
        "dataset.num_files_train": 56,
        "dataset.record_length_bytes": 32 << 20,
        "dataset.record_length_bytes_stdev": 0,
    },
    0.95,
)
SMALL = Files("retinanet", 8, {"dataset.num_files_train": 4800}, 0.9)


def large_files(options: Options) -> Iterator[Row]:
    yield from beside_fio(_compare(options, options.tmpfs, LARGE), LARGE.target)


def large_files_on_disk(options: Options) -> Iterator[Row]:
    yield from beside_fio(_compare(options, options.disk, LARGE), LARGE.target)


def small_files(options: Options) -> Iterator[Row]:
    figures = _compare(options, options.tmpfs, SMALL, bool(find_spec("torch")))
    yield from beside_fio(figures, SMALL.target)
    require_module("torch")
    ours, theirs = figures["storebench"]["GiB/s"], figures["DataLoader"]["GiB/s"]
    yield Row("GiB/s", ours, "DataLoader", theirs, at_least=3)


def small_files_on_disk(options: Options) -> Iterator[Row]:
    yield from beside_fio(_compare(options, options.disk, SMALL), SMALL.target)


def shuffle(options: Options) -> Iterator[Row]:
    """`--sb-plan` for ten million files, and then one rank going through all of them."""
    plan = _case("retinanet", "null://", 1, {"dataset.num_files_train": MANY_FILES})
    durations_s, peaks_mib = [], []
    for _ in range(options.rounds):
        with scratch(options.disk) as folder:
            start_s = time.perf_counter()
            command = [sys.executable, "-m", "pytest", "suites/training", "--sb-plan", *plan]
            run([*command, f"--sb-results={folder}"], CHECKOUT, os.environ)
            peaks_mib.append(_figures_of("benchmarks.training", [], folder)[0] / (1 << 20))
            durations_s.append(time.perf_counter() - start_s)
    yield Row("plan and shuffle, s", durations_s, at_most=5)
    yield Row("shuffle, MiB", peaks_mib, at_most=300)


def _compare(
    options: Options, parent: Path, files: Files, with_pytorch: bool = False
) -> dict[str, dict[str, list[float]]]:
    model, threads = files.model, files.threads
    parameters = {"reader.read_threads": threads, "dataset.num_subfolders_train": threads}
    parameters |= {"train.computation_time": 0, "train.epochs": EPOCHS, **files.sizes}
    with scratch(parent) as folder:
        arguments = _case(model, folder, 1, parameters)
        settings = run_suite("training", [*arguments, "-k", "datagen"], options).spec.settings(
            TrainingSettings
        )
        data = folder / model / "train"
        sides: dict[str, Side] = {
            "storebench": lambda: _storebench(_train(arguments, options)),
            **fio_sides(partial(_fio, data, settings, options), options),
        }
        if with_pytorch:
            sides["DataLoader"] = lambda: _dataloader(data, settings, options)
        return interleave(sides, options.rounds)


def _case(model: str, location: object, ranks: int, parameters: Mapping[str, int]) -> list[str]:
    case = [f"--sb-model={model}", f"--sb-storage={location}", f"--sb-ranks={ranks}"]
    return [*case, "--sb-scale=1", *(f"--sb-param={k}={v}" for k, v in parameters.items())]


def _train(arguments: list[str], options: Options) -> Run:
    """Both phases, since null:// keeps no dataset. One that is already there is used again."""
    (trained,) = (
        done for done in run_case("training", arguments, options) if done.windows("epoch")
    )
    return trained


def _storebench(done: Run) -> dict[str, float]:
    epochs = done.windows("epoch")
    size_gib = sum(epoch.read_bytes or 0 for epoch in epochs) / GIB
    return {
        "GiB/s": size_gib / sum(epoch.duration_s or 0 for epoch in epochs),
        "CPU s/GiB": sum(epoch.cpu_s or 0 for epoch in epochs) / size_gib,
    }


def _fio(data: Path, settings: TrainingSettings, options: Options, engine: str) -> dict[str, float]:
    backend = open_backend(str(data))
    names = sorted(name for name in backend.list("") if not name.endswith(".idx"))
    file_bytes = backend.size(names[0])
    request_bytes = min(settings.request_bytes, file_bytes)
    shared = {
        "rw": "read",
        "ioengine": engine,
        "bs": request_bytes,
        "invalidate": 0,
        "fadvise_hint": 0,
        "openfiles": 1,
        "file_service_type": "sequential",
    }
    epochs, threads = [], settings.read_threads
    for epoch in range(settings.epochs):
        for name in names:
            backend.evict(name)
        random.Random(epoch).shuffle(names)
        jobs = [{"directory": data, "filename": names[job::threads]} for job in range(threads)]
        epochs.append(run_fio([jobs], shared, options.disk))
    # fio moves whole requests, so it skips a file's tail.
    whole_bytes = len(names) * (file_bytes - file_bytes % request_bytes)
    assert all(epoch.size_bytes == whole_bytes for epoch in epochs)
    size_gib = sum(epoch.size_bytes for epoch in epochs) / GIB
    return {
        "GiB/s": size_gib / sum(epoch.duration_s for epoch in epochs),
        "CPU s/GiB": sum(epoch.cpu_s for epoch in epochs) / size_gib,
    }


def _dataloader(data: Path, settings: TrainingSettings, options: Options) -> dict[str, float]:
    arguments = [data, settings.read_threads, settings.batch, settings.epochs]
    with scratch(options.disk) as folder:
        size_bytes, duration_s = _figures_of("benchmarks.dataloader", arguments, folder)
    return {"GiB/s": size_bytes / GIB / duration_s}


def _figures_of(module: str, arguments: list[object], folder: Path) -> list[float]:
    """Run a module in a process of its own. It writes a JSON list to its last argument."""
    output = folder / "figures.json"
    run([sys.executable, "-m", module, *map(str, arguments), str(output)], CHECKOUT, os.environ)
    return list(json.loads(output.read_text()))


def _shuffle_many_files(output: str) -> None:
    from storebench.workloads.training.shuffle import EpochPlan

    sizes = {"files": MANY_FILES, "samples_per_file": 1, "batch": 1, "steps": MANY_FILES}
    plan = EpochPlan(**sizes, rank=0, ranks=1, file_key="deal", order_key="order")
    assert sum(part.file for part in plan.parts()) == MANY_FILES * (MANY_FILES - 1) // 2
    Path(output).write_text(json.dumps([peak_memory_bytes()]))


if __name__ == "__main__":
    _shuffle_many_files(sys.argv[1])
