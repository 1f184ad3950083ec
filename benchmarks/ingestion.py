"""Raw files landed and packed on tmpfs, beside fio with the same sizes, threads and syncs.

There is no think time, and every raw file has the mean size. To pack, fio reads the raw files and
then writes the shards. storebench also makes and verifies the data, and indexes and renames shards.
"""

from collections.abc import Iterator
from functools import partial

from benchmarks.command import run_case
from benchmarks.fio import FILE_BY_FILE, NEW_SYNCED_FILES, Job, run_fio
from benchmarks.fio_engines import beside_fio, fio_sides
from benchmarks.harness import Options, Row, has_file, interleave, scratch, warm_memory
from storebench.workloads.datasets.stream import REQUEST_BYTES

GIB = 1 << 30
TARGET_RATIO = 0.8
PHASES = ("land", "pack")
RANKS, THREADS = 2, 4
JOBS = RANKS * THREADS
FILE_BYTES, FILES_PER_SHARD = 112 << 10, 1024
SHARD_BYTES = FILE_BYTES * FILES_PER_SHARD
WARM_BYTES = 2 * JOBS * SHARD_BYTES * 5 // 4
PARAMETERS = {
    "raw.files": JOBS * FILES_PER_SHARD,
    "raw.mean_bytes": FILE_BYTES,
    "raw.spread": 0,
    "transform.seconds_per_file": 0,
    "shards.raw_files": FILES_PER_SHARD,
    "run.threads": THREADS,
    "run.repeats": 1,
}


def on_tmpfs(options: Options) -> Iterator[Row]:
    fio = fio_sides(partial(_fio, options), options)
    figures = interleave({"storebench": lambda: _storebench(options), **fio}, options.rounds)
    for phase in PHASES:
        yield from beside_fio(figures, TARGET_RATIO, f"{phase} ")


def _storebench(options: Options) -> dict[str, float]:
    parameters = [f"--sb-param={key}={value}" for key, value in PARAMETERS.items()]
    with (
        scratch(options.tmpfs) as folder,
        warm_memory(WARM_BYTES, lambda: has_file(folder, "*.raw")),
    ):
        case = ["--sb-model=images", f"--sb-storage={folder}", f"--sb-ranks={RANKS}"]
        runs = run_case("ingestion", [*case, *parameters], options)
    figures: dict[str, float] = {}
    for phase in PHASES:
        (window,) = (window for done in runs for window in done.windows(phase))
        assert window.duration_s
        assert window.cpu_s
        size_bytes = (window.read_bytes or 0) + (window.written_bytes or 0)
        figures |= _figures(phase, size_bytes, window.duration_s, window.cpu_s)
    return figures


def _fio(options: Options, engine: str) -> dict[str, float]:
    raw: Job = {"nrfiles": FILES_PER_SHARD, "filesize": FILE_BYTES, "bs": FILE_BYTES}
    shard: Job = {**NEW_SYNCED_FILES, "filesize": SHARD_BYTES, "bs": REQUEST_BYTES}
    with scratch(options.tmpfs) as folder, warm_memory(WARM_BYTES, lambda: has_file(folder, "*")):
        # As in storebench, each shard's raw files have a folder, so that threads do not share one.
        jobs = [{**raw, "directory": folder / str(number)} for number in range(JOBS)]
        for number in range(JOBS):
            (folder / str(number)).mkdir()
        shared = {**FILE_BY_FILE, "directory": folder, "ioengine": engine}
        land = run_fio([[{**job, **NEW_SYNCED_FILES} for job in jobs]], shared, options.disk)
        reading: list[Job] = [{**job, "rw": "read", "allow_file_create": 0} for job in jobs]
        pack = run_fio([reading, [shard] * JOBS], shared, options.disk)
    assert (land.size_bytes, pack.size_bytes) == (JOBS * SHARD_BYTES, 2 * JOBS * SHARD_BYTES)
    return {
        **_figures("land", land.size_bytes, land.duration_s, land.cpu_s),
        **_figures("pack", pack.size_bytes, pack.duration_s, pack.cpu_s),
    }


def _figures(phase: str, size_bytes: int, duration_s: float, cpu_s: float) -> dict[str, float]:
    size_gib = size_bytes / GIB
    return {f"{phase} GiB/s": size_gib / duration_s, f"{phase} CPU s/GiB": cpu_s / size_gib}
