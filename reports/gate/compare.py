"""Judge new results against a baseline and the gate's fixed limits."""

from collections.abc import Hashable, Iterator, Sequence
from statistics import fmean

from msgspec.structs import replace

from storebench.errors import unknown
from storebench.reports.figures import quantity, total_count
from storebench.reports.gate.baseline import SHARED, about, settings
from storebench.reports.gate.checks import Check, Comparison, GateOutcome
from storebench.reports.gate.observations import Observation, measured, observe
from storebench.reports.gate.policy import ONLY_COMPARES, Bounds, Policy
from storebench.reports.gate.relative import against_earlier, against_pairs
from storebench.reports.report import Report, Result
from storebench.reports.tables import is_paired
from storebench.reports.text import case_title
from storebench.results.spec import Spec
from storebench.units import plain
from storebench.workloads.registry import definition_of


def compare(
    baseline: Report | None, results: Sequence[Result], policy: Policy, phase: str | None = None
) -> Comparison:
    """With `phase`, judge only that phase's metrics. It may have none that is gated.

    With no baseline, runs that were made in pairs are compared with their partners.
    """
    seen = [one for one in observe(results) if phase in (None, one.phase)]
    groups = _newest([one for one in seen if not one.is_pair_baseline])
    earlier = None if baseline is None else observe(baseline.results)
    found = Comparison()
    for new, title in zip(groups, _titles([new[-1] for new in groups]), strict=True):
        judged = _relative(earlier, seen, new, policy) + Comparison(tuple(_fixed(new, policy)))
        found += replace(
            judged,
            checks=tuple(replace(check, case=title) for check in judged.checks),
            differences=tuple(replace(each, case=title) for each in judged.differences),
        )
    if phase is None:
        found += Comparison(tuple(_never_run(results, groups, policy)))
    if not found.checks and (phase is None or not groups):
        message = "No metric could be compared. Give a baseline, or a floor or ceiling, for a run."
        failed = policy.fails("not-measured")
        found += Comparison(
            (Check(outcome="not-measured", failed=failed, message=message, phase=phase),)
        )
    return found


def compare_pairs(results: Sequence[Result]) -> Comparison | None:
    """Compare each case's newest paired runs for a report, in which no check fails."""
    paired = list(filter(is_paired, results))
    return replace(compare(None, paired, ONLY_COMPARES), is_gate=False) if paired else None


def _relative(
    earlier: Sequence[Observation] | None,
    seen: Sequence[Observation],
    new: Sequence[Observation],
    policy: Policy,
) -> Comparison:
    lead = new[-1]
    if errors := [one.error for one in new if one.error]:
        return Comparison((about(lead, "not-measured", f"The phase failed: {errors[0]}", policy),))
    if earlier is not None:
        return against_earlier(earlier, new, policy)
    if lead.spec.shared_client:
        return Comparison((about(lead, "shared-client", f"The run {SHARED}", policy),))
    if lead.pair and not definition_of(lead.spec).phase(lead.phase).once:
        partners = [one for one in seen if one.is_pair_baseline and _case(one) == _case(lead)]
        return against_pairs(partners, new, policy)
    return Comparison()


def _case(seen: Observation) -> Hashable:
    """The key that both sides of a pair share, and that runs of other commands do not."""
    return seen.command, seen.spec.definition, seen.spec.name, seen.phase


def _fixed(new: Sequence[Observation], policy: Policy) -> Iterator[Check]:
    for name, limits in policy.limits.get(new[-1].spec.workload, {}).items():
        if limits.fixed and name in new[-1].scores:
            yield _against_limits(new, name, limits, policy)


def _titles(leads: Sequence[Observation]) -> Iterator[str]:
    """Cases that would share a title get the settings that tell them apart."""
    namesakes: dict[str, list[dict[str, object]]] = {}
    for lead in leads:
        namesakes.setdefault(case_title(lead.spec), []).append(_chosen(lead.spec))
    telling = {
        title: {key for one in all_ for key in one | all_[0] if one.get(key) != all_[0].get(key)}
        for title, all_ in namesakes.items()
    }
    for lead in leads:
        title, chosen = case_title(lead.spec), _chosen(lead.spec)
        words = [f"{key} {value}" for key, value in chosen.items() if key in telling[title]]
        words = [lead.spec.sweep.label] if lead.spec.sweep and not words else words
        yield f"{title} ({', '.join(words)})" if words else title


def _chosen(spec: Spec) -> dict[str, object]:
    """The storage and the settings that must match, less those that follow from others."""
    derived = spec.parameters.keys() - spec.overrides.keys() | {"null storage"}
    own = {key: value for key, value in settings(spec).items() if key not in derived}
    return own | {"on": spec.storage}


def _newest(seen: Sequence[Observation]) -> list[list[Observation]]:
    """For each case and phase, the runs of its last command: older ones would dilute them."""
    cases: dict[object, list[Observation]] = {}
    for one in seen:
        chosen = repr(sorted(settings(one.spec, one.search).items()))
        key = (one.spec.definition, one.phase, one.spec.storage, chosen)
        cases.setdefault(key, []).append(one)
    return [[one for one in runs if one.command == runs[-1].command] for runs in cases.values()]


def _against_limits(new: Sequence[Observation], name: str, limits: Bounds, policy: Policy) -> Check:
    scores = measured(new, name)
    if not scores:
        message = f"{limits.where} limits {name}, which this run did not measure."
        return replace(about(new[-1], "not-measured", message, policy, name), failed=True)
    value, metric = fmean(score.value or 0 for score in scores), scores[0].metric
    outcome: GateOutcome = "outside-limits"
    if limits.floor is not None and not value >= limits.floor:
        words = f"below its floor of {_bound(limits.floor, metric.unit)}"
    elif limits.ceiling is not None and not value <= limits.ceiling:
        words = f"above its ceiling of {_bound(limits.ceiling, metric.unit)}"
    else:
        outcome, words = "within-limits", "within its limits"
    amount = quantity(value, metric.unit)
    check = about(new[-1], outcome, f"{metric.label} is {amount}, {words}.", policy, name)
    return replace(
        check, value=value, unit=metric.unit, runs=len(scores), count=total_count(scores)
    )


def _bound(value: float, unit: str) -> str:
    """As the gate file has it. The figure beside it may be in a smaller unit."""
    return f"{plain(value)} {unit}".strip()


def _never_run(
    results: Sequence[Result], groups: Sequence[Sequence[Observation]], policy: Policy
) -> Iterator[Check]:
    """Metrics of the gate file that no phase of their workload gave."""
    for workload, limited in policy.limits.items():
        leads = [new[-1] for new in groups if new[-1].spec.workload == workload]
        known = {name for r in results if r.spec.workload == workload for name in r.scores}
        for name, limits in limited.items():
            if leads and not any(name in lead.scores for lead in leads):
                message = f"{limits.where} limits {name}, whose phase did not run."
                if name not in known:
                    message = str(unknown(f"{workload} metric", name, known, limits.where))
                check = about(leads[-1], "not-measured", message, policy, name)
                yield replace(check, phase=None, failed=True)
