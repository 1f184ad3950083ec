"""How long a report takes over many runs and many ranks, and whether that grows linearly."""

import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import Options, Row, interleave, run, scratch
from storebench.reports.formats import FORMATS
from storebench.reports.report import build_report
from storebench.reports.save import save_report
from storebench.results.inventory import CHECKSUM, KEYS, write_record

TARGET_S = 10
GROWTH_TARGET = 5
"""Four times the input may take this many times as long. Quadratic growth would give 16."""


def many_runs(options: Options) -> Iterator[Row]:
    return _growth(options, "runs", (250, 500, 1000), _copy_runs)


def many_ranks(options: Options) -> Iterator[Row]:
    return _growth(options, "ranks", (256, 512, 1024), _widen_run)


def _growth(
    options: Options, unit: str, sizes: Sequence[int], multiply: Callable[[Path, Path, int], None]
) -> Iterator[Row]:
    with scratch(options.disk) as folder:
        suite = ("--pyargs", "storebench.suites.checkpointing", "--sb-scale=0.00002")
        run([sys.executable, "-m", "pytest", *suite], folder, os.environ)
        (summary,) = (folder / "storebench-results").rglob("summary.json")
        for size in sizes:
            multiply(summary.parent, folder / str(size), size)
        sides = {str(size): partial(_timed, folder / str(size)) for size in sizes}
        seconds = interleave(sides, options.rounds)
    least, *larger = map(str, sizes)
    for step, base in seconds[least].items():
        for size in larger:
            limit = GROWTH_TARGET if size == larger[-1] else None
            name = f"{step}, {size} {unit}, s"
            yield Row(name, seconds[size][step], f"{least} {unit}", base, at_most=limit)
    yield Row(f"save, {larger[-1]} {unit}, s", seconds[larger[-1]]["save"], at_most=TARGET_S)


def _timed(folder: Path) -> dict[str, float]:
    """Each figure includes reading and judging the records."""
    start_s = time.perf_counter()
    report = build_report([folder])
    read_s = time.perf_counter() - start_s
    assert not report.notes, report.notes
    assert not any(run.problems for result in report.results for run in result.runs)
    steps: dict[str, Callable[[Any], object]] = {n: form.render for n, form in FORMATS.items()}
    seconds = {}
    for name, step in (steps | {"save": partial(save_report, folder=folder)}).items():
        start_s = time.perf_counter()
        step(report)
        seconds[name] = read_s + time.perf_counter() - start_s
    return seconds


def _linked(real: Path, copy: Path) -> None:
    shutil.copytree(real, copy, copy_function=os.link)


def _rewrite(path: Path, text: str) -> None:
    path.unlink(missing_ok=True)  # It is a link to the real record.
    record = {key: value for key, value in json.loads(text).items() if key not in (KEYS, CHECKSUM)}
    write_record(path, record)


def _copy_runs(real: Path, folder: Path, runs: int) -> None:
    summary = (real / "summary.json").read_text()
    data_id = json.loads(summary)["phases"][0]["data_id"]
    for number in range(runs):
        copy = folder / "checkpointing" / f"{real.name}_{number}"
        _linked(real, copy)
        _rewrite(copy / "summary.json", summary.replace(data_id, f"{data_id}-{number}"))


def _widen_run(real: Path, folder: Path, ranks: int) -> None:
    copy = folder / "checkpointing" / real.name
    _linked(real, copy)
    (path,) = copy.glob("*_metadata.json")
    metadata, summary = (json.loads(p.read_text()) for p in (path, copy / "summary.json"))
    each, (host,) = metadata["spec"]["ranks"], metadata["hosts"]
    metadata["spec"]["ranks"] = ranks
    metadata["hosts"] = [
        host | {"name": f"host{first // each}", "ranks": list(range(first, first + each))}
        for first in range(0, ranks, each)
    ]
    for window in (window for phase in summary["phases"] for window in phase["windows"]):
        for values in (window["rank_durations_s"], *window["values"].values()):
            values *= ranks // each
    _rewrite(path, json.dumps(metadata))
    _rewrite(copy / "summary.json", json.dumps(summary))
    for path in copy.glob("*_timeseries.json"):
        series = json.loads(path.read_text())
        samples: list[Any] = next(iter(series["samples_by_host"].values()), [])
        series["samples_by_host"] = {entry["name"]: samples for entry in metadata["hosts"]}
        _rewrite(path, json.dumps(series))
    for rank in range(each, ranks):
        record = json.loads((real / f"{rank % each}_output.json").read_text())
        record |= {"rank": rank, "hostname": f"host{rank // each}"}
        _rewrite(copy / f"{rank}_output.json", json.dumps(record))
        stats = f"{rank % each}_per_epoch_stats.json"
        os.link(real / stats, copy / f"{rank}_per_epoch_stats.json")
