"""Checks a workload's definition when it is made, so that a slip does not spoil a run."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from storebench.errors import InputError, unknown
from storebench.results.metrics import Metric
from storebench.rules.rule import Rule
from storebench.workloads.hooks import Phase, Search

if TYPE_CHECKING:
    from storebench.workloads.workload import Workload


def require(holds: bool, argument: str, wanted: str, given: object) -> None:
    if not holds:
        raise InputError(f"define_workload: {argument} must be {wanted}, not {given!r:.100}.")


def by_name(given: Any, kind: type, argument: str) -> dict[str, Any]:
    holds = isinstance(given, Mapping) and all(isinstance(v, kind) for v in given.values())
    require(holds, argument, f"a dict of {kind.__name__} values by name", given)
    return dict(given)


def rules_of(given: Any) -> tuple[Any, ...]:
    rules = tuple(given) if isinstance(given, Iterable) else (None,)
    holds = all(isinstance(each, Rule) or callable(each) for each in rules)
    require(holds, "rules=", "a list of functions", given)
    return rules


def check(workload: "Workload") -> None:
    for argument, count in (("version=", workload.version), ("ranks=", workload.ranks)):
        require(type(count) is int and count > 0, argument, "a whole number above 0", count)
    phases, search = workload.phases, workload.search
    require(isinstance(search, Search | None), "search=", "a Search", search)
    if workload.measure and not phases:
        raise InputError(
            f"{workload.name} has measure=, so it needs phases= too. Name its tests there."
        )
    for name, phase in phases.items():
        require(not name.startswith("test_"), "a phase's name", "its test's without test_", name)
        for argument, hook in (("skips=", phase.skips), ("needs=", phase.needs)):
            require(callable(hook), f"a Phase's {argument}", "a function of the spec", hook)
        require(not isinstance(phase.ignores, str), "a Phase's ignores=", "a tuple", phase.ignores)
        _require_phase(phase.after, {k: v for k, v in phases.items() if k != name}, "after=")
    if search and phases:
        _require_phase(search.phase, phases, "search=")


def check_metrics(metrics: Mapping[str, Metric], phases: Mapping[str, Phase]) -> None:
    for name, metric in metrics.items():
        given = {k: v for k, v in msgspec.structs.asdict(metric).items() if v is not msgspec.UNSET}
        try:
            msgspec.convert(given, Metric)
        except msgspec.ValidationError as error:
            raise InputError(f"The metric {name} is not usable: {error}.") from None
        if phases:
            _require_phase(metric.phase, phases, f"The metric {name}")
        if metric.against is not msgspec.UNSET:
            _check_trade(name, metric.against, metrics)


def _check_trade(name: str, other: str, metrics: Mapping[str, Metric]) -> None:
    if other not in metrics:
        raise unknown("metric", other, metrics.keys() - {name}, f"against= of the metric {name}")
    metric, partner = metrics[name], metrics[other]
    for holds, fault in (
        (other != name, "that is itself. Name another metric"),
        (partner.against is msgspec.UNSET, "both have against=. Keep it on only one"),
        (
            metric.better and partner.better,
            "one lacks a direction. Give both better=",
        ),
        (metric.phase == partner.phase, "their phases differ. Name a metric of the same phase"),
    ):
        if not holds:
            raise InputError(f"The metric {name} is against {other}, but {fault}.")


def _require_phase(name: str | None, phases: Mapping[str, Phase], where: str) -> None:
    if name and name not in phases:
        raise unknown("phase", name, phases, where)
