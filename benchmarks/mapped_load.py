"""A model loaded through mmap: its rate on tmpfs beside fio's mmap engine, and its memory.

fio copies the same ranges from the same files, which it is given as an I/O log for each rank.
storebench also verifies them.
"""

import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from benchmarks.command import run_suite
from benchmarks.fio import run_fio
from benchmarks.footprint import MEMORY_TARGET_MIB
from benchmarks.harness import Options, Row, interleave, require_program, scratch
from storebench.results.run import Run
from storebench.units import GIB, KIB, MIB
from storebench.workloads.inference.coldstart.layout import INDEX, weights_of
from storebench.workloads.inference.coldstart.settings import LoadSettings
from storebench.workloads.inference.coldstart.shares import Share

TARGET_RATIO = 0.8
RANKS = 2
SCALE = 0.04
"""A model of 612 MiB."""


def arguments_of(phase: str, *parameters: str) -> list[str]:
    given = (f"--sb-param=load.{each}" for each in ("access=mmap", "repeats=1", *parameters))
    return ["-k", f"test_{phase}", f"--sb-scale={SCALE}", f"--sb-ranks={RANKS}", *given]


def run_phase(phase: str, folder: Path, options: Options, *parameters: str) -> Run:
    arguments = [*arguments_of(phase, *parameters), f"--sb-storage={folder}"]
    return run_suite("inference", arguments, options)


def model_folder(folder: Path) -> Path:
    return next(folder.rglob(INDEX)).parent


def beside_fio_mmap(options: Options) -> Iterator[Row]:
    require_program("fio")
    with scratch(options.tmpfs) as folder, scratch(options.disk) as logs:
        run_phase("publish", folder, options)
        for pattern, name in (("lazy", "whole tensors"), ("split", "slices")):
            load = partial(run_phase, "load", folder, options, f"pattern={pattern}")
            planned = load()
            paths = [_write_log(planned, rank, folder, logs) for rank in range(RANKS)]
            sides = {"ours": partial(_ours, load), "fio": partial(_fio, paths, options)}
            figures = interleave(sides, options.rounds)
            for key, target in (("GiB/s", TARGET_RATIO), ("CPU s/GiB", None)):
                ours, fio = figures["ours"][key], figures["fio"][key]
                yield Row(f"mapped {name}, {key}", ours, "fio mmap", fio, at_least=target)


def memory(options: Options) -> Iterator[Row]:
    """The kernel's own peak includes mapped pages, so the ranks are watched from outside."""
    peaks, ended = [0], threading.Event()

    def watch() -> None:
        while not ended.wait(0.01):
            for process in psutil.Process().children(recursive=True):
                with suppress(OSError, psutil.Error):
                    if any(word.startswith("storebench.ranks") for word in process.cmdline()):
                        peaks.append(_unmapped_bytes(process.pid))

    with scratch(options.disk) as folder:
        run_phase("publish", folder, options)
        (watcher := threading.Thread(target=watch)).start()
        try:
            run_phase("load", folder, options, "repeats=3")
        finally:
            ended.set()
            watcher.join()
    assert max(peaks), "no rank was seen"
    name = "mapped load, MiB per rank apart from mapped files"
    yield Row(name, [max(peaks) / MIB], at_most=MEMORY_TARGET_MIB)


def _unmapped_bytes(pid: int) -> int:
    lines = map(str.split, Path(f"/proc/{pid}/status").read_text().splitlines())
    return sum(int(w[1]) * KIB for w in lines if w[0] in ("RssAnon:", "RssShmem:", "VmPTE:"))


def _ours(load: partial[Run]) -> dict[str, float]:
    (window,) = load().windows("load")
    assert window.read_bytes
    assert window.duration_s
    assert window.cpu_s
    return _figures(window.read_bytes, window.duration_s, window.cpu_s)


def _fio(logs: list[Path], options: Options) -> dict[str, float]:
    shared = {"ioengine": "mmap", "invalidate": 0, "fadvise_hint": 0, "bs": 2 * MIB}
    moved = run_fio([[{"read_iolog": log} for log in logs]], shared, options.disk)
    return _figures(moved.size_bytes, moved.duration_s, moved.cpu_s)


def _figures(size_bytes: int, duration_s: float, cpu_s: float) -> dict[str, float]:
    return {"GiB/s": size_bytes / GIB / duration_s, "CPU s/GiB": cpu_s * GIB / size_bytes}


def _write_log(planned: Run, rank: int, folder: Path, logs: Path) -> Path:
    spec = planned.spec
    share, most_bytes = Share(spec, rank, 1), spec.settings(LoadSettings).request_bytes
    lines = ["fio version 2 iolog"]
    for shard in weights_of(spec).shards:
        path = model_folder(folder) / shard.name
        lines += [f"{path} add", f"{path} open", f"{path} read 0 {len(shard.header)}"]
        for wanted, _ in share.reads(shard, shard.header):
            for piece in range(wanted.pieces):
                start = wanted.start + piece * wanted.stride_bytes
                end = start + wanted.piece_bytes
                offsets = range(start, end, most_bytes)
                lines += (f"{path} read {at} {min(most_bytes, end - at)}" for at in offsets)
        lines.append(f"{path} close")
    (log := logs / f"{rank}.log").write_text("\n".join(lines) + "\n")
    return log
