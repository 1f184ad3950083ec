"""A mapped load beside the safetensors library, on the same cold files.

A whole replica on one host needs the whole model, however it reads. So one rank of eight is also
run alone, as if the others were on other hosts. Read-ahead then decides what it fetches.
"""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from benchmarks.command import CHECKOUT
from benchmarks.fidelity import compare
from benchmarks.harness import BenchmarkError, Options, Row, interleave, require_module, scratch
from benchmarks.mapped_load import RANKS, arguments_of, model_folder, run_phase
from storebench.results.run import Run
from storebench.storage.cache import device_read_bytes
from storebench.storage.posix import PosixBackend
from storebench.storage.storage import Storage
from storebench.workloads.inference.coldstart.layout import INDEX, weights_of
from storebench.workloads.inference.coldstart.phases import load_shard
from storebench.workloads.inference.coldstart.settings import LoadSettings
from storebench.workloads.inference.coldstart.shares import ModelShare

PART, PARTS = 3, 8


def beside_safetensors(options: Options) -> Iterator[Row]:
    for module in ("torch", "safetensors"):
        require_module(module)
    with scratch(options.disk) as folder:
        published = run_phase("publish", folder, options)
        model = model_folder(folder)
        ours, _ = compare.trace_suite("inference", arguments_of("load"), folder, _is_shard, options)
        real = compare.trace_program(_command(model, 0, RANKS), folder, _is_shard)
        yield from compare.trace_rows("safetensors", ours, real)

        alone = _with_parts(published, PARTS)
        weights = weights_of(alone.spec)
        kept = ModelShare(alone.spec, PART, 1).kept(weights)
        for work, used_bytes, our_side, real_side in (
            (
                f"a replica of {RANKS} ranks",
                weights.size_bytes,
                partial(_our_replica, folder, options),
                partial(_real, model, range(RANKS), RANKS),
            ),
            (
                f"one rank of {PARTS}",
                sum(size for name, size in kept.items() if name.endswith("_bytes")),
                partial(_our_rank, model, alone),
                partial(_real, model, [PART], PARTS),
            ),
        ):
            found = interleave({"ours": our_side, "real": real_side}, min(options.rounds, 3))
            ratios = ([n / used_bytes for n in side["fetched"]] for side in found.values())
            yield compare.amplification_row(f"safetensors, {work}", *ratios)


def _is_shard(name: str) -> bool:
    return name.endswith(".safetensors")


def _with_parts(run: Run, parts: int) -> Run:
    parameters = run.spec.parameters | {"load.tensor_parallel": parts}
    return replace(run, spec=replace(run.spec, parameters=parameters))


def _our_replica(folder: Path, options: Options) -> dict[str, float]:
    (window,) = run_phase("load", folder, options).windows("load")
    return _fetched(window.cache.device_read_bytes if window.cache else None)


def _our_rank(model: Path, published: Run) -> dict[str, float]:
    spec, seed = published.spec, published.phases[0].data_id
    assert seed
    storage, share = Storage(PosixBackend(str(model))), ModelShare(spec, PART, 1)
    compare.evict(model)
    before_bytes = device_read_bytes() or 0
    storage.read(INDEX)
    for shard in weights_of(spec).shards:
        load_shard(storage, shard, share, seed, spec.settings(LoadSettings))
    return _fetched((device_read_bytes() or 0) - before_bytes)


def _real(model: Path, own_parts: Sequence[int], parts: int) -> dict[str, float]:
    compare.evict(model)
    ranks = [
        subprocess.Popen(_command(model, part, parts), cwd=CHECKOUT, stdout=subprocess.PIPE)
        for part in own_parts
    ]
    printed = [rank.communicate()[0] for rank in ranks]
    if any(rank.returncode for rank in ranks):
        raise BenchmarkError("the safetensors library could not load the model.")
    return _fetched(sum(map(int, printed)))


def _command(model: Path, part: int, parts: int) -> list[str]:
    program = [sys.executable, "-m", "benchmarks.fidelity.safetensors_rank"]
    return [*program, str(model), str(part), str(parts)]


def _fetched(size_bytes: int | None) -> dict[str, float]:
    if not size_bytes:
        raise BenchmarkError("no block device's reads were counted. Use a folder on a local disk.")
    return {"fetched": size_bytes}
