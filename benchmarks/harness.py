"""Interleaved rounds under equal conditions, and their medians, spreads and ratios."""

import fnmatch
import math
import mmap
import os
import shutil
import subprocess
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from msgspec import Struct
from tabulate import tabulate

Side = Callable[[], Mapping[str, float]]
"""Runs once, and returns its figures by name."""


class BenchmarkError(Exception):
    """A side could not be run."""


class MissingPeerError(BenchmarkError):
    """Something that a comparison needs is not installed."""


class Options(Struct, frozen=True):
    rounds: int
    scale: float
    tmpfs: Path
    disk: Path
    parameters: tuple[str, ...]
    environment: Mapping[str, str] | None = None
    """For storebench, in place of this process's."""


class Row(Struct, frozen=True):
    """One figure over all rounds. With a peer, the target is for the ratio to it."""

    name: str
    ours: Sequence[float]
    peer_name: str = ""
    peer: Sequence[float] = ()
    at_least: float | None = None
    at_most: float | None = None
    within_noise: bool = False
    """`at_least` is met unless the rounds show, with 90% confidence, that the median is less."""

    @property
    def ratios(self) -> list[float]:
        """Round by round, so that a drift in the machine's speed cancels."""
        pairs = zip(self.ours, self.peer, strict=True) if self.peer else ()
        return [a / b if b else math.inf for a, b in pairs]  # fio's CPU time can round to 0.

    @property
    def is_met(self) -> bool | None:
        figure = (_highest_likely_median if self.within_noise else median)(self.ratios or self.ours)
        if self.at_least is None and self.at_most is None:
            return None
        is_too_high = self.at_most is not None and figure > self.at_most
        return not is_too_high and (self.at_least is None or figure >= self.at_least)


def _highest_likely_median(values: Sequence[float]) -> float:
    """By the sign test: the highest of 5 values, the third highest of 9, the fifth of 15."""
    ordered, ways = sorted(values, reverse=True), 0
    for above, value in enumerate(ordered):
        ways += math.comb(len(ordered), above)
        if (ways + math.comb(len(ordered), above + 1)) / 2 ** len(ordered) > 0.1:
            return value
    raise ValueError("there are no values")


def require_program(*names: str) -> str:
    """The first of them that is on PATH."""
    for name in names:
        if shutil.which(name):
            return name
    raise MissingPeerError(f"there is no {' or '.join(names)} on PATH.")


def require_module(name: str) -> None:
    if not find_spec(name):
        raise MissingPeerError(f"the Python package {name} is not installed.")


def interleave(sides: Mapping[str, Side], rounds: int) -> dict[str, dict[str, list[float]]]:
    """Every side's figures, by side and name. The sides take turns to go first."""
    samples: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in sides}
    order = list(sides)
    for _ in range(rounds):
        for side in order:
            for name, value in sides[side]().items():
                samples[side][name].append(value)
        order.append(order.pop(0))
    return samples


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    with TemporaryDirectory(prefix="storebench-bench-", dir=parent) as folder:
        yield Path(folder).resolve()


@contextmanager
def warm_memory(size_bytes: int, until: Callable[[], bool]) -> Iterator[None]:
    """Touch memory, and free it at the moment when the side starts its I/O.

    On a virtual machine, memory that has been free for some seconds is several times slower to
    touch. Freeing it before the command would favour the side that starts sooner.
    """
    memory = mmap.mmap(-1, size_bytes, flags=mmap.MAP_PRIVATE)
    with suppress(OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)  # Huge pages are freed in a few milliseconds.
    for offset in range(0, size_bytes, mmap.PAGESIZE):
        memory[offset] = 1
    ended = threading.Event()

    def free_when_due() -> None:
        while not until() and not ended.wait(0.005):
            pass
        memory.close()

    watcher = threading.Thread(target=free_when_due)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


def has_file(folder: Path, pattern: str) -> bool:
    """At any depth. Unlike `Path.rglob`, it passes over a folder that is removed meanwhile."""
    return any(fnmatch.filter(names, pattern) for _, _, names in os.walk(folder))


def run(command: Sequence[str], folder: Path, environment: Mapping[str, str]) -> None:
    try:
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    except FileNotFoundError as error:
        raise MissingPeerError(f"{command[0]} is not installed.") from error
    if done.returncode:
        raise BenchmarkError(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")


def table(rows: Sequence[Row]) -> str:
    headers = ["median (least to most)", "storebench", "peer", "ratio", "target"]
    lines = [
        [r.name, _spread(r.ours), f"{r.peer_name} {_spread(r.peer)}", _spread(r.ratios), _target(r)]
        for r in rows
    ]
    return tabulate(lines, headers, disable_numparse=True)


def _spread(values: Sequence[float]) -> str:
    return f"{median(values):.2f} ({min(values):.2f} to {max(values):.2f})" if values else ""


def _target(row: Row) -> str:
    if row.is_met is None:
        return ""
    bounds = {"at least": row.at_least, "at most": row.at_most}
    limit = ", ".join(f"{name} {bound:g}" for name, bound in bounds.items() if bound is not None)
    return f"{limit}{' within noise' * row.within_noise}: {'met' if row.is_met else 'MISSED'}"
