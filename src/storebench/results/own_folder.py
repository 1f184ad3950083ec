"""Reads a run folder that storebench wrote, and recovers what it can of a damaged one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from collections.abc import Collection as Names
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from storebench.results import cross_check, documents, files
from storebench.results.case import case_key
from storebench.results.documents import Metadata, RankOutput, Summary
from storebench.results.first_keys import lost_facts
from storebench.results.inventory import CHECKSUM, ITEM, KeyPath
from storebench.results.json_file import (
    MAX_FOREIGN_BYTES,
    NewerFormatError,
    UnreadableError,
    document_bytes,
    read_document,
    record_text,
)
from storebench.results.own_record import OwnRecord, loss_of, read_record
from storebench.results.phase_log import PhaseLog
from storebench.results.records import Host
from storebench.results.run import Lost, Note, PhaseRecord, Run
from storebench.results.spec import Spec

_MAKERS = ("write", "datagen")
_ALL: tuple[KeyPath, ...] = ((),)


class _Job(Struct):
    num_accelerators: int = 0
    start: datetime | None = None
    end: datetime | None = None


def read_own(folder: Path, names: Names[str]) -> Run | Note | None:
    """None if no file in the folder is storebench's."""
    try:
        path = folder / files.metadata_among(names)
        record = read_record(path, Metadata, documents.METADATA_SCHEMA)
    except NewerFormatError as error:
        return Note(str(folder), str(error), "unreadable")
    except UnreadableError as error:
        return _without_metadata(folder, names, str(error))
    metadata, problems = record.document, record.problems
    if metadata.spec is None:
        if problems or metadata.started_at:
            problem = problems[0] if problems else f"{path} has lost the key spec"
            return _without_metadata(folder, names, problem)
        return Note(str(folder), metadata.error or "refused", "refused")
    outputs = cache(lambda: _outputs(folder, names))
    if not record.has_inventory:
        record = record.lacking(path, cross_check.lost_from_metadata(metadata, outputs()))
    summary = _phases(folder, outputs, metadata.spec.ranks, metadata)
    problems = record.problems + summary.problems
    if metadata.status == "passed":
        ranks = [rank for host in metadata.hosts for rank in host.ranks or ()]
        problems += (*_rank_problems(folder, ranks),)
        if not (problems or summary.has_inventory):
            problems = (*_short_ranks(folder, outputs(), summary.document),)
    return Run(
        path=str(folder),
        stamp=folder.name,
        spec=metadata.spec,
        tool_version=metadata.tool_version,
        invoked_at=metadata.invoked_at,
        started_at=metadata.started_at or next((p.started_at for p in summary.document), None),
        ended_at=metadata.ended_at,
        hosts=metadata.hosts,
        storage=metadata.storage,
        labels=metadata.labels,
        phases=summary.document,
        problems=problems,
        lost=_lost(record.lost, summary.lost),
    )


def _phases(
    folder: Path, outputs: Callable[[], list[RankOutput]], ranks: int, metadata: Metadata | None
) -> OwnRecord[tuple[PhaseRecord, ...]]:
    path, error = folder / files.SUMMARY, metadata.error if metadata else None
    try:
        summary = read_record(path, Summary, documents.SUMMARY_SCHEMA)
    except UnreadableError as fault:
        return OwnRecord(_rebuilt(outputs(), ranks, error), _ALL, (str(fault),))
    phases = summary.document.phases
    if not summary.has_inventory:
        workload = metadata.spec.workload if metadata and metadata.spec else None
        lost = cross_check.lost_from_summary(summary.document, metadata, outputs())
        summary = summary.lacking(path, [*lost] or lost_facts(workload, phases))
    if ("phases", ITEM) in summary.lost:
        phases = _rebuilt(outputs(), ranks, error) or phases
    return OwnRecord(phases, summary.lost, summary.problems, summary.has_inventory)


def _short_ranks(
    folder: Path, outputs: Sequence[RankOutput], phases: Sequence[PhaseRecord]
) -> Iterator[str]:
    for output in outputs:
        if lost := list(cross_check.lost_from_rank(output, phases)):
            yield loss_of(folder / files.output_name(output.rank), lost)


def _lost(metadata: tuple[KeyPath, ...], summary: tuple[KeyPath, ...]) -> Lost:
    both: Lost = {"metadata": metadata, "summary": summary}
    return {record: paths for record, paths in both.items() if paths}


