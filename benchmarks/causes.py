"""How often the gate names the fault that was injected."""

import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from benchmarks.gated_runs import CHECKPOINTS, TRIALS, gate_each, record
from benchmarks.harness import MissingPeerError, Options, Row, scratch
from storebench.results.run import Run

SIZE = ("--sb-ranks=2", "--sb-scale=0.00002", f"--sb-runs={TRIALS}")
LOSS = 0.25
FAULTS = {
    "fsync": "slow=fsync&ms=7",
    "open": "slow=open&ms=7",
    "read": "slow=read&ms=7",
    "write": "slow=write&ms=7",
    "close": "slow=close&ms=7",
    "one-rank": "slow=write&ms=7&rank=1",
}
LOOKUP = """
import os

def look_up(rank):
    for _ in range(5):
        if os.environ["COLD"]:
            rank.storage.evict("items")
        with rank.timed("lookup"):
            rank.storage.read("items")

def test_lookup(ranks, storage):
    storage.write("items", os.urandom(8 << 20))
    ranks.run(look_up)
"""


def rates(options: Options) -> Iterator[Row]:
    with scratch(options.tmpfs) as folder:
        old = _throttled(folder / "old")
        yield from _unchanged("throttled", old)
        for kind, fault in FAULTS.items():
            yield from _rows(kind, old, _throttled(folder / kind, fault))
        yield from _client(folder)
    with scratch(options.disk) as folder:
        yield from _cache(folder)
    with scratch(options.disk) as folder:
        yield from _host(folder)


def _throttled(folder: Path, fault: str = "", *more: str, **how: Any) -> list[Run]:
    storage = f"--sb-storage=throttled://{folder}/data?mib_per_s=8&{fault}"
    return record(folder, *CHECKPOINTS, *SIZE, storage, *more, **how)


def _client(folder: Path) -> Iterator[Row]:
    from busy_cores import busy_cores

    sides = []
    for name, load in {"idle": nullcontext(), "busy": busy_cores(3)}.items():
        with load:
            place = (f"--sb-storage={folder}/{name}/data", "--sb-scale=0.005")
            sides.append(record(folder / name, *CHECKPOINTS, *SIZE, *place))
    yield from _unchanged("tmpfs", sides[0])
    yield from _rows("client-cpu", *sides)


def _cache(folder: Path) -> Iterator[Row]:
    (test := folder / "test_lookup.py").write_text(LOOKUP)
    options = (str(test), "--sb-ranks=1", f"--sb-runs={TRIALS}")
    warm, cold = (record(folder / f"run{cold}", *options, COLD=cold) for cold in ("", "1"))
    yield from _unchanged("disk", cold)
    yield from _rows("cache", warm, cold)


def _host(folder: Path) -> Iterator[Row]:
    from cluster import Cluster

    if os.geteuid():
        raise MissingPeerError("two hosts in namespaces need root.")
    cluster = Cluster(folder)
    try:
        cluster.boot()
        more = ("--sb-hosts=alpha:2,beta:2", "--sb-ranks=4")
        launch = {k: v for k, v in cluster.product.env.items() if k.startswith(("HYDRA", "OMPI"))}
        old, new = (
            _throttled(cluster.storage / name, fault, *more, prefix=cluster.prefix(), **launch)
            for name, fault in {"old": "", "new": "slow=write&ms=9&host=beta"}.items()
        )
    finally:
        cluster.halt()
    yield from _rows("one-host", old, new)


def _unchanged(name: str, runs: Sequence[Run]) -> Iterator[Row]:
    """The client's CPU does vary from run to run, so that cause is no mistake."""
    for size in (1, 5):
        gated = gate_each(runs, runs, size)
        kinds = [{check.cause.kind for check in each.checks if check.cause} for each in gated]
        blamed = sum(bool(found - {"unknown", "client-cpu"}) for found in kinds)
        label = f"{name}, unchanged, baseline of {size}: storage blamed, of {len(runs)}"
        yield Row(label, [blamed], at_most=0)


def _rows(kind: str, old: Sequence[Run], new: Sequence[Run]) -> Iterator[Row]:
    """A check counts if it lost as much as the target asks for, or found another cache state."""
    failed = [
        [check for check in each.checks if check.cause and (check.change or -1) <= -LOSS]
        for each in gate_each(old, new, 1)
    ]
    right = sum({check.cause.kind for check in checks} == {kind} for checks in failed)
    trials = sum(map(bool, failed))
    yield Row(f"{kind}: named, of {trials}", [right], at_least=0.95 * max(trials, 1))
    if changes := [100 * c.change for checks in failed for c in checks if c.change is not None]:
        yield Row(f"{kind}: change, %", changes)
