"""Which official runs used the same data. No file says so; it follows from their order."""

from collections.abc import Hashable, Sequence
from pathlib import Path

from msgspec.structs import replace

from storebench.results.official.clock import on_one_clock
from storebench.results.official.place import place_of
from storebench.results.run import Run
from storebench.results.spec import Spec


def link_official(runs: Sequence[Run]) -> list[Run]:
    """Give every phase a data_id. The runs come oldest first."""
    series: dict[Hashable, list[Run]] = {}
    for run in runs:
        series.setdefault(_series(run), []).append(run)
    runs = [_completed(run, series[_series(run)]) for run in runs]
    ids: dict[str, str] = {}
    checkpoints = [run for run in runs if run.spec.workload == "checkpointing"]
    _pair(checkpoints, ids, across_folders=False)
    # The halves of a split run may have been given different results folders.
    paired = set(ids) | set(ids.values())
    _pair([run for run in checkpoints if run.path not in paired], ids, across_folders=True)
    halves: dict[str, list[Run]] = {}
    for run in runs:
        halves.setdefault(ids.get(run.path, run.path), []).append(run)
    runs = [on_one_clock(run, halves[ids.get(run.path, run.path)]) for run in runs]
    return [_on_data(run, ids.get(run.path)) for run in runs]


def _series(run: Run) -> Hashable:
    return Path(run.path).parent, run.tool, run.spec.workload, run.spec.ranks


def _has_metadata(run: Run) -> bool:
    return not any("_metadata.json" in p and "_metadata.json lacks " not in p for p in run.problems)


def _completed(run: Run, neighbours: Sequence[Run]) -> Run:
    """What a run's records lack is taken from its neighbours, so that it stays in their set.

    Otherwise a lost field would cut a failed series into unfinished ones, which fail nothing.
    """
    described = [other for other in neighbours if _has_metadata(other)]
    if described and not _has_metadata(run):
        run = replace(run, spec=described[-1].spec)
    for other in described:
        if other is not run and _may_lend(other.spec, run):
            run = replace(run, spec=_filled(run.spec, other.spec))
    if not run.hosts and run.problems:
        run = replace(run, hosts=next((other.hosts for other in neighbours if other.hosts), ()))
    return run


def _may_lend(theirs: Spec, run: Run) -> bool:
    """Whether those settings are the run's own, with more that it may have lost."""
    ours = run.spec
    if ours.model != theirs.model or not ours.parameters.items() <= theirs.parameters.items():
        return False
    more = theirs.parameters.keys() - ours.parameters.keys()
    is_same_system = ours.system in (theirs.system, place_of(Path(run.path)).root.name)
    return is_same_system and (
        bool(run.problems) or {theirs.sources[k] for k in more} <= {"preset"}
    )


def _filled(ours: Spec, theirs: Spec) -> Spec:
    sources = theirs.sources | ours.sources
    return replace(ours, parameters=theirs.parameters, sources=sources, system=theirs.system)


def _pair(runs: Sequence[Run], ids: dict[str, str], *, across_folders: bool) -> None:
    """A read joins the latest earlier write of its system, model, ranks and checkpoint folder."""
    written: dict[Hashable, str] = {}
    for run in runs:
        place, spec = place_of(Path(run.path)), run.spec
        root = None if across_folders and not place.system else place.root
        key = (root, run.tool, spec.model, spec.ranks, spec.storage.rstrip("/"))
        names = [phase.name for phase in run.phases]
        if names == ["write"] or ("write" in names and not across_folders):
            written[key] = run.path
        elif names == ["read"] and key in written:
            ids[run.path] = written[key]


def _on_data(run: Run, data_id: str | None) -> Run:
    if run.spec.workload == "training":
        data_id = f"{place_of(Path(run.path)).root}:{run.spec.model}"
    phases = tuple(replace(phase, data_id=data_id or run.path) for phase in run.phases)
    return replace(run, phases=phases)
