"""Shuffled samples of 32 KiB by pread and by mmap, beside fio's engines of the same kind.

Each side reads the files' size in an epoch, from evicted files. storebench verifies what it reads.
Each of its threads maps every file, as a loader's workers do, and so does each of fio's jobs on
tmpfs. On a disk the jobs have their own files, because they would find each other's blocks cached.

Mapped samples from disk take fio 0.48 CPU s/GiB. In storebench's profile, the CRC has 7%, Python 6%
and copying out of the mapping 14%.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.command import run_suite
from benchmarks.fio import run_fio
from benchmarks.harness import Options, Row, interleave, require_program, scratch
from benchmarks.training import _case, _storebench, _train
from storebench.storage.backends import open_backend
from storebench.units import GIB, KIB, MIB

SAMPLE_BYTES, DATASET_BYTES = 32 * KIB, 768 * MIB
THREADS, FILES, BATCH, EPOCHS = 4, 8, 256, 3
ENGINES = {"pread": "psync", "mmap": "mmap"}
DIRECT_BYTES, DIRECT_DATASET_BYTES, DEPTH = 4 * KIB, 256 * MIB, 32
DIRECT_BATCH = 1024


def random_reads(options: Options) -> Iterator[Row]:
    yield from _compare(options, options.tmpfs)


def random_reads_on_disk(options: Options) -> Iterator[Row]:
    yield from _compare(options, options.disk)


def random_direct(options: Options) -> Iterator[Row]:
    """Direct reads of 4 KiB, with 32 in flight from one thread. Each side reads every block."""
    require_program("fio")
    parameters = {
        "dataset.num_files_train": FILES,
        "dataset.num_samples_per_file": DIRECT_DATASET_BYTES // (FILES * DIRECT_BYTES),
        "dataset.record_length_bytes": DIRECT_BYTES,
        "reader.batch_size": DIRECT_BATCH,
        "reader.read_threads": 1,
        "reader.queue_depth": DEPTH,
        "train.computation_time": 0,
        "train.epochs": EPOCHS,
    }
    with scratch(options.disk) as folder:
        case = [*_case("resnet50", folder, 1, parameters), "--sb-direct"]
        case += ["--sb-param=dataset.format=tokens", "--sb-param=reader.access=pread"]
        run_suite("training", [*case, "-k", "datagen"], options)
        sides = {
            "storebench": partial(_ours_direct, case, options),
            "fio": partial(_fio_direct, folder / "resnet50" / "train", options),
        }
        figures = interleave({**sides}, options.rounds)
    ours, fio = figures["storebench"], figures["fio"]
    yield Row("reads/s", ours["reads/s"], "fio io_uring", fio["reads/s"], at_least=0.9)
    yield Row("CPU µs a read", ours["CPU µs"], "fio io_uring", fio["CPU µs"])


def _ours_direct(arguments: list[str], options: Options) -> dict[str, float]:
    epochs = _train(arguments, options).windows("epoch")
    assert all(epoch.verified_bytes == DIRECT_DATASET_BYTES for epoch in epochs)
    return _per_read(
        sum(epoch.requests["read"] for epoch in epochs),
        sum(epoch.duration_s or 0 for epoch in epochs),
        sum(epoch.cpu_s or 0 for epoch in epochs),
    )


def _fio_direct(data: Path, options: Options) -> dict[str, float]:
    shared = {
        "rw": "randread",
        "ioengine": "io_uring",
        "direct": 1,
        "bs": DIRECT_BYTES,
        "iodepth": DEPTH,
        "loops": EPOCHS,
        "file_service_type": "random",
    }
    names = sorted(str(path.relative_to(data)) for path in data.rglob("*.bin"))
    moved = run_fio([[{"directory": data, "filename": names}]], shared, options.disk)
    assert moved.size_bytes == EPOCHS * DIRECT_DATASET_BYTES
    return _per_read(moved.size_bytes // DIRECT_BYTES, moved.duration_s, moved.cpu_s)


def _per_read(reads: int, duration_s: float, cpu_s: float) -> dict[str, float]:
    return {"reads/s": reads / duration_s, "CPU µs": 1e6 * cpu_s / reads}


def _compare(options: Options, parent: Path) -> Iterator[Row]:
    require_program("fio")
    parameters = {
        "dataset.num_files_train": FILES,
        "dataset.num_samples_per_file": DATASET_BYTES // (FILES * SAMPLE_BYTES),
        "dataset.record_length_bytes": SAMPLE_BYTES,
        "reader.batch_size": BATCH,
        "reader.read_threads": THREADS,
        "train.computation_time": 0,
        "train.epochs": EPOCHS,
    }
    with scratch(parent) as folder:
        case = [*_case("resnet50", folder, 1, parameters), "--sb-param=dataset.format=tokens"]
        run_suite("training", [*case, "-k", "datagen"], options)
        for access, engine in ENGINES.items():
            sides = {
                "storebench": partial(
                    _ours, [*case, f"--sb-param=reader.access={access}"], options
                ),
                "fio": partial(_fio, folder / "resnet50" / "train", engine, parent, options),
            }
            figures = interleave({**sides}, options.rounds)
            ours, fio, peer = figures["storebench"], figures["fio"], f"fio {engine}"
            yield Row(f"{access} GiB/s", ours["GiB/s"], peer, fio["GiB/s"], at_least=0.8)
            yield Row(f"{access} CPU s/GiB", ours["CPU s/GiB"], peer, fio["CPU s/GiB"])
            # A peak includes the mapped pages, and the rest of the rank is the same for both.
            yield Row(
                f"{access} MiB a rank", ours["MiB"], at_most=150 if access == "pread" else None
            )


def _ours(arguments: list[str], options: Options) -> dict[str, float]:
    done = _train(arguments, options)
    return _storebench(done) | {"MiB": (done.phases[-1].peak_memory_bytes or 0) / MIB}


def _fio(data: Path, engine: str, parent: Path, options: Options) -> dict[str, float]:
    shared = {
        "rw": "randread",
        "ioengine": engine,
        "bs": SAMPLE_BYTES,
        "io_size": DATASET_BYTES // THREADS,
        "invalidate": 0,
        "fadvise_hint": 0,
        "file_service_type": "random",
    }
    epochs, backend = [], open_backend(str(data))
    names = sorted(name for name in backend.list("") if name.endswith(".bin"))
    for epoch in range(EPOCHS):
        for name in names:
            backend.evict(name)
        shares = (names if parent == options.tmpfs else names[n::THREADS] for n in range(THREADS))
        jobs = [{"directory": data, "filename": share} for share in shares]
        epochs.append(run_fio([jobs], {**shared, "randseed": epoch + 1}, options.disk))
    size_bytes = sum(epoch.size_bytes for epoch in epochs)
    assert size_bytes == EPOCHS * sum(map(backend.size, names))
    return {
        "GiB/s": size_bytes / GIB / sum(epoch.duration_s for epoch in epochs),
        "CPU s/GiB": sum(epoch.cpu_s for epoch in epochs) / size_bytes * GIB,
    }
