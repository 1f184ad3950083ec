"""A replay beside its traced source and beside fio's, and its cost as traces grow."""

import json
import os
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.command import run_command, run_suite
from benchmarks.fio_engines import fastest_fio, fio_sides
from benchmarks.harness import Options, Row, interleave, run, scratch
from storebench.results.run import JobWindow, Run
from storebench.traces.events import Event, Notes
from storebench.traces.store import write_trace

REQUEST_BYTES = 4096
FILE_BYTES = 64 << 20
FULL_EVENTS = 10_000_000
FLAT_OUT = ("--sb-ranks=1", "--sb-param=replay.speed=max")

SOURCE = """
import os, time
with open("source/data", "rb", buffering=0) as data:
    for step in range(64):
        batch = [data.read(256 << 10) for _ in range(4)]
        time.sleep(0.03)
        if step % 16 == 15:
            with open("source/partial", "wb", buffering=0) as file:
                for part in batch * 4:
                    file.write(part)
                os.fsync(file.fileno())
            os.rename("source/partial", "source/checkpoint")
"""
"""A small job that reads batches, computes and saves."""

_WITH_PEAK = """
import pathlib, resource, subprocess, sys
subprocess.run(sys.argv[2:], check=True)
pathlib.Path(sys.argv[1]).write_text(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
"""
"""A parent of its own, because the peak covers all that a process has ever started."""


def elapsed(options: Options) -> Iterator[Row]:
    ours, source = [], []
    for _ in range(options.rounds):
        with scratch(options.disk) as folder:
            (folder / "source").mkdir()
            with (folder / "source/data").open("wb") as file:
                file.write(os.urandom(FILE_BYTES))
                os.fsync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            record = [sys.executable, "-m", "storebench.cli", "trace", "record", "--under=source"]
            job = [sys.executable, "-c", SOURCE]
            run([*record, "-o", "job.sbtrace", "--", *job], folder, os.environ)
            window = _window(_replay(options, folder / "job.sbtrace"))
        ours.append(window.duration_s or 0.0)
        source.append(sum(window.values["source_s"]))
    yield Row("seconds, upper limit", ours, "source", source, at_most=1.1)
    yield Row("seconds, lower limit", ours, "source", source, at_least=0.9)


def small_operations(options: Options) -> Iterator[Row]:
    """Both sides read the same log, on tmpfs. fio checks nothing.

    The published rate is 552,000 reads of 4 KiB a second.
    """
    count = round(FULL_EVENTS * options.scale)
    with scratch(options.tmpfs) as folder:
        data, log = folder / "data", folder / "reads.iolog"
        data.write_bytes(os.urandom(FILE_BYTES))
        with log.open("w") as file:
            file.write(f"fio version 2 iolog\n{data} add\n{data} open\n")
            file.writelines(f"{data} read {e.offset} {e.size_bytes}\n" for e in _reads(count))
            file.write(f"{data} close\n")

        def ours(verify: bool) -> dict[str, float]:
            choice = f"--sb-param=replay.verify={str(verify).lower()}"
            window = _window(_replay(options, log, *FLAT_OUT, choice))
            assert window.requests["read"] == count
            assert (window.verified_bytes or 0) == verify * count * REQUEST_BYTES
            return {"rate": count / (window.duration_s or 0.0) / 1000}

        def fio(engine: str) -> dict[str, float]:
            job = ["--name=replay", f"--read_iolog={log}", "--replay_no_stall=1"]
            output = ["--output-format=json", "--output=fio.json"]
            run(["fio", *job, f"--ioengine={engine}", *output], folder, os.environ)
            (result,) = json.loads((folder / "fio.json").read_text())["jobs"]
            assert result["read"]["total_ios"] == count
            return {"rate": result["read"]["iops"] / 1000}

        sides = {"checked": partial(ours, True), "unchecked": partial(ours, False)}
        rates = interleave({**sides, **fio_sides(fio, options)}, options.rounds)
    peer = fastest_fio(rates, "rate")
    for side, target in (("checked", 0.5), ("unchecked", None)):
        name = f"thousand {side} 4 KiB reads/s"
        yield Row(name, rates[side]["rate"], peer, rates[peer]["rate"], at_least=target)


def growth(options: Options) -> Iterator[Row]:
    """The whole command on null://. --scale=1 ends at ten million events."""
    for share in (0.25, 0.5, 1):
        count = round(FULL_EVENTS * options.scale * share)
        with scratch(options.disk) as folder:
            write_trace(trace := folder / "reads.sbtrace", _reads(count), Notes(), level=1)
            arguments = [f"--sb-trace={trace}", *FLAT_OUT, "--sb-storage=null://"]
            with_peak = [sys.executable, "-c", _WITH_PEAK, str(peak := folder / "peak")]
            times_us, peaks_mib = [], []
            for _ in range(options.rounds):
                start_s = time.perf_counter()
                run_command("replay", arguments, folder / "results", options, with_peak)
                times_us.append((time.perf_counter() - start_s) / count * 1e6)
                peaks_mib.append(int(peak.read_text()) / 1024)
        yield Row(f"{count:,} events: microseconds each", times_us)
        yield Row(f"{count:,} events: MiB of the largest process", peaks_mib)


def _reads(count: int) -> Iterator[Event]:
    for index in range(count):
        offset = index * REQUEST_BYTES % FILE_BYTES
        yield Event(index * 1000, 500, 1, 1, "read", "/data", offset, REQUEST_BYTES)


def _replay(options: Options, trace: Path, *arguments: str) -> Run:
    storage = f"--sb-storage={trace.parent / 'storage'}"
    return run_suite("replay", [f"--sb-trace={trace}", storage, *arguments], options)


def _window(recorded: Run) -> JobWindow:
    return next(w for phase in recorded.phases for w in phase.windows if w.name == "replay")
