"""One folder of mlpstorage or DLIO, as a Run."""

import re
from collections.abc import Collection as Names
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from storebench.results import files
from storebench.results.json_file import UnreadableError, read_foreign
from storebench.results.official import losses
from storebench.results.official import phases as recorded
from storebench.results.official.clock import command_times
from storebench.results.official.dlio_config import is_marked_as_ours
from storebench.results.official.hosts import are_pooled, hosts_of
from storebench.results.official.place import WORKLOADS, place_of
from storebench.results.official.records import (
    CLOCK_SHIFT_S,
    POOLED_HOSTS,
    TIMED_BY,
    Arguments,
    OfficialMetadata,
    RankStats,
    Separation,
    Totals,
)
from storebench.results.official.settings import read_settings
from storebench.results.records import StorageFacts
from storebench.results.run import Note, PhaseRecord, Run
from storebench.results.spec import Spec

T = TypeVar("T")
_RANK_FILE = re.compile(r"(\d{1,6})_per_epoch_stats\.json")
_RANK_0_FILE = "per_epoch_stats.json"
"""DLIO 2.0.0 writes this, and no other rank's."""
_SINCE_3 = ("fs_separation.json", ".mlps-code-image", "_timeseries.json")
_FOLDER_KEYS = {"checkpointing": "checkpoint.checkpoint_folder", "training": "dataset.data_folder"}
_DATA_KEY = "model.parallelism.data"
_KEYS_NAMED = 4


