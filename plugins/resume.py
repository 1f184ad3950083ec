"""Finds what an earlier command has run of the same sweep, for `--sb-resume`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from storebench.plugins.cases import Case
from storebench.results.reader import read_results
from storebench.results.run import Run


class Resumption:
    def __init__(self) -> None:
        self.runs: list[Run] = []
        """The earlier runs of the sweeps that are being resumed."""
        self._passed: Counter[tuple[str, int, str]] = Counter()

    def adopt(self, cases: Sequence[Case]) -> list[Case]:
        """One workload's cases, as points of the newest sweep that had the same settings."""
        spec = cases[0].spec
        earlier = read_results([Path(spec.results, spec.workload)]).runs
        grids = {case.spec.sweep.grid for case in cases if case.spec.sweep}
        points = [(run, point) for run in earlier if (point := run.spec.sweep)]
        ids = {point.grid: point.id for _, point in points if point.grid in grids}
        for run, point in points:
            if ids.get(point.grid) == point.id:
                self.runs.append(run)
                passed = (p.name for p in run.phases if not (run.failed or run.problems))
                self._passed.update((point.id, point.number, name) for name in passed)
        return [
            replace(case, spec=replace(case.spec, sweep=replace(point, id=ids[point.grid])))
            if (point := case.spec.sweep) and point.grid in ids
            else case
            for case in cases
        ]

    def has_run(self, case: Case, selected: Sequence[str]) -> bool:
        """Whether this repeat of the case is done, which it is once its last phase has passed."""
        due = [name for name in selected if not case.workload.phase(name).skips(case.spec)]
        point = case.spec.sweep
        return bool(point and due and self._passed[point.id, point.number, due[-1]] > case.repeat)