def _without_metadata(folder: Path, names: Names[str], problem: str) -> Run | Note | None:
    try:
        job = read_document(folder / files.SUMMARY, _Job, documents.SUMMARY_SCHEMA)
    except UnreadableError:
        if not _has_own_output(folder):
            is_own = _is_own_metadata(folder / files.metadata_among(names))
            return Note(str(folder), problem, "unreadable") if is_own else None
        job = _Job(sum(name.endswith("_output.json") for name in names))
    outputs = cache(lambda: _outputs(folder, names))
    phases, lost, problems, _ = _phases(folder, outputs, job.num_accelerators, None)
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
        problems=(
            problem,
            *problems,
            *_rank_problems(folder, range(min(job.num_accelerators, 1 << 17))),
        ),
        lost=_lost(_ALL, lost),
    )


def _is_own_metadata(path: Path) -> bool:
    try:
        text = record_text(path, MAX_FOREIGN_BYTES)
    except UnreadableError:
        return False
    return any(f'"{mark}"' in text for mark in (documents.METADATA_SCHEMA, CHECKSUM))


def _has_own_output(folder: Path) -> bool:
    try:
        document_bytes(folder / files.output_name(0), documents.RANK_SCHEMA)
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
                yield from read_record(folder / name, bytes, schema).problems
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
    """The phases, from the ranks' records. A window counts only if every rank has a part in it."""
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
        if phase.data_id and "metadata" not in run.lost
    }
    linked = [_in_its_search(_with_settings(run, whole), runs) for run in runs]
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
            made = _made_during(run, (linked[i] for i in indexes[place + 1 :]))
            data_id = made or next((each.data_id for each in near), None) or run.path
            phases = tuple(replace(phase, data_id=data_id) for phase in run.phases)
            linked[index] = replace(run, phases=phases)
    return linked


def _with_settings(run: Run, whole: dict[tuple[str, int], Run]) -> Run:
    """What its metadata lost comes from another run on the same data, so that they stay joined."""
    lost = run.lost.get("metadata", ())
    if not (other := lost and whole.get((run.data_id or "", run.spec.ranks))):
        return run
    spec, hosts = run.spec, run.hosts
    for path in lost:
        if path[:1] in ((), ("hosts",)):
            hosts = other.hosts
        if path[:1] in ((), ("spec",)):
            spec = _mended(spec, other.spec, path[1:])
    return replace(run, spec=spec, hosts=hosts)


def _in_its_search(run: Run, runs: Sequence[Run]) -> Run:
    """A probe that lost its search's id takes that of its command's other probes of the case."""
    if "summary" not in run.lost or not run.phases or run.fact("search"):
        return run
    for other in runs:
        if other.fact("search") and _but_for_ranks(other) == _but_for_ranks(run):
            facts = {name: other.fact(name) for name in ("search", "search_limit")}
            return replace(run, phases=tuple(replace(p, facts=facts | p.facts) for p in run.phases))
    return run


def _but_for_ranks(run: Run) -> tuple[object, ...]:
    case = case_key(replace(run.spec, ranks=1))
    return run.invoked_at, case.work, case.place, run.spec.sweep, [p.name for p in run.phases]


def _mended(spec: Spec, other: Spec, path: KeyPath) -> Spec:
    if not path or (field := str(path[0])) not in spec.__struct_fields__:
        return spec if path else other
    value = getattr(other, field)
    if isinstance(value, dict) and len(path) > 1:
        value = getattr(spec, field) | {key: value[key] for key in path[1:2] if key in value}
    return replace(spec, **{field: value})


def _made_during(run: Run, later: Iterable[Run]) -> str | None:
    """Data that later runs found, and whose id starts with a second in which the run was going."""
    if not (run.started_at and run.ended_at):
        return None
    first, last = (at.strftime(files.STAMP_FORMAT) for at in (run.started_at, run.ended_at))
    made = set[str]()
    for phase in (phase for other in later for phase in other.phases):
        made.update(phase.made)
        for data_id in phase.found:
            if data_id not in made and first <= data_id[: len(first)] <= last:
                return data_id
    return None


def _makes_data(run: Run) -> bool:
    return any(phase.name in _MAKERS for phase in run.phases)
