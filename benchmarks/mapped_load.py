"""A model loaded through mmap: its rate on tmpfs beside fio's mmap engine, and its memory.

fio copies as many bytes from the same files, and storebench also verifies them. The mmap engine
cannot play an I/O log, so fio takes a file's row slices and then its column pieces, each at their
mean size and with gaps for the other rank's. fio never unmaps a file while its clock runs, and a
load does, so one row gives the rate without that time.
"""

import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from mmap import PAGESIZE
from pathlib import Path

import psutil

from benchmarks.command import run_suite
from benchmarks.fio import Job, run_fio
from benchmarks.footprint import MEMORY_TARGET_MIB
from benchmarks.harness import Options, Row, interleave, require_program, scratch
from storebench.results.run import Run
from storebench.results.spec import Spec
from storebench.units import GIB, KIB, MIB
from storebench.workloads.inference.coldstart.layout import INDEX, weights_of
from storebench.workloads.inference.coldstart.settings import LoadSettings
from storebench.workloads.inference.coldstart.shares import ModelShare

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
    with scratch(options.tmpfs) as folder:
        run_phase("publish", folder, options)
        for pattern, name in (("lazy", "whole tensors"), ("split", "slices")):
            load = partial(run_phase, "load", folder, options, f"pattern={pattern}")
            stages = list(_stages(load().spec, model_folder(folder)))
            sides = {"ours": partial(_ours, load), "fio": partial(_fio, stages, options)}
            figures = interleave(sides, options.rounds)
            ours, fio = figures["ours"], figures["fio"]
            for key, peer, target in (
                ("GiB/s", "GiB/s", TARGET_RATIO),
                ("GiB/s less unmapping", "GiB/s", None),
                ("CPU s/GiB", "CPU s/GiB", None),
            ):
                yield Row(f"mapped {name}, {key}", ours[key], "fio mmap", fio[peer], target)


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
    mapped_s = window.duration_s - window.spent_s["unmap"]
    figures = _figures(window.read_bytes, window.duration_s, window.cpu_s)
    return figures | {"GiB/s less unmapping": window.read_bytes / GIB / mapped_s}


def _fio(stages: list[list[Job]], options: Options) -> dict[str, float]:
    moved = run_fio(stages, {"ioengine": "mmap", "invalidate": 0, "fadvise_hint": 0}, options.disk)
    return _figures(moved.size_bytes, moved.duration_s, moved.cpu_s)


def _figures(size_bytes: int, duration_s: float, cpu_s: float) -> dict[str, float]:
    return {"GiB/s": size_bytes / GIB / duration_s, "CPU s/GiB": cpu_s * GIB / size_bytes}


def _stages(spec: Spec, model: Path) -> Iterator[list[Job]]:
    settings = spec.settings(LoadSettings)
    parts = settings.tensor_parallel
    for shard in weights_of(spec).shards:
        reads = [wanted for wanted, _ in ModelShare(spec, 0, 1).reads(shard, shard.header)]
        for has_stride in (False, True):
            kind = [wanted for wanted in reads if bool(wanted.stride_bytes) == has_stride]
            if not kind:
                continue
            size_bytes = min(sum(wanted.size_bytes for wanted in kind), shard.size_bytes // parts)
            pieces = sum(w.pieces * -(-w.piece_bytes // settings.request_bytes) for w in kind)
            piece_bytes = size_bytes // pieces
            job = {
                "filename": model / shard.name,
                "rw": f"read:{piece_bytes * (parts - 1)}",
                "bs": piece_bytes,
                "io_size": piece_bytes * pieces,
            }
            # The engine maps from its offset, which must be that of a page.
            starts = (rank % parts * piece_bytes // PAGESIZE * PAGESIZE for rank in range(RANKS))
            yield [job | {"offset": start} for start in starts]
