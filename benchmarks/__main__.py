"""Runs the named comparisons, or all of them, and prints one table for each."""

import argparse
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from benchmarks import (
    background_save,
    bystander,
    capture,
    causes,
    checkpoint,
    closing,
    datagen,
    dcp,
    footprint,
    gate,
    ingestion,
    kv_blocks,
    many_ranks,
    mapped_load,
    random_reads,
    replay,
    reports,
    s3,
    s3_small,
    sample_formats,
    step_loop,
    traces,
    training,
    vector_graph,
)
from benchmarks.fidelity import dcp as real_dcp
from benchmarks.fidelity import memmap, safetensors_load, webdataset_shards
from benchmarks.harness import BenchmarkError, MissingPeerError, Options, Row, table

NOISY_STOLEN_SHARE = 0.05

COMPARISONS: dict[str, Callable[[Options], Iterator[Row]]] = {
    "checkpoint-tmpfs": checkpoint.on_tmpfs,
    "checkpoint-tmpfs-direct": checkpoint.on_tmpfs_direct,
    "checkpoint-disk": checkpoint.on_disk,
    "checkpoint-direct": checkpoint.on_disk_direct,
    "checkpoint-torch": checkpoint.beside_torch,
    "async-tmpfs": background_save.on_tmpfs,
    "async-disk": background_save.on_disk,
    "dcp-tmpfs": dcp.on_tmpfs,
    "dcp-disk": dcp.on_disk,
    "s3-large": s3.large_objects,
    "s3-small": s3_small.small_objects,
    "kv-blocks": kv_blocks.on_tmpfs,
    "vector-reads": vector_graph.beside_fio,
    "vector-delay": vector_graph.on_a_known_delay,
    "ingestion": ingestion.on_tmpfs,
    "datagen": datagen.on_tmpfs,
    "train-large-files": training.large_files,
    "train-small-files": training.small_files,
    "train-large-disk": training.large_files_on_disk,
    "train-small-disk": training.small_files_on_disk,
    "random-tmpfs": random_reads.random_reads,
    "random-disk": random_reads.random_reads_on_disk,
    "random-direct": random_reads.random_direct,
    "formats-datagen": sample_formats.generating,
    "formats-stream": sample_formats.streaming,
    "formats-stream-disk": sample_formats.streaming_on_disk,
    "mapped-load": mapped_load.beside_fio_mmap,
    "mapped-load-memory": mapped_load.memory,
    "fidelity-dcp": real_dcp.beside_dcp,
    "fidelity-webdataset": webdataset_shards.beside_webdataset,
    "fidelity-memmap": memmap.memmap,
    "fidelity-arrow": memmap.arrow,
    "fidelity-safetensors": safetensors_load.beside_safetensors,
    "train-step-loop": step_loop.on_null,
    "train-shuffle": training.shuffle,
    "replay-elapsed": replay.elapsed,
    "replay-small": replay.small_operations,
    "replay-growth": replay.growth,
    "bystander": bystander.start_up,
    "real-ranks": many_ranks.real,
    "simulated-ranks": many_ranks.simulated,
    "first-io": footprint.first_io,
    "memory": footprint.memory,
    "report-runs": reports.many_runs,
    "report-ranks": reports.many_ranks,
    "closing-report": closing.many_runs,
    "gate": gate.rates,
    "gate-pairs": gate.paired_rates,
    "gate-causes": causes.rates,
    "trace-import": traces.importing,
    "trace-capture": capture.slowdown,
}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", epilog="Exits 1 if a target is missed, and 2 if a side fails."
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(COMPARISONS))
    parser.add_argument("--rounds", type=int, default=9, help="how often each side runs")
    parser.add_argument("--scale", type=float, default=0.02, help="fraction of full size")
    parser.add_argument(
        "--tmpfs", type=Path, default=Path("/dev/shm"), metavar="FOLDER", help="a folder in memory"
    )
    parser.add_argument(
        "--disk",
        type=Path,
        default=Path("/var/tmp"),
        metavar="FOLDER",
        help="a folder on a local disk",
    )
    parser.add_argument(
        "--param", action="append", default=[], metavar="KEY=VALUE", help="as --sb-param"
    )
    given = parser.parse_args()
    if unknown := [name for name in given.names if name not in COMPARISONS]:
        parser.error(f"unknown comparison {unknown[0]}; choose from {', '.join(COMPARISONS)}")
    if given.rounds < 1:
        parser.error("--rounds must be 1 or more")
    options = Options(given.rounds, given.scale, given.tmpfs, given.disk, tuple(given.param))
    return max([_compare(name, options) for name in given.names or COMPARISONS])


def _compare(name: str, options: Options) -> int:
    """Print whatever could be measured, and return the exit status that it calls for."""
    print(name, flush=True)
    rows: list[Row] = []
    notes, status, before = [], 0, psutil.cpu_times()
    try:
        for row in COMPARISONS[name](options):
            rows.append(row)
    except MissingPeerError as error:
        notes.append(f"NOT COMPARED: {error}")
    except (BenchmarkError, OSError) as error:
        notes.append(f"FAILED: {error}")
        status = 2
    after = psutil.cpu_times()
    stolen_share = (after.steal - before.steal) / (sum(after[:8]) - sum(before[:8]) or 1)
    if stolen_share > NOISY_STOLEN_SHARE:
        notes.append(f"NOISY: the hypervisor took {stolen_share:.0%} of this machine's CPU time.")
    print(*([table(rows)] if rows else []), *notes, sep="\n", end="\n\n", flush=True)
    return status or int(any(row.is_met is False for row in rows))


if __name__ == "__main__":
    sys.exit(main())
