"""Each of fio's engines is a side in every round, and each figure is held against the fastest.

One short trial could pick a slower engine by chance, which would flatter storebench.
"""

import os
from collections.abc import Callable, Mapping
from functools import partial
from statistics import median

from benchmarks.harness import BenchmarkError, Options, Row, Side, require_program, run, scratch

Figures = Mapping[str, Mapping[str, list[float]]]

_OPTIONAL_ENGINES = ("io_uring", "libaio")
"""They keep one request in flight for each job, as each of storebench's streams does."""


def fio_sides(side: Callable[[str], Mapping[str, float]], options: Options) -> dict[str, Side]:
    """`side` takes the name of an engine."""
    require_program("fio")
    engines = ["psync", *(engine for engine in _OPTIONAL_ENGINES if _works(engine, options))]
    return {f"fio {engine}": partial(side, engine) for engine in engines}


def fastest_fio(figures: Figures, rate: str) -> str:
    sides = [side for side in figures if side.startswith("fio ")]
    return max(sides, key=lambda side: median(figures[side][rate]))


def beside_fio(figures: Figures, at_least: float, lead: str = "") -> tuple[Row, Row]:
    """The rate and the CPU time, whose names begin with `lead`, of the side "storebench".

    The CPU time is held against psync's, since fio does not count io_uring's kernel threads.
    """
    rate, cpu = f"{lead}GiB/s", f"{lead}CPU s/GiB"
    ours, fio = figures["storebench"], figures[peer := fastest_fio(figures, rate)]
    return (
        Row(rate, ours[rate], peer, fio[rate], at_least=at_least),
        Row(cpu, ours[cpu], "fio psync", figures["fio psync"][cpu]),
    )


def _works(engine: str, options: Options) -> bool:
    """The kernel or fio's build may lack it."""
    with scratch(options.disk) as folder:
        try:
            run(["fio", "--name=trial", "--size=4k", f"--ioengine={engine}"], folder, os.environ)
        except BenchmarkError:
            return False
    return True
