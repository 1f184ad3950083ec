"""How often the gate fails real unchanged runs, and how often it catches real slowed ones.

Each run is gated alone against the 1 or 5 full-rate runs before it, in a ring. In the published
figures, throttled runs changed by 0% (-1% to +1%), those at 75% of the rate by -25% (-25% to -24%),
and unchanged ones on tmpfs by -3% (-21% to +35%).

Pairs run two commands at a time, while four other processes take the cores in bursts of 0.2 to 2 s.
"""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.gated_runs import CHECKPOINTS, TRIALS, gate_each, record
from benchmarks.harness import Options, Row, scratch
from storebench.results.run import Run

MIB_PER_S = 8
STRETCH = 0.22
"""A third would lose 25%, but on busy cores a sleep lasts longer than it is asked to."""


def rates(options: Options) -> Iterator[Row]:
    with scratch(options.tmpfs) as folder:
        with ThreadPoolExecutor() as pool:  # Throttled runs mostly sleep.
            full, slow = pool.map(_runs, (folder / "full", folder / "slow"), (1, 0.75))
        plain = _runs(folder / "plain", None)
        yield from _rows("throttled, unchanged", full, full)
        yield from _rows("throttled to 75%", full, slow)
        yield from _rows("tmpfs, unchanged", plain, plain)


def paired_rates(options: Options) -> Iterator[Row]:
    """Each trial is a command with the default number of pairs. It slows one phase of its two."""
    from busy_cores import busy_cores

    phases = ["write", "read"] * (TRIALS // 2)
    with busy_cores(in_bursts=True), ThreadPoolExecutor(2) as pool:
        slowed, same = zip(*pool.map(partial(_paired_checks, options), phases), strict=True)
    alarms, caught = (sum(c["outcome"] == "regressed" for c in side) for side in (same, slowed))
    yield Row(f"unchanged: regressed of {TRIALS}", [alarms], at_most=1)
    yield Row("unchanged: ratio", [check["ratio"] for check in same])
    yield Row(f"slowed by 25%: regressed of {TRIALS}", [caught], at_least=19)
    yield Row("slowed by 25%: ratio", [check["ratio"] for check in slowed])
    exact = sum(0.75 * c["ratio"] < 0.9 and 0.75 * c["ratio_interval"][1] < 1 for c in same)
    yield Row(f"unchanged, times 0.75: regressed of {TRIALS}", [exact], at_least=19)


def _paired_checks(options: Options, phase: str) -> list[dict]:
    """That of the slowed phase, and then the other."""
    with scratch(options.tmpfs) as folder:
        new, old = (f"throttled://{folder}/{side}" for side in ("new", "old"))
        sides = (f"--sb-storage={new}?stretch_{phase}={STRETCH}", f"--sb-against={old}")
        record(folder, *CHECKPOINTS, "--sb-ranks=1", "--sb-scale=0.0005", *sides)
        checks = json.loads((folder / "results" / "gate.json").read_text())["checks"]
    return sorted(checks, key=lambda check: check["phase"] != phase)


def _runs(folder: Path, speed: float | None) -> list[Run]:
    data = f"{folder}/data"
    storage = f"throttled://{data}?mib_per_s={MIB_PER_S * speed}" if speed else data
    size = ("--sb-ranks=1", "--sb-scale=0.00002", f"--sb-runs={TRIALS}")
    return record(folder, *CHECKPOINTS, *size, f"--sb-storage={storage}")


def _rows(name: str, old: Sequence[Run], new: Sequence[Run]) -> Iterator[Row]:
    for size in (1, 5):
        gated = gate_each(old, new, size)
        changes = [check.change for comparison in gated for check in comparison.checks]
        assert None not in changes, gated  # A mismatch must not count as a slowdown caught.
        failed = [float(sum(comparison.failed for comparison in gated))]
        label = f"{name}, baseline of {size}: failed of {len(new)}"
        yield Row(label, failed, at_most=1) if new is old else Row(label, failed, at_least=19)
    yield Row(f"{name}: change, %", [100 * (change or 0) for change in changes])
