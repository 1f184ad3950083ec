"""What can be said of a case before it reads or writes any data."""

from collections.abc import Collection

from storebench.errors import InputError, StorageError
from storebench.plugins.cases import Case
from storebench.plugins.site import Access, Site
from storebench.reports.plan import render_plan
from storebench.results.run import Run
from storebench.rules.judge import barring, judge_plan
from storebench.rules.rule import Finding


def planned_findings(case: Case, phases: Collection[str], access: Access) -> tuple[Finding, ...]:
    run = Run(
        path="", stamp="", spec=case.spec, hosts=case.hosts, storage=Site(case.spec, access).facts()
    )
    return judge_plan(run, phases)


def require_division(case: Case, phases: Collection[str], access: Access) -> None:
    division = case.spec.division
    if division and (barred := barring(planned_findings(case, phases, access), division)):
        reasons = "".join(f"\n  {finding}" for finding in barred)
        raise InputError(f"{case.id} cannot be {division.upper()}:{reasons}")


def describe_plan(case: Case, phases: Collection[str], access: Access) -> str:
    if case.workload.plan is None:
        return f"{case.spec.workload} {case.id}: this workload does not declare its size."
    plan, free_bytes = (
        case.workload.plan(case.spec, phases),
        Site(case.spec, access).facts().free_bytes,
    )
    return render_plan(case.spec, plan, planned_findings(case, phases, access), free_bytes)


def require_abilities(case: Case, phases: Collection[str], lacks: Collection[str]) -> None:
    """Refuse at the first phase what a later one would fail on."""
    for phase in phases:
        needs = (
            {} if case.workload.skips(case.spec, phase) else case.workload.needs(case.spec, phase)
        )
        for ability, use in needs.items():
            if ability in lacks:
                raise StorageError(
                    f"The {phase} phase of {case.spec.workload} cannot run in {case.spec.storage}: "
                    f"the mount has no {ability}, and {use}. Choose another --sb-storage, or "
                    "leave that phase out."
                )
