"""Decides, from what has run so far, whether a phase takes its turn or is skipped."""

from collections import Counter
from collections.abc import Sequence

from storebench.errors import InputError
from storebench.plugins.cases import Case, Series
from storebench.plugins.phase import ActivePhase
from storebench.results.spec import Role

IN_PLACE = "an earlier point of the sweep has made its data"
MOST_STALLS = 2
"""A sweep gives up a storage after this many stalls in a row. One may be due to a point's load."""


def shared_axes(case: Case, name: str, selected: Sequence[str]) -> list[str]:
    """The axes whose points share one run of this phase. The last selected one always runs."""
    if case.spec.sweep is None or name == selected[-1]:
        return []
    ignored = case.workload.ignored_by(name, case.spec)
    return [axis for axis in case.spec.sweep.values if axis in ignored]


def unused_axes(case: Case, name: str) -> list[str]:
    """The axes that a phase which makes no data for others has nothing to do with."""
    if case.spec.sweep is None or case.workload.ignored_by(name, case.spec):
        return []
    return [axis for axis in case.spec.sweep.values if axis in case.workload.phase(name).ignores]


def require_an_effect(case: Case, selected: Sequence[str]) -> None:
    """Refuse an axis that no selected phase uses, since its curve would show only noise."""
    for axis in set.intersection(*(set(unused_axes(case, name)) for name in selected)):
        raise InputError(
            f"{axis} has no effect on {' or '.join(selected)}, so there is nothing to sweep. "
            "Select the phase that uses it too."
        )


class Turns:
    def __init__(self) -> None:
        self._failed: set[Series] = set()
        self._stalls: Counter[str] = Counter()
        self._stopped = False
        self._in_place: dict[tuple[object, ...], dict[str, object]] = {}
        """For each workload and storage, what the data of each phase was last made with."""

    def record(self, phase: ActivePhase, storage_stalled: bool) -> None:
        case, name = phase.case, phase.log.name
        made = self._in_place.setdefault(_place(case), {})
        if phase.has_stalled or storage_stalled:
            self._stalls[case.spec.storage] += MOST_STALLS if storage_stalled else 1
            self._stopped |= not case.point
        if phase.log.status == "failed":
            self._failed.add(case.series)
            made.clear()
            return
        if name in made:  # What the later phases made of the old data is out of date too.
            for stale in list(made)[list(made).index(name) :]:
                del made[stale]
        made[name] = data_settings(case, name)
        if not any(phase.after == name for phase in case.workload.phases.values()):
            self._stalls[case.spec.storage] = 0

    def reason_to_skip(self, case: Case, name: str, selected: Sequence[str]) -> str | None:
        declared = case.workload.phase(name)
        if reason := declared.skips(case.spec):
            return reason
        if case.series in self._failed:
            return "an earlier phase of this case failed"
        if self._stopped or self._stalls[case.spec.storage] >= MOST_STALLS:
            return "an earlier phase stalled"  # Each further one would wait for the whole timeout.
        if not case.point:
            return None
        is_in_place = self._in_place.get(_place(case), {}).get(name) == data_settings(case, name)
        if declared.once and name == selected[-1]:
            return IN_PLACE if case.repeat else None
        can_share = declared.once or shared_axes(case, name, selected)
        return IN_PLACE if can_share and is_in_place else None


def _place(case: Case) -> tuple[object, ...]:
    return case.spec.definition, case.spec.storage


def data_settings(case: Case, name: str) -> object:
    """Those that the data of a phase depends on."""
    spec, ignored = case.spec, case.workload.ignored_by(name, case.spec)
    options = {key: getattr(spec, key) for key in ("model", "scale", "ranks", "direct")}
    axes = spec.sweep.values if spec.sweep else {}
    settings = options | spec.with_roles(Role.DATA, Role.SIZE) | axes
    return {key: value for key, value in settings.items() if key not in ignored}
