"""Real runs for the gate's benchmarks, on the test suite's throttled back end."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from benchmarks.harness import run
from storebench.reports.gate.checks import Comparison
from storebench.reports.gate.compare import compare
from storebench.reports.gate.policy import Policy
from storebench.reports.report import report_on
from storebench.results.reader import read_results
from storebench.results.run import Collection, Run

SUPPORT = Path(__file__).resolve().parents[1] / "tests" / "support"
sys.path.append(str(SUPPORT))
TRIALS = 20
CHECKPOINTS = (
    *("--pyargs", "storebench.suites.checkpointing"),
    *(f"--sb-param=checkpoint.num_checkpoints_{verb}=5" for verb in ("write", "read")),
)


def record(folder: Path, *options: str, prefix: Sequence[str] = (), **variables: str) -> list[Run]:
    """Record each repeat as a command of its own, since the gate never compares one's repeats."""
    folder.mkdir(exist_ok=True)
    path = os.pathsep.join(filter(None, [str(SUPPORT), os.environ.get("PYTHONPATH")]))
    command = [*prefix, sys.executable, "-m", "pytest", f"--sb-results={folder}/results", *options]
    run(command, folder, os.environ | variables | {"PYTHONPATH": path})
    return [replace(one, invoked_at=None) for one in read_results([folder / "results"]).runs]


def gate_each(old: Sequence[Run], new: Sequence[Run], baseline_runs: int) -> list[Comparison]:
    """Each new run is gated alone, against the runs before it in a ring."""
    return [
        compare(
            report_on(Collection(tuple(old[n - back - 1] for back in range(baseline_runs)))),
            report_on(Collection((one,))).results,
            Policy(),
        )
        for n, one in enumerate(new)
    ]
