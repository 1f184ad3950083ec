"""The controller's cost as ranks are added: real ranks, and simulated records for many more."""

import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from benchmarks.checkpoint import one_checkpoint
from benchmarks.harness import Options, Row, scratch
from storebench.ranks import protocol
from storebench.ranks.host import describe_host, peak_memory_bytes
from storebench.ranks.watchdog import Watchdog
from storebench.reports.report import build_report
from storebench.reports.save import save_report
from storebench.results.phase_log import PhaseLog
from storebench.results.records import Tally, Window
from storebench.results.writer import RunWriter
from storebench.workloads.checkpointing.definition import WORKLOAD as CHECKPOINTING
from storebench.workloads.draft import Request

COUNTS = (1024, 2048, 4096)
RANKS_PER_HOST = 8
REAL_RANKS = 64
LINEAR_AT_MOST = 1.25


def real(options: Options) -> Iterator[Row]:
    with scratch(options.tmpfs) as folder:
        start_s = time.perf_counter()
        run = one_checkpoint(options, folder, 0.0001, f"--sb-ranks={REAL_RANKS}")
        elapsed_s = time.perf_counter() - start_s
    finished = len(run.windows("read")[0].rank_durations_s)
    yield Row("ranks that wrote and read", [finished], at_least=REAL_RANKS)
    yield Row("whole command, s", [elapsed_s])


def simulated(options: Options) -> Iterator[Row]:
    figures = {}
    for ranks in COUNTS:
        with scratch(options.tmpfs) as folder:
            command = [sys.executable, "-m", __name__, str(ranks), str(folder)]
            printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        figures[ranks] = [float(word) for word in printed.split()]
        yield Row(f"{ranks} ranks, CPU s", figures[ranks][:1])
        yield Row(f"{ranks} ranks, MiB", figures[ranks][1:])
    first, last = COUNTS[0], COUNTS[-1]
    for place, name in enumerate(("time", "memory")):
        growth = figures[last][place] / figures[first][place] * first / last
        yield Row(f"{name} per rank, {last} over {first}", [growth], at_most=LINEAR_AT_MOST)


def _control(ranks: int, results: str) -> None:
    """Take ten checkpoints' events through the controller's own code, then save and report."""
    request = Request(model="llama3-1t", ranks=ranks, results=results)
    now = datetime.now(UTC)
    writer = RunWriter(CHECKPOINTING.resolve(request), CHECKPOINTING, now)
    log = PhaseLog("write", ranks)
    writer.phases.append(log)
    log.data_id = "simulated"
    writer.hosts = tuple(
        replace(
            describe_host(tuple(range(first, first + RANKS_PER_HOST))),
            name=f"node{first}",
            machine_id=str(first),
        )
        for first in range(0, ranks, RANKS_PER_HOST)
    )
    watchdog, decoder = Watchdog(ranks, 600, 1, 0), protocol.event_decoder()
    writes = Tally(6000, 6000 << 21, 10.0, dict.fromkeys(range(640, 700), 100))
    for step in range(10):
        for rank in range(ranks):
            window = Window(
                name="write",
                started_at=now,
                start_monotonic_s=20.0 * step,
                duration_s=10 + rank % 7 / 10,
                operations=2,
                requests={"write": writes, "fsync": Tally(2, 0, 1.0, {900: 2})},
            )
            event = decoder.decode(protocol.encode(protocol.Timed(rank, window)))
            assert isinstance(event, protocol.Timed)
            log.add(rank, event.window, writer.hosts)
            watchdog.hear(protocol.Beat(rank, step, 0, 0, False), step)
        watchdog.diagnose(step, str)
        writer.save_summary()
    log.finish(None)
    writer.save()
    save_report(build_report([Path(results)]), Path(results))


if __name__ == "__main__":
    before_bytes, before_s = peak_memory_bytes(), time.process_time()
    _control(int(sys.argv[1]), sys.argv[2])
    print(time.process_time() - before_s, (peak_memory_bytes() - before_bytes) / (1 << 20))
