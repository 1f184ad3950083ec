"""What a run costs in a results folder of 10,000 runs, beside one of 10.

CPU time includes the ranks, and memory is the peak of pytest's process. Most of the difference is
the few dozen recent runs that the saved reports cover, and does not grow. Listing the folders and
copying runs.csv do grow, by under 0.1 s for 10,000 runs.

These are the published figures in 10 runs and in 10,000, with the ratio of CPU time:

    Checkpointing        1.25 s, 48 MiB   1.53 s, 53 MiB   1.24 (1.15 to 1.33)
    Six training runs    3.58 s, 60 MiB   3.79 s, 65 MiB   1.12 (1.05 to 1.15)
    A user's workload    1.28 s, 48 MiB   1.54 s, 54 MiB   1.23 (1.11 to 1.30)
    The report alone     0.28 s, 34 MiB   0.55 s, 38 MiB
"""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from tests.support.past_runs import copy_back, run_folders

from benchmarks.command import CHECKOUT
from benchmarks.harness import Options, Row, interleave, run, scratch
from storebench.results.listing import RunListing

FEW, MANY = 10, 10_000
TARGET = 1.25
"""For the whole command's CPU time and memory, as a ratio."""
_TRAINING = ("--sb-scale=0.000001", "--sb-param=train.computation_time=0.001", "--sb-runs=6")
COMMANDS = {
    "checkpointing": ("suites/checkpointing", "--sb-scale=0.00002"),
    "training": ("suites/training", *_TRAINING),
    "ingestion": ("suites/ingestion", "--sb-param=raw.files=8", "--sb-param=shards.raw_files=4"),
    "a user's": ("examples/test_snapshots.py", "--sb-scale=0.001"),
}

_USAGE = """
import atexit, pathlib, resource, runpy, sys
def save(path=sys.argv.pop(1)):
    own, others = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    peak = pathlib.Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    pathlib.Path(path).write_text(f"{sum(own[:2] + others[:2])} {peak}")
atexit.register(save)
"""
"""The peak is from /proc, because that of getrusage starts at the parent's."""
_PYTEST = "runpy.run_module('pytest', run_name='__main__')"
_CLOSING = """
from storebench.reports.recent import closing_report
from storebench.reports.save import save_report
save_report(closing_report(folder := pathlib.Path(sys.argv[1]), sys.argv[2:]), folder)
"""


def many_runs(options: Options) -> Iterator[Row]:
    with scratch(options.disk) as folder:
        fill(folder, options)
        for name in ("checkpointing", "training", "a user's"):
            sides = {str(n): partial(cost, name, folder / str(n), options) for n in (FEW, MANY)}
            few, many = interleave(sides, options.rounds).values()
            for figure in many:
                limit = TARGET if figure.startswith("command") else None
                title = f"{name} in {MANY:,} runs: {figure}"
                yield Row(title, many[figure], f"{FEW} runs", few[figure], at_most=limit)


def fill(folder: Path, options: Options) -> None:
    """One real night of each command, repeated on earlier days, with its reports and rows."""
    night = folder / "night"
    for arguments in COMMANDS.values():
        _measured(_PYTEST, _pytest(arguments, night), folder, options)
    runs = run_folders(night)
    for size in (FEW, MANY):
        results = folder / str(size)
        for days, done in enumerate(range(0, size, len(runs)), start=1):
            copy_back(runs[: size - done], night, results, days)
        report = [sys.executable, "-m", "storebench.cli", "reports", "reportgen", "-rd"]
        run([*report, str(results)], folder, os.environ)
        for path in _saved(results):
            os.link(path, path.with_name(f".{path.name}.first"))


def cost(name: str, results: Path, options: Options) -> dict[str, float]:
    """Each figure is that of the first run in the folder, which is then put back as it was."""
    before = RunListing(results).under()
    command = _measured(_PYTEST, _pytest(COMMANDS[name], results), results.parent, options)
    ours = [entry.path for entry in {*RunListing(results).under()} - {*before}]
    _restore(results)
    closing = _measured(_CLOSING, [str(results), *ours], results.parent, options)
    _restore(results)
    for path in ours:
        shutil.rmtree(path)
    names = (f"{step}, {unit}" for step in ("command", "closing") for unit in ("CPU s", "MiB"))
    return dict(zip(names, (*command, *closing), strict=True))


def _pytest(arguments: Sequence[str], results: Path) -> list[str]:
    places = (f"--sb-results={results}", f"--sb-storage={results.parent / 'data'}")
    return [*arguments, "--sb-ranks=1", *places, "-p", "no:cacheprovider"]


def _measured(
    code: str, arguments: Sequence[str], folder: Path, options: Options
) -> tuple[float, float]:
    usage = folder / "usage"
    command = [sys.executable, "-c", _USAGE + code, str(usage), *arguments]
    run(command, CHECKOUT, options.environment or os.environ)
    cpu_s, peak_kib = map(float, usage.read_text().split())
    return cpu_s, peak_kib / 1024


def _saved(results: Path) -> list[Path]:
    return [*results.glob("report.*"), *results.glob("*/runs.csv")]


def _restore(results: Path) -> None:
    for path in _saved(results):
        path.unlink()
        os.link(path.with_name(f".{path.name}.first"), path)
