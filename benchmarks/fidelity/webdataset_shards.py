"""WebDataset and a training run read the same tar shards, from front to back."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tarfile import RECORDSIZE

import psutil

from benchmarks.command import run_suite
from benchmarks.fidelity.compare import (
    amplification_row,
    evict,
    trace_program,
    trace_rows,
    trace_suite,
)
from benchmarks.harness import Options, Row, interleave, require_module, scratch
from benchmarks.training import _case, _figures_of
from storebench.units import KIB

WORK = "WebDataset"
SHARDS, SAMPLES_PER_SHARD, SAMPLE_BYTES = 4, 200, 114_660
"""The samples have the size of resnet50's."""
USED_BYTES = SHARDS * SAMPLES_PER_SHARD * SAMPLE_BYTES

_PARAMETERS = {
    "dataset.format": "tar",
    "dataset.num_files_train": SHARDS,
    "dataset.num_samples_per_file": SAMPLES_PER_SHARD,
    "dataset.record_length_bytes": SAMPLE_BYTES,
    "reader.read_threads": 1,
    "reader.batch_size": 50,
    "train.computation_time": 0,
    "train.epochs": 1,
}


def beside_webdataset(options: Options) -> Iterator[Row]:
    require_module("webdataset")
    with scratch(options.disk) as folder:
        case = _case("resnet50", folder, 1, _PARAMETERS)
        run_suite("training", [*case, "-k", "test_datagen"], options)
        data = folder / "resnet50" / "train"
        reader = _reader_like_tarfile(next(data.iterdir()))
        case = _case("resnet50", folder, 1, _PARAMETERS | reader)
        training = [*case, "-k", "test_train"]

        ours, _ = trace_suite("training", training, folder, _is_shard, options)
        with scratch(options.disk) as own:
            program = [sys.executable, "-m", __name__, str(data), str(own / "figures.json")]
            real = trace_program(program, folder, _is_shard)
        yield from trace_rows(WORK, ours, real)

        sides = {"ours": partial(_ours, training, options), "real": partial(_real, data, options)}
        figures = interleave(sides, options.rounds)
        yield amplification_row(WORK, figures["ours"]["fetched"], figures["real"]["fetched"])


def _reader_like_tarfile(shard: Path) -> dict[str, int]:
    """tarfile takes 10 KiB at a time from a file whose buffer is the file system's block."""
    status = shard.stat()
    buffer_bytes = status.st_blksize
    if buffer_bytes > 4 * KIB:
        return {"reader.transfer_size": buffer_bytes}
    # Two such takes are one read of 8 KiB and three of 4 KiB.
    small_reads = 3 * status.st_size // (2 * RECORDSIZE)
    return {"reader.transfer_size": 8 * KIB, "reader.header_reads": small_reads}


def _is_shard(name: str) -> bool:
    return name.endswith(".tar")


def _ours(arguments: list[str], options: Options) -> dict[str, float]:
    (epoch,) = run_suite("training", arguments, options).windows("epoch")
    assert epoch.cache
    return {"fetched": (epoch.cache.device_read_bytes or 0) / USED_BYTES}


def _real(data: Path, options: Options) -> dict[str, float]:
    with scratch(options.disk) as own:
        (fetched_bytes,) = _figures_of(__name__, [data], own)
    return {"fetched": fetched_bytes / USED_BYTES}


def _read_with_webdataset(data: Path, output: Path) -> None:
    import webdataset

    shards = webdataset.WebDataset(sorted(map(str, data.iterdir())), shardshuffle=False)
    evict(data)
    before_bytes = psutil.Process().io_counters().read_bytes
    assert sum(len(sample["bin"]) for sample in shards) == USED_BYTES
    output.write_text(json.dumps([psutil.Process().io_counters().read_bytes - before_bytes]))


if __name__ == "__main__":
    _read_with_webdataset(Path(sys.argv[1]), Path(sys.argv[2]))
