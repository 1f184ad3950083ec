"""One folder of mlpstorage or DLIO, as a Run."""

import re
from collections.abc import Collection as Names
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from storebench.results import files
from storebench.results.json_file import UnreadableError, read_foreign
from storebench.results.official import phases as recorded
from storebench.results.official.dlio_config import is_marked_as_ours
from storebench.results.official.place import WORKLOADS, place_of
from storebench.results.official.records import (
    Arguments,
    OfficialMetadata,
    RankStats,
    Separation,
    Totals,
    measured,
)
from storebench.results.official.settings import read_settings
from storebench.results.records import Host, StorageFacts
from storebench.results.run import Note, PhaseRecord, Run
from storebench.results.spec import Spec
from storebench.units import GIB

T = TypeVar("T")
_RANK_FILE = re.compile(r"(\d{1,6})_per_epoch_stats\.json")
_SINCE_3 = ("fs_separation.json", ".mlps-code-image", "_timeseries.json")
_FOLDER_KEYS = {"checkpointing": "checkpoint.checkpoint_folder", "training": "dataset.data_folder"}
_DATA_KEY = "model.parallelism.data"


def read_official(folder: Path, names: Names[str]) -> Run | Note:
    if is_marked_as_ours(folder):
        return Note(str(folder), "It is storebench's, and its records are damaged.", "unreadable")
    problems: list[str] = []
    metadata = files.metadata_among(names)
    alone = metadata not in names and (folder / ".hydra").is_dir()
    request = None if alone else _read(folder / metadata, OfficialMetadata, problems)
    args = request.args if request else Arguments()
    command = (request and request.command) or args.command or folder.parent.name
    if request and request.benchmark_type not in WORKLOADS:
        what = request.benchmark_type
        return Note(str(folder), f"mlpstorage's {what} results are not read", "unreadable")
    if command == "datasize":
        return Note(str(folder), "a datasize command, which measures nothing", "refused")
    values, sources, config_name = read_settings(folder, request, problems)
    generates = command == "datagen" or (
        values.get("workflow.generate_data") is True
        and not (values.get("workflow.train") or values.get("workflow.checkpoint"))
    )
    totals = None if generates else _read(folder / files.SUMMARY, Totals, problems)
    present = sorted(int(match[1]) for match in map(_RANK_FILE.fullmatch, names) if match)
    read = {r: _read(folder / files.epoch_stats_name(r), RankStats, problems) for r in present}
    records = {rank: stats for rank, stats in read.items() if stats is not None}
    if not (request or totals or records or values):
        return Note(str(folder), "; ".join(problems), "unreadable")

    place = place_of(folder)
    workload = request.benchmark_type if request else _workload(totals, records, values)
    asked_ranks = (request and request.num_processes) or args.num_processes
    ranks = totals.num_accelerators if totals else asked_ranks or max(present, default=0) + 1
    if generates:
        workload = "training"
        found: tuple[PhaseRecord, ...] = (PhaseRecord(name="datagen", status="passed"),)
    elif workload == "training":
        found = (recorded.training_phase(records, totals, ranks),)
    else:
        found = tuple(recorded.checkpoint_phases(records, totals, ranks, values))
        if _DATA_KEY not in values and (copies := _model_copies(values, ranks)):
            values[_DATA_KEY], sources[_DATA_KEY] = copies, "derived"
    absent = [] if generates else [rank for rank in range(ranks) if rank not in read]
    problems += _uncounted(folder, found, totals, read)

    model = (request and request.model) or args.model or values.get("model.name") or place.model
    for label in ("model.name", "model.type"):
        values.pop(label, None)
        sources.pop(label, None)
    suffix = re.search(r"_([abh]\d00|mi\d+)$", config_name)
    accelerator = (request and request.accelerator) or args.accelerator_type
    accelerator = accelerator or (suffix[1] if suffix else None)
    spec = Spec(
        workload=workload,
        model=re.sub(r"^llama3?[-_]", "llama3-", str(model or "unknown").lower()),
        ranks=ranks,
        accelerator=accelerator,
        edition=_edition(request, names, totals, accelerator),
        division=place.division or _division(args),
        system=place.system or args.systemname or place.root.name,
        storage=str(values.get(_FOLDER_KEYS[workload]) or ""),
        results=args.results_dir or "",
        direct=bool(args.o_direct or values.get("reader.odirect")),
        parameters=values,
        sources=sources,
    )
    started_at = (totals and totals.start) or (found[0].started_at if found else None)
    storage = _storage(folder, names, values, problems)
    return Run(
        path=str(folder),
        stamp=folder.name,
        spec=spec,
        tool="dlio" if alone else "mlpstorage",
        invoked_at=_invoked_at(request, started_at),
        started_at=started_at,
        ended_at=(totals and totals.end) or (found[-1].ended_at if found else None),
        hosts=_hosts(totals) if totals else (),
        storage=storage,
        phases=found,
        problems=tuple(problems),
        omissions=tuple(files.epoch_stats_name(rank) for rank in absent),
    )


