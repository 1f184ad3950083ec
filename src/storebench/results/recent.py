"""The part of a results folder that a new run needs."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from storebench.results.case import case_key
from storebench.results.listing import RunListing
from storebench.results.reader import collect, read_results
from storebench.results.run import Run

FEW = 50
"""If other commands have left no more runs than this, all of them are read."""
DEPTH = 32
"""In a fuller folder, a command starts by reading this many runs of each of its models."""
LOOK_BACK = 200
"""A case is taken to have no earlier run once this many of its model in a row are of others."""


class Earlier:
    """Other commands' runs in a results folder. Each is read once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._whole: dict[str, tuple[Run, ...] | None] = {}

    @cached_property
    def _listing(self) -> RunListing:
        return RunListing(self._folder)

    def beside(self, ours: Sequence[Run]) -> list[Run]:
        """The runs that may share a result with the last of ours, oldest first."""
        workload = ours[-1].spec.workload
        paths = {str(Path(run.path).resolve()) for run in ours}
        if workload not in self._whole:
            is_few = len(self._listing.under(workload)) - len(paths) <= FEW
            self._whole[workload] = read_results([self._folder / workload]).runs if is_few else None
        runs = self._whole[workload]
        if runs is None:
            runs = self._recent(ours[-1], paths)
        return [run for run in runs if run.path not in paths]

    def _recent(self, last: Run, ours: set[str]) -> tuple[Run, ...]:
        """Each run names the rest of its result, so no result is taken up from its middle."""
        listing, spec, key = self._listing, last.spec, case_key(last.spec)
        runs: list[Run] = []
        for depth in (DEPTH, LOOK_BACK):
            runs = listing.runs(listing.newest(depth, ours, spec.workload, spec.model))
            if any(case_key(run.spec) == key and not run.failed for run in runs):
                break
        return collect([*runs, *listing.runs(listing.behind([*runs, last]))]).runs