class _Files:
    """Reads a folder's records, and keeps what is wrong with them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.problems: list[str] = []
        self.content: dict[str, dict[str, Any]] = {}

    def read(self, name: str, kind: type[T]) -> T | None:
        try:
            self.content[name] = read_foreign(self.folder / name, dict[str, Any])
            return msgspec.convert(self.content[name], kind, strict=False)
        except UnreadableError as error:
            self.problems.append(str(error))
        except ValueError as error:
            self.problems.append(f"{self.folder / name} is broken: {error}")
        return None

    def lacks(self, name: str, lost: Iterable[str]) -> None:
        if keys := list(lost):
            more = f" and {len(keys) - _KEYS_NAMED} more" if keys[_KEYS_NAMED:] else ""
            self.problems.append(
                f"{self.folder / name} lacks {', '.join(keys[:_KEYS_NAMED])}{more}"
            )


def read_official(folder: Path, names: Names[str]) -> Run | Note:
    if is_marked_as_ours(folder):
        return Note(str(folder), "It is storebench's, and its records are damaged.", "unreadable")
    return _read_run(folder, names)


def _read_run(folder: Path, names: Names[str]) -> Run | Note:
    held = _Files(folder)
    problems = held.problems
    metadata = files.metadata_among(names)
    alone = metadata not in names and (folder / ".hydra").is_dir()
    request = None if alone else held.read(metadata, OfficialMetadata)
    args = request.args if request else Arguments()
    command = (request and request.command) or args.command or folder.parent.name
    if request and request.benchmark_type not in WORKLOADS:
        return _of_other_workload(folder / metadata, request.benchmark_type)
    if command == "datasize":
        return Note(str(folder), "a datasize command, which measures nothing", "refused")
    values, sources, config_name = read_settings(folder, request, problems)
    generates = command == "datagen" or (
        values.get("workflow.generate_data") is True
        and values.get("workflow.train") is False
        and not values.get("workflow.checkpoint")
    )
    totals = None if generates else held.read(files.SUMMARY, Totals)
    present = _rank_files(names)
    read = {rank: held.read(name, RankStats) for rank, name in present.items()}
    records = {rank: stats for rank, stats in read.items() if stats is not None}
    if not (request or totals or records or values):
        return Note(str(folder), "; ".join(problems), "unreadable")

    place = place_of(folder)
    workload = request.benchmark_type if request else _workload(totals, records, values)
    asked_ranks = (request and request.num_processes) or args.num_processes
    # The summary says what ran. The metadata says only what was typed.
    ranks = (totals and totals.num_accelerators) or asked_ranks or max(present, default=0) + 1
    if generates:
        workload = "training"
        found: tuple[PhaseRecord, ...] = (PhaseRecord(name="datagen", status="passed"),)
    elif workload == "training":
        found = (recorded.training_phase(records, totals, ranks),)
    else:
        found = tuple(recorded.checkpoint_phases(records, totals, ranks, values))
        if _DATA_KEY not in values and (copies := _model_copies(values, ranks)):
            values[_DATA_KEY], sources[_DATA_KEY] = copies, "derived"
    due = () if generates or _RANK_0_FILE in present.values() else range(ranks)

    named = (request and request.model) or args.model or values.get("model.name") or place.model
    model = re.sub(r"^llama3?[-_]", "llama3-", str(named or "unknown").lower())
    suffix = re.search(r"_([abh]\d00|mi\d+)$", config_name)
    accelerator = (request and request.accelerator) or args.accelerator_type
    accelerator = accelerator or (suffix[1] if suffix else None)
    edition = _edition(request, names, totals, accelerator)

    if request and not generates:
        lost = losses.from_metadata(held.content[metadata], edition, workload)
        held.lacks(metadata, lost + losses.from_settings(values, workload, model))
    elif alone and not generates:
        held.lacks(".hydra/config.yaml", losses.from_settings(values, workload, model))
    if totals:
        ran = [phase.name for phase in found]
        held.lacks(files.SUMMARY, losses.from_summary(held.content[files.SUMMARY], totals, ran))
        for rank, stats in records.items():
            held.lacks(present[rank], losses.from_rank(stats, values, workload))
    problems += _uncounted(folder, found, totals, read)

    for label in ("model.name", "model.type"):
        values.pop(label, None)
        sources.pop(label, None)
    spec = Spec(
        workload=workload,
        model=model,
        ranks=ranks,
        accelerator=accelerator,
        edition=edition,
        division=place.division or _division(args),
        system=place.system or args.systemname or place.root.name,
        storage=str(values.get(_FOLDER_KEYS[workload]) or ""),
        results=args.results_dir or "",
        direct=bool(args.o_direct or values.get("reader.odirect")),
        parameters=values,
        sources=sources,
    )
    started_at = (totals and totals.start) or (found[0].started_at if found else None)
    ended_at = (totals and totals.end) or (found[-1].ended_at if found else None)
    times = command_times(request, started_at, ended_at)
    is_pooled = bool(totals and are_pooled(totals))
    facts = {TIMED_BY: times.keys, CLOCK_SHIFT_S: times.shift_s, POOLED_HOSTS: is_pooled}
    storage = _storage(held, names, values)
    return Run(
        path=str(folder),
        stamp=folder.name,
        spec=spec,
        tool="dlio" if alone else "mlpstorage",
        invoked_at=times.invoked_at,
        exited_at=times.exited_at,
        started_at=started_at,
        ended_at=ended_at,
        hosts=hosts_of(totals) if totals else (),
        storage=storage,
        phases=tuple(replace(phase, facts=phase.facts | facts) for phase in found),
        problems=tuple(problems),
        omissions=tuple(files.epoch_stats_name(rank) for rank in due if rank not in read),
    )


def _of_other_workload(metadata: Path, stated: str) -> Note:
    """It is damage only if the file is named for a workload that is read."""
    folder = str(metadata.parent)
    if metadata.name.startswith(WORKLOADS):
        return Note(folder, f"{metadata} is broken: its benchmark_type is {stated}", "unreadable")
    return Note(folder, f"mlpstorage's {stated} results are not read", "refused")


def _rank_files(names: Names[str]) -> dict[int, str]:
    found = sorted((int(match[1]), match[0]) for match in map(_RANK_FILE.fullmatch, names) if match)
    return dict(found or [(0, _RANK_0_FILE)] * (_RANK_0_FILE in names))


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
    """No record names it. The metadata's form shows it, or else what only one edition writes."""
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


def _storage(held: _Files, names: Names[str], values: dict[str, Any]) -> StorageFacts | None:
    if values.get("storage.storage_type") == "s3":
        return StorageFacts(kind="s3")
    name = "fs_separation.json"
    if name not in names or not (probe := held.read(name, Separation)):
        return None
    held.lacks(name, losses.absent(held.content[name], ["same_filesystem"]))
    return StorageFacts(shares_results_filesystem=probe.same_filesystem)
