"""What can be said of a case before it reads or writes any data."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

import pytest

from storebench.errors import InputError, StorageError, StorebenchError
from storebench.plugins.cases import Case
from storebench.plugins.site import Access, Site
from storebench.plugins.sweep_plan import describe_sweep
from storebench.reports.plan import render_plan
from storebench.results.records import StorageFacts
from storebench.results.run import Run
from storebench.rules.clients import as_declared
from storebench.rules.judge import barring, judge_plan
from storebench.rules.rule import Finding
from storebench.units import count_of
from storebench.workloads.hooks import Plan
from storebench.workloads.workload import crash_of


def _findings(case: Case, phases: Collection[str], storage: StorageFacts) -> tuple[Finding, ...]:
    hosts = as_declared(case.hosts, case.spec)
    run = Run(path="", stamp="", spec=case.spec, hosts=hosts, storage=storage)
    return judge_plan(run, case.workload.rules, phases)


def require_division(case: Case, phases: Collection[str], access: Access) -> None:
    division = case.spec.division
    if division and (
        barred := barring(_findings(case, phases, Site(case.spec, access).facts()), division)
    ):
        reasons = "".join(f"\n  {finding}" for finding in barred)
        raise InputError(f"{case.id} cannot be {division.upper()}:{reasons}")


def print_plans(config: pytest.Config, cases: Mapping[Case, Sequence[str]], access: Access) -> None:
    """Then refuse what a run would refuse."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    for text in _plans(cases, access):
        reporter.write_line(f"\n{text}") if reporter else print(f"\n{text}")
    for case, phases in cases.items():
        if not case.repeat:
            require_division(case, phases, access)


def _plans(cases: Mapping[Case, Sequence[str]], access: Access) -> Iterator[str]:
    """One for each case with its selected phases, but only one for all points of a sweep."""
    sweeps: dict[str, dict[Case, Sequence[str]]] = {}
    for case, phases in cases.items():
        if case.spec.sweep:
            sweeps.setdefault(case.spec.sweep.id, {})[case] = phases
        elif not case.repeat:
            yield _describe_plan(case, phases, access)
    pairs = Counter(case.series for case in cases if case.is_pair_baseline)
    if most := max(pairs.values(), default=0):
        yield (
            f"Each case runs on both storages, in {count_of(most, 'pair')}, so its time above "
            f"counts {2 * most} times. --sb-runs sets the number of pairs."
        )
    for turns in sweeps.values():
        yield describe_sweep(turns, _plan_of, lambda case: Site(case.spec, access).facts())


def _describe_plan(case: Case, phases: Collection[str], access: Access) -> str:
    if (plan := _plan_of(case, phases)) is None:
        return f"{case.spec.workload} {case.id}: this workload does not declare its size."
    storage = Site(case.spec, access).facts()
    findings = _findings(case, phases, storage) if case.workload.is_rated else None
    hosts = as_declared(case.hosts, case.spec)
    return render_plan(case.spec, plan, findings, storage.free_bytes, hosts)


def _plan_of(case: Case, phases: Collection[str]) -> Plan | None:
    if case.workload.plan is None:
        return None
    try:
        plan = case.workload.plan(case.spec, phases)
        if not isinstance(plan, Plan):
            raise TypeError(f"it returned {plan!r:.100}, not a Plan")
    except StorebenchError:
        raise
    except Exception as error:
        raise InputError(f"{case.spec.workload}: {crash_of('plan', error)}") from None
    return plan


def require_abilities(case: Case, phases: Collection[str], lacks: Collection[str]) -> None:
    """Refuse at the first phase what a later one would fail on."""
    for phase in phases:
        declared = case.workload.phase(phase)
        needs = {} if declared.skips(case.spec) else declared.needs(case.spec)
        for ability, use in needs.items():
            if ability in lacks:
                raise StorageError(
                    f"The {phase} phase of {case.spec.workload} cannot run in {case.spec.storage}: "
                    f"the mount has no {ability}, and {use}. Choose another --sb-storage, or "
                    "leave that phase out."
                )
