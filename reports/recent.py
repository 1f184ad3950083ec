"""The report that ends a run: this command's results, and the recent ones that are surely whole.

Reading only recent runs keeps the cost of a run the same however full the folder is. An older
result that may reach beyond those runs is left out, as are other tools' results. This command's
results still take in the run that made their data, however old it is.
"""

from collections.abc import Collection, Hashable, Sequence
from pathlib import Path

from storebench.reports.report import Report, Result, attempts_of, build_report, report_on
from storebench.results.case import case_key
from storebench.results.listing import RunListing
from storebench.results.reader import collect
from storebench.results.recent import DEPTH, FEW, LOOK_BACK
from storebench.results.run import Note
from storebench.results.scoring.attempt import Attempt
from storebench.results.spec import Role
from storebench.workloads.registry import definition_of
from storebench.workloads.saved import SavedWorkload

_TREND = 3
"""Read this many earlier runs for each of ours, so that a long nightly command gets a trend."""


def closing_report(folder: Path, run_paths: Collection[str]) -> Report:
    listing, ours = RunListing(folder), {str(Path(path).resolve()) for path in run_paths}
    if len(listing.newest(FEW + 1, ours)) <= FEW:
        return build_report([folder])
    recent = {*ours, *listing.newest(DEPTH, ours)}
    sweep_ids, swept = _recent_sweeps(listing, ours, recent)
    ours, recent = ours | swept, recent | swept
    models: dict[tuple[str, str], list[str]] = {}
    for run in listing.runs(sorted(recent)):
        if run.tool == "storebench":  # Another tool's runs are linked by the order of them all.
            models.setdefault((run.spec.workload, run.spec.model), []).append(run.path)
    read, whole = set(recent), set[Hashable]()
    for model, paths in models.items():
        own = ours.intersection(paths)
        depth = DEPTH + min(_TREND * len(own), LOOK_BACK) if own else len(paths)
        recent.update(listing.newest(depth, own, *model))
        while (window := _Window(listing, model, own, depth)).may_cut_ours():
            depth *= 2
        read |= window.paths
        whole |= window.whole
    report = report_on(collect(listing.read(sorted(read))))
    older = (
        f"This folder holds {len(listing.under()):,} runs, and older ones are left out here. "
        f"`storebench report {folder}` covers them all."
    )
    notes = (Note(str(folder), older, "older"), *(n for n in report.notes if n.path in recent))
    unstarted = tuple(run for run in report.unstarted if run.path in ours)
    return Report(_shown(report.results, ours, recent, whole), notes, unstarted, sweep_ids)


def _recent_sweeps(
    listing: RunListing, ours: set[str], recent: set[str]
) -> tuple[frozenset[str], set[str]]:
    """The runs of our sweeps and of recent ones, each sweep whole, as a part could mislead."""
    points = {run.path: point for run in listing.runs(recent) if (point := run.spec.sweep)}
    own = {point.id for path, point in points.items() if path in ours}
    stamps = {path: Path(path).name for path in listing.newest(LOOK_BACK, ours)}
    reach = min(stamps.values()) if len(stamps) == LOOK_BACK else ""
    # An id starts with the stamp of the sweep's start.
    starts = {p.id: p.id.partition("-")[0] for p in points.values() if p.id not in own}
    others = {key: start for key, start in starts.items() if start > reach}
    since = [path for path, stamp in stamps.items() if others and stamp >= min(others.values())]
    runs = listing.runs(since)
    swept = {run.path for run in runs if run.spec.sweep and run.spec.sweep.id in others}
    return frozenset(own.union(others)), swept


def _shown(
    results: Sequence[Result], ours: set[str], recent: set[str], whole: set[Hashable]
) -> tuple[Result, ...]:
    """A run's row takes its latest result's verdict, so no earlier result may pass for that."""
    shown, is_latest_shown = [], dict[str, bool]()
    for result in reversed(results):
        paths = {run.path for run in result.runs}
        is_fit = _identity(result.attempt) in whole and not recent.isdisjoint(paths)
        is_fit = is_fit and all(is_latest_shown.get(path, True) for path in paths)
        if is_shown := is_fit or not ours.isdisjoint(paths):
            shown.append(result)
        for path in paths:
            is_latest_shown.setdefault(path, is_shown)
    return tuple(reversed(shown))


