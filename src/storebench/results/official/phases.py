"""What ran, from DLIO's records. Nothing here is counted from a setting."""

import re
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any

from msgspec.structs import replace

from storebench.results.official.records import RankStats, TimedOperation, Totals, measured
from storebench.results.run import JobWindow, PhaseRecord
from storebench.units import GIB

VERBS = {"write": "save", "read": "load"}
Records = Mapping[int, RankStats]
"""By rank, those that could be read."""


def checkpoint_phases(
    records: Records, totals: Totals | None, ranks: int, parameters: Mapping[str, Any]
) -> Iterator[PhaseRecord]:
    metric = totals.metric if totals else {}
    size_gib = measured(metric.get("checkpoint_size_GB"))
    for name, verb in VERBS.items():
        entries = _entries(records, f"{verb}_ckpt")
        facts = {
            "rank0_gib_per_s": measured(metric.get(f"{verb}_checkpoint_io_mean_GB_per_second")),
            "rank0_s": measured(metric.get(f"{verb}_checkpoint_duration_mean_seconds")),
            "checkpoint_gib": size_gib,
        }
        # With no record at all, the request places the run. Its count stays unknown.
        asked = not (records or totals) and parameters.get(f"checkpoint.num_checkpoints_{name}")
        if not (entries or facts["rank0_gib_per_s"] or asked):
            continue
        done = [parts for parts in entries if _finished(parts, records)]
        windows = tuple(_checkpoint(name, parts, ranks, size_gib) for parts in done)
        unfinished = len(entries) - len(done)
        yield PhaseRecord(
            name=name,
            status="failed" if unfinished else "passed",
            error=f"{unfinished} of {len(entries)} checkpoints have no end" if unfinished else None,
            started_at=windows[0].started_at if windows else None,
            ended_at=done[-1][min(done[-1])].end if done else None,
            facts=facts,
            windows=windows,
        )


def training_phase(records: Records, totals: Totals | None, ranks: int) -> PhaseRecord:
    if totals is None:
        return PhaseRecord(name="train", status="passed")
    lists = map(totals.metric.get, ("train_au_percentage", "train_throughput_samples_per_second"))
    blocks = _entries(records, "block")
    figures = list(zip_longest(*(each if isinstance(each, list) else [] for each in lists)))
    windows = []
    for index, pair in enumerate(figures):
        named = zip(("official_au_percent", "official_samples_per_s"), pair, strict=True)
        values = {name: (x,) for name, figure in named if (x := measured(figure)) is not None}
        timed = _window("epoch", blocks[index] if len(blocks) == len(figures) else {}, ranks)
        windows.append(replace(timed, values=dict(values)))
    saves = (parts for parts in _entries(records, "save_ckpt") if _finished(parts, records))
    saved = measured(totals.metric.get("save_checkpoint_io_mean_GB_per_second")) is not None
    return PhaseRecord(
        name="train",
        status="passed",
        started_at=totals.start,
        ended_at=totals.end,
        facts={
            "files": totals.num_files_train,
            "samples_per_file": totals.num_samples_per_file,
            "saved_checkpoint": saved,
        },
        windows=(*windows, *(_window("checkpoint", parts, ranks) for parts in saves)),
    )


def _entries(records: Records, prefix: str) -> list[dict[int, TimedOperation]]:
    """Each operation in the order that it ran, with the ranks' entries for it."""
    pattern = re.compile(rf"{prefix}(\d{{1,9}})")
    found: dict[tuple[str, int], dict[int, TimedOperation]] = {}
    for rank, stats in records.items():
        for epoch, entries in stats.items():
            for key, entry in entries.items():
                if isinstance(entry, TimedOperation) and (match := pattern.fullmatch(key)):
                    found.setdefault((epoch.zfill(9), int(match[1])), {})[rank] = entry
    return [found[key] for key in sorted(found)]


def _finished(parts: Mapping[int, TimedOperation], records: Records) -> bool:
    return len(parts) == len(records) and all(part.end for part in parts.values())


def _window(name: str, parts: Mapping[int, TimedOperation], ranks: int) -> JobWindow:
    if not parts:
        return JobWindow(name=name)
    times_s = tuple(measured(parts[r].duration) if r in parts else None for r in range(ranks))
    return JobWindow(
        name=name,
        started_at=parts[min(parts)].start,
        duration_s=None if None in times_s else max(time_s or 0 for time_s in times_s),
        rank_durations_s=times_s,
    )


def _checkpoint(
    name: str, parts: Mapping[int, TimedOperation], ranks: int, size_gib: float | None
) -> JobWindow:
    if size_gib is None and 0 in parts and parts[0].throughput and parts[0].duration:
        size_gib = measured(parts[0].throughput * parts[0].duration)
    size_bytes = None if size_gib is None else round(size_gib * GIB)
    window = _window(name, parts, ranks)
    if name == "write":
        return replace(window, written_bytes=size_bytes)
    return replace(window, read_bytes=size_bytes)
