"""How soon a run reaches its first I/O, and how much memory a rank needs.

The compiled streams, the queues and NUMA placement add 1% to the start, in 9 interleaved rounds.
"""

import time
from collections.abc import Iterator

from benchmarks.checkpoint import one_checkpoint
from benchmarks.harness import Options, Row, scratch
from storebench.results.run import Run

FIRST_IO_TARGET_S = 1.0
MEMORY_TARGET_MIB = 55


def first_io(options: Options) -> Iterator[Row]:
    delays_s = []
    for _ in range(options.rounds):
        with scratch(options.tmpfs) as folder:
            launched_s = time.time()
            (window,) = one_checkpoint(options, folder, 0.0001, "-k", "write").windows("write")
        assert window.started_at
        delays_s.append(window.started_at.timestamp() - launched_s)
    yield Row("command to first I/O with 8 ranks, s", delays_s, at_most=FIRST_IO_TARGET_S)


def memory(options: Options) -> Iterator[Row]:
    yield from _peaks("full-size llama3-8b", one_checkpoint(options, "null://", 1))
    with scratch(options.disk) as folder:
        yield from _peaks("direct", one_checkpoint(options, folder, options.scale, "--sb-direct"))


def _peaks(case: str, done: Run) -> Iterator[Row]:
    for phase in done.phases:
        assert phase.peak_memory_bytes
        name = f"{case} {phase.name}, MiB per rank"
        yield Row(name, [phase.peak_memory_bytes / (1 << 20)], at_most=MEMORY_TARGET_MIB)
