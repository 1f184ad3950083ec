"""The graph engine's reads beside fio's at the same depth, and its latency on a known delay."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from benchmarks.command import CHECKOUT, run_suite
from benchmarks.fio import run_fio
from benchmarks.harness import Options, Row, interleave, require_program, scratch
from storebench.results.scoring.attempt import Attempt
from storebench.workloads.vector.definition import WORKLOAD

VECTORS, READ_BYTES, DURATION_S = 100_000, 8192, 2
DEPTHS = ((1, 1), (4, 1), (16, 1), (4, 4))
"""The beam width, and the clients."""
DELAYS_MS = (2, 5, 10)


def beside_fio(options: Options) -> Iterator[Row]:
    """fio keeps its queue full, while a search waits for the slowest read of each round."""
    require_program("fio")
    with scratch(options.disk) as folder:
        case = [f"--sb-storage={folder}", f"--sb-param=vector.count={VECTORS}"]
        run_suite("vector", [*case, "-k", "build"], options)
        (index,) = folder.rglob("*.index")
        for beam, clients in DEPTHS:
            load = [f"--sb-param=vector.beam_width={beam}", f"--sb-param=vector.clients={clients}"]
            sides = {
                "storebench": partial(_search, [*case, *load], options),
                "fio": partial(_fio, index, beam, clients, options),
            }
            figures = interleave({**sides}, options.rounds)
            ours, fio = (figures[side]["reads_per_s"] for side in sides)
            yield Row(f"reads/s, {clients} x depth {beam}", ours, "fio io_uring", fio, at_least=0.5)


def on_a_known_delay(options: Options) -> Iterator[Row]:
    """The tests' back end sleeps after each read, which it serves from tmpfs.

    The back end oversleeps by 0.14 ms, and waking a thread for each read takes 0.2 to 0.3 ms more.
    Direct reads of a folder use a queue where there is one, and so need no threads.
    """
    environment = {**os.environ, "PYTHONPATH": str(CHECKOUT / "tests" / "support")}
    options = replace(options, environment=environment)
    with scratch(options.tmpfs) as folder:
        for delay_ms in DELAYS_MS:
            case = [f"--sb-storage=throttled://{folder}?slow=read&ms={delay_ms}"]
            run_suite("vector", [*case, "-k", "build"], options)
            found = [_search(case, options) for _ in range(options.rounds)]
            ours = [each["query_p50_ms"] for each in found]
            ideal = [each["rounds_per_query"] * delay_ms for each in found]
            name = f"query P50 ms, {delay_ms} ms a read"
            yield Row(name, ours, "rounds x delay", ideal, at_least=0.9, at_most=1.1)


def _search(arguments: list[str], options: Options) -> dict[str, float]:
    once = ["--sb-param=vector.repeats=1", f"--sb-param=vector.duration_s={DURATION_S}"]
    done = run_suite("vector", [*arguments, *once, "--sb-ranks=1", "-k", "test_search"], options)
    return WORKLOAD.measured(Attempt.of([done])).metrics


def _fio(index: Path, depth: int, jobs: int, options: Options) -> dict[str, float]:
    shared = {
        "filename": index,
        "rw": "randread",
        "ioengine": "io_uring",
        "direct": 1,
        "bs": READ_BYTES,
        "offset": 4096,
        "iodepth": depth,
        "norandommap": 1,
        "time_based": 1,
        "runtime": DURATION_S,
    }
    moved = run_fio([[{"randseed": job + 1} for job in range(jobs)]], shared, options.disk)
    return {"reads_per_s": moved.size_bytes / READ_BYTES / moved.duration_s}
