"""KV-cache blocks on tmpfs, all due at once, beside fio with the same sizes, threads and syncs.

On both sides readers and writers run together. storebench makes and verifies the data, and reads a
block only after writing it. fio's readers have files of their own, laid out before the clock.

Blocks have 2 MiB, so each of the 2 ranks has a file of 1 MiB. Making or checking it has 6% of the
profile, and Python 10%.
"""

from collections.abc import Iterator
from functools import partial

from benchmarks.command import run_suite
from benchmarks.fio import FILE_BY_FILE, NEW_SYNCED_FILES, Job, run_fio
from benchmarks.fio_engines import beside_fio, fio_sides
from benchmarks.harness import Options, Row, has_file, interleave, scratch, warm_memory
from storebench.results.run import Run
from storebench.workloads.inference.kv.settings import KvSettings

GIB = 1 << 30
TARGET_RATIO = 0.95
BOTH_WAYS = "read and written "
RANKS = 2
PARAMETERS = {
    "block_bytes": 2 << 20,
    "requests": 40,
    "requests_per_s": 1_000_000,
    "memory_bytes": 0,
    "storage_bytes": "unbounded",
    "repeats": 1,
}


def on_tmpfs(options: Options) -> Iterator[Row]:
    planned = _serve(options, "null://")
    sides = {
        "storebench": lambda: _storebench(options, planned),
        **fio_sides(partial(_fio, options, planned), options),
    }
    yield from beside_fio(interleave(sides, options.rounds), TARGET_RATIO, BOTH_WAYS)


def _serve(options: Options, location: object) -> Run:
    case = ["-k", "test_serve", f"--sb-storage={location}", f"--sb-ranks={RANKS}"]
    parameters = [f"--sb-param=kv.{key}={value}" for key, value in PARAMETERS.items()]
    return run_suite("inference", [*case, *parameters], options)


def _storebench(options: Options, planned: Run) -> dict[str, float]:
    with (
        scratch(options.tmpfs) as folder,
        warm_memory(_moved_bytes(planned)[1] * 5 // 4, lambda: has_file(folder, "*.kv")),
    ):
        done = _serve(options, folder)
    (window,) = done.windows("serve")
    assert window.duration_s
    assert window.cpu_s
    return _figures(sum(_moved_bytes(done)), window.duration_s, window.cpu_s)


def _fio(options: Options, planned: Run, engine: str) -> dict[str, float]:
    settings = planned.spec.settings(KvSettings)
    slice_bytes = settings.slice_bytes(0, RANKS)
    read_bytes, written_bytes = _moved_bytes(planned)
    readers, writers = RANKS * settings.read_threads, RANKS * settings.write_threads
    reading: Job = {
        "rw": "read",
        "nrfiles": max(min(read_bytes, written_bytes) // slice_bytes // readers, 1),
        "io_size": max(read_bytes // slice_bytes // readers, 1) * slice_bytes,
    }
    writing: Job = {
        **NEW_SYNCED_FILES,
        "fsync_on_close": int(settings.fsync),
        "nrfiles": max(written_bytes // slice_bytes // writers, 1),
    }
    with (
        scratch(options.tmpfs) as folder,
        warm_memory(written_bytes * 5 // 4, lambda: has_file(folder, "job-0-0.*")),
    ):
        sizes = {"filesize": slice_bytes, "bs": min(settings.request_bytes, slice_bytes)}
        shared = {**FILE_BY_FILE, **sizes, "directory": folder, "ioengine": engine}
        moved = run_fio([[writing] * writers + [reading] * readers], shared, options.disk)
    # Each job takes whole files, so each may fall short by one.
    assert abs(moved.size_bytes - read_bytes - written_bytes) <= (readers + writers) * slice_bytes
    return _figures(moved.size_bytes, moved.duration_s, moved.cpu_s)


def _moved_bytes(done: Run) -> tuple[int, int]:
    """Read, and written."""
    (window,) = done.windows("serve")
    return window.read_bytes or 0, window.written_bytes or 0


def _figures(size_bytes: int, duration_s: float, cpu_s: float) -> dict[str, float]:
    size_gib = size_bytes / GIB
    return {f"{BOTH_WAYS}GiB/s": size_gib / duration_s, f"{BOTH_WAYS}CPU s/GiB": cpu_s / size_gib}
