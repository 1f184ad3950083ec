"""From the options to the cases that a workload's tests are parametrized with."""

import itertools
import random
from collections.abc import Callable, Iterable
from functools import cache, partial

import pytest
from msgspec import Struct
from msgspec.structs import asdict, replace

from storebench.errors import InputError
from storebench.inputs.utf8 import require_utf8
from storebench.plugins.choices import Choices
from storebench.plugins.grid import Grid
from storebench.results.machines import has_memory_limit
from storebench.results.records import Host, StorageFacts
from storebench.results.spec import FOR_LIMITS_KEY, Spec
from storebench.workloads.doctor.survey import Survey
from storebench.workloads.draft import PASSED_ON, Request
from storebench.workloads.workload import Workload, define_workload

Series = tuple[str, str, str, int]
PAIRS = 40
"""The default number of pairs. docs/explanation/gate-method.md has its rates of error."""


class Case(Struct, frozen=True, eq=False):
    workload: Workload
    spec: Spec
    siblings: tuple[Spec, ...] = ()
    """All of this command's cases of the same model, this one too."""
    repeat: int = 0
    """Which of several runs this is, from 0."""
    hosts: tuple[Host, ...] = ()
    """Where its ranks are expected to run."""
    is_pair_baseline: bool = False
    """It runs on the storage of `--sb-against`."""

    @property
    def series(self) -> Series:
        """Shared by the repeats of a case, and by both sides of its pairs."""
        return self.workload.origin, self.workload.name, self.spec.name, self.point

    @property
    def point(self) -> int:
        """Its number in a sweep, or else 0."""
        return self.spec.sweep.number if self.spec.sweep else 0

    @property
    def id(self) -> str:
        name = self.spec.name if self.spec.ranks else ""  # A refused case has no ranks.
        # With a key in it, `-k write` would select the read at checkpoint.write_streams=4.
        name += f"-point{self.point}" * bool(self.point)
        name += f"-run{self.repeat + 1}" * bool(self.repeat)
        return f"{name}-against" if self.is_pair_baseline else name

    def spec_of(self, phase: str) -> Spec:
        return self.workload.phase(phase)._runs_as(self.spec)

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
    if named.own_folder and beside.exists() and beside not in named.metric_sources:
        named.metric_sources.insert(0, beside)
    return named


def resolve_cases(
    workload: Workload, choices: Choices, survey: Survey, storage_of: Callable[[Case], StorageFacts]
) -> tuple[list[Case], list[str]]:
    """The cases in the order that they run, and the points that a sweep has to leave out."""
    _check_search(workload, choices)
    workload.metrics  # noqa: B018 (a faulty file is refused before anything runs)
    cases, left_out = _in_order(workload, choices, survey, for_limits=False)
    if FOR_LIMITS_KEY in workload.roles and any(has_memory_limit(case.hosts) for case in cases):
        from storebench.plugins.limits import sizes_for_limits

        # One answer for all, so that the storages of pairs and sweeps get the same data.
        one_on_each = {case.spec.storage: case for case in cases}.values()
        if sizes_for_limits(choices, workload.name, map(storage_of, one_on_each)):
            return _in_order(workload, choices, survey, for_limits=True)
    return cases, left_out


def _in_order(
    workload: Workload, choices: Choices, survey: Survey, *, for_limits: bool
) -> tuple[list[Case], list[str]]:
    cases, left_out = _distinct(workload, choices, survey, for_limits)
    if choices.against:
        against = replace(choices, storage=choices.against)
        others, _ = _distinct(workload, against, survey, for_limits)
        return _in_pairs(cases, others, choices.runs or PAIRS), left_out
    by_rule = choices.division and not choices.find_max
    return _repeated(cases, choices.runs or (workload.official.runs if by_rule else 1)), left_out


