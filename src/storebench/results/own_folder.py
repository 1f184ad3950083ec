"""Reads a run folder that storebench wrote, and recovers what it can of a damaged one."""

from collections.abc import Collection as Names
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from storebench.results import documents, files
from storebench.results.documents import Metadata, RankOutput, Summary
from storebench.results.json_file import NewerFormatError, UnreadableError, read_document
from storebench.results.phase_log import PhaseLog
from storebench.results.records import Host
from storebench.results.run import Note, PhaseRecord, Run
from storebench.results.spec import Spec

_MAKERS = ("write", "datagen")


class _Whole(Struct):
    """No fields, so reading it checks a file's syntax and builds nothing."""


class _Job(Struct):
    num_accelerators: int = 0
    start: datetime | None = None
    end: datetime | None = None


def read_own(folder: Path, names: Names[str]) -> Run | Note | None:
    """None if no file in the folder is storebench's."""
    try:
        path = folder / files.metadata_among(names)
        metadata = read_document(path, Metadata, documents.METADATA_SCHEMA)
    except NewerFormatError as error:
        return Note(str(folder), str(error), "unreadable")
    except UnreadableError as error:
        return _without_metadata(folder, names, str(error))
    if metadata.spec is None:
        return Note(str(folder), metadata.error or "refused", "refused")
    problems = []
    try:
        phases = read_document(folder / files.SUMMARY, Summary, documents.SUMMARY_SCHEMA).phases
    except UnreadableError as error:
        phases = _rebuilt(_outputs(folder, names), metadata.spec.ranks, metadata.error)
        problems.append(str(error))
    if metadata.status == "passed":
        problems += _rank_problems(folder, [r for h in metadata.hosts for r in h.ranks or ()])
    return Run(
        path=str(folder),
        stamp=folder.name,
        spec=metadata.spec,
        tool_version=metadata.tool_version,
        invoked_at=metadata.invoked_at,
        started_at=metadata.started_at,
        ended_at=metadata.ended_at,
        hosts=metadata.hosts,
        storage=metadata.storage,
        labels=metadata.labels,
        phases=phases,
        problems=tuple(problems),
    )


def _without_metadata(folder: Path, names: Names[str], problem: str) -> Run | None:
    problems = [problem]
    try:
        phases = read_document(folder / files.SUMMARY, Summary, documents.SUMMARY_SCHEMA).phases
        job = read_document(folder / files.SUMMARY, _Job, documents.SUMMARY_SCHEMA)
    except UnreadableError as error:
        if not _has_own_output(folder):
            return None
        outputs = _outputs(folder, names)
        job = _Job(sum(name.endswith("_output.json") for name in names))
        phases = _rebuilt(outputs, job.num_accelerators, None)
        problems.append(str(error))
    model = folder.parents[1] if folder.parent.name in ("run", "datagen") else folder.parent
    named = files.metadata_among(names).rsplit("_", 3)
    workload = named[0] if len(named) == 4 else model.parent.name
    return Run(
        path=str(folder),
        stamp=folder.name,
        spec=Spec(workload=workload, model=model.name, ranks=max(job.num_accelerators, 1)),
        started_at=job.start or (phases[0].started_at if phases else None),
        ended_at=job.end,
        phases=phases,
        problems=(*problems, *_rank_problems(folder, range(min(job.num_accelerators, 1 << 17)))),
    )


def _has_own_output(folder: Path) -> bool:
    try:
        read_document(folder / files.output_name(0), _Whole, documents.RANK_SCHEMA)
    except UnreadableError:
        return False
    return True


def _rank_problems(folder: Path, ranks: Sequence[int]) -> Iterator[str]:
    for rank in ranks:
        for name, schema in (
            (files.output_name(rank), documents.RANK_SCHEMA),
            (files.epoch_stats_name(rank), documents.EPOCH_STATS_SCHEMA),
        ):
            try:
                read_document(folder / name, _Whole, schema)
            except UnreadableError as error:
                yield str(error)


def _outputs(folder: Path, names: Names[str]) -> list[RankOutput]:
    found = []
    for name in (name for name in names if name.endswith("_output.json")):
        try:
            found.append(read_document(folder / name, RankOutput, documents.RANK_SCHEMA))
        except UnreadableError:
            continue  # _rank_problems names it.
    return sorted(found, key=lambda output: output.rank)


def _rebuilt(
    outputs: Sequence[RankOutput], ranks: int, error: str | None
) -> tuple[PhaseRecord, ...]:
    """A window counts only if every rank's part in it is on record."""
    by_host: dict[str, list[int]] = {}
    for output in outputs:
        by_host.setdefault(output.hostname, []).append(output.rank)
    hosts = [Host(name=name, ranks=tuple(members)) for name, members in by_host.items()]
    logs: dict[str, PhaseLog] = {}
    for output in outputs:
        for phase in output.phases:
            if phase.name not in logs:
                logs[phase.name] = PhaseLog(phase.name, ranks)
                logs[phase.name].finish(None if phase.status == "passed" else error or "it failed")
            for window in phase.windows:
                logs[phase.name].add(output.rank, window, hosts)
    return tuple(_timed_by_windows(log.phase()) for log in logs.values())


def _timed_by_windows(phase: PhaseRecord) -> PhaseRecord:
    spans = [(w.started_at, w.duration_s or 0) for w in phase.windows if w.started_at]
    return replace(
        phase,
        started_at=min((start for start, _ in spans), default=None),
        ended_at=max((start + timedelta(seconds=s) for start, s in spans), default=None),
    )


def relink_damaged(runs: Sequence[Run]) -> list[Run]:
    """Put damaged runs back with their neighbours. The runs come oldest first."""
    whole = {
        (phase.data_id, run.spec.ranks): run
        for run in runs
        for phase in run.phases
        if phase.data_id and run.tool_version
    }
    linked = [_with_settings(run, whole) for run in runs]
    cases: dict[tuple[object, ...], list[int]] = {}
    for index, spec in enumerate(run.spec for run in linked):
        case = (spec.workload, spec.model, spec.scale, spec.storage, spec.results)
        cases.setdefault(case, []).append(index)
    for indexes in cases.values():
        for place, index in enumerate(indexes):
            run = linked[index]
            if not run.problems or not run.phases or run.data_id:
                continue
            if _makes_data(run):
                near = [linked[i] for i in indexes[place + 1 : place + 2]]
                near = [later for later in near if not _makes_data(later)]
            else:
                near = [linked[indexes[place - 1]]] if place else []
            data_id = next((each.data_id for each in near), None) or run.path
            phases = tuple(replace(phase, data_id=data_id) for phase in run.phases)
            linked[index] = replace(run, phases=phases)
    return linked


def _with_settings(run: Run, whole: dict[tuple[str, int], Run]) -> Run:
    """A run with no metadata takes the settings of another run on the same data."""
    other = None if run.tool_version else whole.get((run.data_id or "", run.spec.ranks))
    return replace(run, spec=other.spec, hosts=other.hosts) if other else run


def _makes_data(run: Run) -> bool:
    return any(phase.name in _MAKERS for phase in run.phases)