def _read(path: Path, kind: type[T], problems: list[str]) -> T | None:
    try:
        return read_foreign(path, kind)
    except UnreadableError as error:
        problems.append(str(error))
        return None


def _uncounted(
    folder: Path, phases: tuple[PhaseRecord, ...], totals: Totals | None, read: dict[int, Any]
) -> list[str]:
    """The files that should have said how much ran, where no other problem names them."""
    first = folder / files.epoch_stats_name(min(read, default=0))
    names = [phase.name for phase in phases]
    if names == ["train"]:
        epochs = [window for window in phases[0].windows if window.name == "epoch"]
        if totals and not (epochs and all(len(epoch.values) == 2 for epoch in epochs)):
            return [f"{folder / files.SUMMARY} lacks the AU or the rate of an epoch"]
    elif names != ["datagen"]:
        if not read:
            return [f"{first} is missing"]
        counted = phases and all(phase.windows or phase.error for phase in phases)
        if not counted and any(stats is not None for stats in read.values()):
            return [f"{first} does not record the checkpoints"]
    return []


def _workload(totals: Totals | None, records: recorded.Records, values: dict[str, Any]) -> str:
    keys = [key for stats in records.values() for epoch in stats.values() for key in epoch]
    trained = "block1" in keys or (totals and "train_au_percentage" in totals.metric)
    return "training" if trained or values.get("workflow.train") else "checkpointing"


def _model_copies(values: dict[str, Any], ranks: int) -> int | None:
    tensor, pipeline = (values.get(f"model.parallelism.{way}") for way in ("tensor", "pipeline"))
    if isinstance(tensor, int) and isinstance(pipeline, int) and min(tensor, pipeline) > 0:
        return ranks // (tensor * pipeline)
    return None


def _edition(
    request: OfficialMetadata | None,
    names: Names[str],
    totals: Totals | None,
    accelerator: str | None,
) -> str:
    if request:
        return "2.0" if request.parameters is request.override_parameters is None else "3.0"
    if any(name.endswith(_SINCE_3) for name in names):
        return "3.0"
    has_nan = totals and any(value != value for value in totals.metric.values())
    return "2.0" if has_nan or accelerator in ("a100", "h100") else "3.0"


def _division(args: Arguments) -> str | None:
    if args.mode in ("closed", "open"):
        return args.mode
    return "closed" if args.closed else "open" if args.open or args.closed is False else None


def _invoked_at(request: OfficialMetadata | None, started_at: datetime | None) -> datetime | None:
    """The launcher's time, if it is on DLIO's clock: the launcher may be in another zone."""
    moment = request.invocation_start_time if request else None
    if not (request and moment and started_at) or moment.tzinfo:
        return None
    lead_s = (started_at - moment).total_seconds()
    return moment if 0 <= lead_s <= (measured(request.runtime) or 900) else None


def _hosts(totals: Totals) -> tuple[Host, ...]:
    count = totals.num_hosts or len(totals.host_memory_gib)
    memory = totals.host_memory_gib if len(totals.host_memory_gib) == count else [None] * count
    cores = totals.host_cpu_count if len(totals.host_cpu_count) == count else [None] * count
    return tuple(
        Host(
            name=totals.hostname if totals.hostname and not index else f"host {index + 1}",
            memory_bytes=round((measured(memory[index]) or 0) * GIB) or None,
            cpu_count=cores[index] or None,
        )
        for index in range(count)
    )


def _storage(
    folder: Path, names: Names[str], values: dict[str, Any], problems: list[str]
) -> StorageFacts | None:
    if values.get("storage.storage_type") == "s3":
        return StorageFacts(kind="s3")
    name = "fs_separation.json"
    probe = _read(folder / name, Separation, problems) if name in names else None
    return StorageFacts(shares_results_filesystem=probe.same_filesystem) if probe else None