def _distinct(
    workload: Workload, choices: Choices, survey: Survey, for_limits: bool
) -> tuple[list[Case], list[str]]:
    models = choices.models
    if workload.presets.traces:
        models = (*filter(None, models), *choices.traces) or workload.presets.names
    elif choices.traces:
        raise InputError(f"{workload.name} replays no I/O trace. Leave out --sb-trace.")
    hosts_of = cache(survey.hosts)
    resolve = partial(_resolve, workload, hosts_of)
    grid = Grid(workload, choices.axes, resolve)
    counts = (None,) if "ranks" in choices.axes else choices.ranks
    distinct: dict[Series, Case] = {}
    for model in models:
        requests = [
            Request(
                **{name: getattr(choices, name) for name in (*PASSED_ON, "scale", "edition")},
                parameters=choices.parameters,
                places=choices.places,
                for_limits=for_limits,
                model=model,
                accelerator=accelerator,
                ranks=ranks,
                given=choices.given if choices.find_max else choices.given - {"find_max"},
            )
            for accelerator, ranks in itertools.product(choices.accelerators, counts)
        ]
        for spec in grid.specs(requests) if choices.axes else map(resolve, requests):
            case = Case(workload, spec, hosts=hosts_of(spec.ranks))
            known = distinct.setdefault(case.series, case).spec
            if replace(known, sweep=None) != replace(spec, sweep=None):
                raise InputError(
                    f"Two of the cases are both called {spec.name}. Rename one's file."
                )
    return list(distinct.values()), grid.left_out


def _resolve(
    workload: Workload, hosts_of: Callable[[int | None], tuple[Host, ...]], request: Request
) -> Spec:
    request = replace(request, hosts=hosts_of(request.ranks))
    spec = workload.resolve(request)
    hosts = hosts_of(spec.ranks)
    if _for_sizing(hosts) != _for_sizing(request.hosts):
        spec = workload.resolve(replace(request, hosts=hosts))  # The workload chose the size.
    for name, value in (asdict(spec) | spec.parameters).items():
        if isinstance(value, str):
            require_utf8(value, f"The setting {name}")
    return spec


def _for_sizing(hosts: Iterable[Host]) -> list[tuple[str, int | None]]:
    return [(host.name, host.memory_limit_bytes) for host in hosts]


def _repeated(cases: Iterable[Case], runs: int) -> list[Case]:
    """A case's repeats follow each other. The points of a sweep take turns."""
    by_model: dict[str, list[Case]] = {}
    for case in cases:
        by_model.setdefault(case.spec.model, []).append(case)
    repeated = []
    for group in by_model.values():
        siblings = tuple(case.spec for case in group)
        turns = [replace(c, siblings=siblings, repeat=n) for c in group for n in range(runs)]
        repeated += sorted(turns, key=lambda case: case.repeat) if group[0].point else turns
    return repeated


def _in_pairs(cases: list[Case], others: list[Case], pairs: int) -> list[Case]:
    """Each side leads in half of the pairs, so that neither gains by its place."""
    if [case.series for case in cases] != [case.series for case in others]:
        raise InputError("The two storages get different cases. Choose one with --sb-ranks.")
    chance = random.SystemRandom()  # A test file may have seeded the shared generator.
    leads = [bool(number % 2) for number in range(pairs + 1)][chance.getrandbits(1) :][:pairs]
    ordered = []
    for case, other in zip(_repeated(cases, pairs), _repeated(others, pairs), strict=True):
        if not case.repeat:
            chance.shuffle(leads)
        pair = [case, replace(other, is_pair_baseline=True)]
        ordered += pair[::-1] if leads[case.repeat] else pair
    return ordered


def _check_search(workload: Workload, choices: Choices) -> None:
    if not choices.find_max:
        return
    if workload.search is None:
        raise InputError(f"{workload.name} has no load to raise. Leave out --sb-find-max.")
    if choices.division or choices.runs or len(choices.ranks) > 1:
        raise InputError(
            "--sb-find-max chooses its own runs, so it takes no --sb-division or --sb-runs, and "
            "one --sb-ranks. Search first, then run the count that it finds."
        )


def phase_name(item: pytest.Item) -> str:
    return str(getattr(item, "originalname", item.name)).removeprefix("test_")