class _Window:
    """One model's newest runs with ours, and which of their results no older run could change."""

    def __init__(self, listing: RunListing, model: tuple[str, str], ours: set[str], depth: int):
        self._ours = ours
        self._newest = listing.newest(depth, ours, *model)
        self._has_all = len(listing.newest(depth + 1, ours, *model)) <= depth
        self._inside = {*self._newest, *ours}
        # These are the newest too, unless another host's clock is ahead.
        last = max((Path(path).name for path in ours), default="")
        self.paths = {*self._inside, *listing.newest(depth, ours, *model, until=last)}
        self.paths.update(listing.behind(listing.runs(self.paths)))
        self._cases: dict[Hashable, list[Attempt]] = {}
        runs = collect(listing.read(self.paths)).runs
        self._order = {run.path: place for place, run in enumerate(runs)}
        for attempt in attempts_of(run for run in runs if run.tool == "storebench"):
            if any(run.path in self._inside for run in attempt.runs):
                self._cases.setdefault(_case(attempt), []).append(attempt)
        self.whole = {each for case in self._cases.values() for each in self._whole(case)}

    def may_cut_ours(self) -> bool:
        """Whether older runs could change a result of ours, as its case has a run near the edge."""
        edge = set(self._newest[:LOOK_BACK])
        return any(
            len(edge) < LOOK_BACK or any(run.path in edge for a in case for run in a.runs)
            for case in self._cases.values()
            for attempt in case
            if _identity(attempt) not in self.whole
            if any(run.path in self._ours for run in attempt.runs)
        )

    def _whole(self, case: Sequence[Attempt]) -> set[Hashable]:
        """Some result truly starts within the case's first, or just after it.

        So what comes out alike from each of those starts is right, however the workload joins.
        """
        if self._has_all:
            return set(map(_identity, case))
        alone = {_identity(attempt) for attempt in case if self._stands_alone(attempt)}
        # A failure or a search stands apart, and tells nothing of the results around it.
        usual = [a for a in case if not (a.failures or a.lead.fact("search"))]
        if not usual:
            return alone
        first, later = usual[0], case[case.index(usual[0]) + 1 :]
        agreed = set(map(_identity, later))
        if agreed - alone and _identity(first) not in alone:
            shared = {run.path for attempt in later for run in attempt.runs}
            runs = {run.path: run for attempt in (first, *later) for run in attempt.runs}
            for run in first.runs:
                if run.path in self._inside and run.path not in shared:
                    del runs[run.path]
                    rest = map(runs.__getitem__, sorted(runs, key=self._order.__getitem__))
                    agreed &= set(map(_identity, attempts_of(rest)))
        return alone | agreed

    def _stands_alone(self, attempt: Attempt) -> bool:
        """It names its own runs, or has every phase, in one run or on data made in the window."""
        workload = definition_of(attempt.spec)
        if isinstance(workload, SavedWorkload):
            return True
        ran = {part.phase.name for part in attempt.parts}
        data = {run.data_id for run in attempt.runs}
        is_single = len(attempt.runs) == 1 and not attempt.lead.fact("search")
        return (
            all(run.path in self._inside for run in attempt.runs)
            and all(name in ran or p.skips(attempt.spec) for name, p in workload.phases.items())
            and (is_single or (len(data) == 1 and None not in data))
        )


def _case(attempt: Attempt) -> Hashable:
    """A key as fine as any workload's: a training series also goes by hosts and epochs."""
    spec = attempt.spec
    return case_key(spec), len(attempt.lead.hosts), repr(spec.with_roles(Role.REPEATS))


def _identity(attempt: Attempt) -> Hashable:
    parts = tuple((part.run.path, part.place) for part in attempt.parts)
    return tuple(run.path for run in attempt.runs), parts
