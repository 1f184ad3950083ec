"""`checkpoint.layout=dcp` beside the real `torch.distributed.checkpoint`, on the same tensors."""

import sys
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from benchmarks.fidelity.compare import (
    Traced,
    amplification_row,
    evict,
    trace_program,
    trace_rows,
    trace_suite,
)
from benchmarks.harness import Options, Row, require_module, scratch
from storebench.reports.report import report_on
from storebench.results.run import Collection
from storebench.results.spec import Spec
from storebench.workloads.checkpointing.layout import dcp_layout

SAVING_RANKS = 2
LOADS = {"DCP load": 2, "DCP load, 2 to 3 ranks": 3}
WORK = (
    f"--sb-ranks={SAVING_RANKS}",
    "--sb-scale=0.02",
    "--sb-model=llama3-8b",
    "--sb-param=model.num_layers=4",
    f"--sb-param=model.parallelism.data={SAVING_RANKS}",
    "--sb-param=checkpoint.layout=dcp",
    "--sb-param=checkpoint.num_checkpoints_write=1",
)
"""About 0.5 GiB, with shards from 82 bytes to 20 MiB."""


def beside_dcp(options: Options) -> Iterator[Row]:
    require_module("torch")
    with scratch(options.disk) as ours, scratch(options.disk) as real:
        saved, (run,) = trace_suite(
            "checkpointing", [*WORK, "-k", "write"], ours, _is_data, options
        )
        really_saved = _real("save", real, run.spec, SAVING_RANKS)
        yield from trace_rows("DCP save", _as_left(saved, ours), _as_left(really_saved, real))
        for work, ranks in LOADS.items():
            arguments = [*WORK, "-k", "read", f"--sb-param=checkpoint.load_ranks={ranks}"]
            loaded, runs = trace_suite("checkpointing", arguments, ours, _is_data, options)
            evict(real)
            really_loaded = _real("load", real, run.spec, ranks)
            yield from trace_rows(work, loaded, really_loaded)
            (result,) = report_on(Collection(runs)).results
            real_times = really_loaded.size_bytes["read"] / really_saved.size_bytes["write"]
            yield amplification_row(work, [result.metrics["read_amplification"]], [real_times])


def _real(action: str, folder: Path, spec: Spec, ranks: int) -> Traced:
    layout = dcp_layout(spec)
    stages = [list(holders) for holders in layout.state.holders(ranks)]
    work = {"tensors": layout.state.tensors, "stages": stages, "threads": layout.threads}
    with scratch(folder.parent) as own:
        (own / "work.json").write_bytes(msgspec.json.encode(work))
        job = [action, str(folder / "checkpoint"), str(ranks), str(own / "work.json")]
        command = [sys.executable, "-m", "benchmarks.fidelity.dcp_job", *job]
        return trace_program(command, folder, _is_data)


def _as_left(traced: Traced, folder: Path) -> Traced:
    """A trace counts names, and the metadata has two. A save's files are those that it leaves."""
    return replace(traced, files=sum(_is_data(path.name) for path in folder.rglob("*")))


def _is_data(name: str) -> bool:
    return name.endswith((".distcp", ".metadata", ".metadata.tmp"))
