"""From the options to the cases that a workload's tests are parametrized with."""

import itertools
from pathlib import Path

import pytest
from msgspec import Struct
from msgspec.structs import asdict, replace

from storebench.errors import InputError
from storebench.inputs.utf8 import require_utf8
from storebench.plugins.choices import Choices
from storebench.results.records import Host
from storebench.results.scoring import SCORERS
from storebench.results.spec import Spec
from storebench.workloads.custom import define_workload
from storebench.workloads.doctor.survey import Survey
from storebench.workloads.metric_file import read_metrics
from storebench.workloads.workload import Request, Workload


class Case(Struct, frozen=True, eq=False):
    workload: Workload
    spec: Spec
    name: str
    sweep: tuple[Spec, ...] = ()
    """All of this command's cases of the same model, this one too."""
    repeat: int = 0
    """Which of several runs this is, from 0."""
    hosts: tuple[Host, ...] = ()
    """Where its ranks are expected to run."""

    @property
    def id(self) -> str:
        return f"{self.name}-run{self.repeat + 1}" if self.repeat else self.name

    def __repr__(self) -> str:
        return self.id


def workload_of(node: pytest.Item) -> Workload:
    """The workload that a test's marker or its file's WORKLOAD gives, or one named for the file."""
    marker = node.get_closest_marker("storebench")
    named = marker.kwargs.get("workload", next(iter(marker.args), None)) if marker else None
    declared = getattr(getattr(node, "module", None), "WORKLOAD", None)
    if named is None and isinstance(declared, Workload):
        named = declared
    if not isinstance(named, Workload):
        stem = node.path.stem.removeprefix("test_").removesuffix("_test")
        named = define_workload(str(named or stem))
    beside = node.path.with_name("benchmark.yaml")
    if named.owns_folder and beside.exists():
        return replace(named, metrics_file=str(beside))
    return named


def resolve_cases(workload: Workload, choices: Choices, survey: Survey) -> list[Case]:
    _check_search(workload, choices)
    if workload.owns_folder and workload.name in SCORERS:
        raise InputError(
            f"{workload.name} is the name of a built-in workload. Rename the test file, or set "
            'WORKLOAD = storebench.define_workload("another-name") in it.'
        )
    if workload.metrics_file:
        metrics = read_metrics(Path(workload.metrics_file)) | workload.metrics
        workload = replace(workload, metrics=metrics)
    cases: dict[str, Case] = {}
    models = choices.models
    if choices.traces and not workload.traces:
        raise InputError(f"{workload.name} replays no I/O trace. Leave out --sb-trace.")
    if workload.traces:
        models = (*filter(None, models), *choices.traces) or workload.traces
    sweep = itertools.product(models, choices.accelerators, choices.ranks)
    for model, accelerator, ranks in sweep:
        request = Request(
            workload=workload.name,
            model=model,
            accelerator=accelerator,
            ranks=ranks,
            scale=choices.scale,
            edition=choices.edition,
            division=choices.division,
            system=choices.system,
            storage=choices.storage,
            results=choices.results,
            direct=choices.direct,
            hosts=survey.hosts(ranks),
            parameters=choices.parameters,
            given=choices.given if choices.find_max else choices.given - {"find_max"},
        )
        spec = workload.resolve(request)
        hosts = survey.hosts(spec.ranks)
        if [host.name for host in hosts] != [host.name for host in request.hosts]:
            spec = workload.resolve(replace(request, hosts=hosts))  # The workload chose the size.
        named = [spec.accelerator] if accelerator and spec.accelerator else []
        case_id = "-".join([spec.model, *named, f"{spec.ranks}ranks"])
        if case_id in cases and cases[case_id].spec != spec:
            raise InputError(f"Two of the cases are both called {case_id}. Rename one's file.")
        for name, value in (asdict(spec) | spec.parameters).items():
            if isinstance(value, str):
                require_utf8(value, f"The setting {name}")
        cases[case_id] = Case(workload, spec, case_id, hosts=hosts)
    specs = [case.spec for case in cases.values()]
    by_rule = choices.division and not choices.find_max
    runs = choices.runs or (workload.division_runs if by_rule else 1)
    return [
        replace(case, sweep=tuple(s for s in specs if s.model == case.spec.model), repeat=repeat)
        for case in cases.values()
        for repeat in range(runs)
    ]


def _check_search(workload: Workload, choices: Choices) -> None:
    if not choices.find_max:
        return
    if workload.searched is None:
        raise InputError(f"{workload.name} has no load to raise. Leave out --sb-find-max.")
    if choices.division or choices.runs or len(choices.ranks) > 1:
        raise InputError(
            "--sb-find-max chooses its own runs, so it takes no --sb-division or --sb-runs, and "
            "one --sb-ranks. Search first, then run the count that it finds."
        )


def phase_name(item: pytest.Item) -> str:
    return str(getattr(item, "originalname", item.name)).removeprefix("test_")
