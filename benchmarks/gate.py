"""How often the gate fails real unchanged runs, and how often it catches real slowed ones."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.gated_runs import CHECKPOINTS, TRIALS, gate_each, record
from benchmarks.harness import Options, Row, scratch
from storebench.results.run import Run

MIB_PER_S = 8


def rates(options: Options) -> Iterator[Row]:
    with scratch(options.tmpfs) as folder:
        with ThreadPoolExecutor() as pool:  # Throttled runs mostly sleep.
            full, slow = pool.map(_runs, (folder / "full", folder / "slow"), (1, 0.75))
        plain = _runs(folder / "plain", None)
        yield from _rows("throttled, unchanged", full, full)
        yield from _rows("throttled to 75%", full, slow)
        yield from _rows("tmpfs, unchanged", plain, plain)


def paired_rates(options: Options) -> Iterator[Row]:
    """Each trial is a command with the default number of pairs, while bursts take the cores."""
    from busy_cores import busy_cores

    trials: dict[float, list[list[dict]]] = {0: [], 1 / 3: []}
    with busy_cores(in_bursts=True):
        for _ in range(TRIALS):
            for stretch, found in trials.items():
                found.append(_paired_checks(options, stretch))
    for name, found in zip(("unchanged", "slowed by 25%"), trials.values(), strict=True):
        ratios = [check["ratio"] for checks in found for check in checks]
        if name == "unchanged":
            alarms = sum(any(check["outcome"] == "regressed" for check in c) for c in found)
            yield Row(f"{name}: false alarms of {TRIALS}", [alarms], at_most=1)
        else:
            for place, check in enumerate(found[0]):
                caught = sum(checks[place]["outcome"] == "regressed" for checks in found)
                yield Row(f"{name}: {check['metric']} caught of {TRIALS}", [caught], at_least=19)
        yield Row(f"{name}: ratio", ratios)


def _paired_checks(options: Options, stretch: float) -> list[dict]:
    with scratch(options.tmpfs) as folder:
        new, old = (f"throttled://{folder}/{side}" for side in ("new", "old"))
        sides = (f"--sb-storage={new}?stretch={stretch}", f"--sb-against={old}")
        record(folder, *CHECKPOINTS, "--sb-ranks=1", "--sb-scale=0.0005", *sides)
        return json.loads((folder / "results" / "gate.json").read_text())["checks"]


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
