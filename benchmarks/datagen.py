"""A dataset generated on tmpfs, beside fio with the same files, threads, requests and syncs.

storebench makes unique data, with each format's framing and CRCs. fio writes one buffer.

A JPEG takes three passes, which make the payload, turn it into a scan and take its CRC. They add
0.08 CPU s/GiB to fio's 0.55.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from benchmarks.command import run_suite
from benchmarks.fio import run_fio
from benchmarks.fio_engines import beside_fio, fio_sides
from benchmarks.harness import Options, Row, has_file, interleave, scratch, warm_memory
from storebench.results.run import Run
from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.datasets.generate import THREADS
from storebench.workloads.datasets.sizes import estimated_bytes
from storebench.workloads.datasets.stream import REQUEST_BYTES
from storebench.workloads.training.settings import shape_of

GIB = 1 << 30
TARGET_RATIO = 0.9
RANKS = 2
JOBS = RANKS * THREADS

CASES = {
    "unet3d": {
        "num_files_train": 32,
        "record_length_bytes": 32 << 20,
        "record_length_bytes_stdev": 0,
    },
    "resnet50": {"num_files_train": 8},
    "cosmoflow": {"num_files_train": 400},
    "retinanet": {"num_files_train": 3200},
    "dlrm": {"num_files_train": 8, "num_samples_per_file": 30 * 6144},
}
"""Each dataset has about 1 GiB."""


def on_tmpfs(options: Options) -> Iterator[Row]:
    for model, sizes in CASES.items():
        for row in compare(options, model, sizes, TARGET_RATIO):
            yield replace(row, name=f"{model} {row.name}")


def compare(
    options: Options, model: str, sizes: Mapping[str, object], target: float
) -> tuple[Row, Row]:
    """`sizes` are parameters below `dataset.`."""
    case = [f"--sb-model={model}", *(f"--sb-param=dataset.{k}={v}" for k, v in sizes.items())]
    shape = shape_of(_generate(options, case, "null://").spec)
    sides = {
        "storebench": partial(_storebench, options, case, shape),
        **fio_sides(partial(_fio, options, shape), options),
    }
    return beside_fio(interleave(sides, options.rounds), target)


def _generate(options: Options, case: list[str], location: object) -> Run:
    place = [f"--sb-storage={location}", f"--sb-ranks={RANKS}"]
    return run_suite("training", ["-k", "test_datagen", "--sb-scale=1", *place, *case], options)


def _storebench(options: Options, case: list[str], shape: Shape) -> dict[str, float]:
    with scratch(options.tmpfs) as folder, warm_memory(_warm_bytes(shape), lambda: _began(folder)):
        (window,) = _generate(options, case, folder).windows("datagen")
    assert window.written_bytes
    assert window.duration_s
    assert window.cpu_s
    return _figures(window.written_bytes, window.duration_s, window.cpu_s)


def _fio(options: Options, shape: Shape, engine: str) -> dict[str, float]:
    # fio moves whole requests, so each file is cut into equal ones.
    file_bytes = estimated_bytes(shape) // shape.files
    requests = -(-file_bytes // REQUEST_BYTES)
    request_bytes = file_bytes // requests // 4096 * 4096
    with scratch(options.tmpfs) as folder, warm_memory(_warm_bytes(shape), lambda: _began(folder)):
        shared = {
            "directory": folder,
            "filename_format": "img_$jobname.$filenum",
            "rw": "write",
            "ioengine": engine,
            "bs": request_bytes,
            "filesize": requests * request_bytes,
            "nrfiles": shape.files // JOBS,
            "openfiles": 1,
            "file_service_type": "sequential",
            "create_on_open": 1,
            "fallocate": "none",
            "fsync_on_close": 1,
            "invalidate": 0,
        }
        moved = run_fio([[{}] * JOBS], shared, options.disk)
    assert moved.size_bytes == shape.files * requests * request_bytes
    return _figures(moved.size_bytes, moved.duration_s, moved.cpu_s)


def _figures(size_bytes: int, duration_s: float, cpu_s: float) -> dict[str, float]:
    return {"GiB/s": size_bytes / GIB / duration_s, "CPU s/GiB": cpu_s * GIB / size_bytes}


def _warm_bytes(shape: Shape) -> int:
    return estimated_bytes(shape) * 5 // 4


def _began(folder: Path) -> bool:
    return has_file(folder, "img_*")
