"""Checkpointing: a result is one set of checkpoints, written once and read in one pass."""

from collections.abc import Iterator, Sequence
from statistics import fmean, pstdev
from typing import Any

from msgspec.structs import replace

from storebench.results.documents import OfficialScores
from storebench.results.run import JobWindow, PhaseRecord, Run
from storebench.results.scoring import measures
from storebench.results.scoring.attempt import Attempt, Measurement, Part
from storebench.results.scoring.measures import rank_duration_s
from storebench.results.scoring.official import single_epoch, window_entry
from storebench.units import GIB, count_of
from storebench.workloads.checkpointing.dcp.files import STORED_BYTES
from storebench.workloads.saves.figures import measure_saves, save_headlines
from storebench.workloads.saves.policy import SavePolicy

OFFICIAL_VERBS = {"write": "save", "read": "load"}
READ_TO_COME = "the read phase is still to run (-k read)"
WRITE_ELSEWHERE = (
    "the write of these checkpoints is in another results folder; "
    "give both folders to `storebench report`"
)


def join(runs: Sequence[Run]) -> list[Attempt]:
    sets: dict[str, list[Part]] = {}
    for run in runs:
        for part in Attempt.of([run]).parts:
            sets.setdefault(part.phase.data_id or run.data_id or run.path, []).append(part)
    return [attempt for parts in sets.values() for attempt in _attempts_on_set(parts)]


def _attempts_on_set(parts: Sequence[Part]) -> list[Attempt]:
    writes = [part for part in parts if part.phase.name != "read"]
    reads = [part for part in parts if part.phase.name == "read"]
    if not reads:
        return [Attempt.of_parts(writes, READ_TO_COME)]
    if not writes:
        return [Attempt.of_parts([read], WRITE_ELSEWHERE) for read in reads]
    written = len(measures.windows_of((part.phase for part in writes), "write"))
    kept = SavePolicy(keep=writes[0].run.spec.parameters.get("checkpoint.keep")).kept(written)
    return [Attempt.of_parts([*writes, *one_pass]) for one_pass in _passes(reads, kept)]


def _passes(reads: Sequence[Part], written: int) -> Iterator[list[Part]]:
    """Group the reads into passes over the set, each of which makes one result.

    A pass ends when the whole set has been read or a read fails. Each read of a sweep is its own.
    """
    current: list[Part] = []
    done = 0
    for read in reads:
        more = len(read.phase.windows)
        ended = bool(current) and current[-1].phase.status == "failed"
        is_swept = any(part.run.spec.sweep for part in (read, *current))
        is_other_job = bool(current) and current[-1].run.spec.ranks != read.run.spec.ranks
        if current and (
            ended or is_swept or is_other_job or done >= written or done + more > written
        ):
            yield current
            current, done = [], 0
        current.append(read)
        done += more
    yield current


def finished_count(attempt: Attempt, direction: str) -> int | None:
    """Checkpoints that every rank finished; None if a phase passed but left no record."""
    if any(p.status == "passed" and not p.windows for p in attempt.phases(direction)):
        return None
    return len(attempt.windows(direction))


def size_bytes(window: JobWindow) -> int | None:
    """The size of the checkpoint that a window moved. DCP reads more bytes than that."""
    if STORED_BYTES in window.values:
        return round(window.total(STORED_BYTES))
    return window.written_bytes if window.name == "write" else window.read_bytes


def _size_gib(window: JobWindow) -> float | None:
    found_bytes = size_bytes(window)
    return None if found_bytes is None else found_bytes / GIB


def _amplification(attempt: Attempt, rate: Measurement) -> dict[str, Measurement]:
    """The read amplification of DCP's loads, with a remark on what the read rate counts."""
    windows = measures.windows_of(_scored(attempt.phases("read")), "read")
    if not windows or any(STORED_BYTES not in window.values for window in windows):
        return {}
    times = measures.rate((window.read_bytes for window in windows), map(size_bytes, windows))
    ranks = count_of(len(windows[0].rank_durations_s), "rank")
    remark = f"loaded on {ranks}; the read rate counts each byte of the checkpoint once"
    return {
        "read_amplification": replace(times, headline=True),
        "read_gib_per_s": replace(rate, remark=remark),
    }


def measure(attempt: Attempt) -> dict[str, Measurement]:
    sizes_gib = (_size_gib(window) for window in attempt.windows())
    measured = {"checkpoint_gib": Measurement(next((s for s in sizes_gib if s is not None), None))}
    for direction in OFFICIAL_VERBS:
        phases = _scored(attempt.phases(direction))
        windows = measures.windows_of(phases, direction)
        measured |= {
            f"{direction}s": Measurement(finished_count(attempt, direction)),
            f"{direction}_gib_per_s": measures.rate(
                map(_size_gib, windows), (w.duration_s for w in windows)
            ),
            f"{direction}_gib_per_s_rank0": _by_rank0(
                [_rank_rate(window, 0) for window in windows], phases, "rank0_gib_per_s"
            ),
            f"{direction}_s_rank0": _by_rank0(
                [rank_duration_s(window, 0) for window in windows], phases, "rank0_s"
            ),
            f"{direction}_s": measures.mean(window.duration_s for window in windows),
            f"{direction}_p99_ms": measures.p99_ms(phases, direction, direction),
        }
    measured |= _amplification(attempt, measured["read_gib_per_s"])
    writes = _scored(attempt.phases("write"))
    measured |= measure_saves(window for phase in writes for window in phase.windows)
    measured |= save_headlines(measured)
    measured["fsync_p99_ms"] = measures.p99_ms(writes, "write", "fsync")
    return measured | measures.stand_ins(measured, "_rank0", "write_gib_per_s", "read_gib_per_s")


def _by_rank0(
    samples: Sequence[float | None], phases: Sequence[PhaseRecord], fact: str
) -> Measurement:
    """Without rank 0's record, the official summary still holds its mean."""
    if measures.known(samples):
        return measures.mean(samples)
    return Measurement(measures.mean(phase.facts.get(fact) for phase in phases).value)


def _scored(phases: Sequence[PhaseRecord]) -> Sequence[PhaseRecord]:
    return () if any(phase.status == "failed" for phase in phases) else phases


def _rank_rate(window: JobWindow, rank: int) -> float | None:
    """The official rate: the whole job's bytes over one rank's time."""
    size_gib, duration_s = _size_gib(window), rank_duration_s(window, rank)
    return size_gib / duration_s if size_gib is not None and duration_s else None


def summary_keys(run: Run) -> dict[str, Any]:
    metric: dict[str, float] = {}
    for direction, verb in OFFICIAL_VERBS.items():
        windows = measures.windows_of(
            _scored([p for p in run.phases if p.name == direction]), direction
        )
        rates = measures.known(_rank_rate(window, 0) for window in windows)
        if not rates:
            continue
        durations_s = measures.known(rank_duration_s(window, 0) for window in windows)
        metric |= {
            f"{verb}_checkpoint_io_mean_GB_per_second": fmean(rates),
            f"{verb}_checkpoint_io_stdev_GB_per_second": pstdev(rates),
            f"{verb}_checkpoint_duration_mean_seconds": fmean(durations_s),
            f"{verb}_checkpoint_duration_stdev_seconds": pstdev(durations_s),
            "checkpoint_size_GB": measures.known([_size_gib(windows[0])])[0],
        }
    cached = any(w.cache and w.cache.state == "cached" for w in run.windows("read"))
    keys: OfficialScores = {
        "metric": metric,
        "potential_caching": [int(cached)] * len(run.hosts),
        "num_files_train": 0,
        "epochs": 0,
    }
    return dict(keys)


def epoch_stats(run: Run, rank: int) -> dict[str, Any]:
    entries = {
        f"{verb}_ckpt{number}": window_entry(w, rank) | {"throughput": _rank_rate(w, rank)}
        for direction, verb in OFFICIAL_VERBS.items()
        for number, w in enumerate(run.windows(direction), start=1)
    }
    return single_epoch(run, entries)
