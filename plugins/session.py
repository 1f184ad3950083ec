"""The plugin proper, registered once a test asks for one of storebench's fixtures."""

import contextlib
from collections.abc import Generator
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import pytest
from msgspec.structs import replace

from storebench.errors import StorebenchError
from storebench.plugins import parallel
from storebench.plugins.backstop import watch_results
from storebench.plugins.cases import Case, Series, phase_name, resolve_cases, workload_of
from storebench.plugins.choices import Choices, read_choices, results_folder
from storebench.plugins.entry import CASE, INVOKED_AT_S
from storebench.plugins.failures import PHASE, recording_failure
from storebench.plugins.phase import ActivePhase
from storebench.plugins.refusals import (
    as_usage_error,
    refuse_many_controllers,
    refuse_one_place,
    refuse_senseless_mix,
)
from storebench.plugins.resume import Resumption
from storebench.plugins.search import Bisection
from storebench.plugins.setup_warnings import setup_warnings
from storebench.plugins.site import Access, Site
from storebench.plugins.timings import (
    admit_benchmark_options,
    feed_benchmark,
    forget_reported_regressions,
    select_as_benchmark,
)
from storebench.plugins.turns import IN_PLACE, Turns, require_an_effect, shared_axes, unused_axes
from storebench.results.machines import limits_text
from storebench.results.records import StorageFacts
from storebench.results.run import (
    ANY_RANKS,
    CACHED_SHARE,
    OPEN_ENDED,
    PAIR_BASELINE,
    PAIR_NUMBER,
    SHARED_AXES,
    UNUSED_AXES,
    Run,
)
from storebench.results.spec import NULL_STORAGE, Spec
from storebench.results.writer import RunWriter, save_refusal
from storebench.workloads.doctor.survey import Survey
from storebench.workloads.registry import by_definition
from storebench.workloads.searches import POINT

if TYPE_CHECKING:
    from storebench.plugins.closing import Closing
    from storebench.plugins.gate import GatePlugin
    from storebench.results.recent import Earlier

NAME = "storebench-session"


def session_of(config: pytest.Config) -> "Session":
    found: Session | None = config.pluginmanager.get_plugin(NAME)
    if found is None:
        found = Session(config)
        config.pluginmanager.register(found, NAME)
    return found


def case_of(item: pytest.Item) -> Case | None:
    case: Case | None = getattr(getattr(item, "callspec", None), "params", {}).get(CASE)
    return case


class Session:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._invoked_at = datetime.fromtimestamp(config.stash[INVOKED_AT_S], UTC)
        self._cases: dict[tuple[str, str], list[Case]] = {}
        self._accesses: dict[str, Access] = {}
        self._refusals: dict[Case, StorebenchError] = {}
        self._writers: dict[tuple[Case, str | None, int], RunWriter] = {}
        self._selected: dict[Case, list[str]] = {}
        self._latest: ActivePhase | None = None
        self._turns, self._resumption = Turns(), Resumption()
        self._left_out: list[str] = []
        self._last_repeats: dict[Series, Case] = {}
        self._closing: Closing | None = None

    @cached_property
    def choices(self) -> Choices:
        refuse_many_controllers()
        choices = read_choices(self._config)
        refuse_senseless_mix(choices, parallel.is_worker(self._config))
        watch_results(self._config, choices.results, choices.timeout_s)
        self._accesses[""] = Access(choices.timeout_s)  # Now, to load while pytest collects.
        return choices

    @cached_property
    def _survey(self) -> Survey:
        return Survey(self.choices.placement, self.choices.timeout_s, offline=self._only_looks)

    @property
    def _only_looks(self) -> bool:
        return bool(self.choices.plan or self._config.getoption("collectonly"))

    @cached_property
    def _earlier(self) -> "Earlier":
        from storebench.results.recent import Earlier

        return Earlier(Path(self.choices.results))

    @cached_property
    def _gate(self) -> "GatePlugin | None":
        if not (self.choices.baseline or self.choices.against or self.choices.gate):
            return None
        from storebench.plugins.gate import GatePlugin

        gate = GatePlugin(self._config, self.choices, (c[0].workload for c in self._cases.values()))
        self._config.pluginmanager.register(gate, "storebench-gate")
        return gate

    def cases_for(self, node: pytest.Item) -> list[Case]:
        workload = workload_of(node)
        if (key := (workload.origin, workload.name)) not in self._cases:
            try:
                cases, left_out = resolve_cases(workload, self.choices, self._survey, self._facts)
                self._left_out += left_out
                cases = self._resumption.adopt(cases) if self.choices.resume else cases
                shared = parallel.is_worker(self._config)
                self._cases[key] = [self._apart(c) if shared else c for c in cases]
            except StorebenchError as error:
                # Raised once it is known that the test is selected, and then without a traceback.
                case = Case(workload, Spec(workload=workload.name, model="", ranks=0))
                self._cases[key], self._refusals[case] = [case], error
        once = workload.phase(phase_name(node)).once
        # In a sweep, another point's data may have taken the place of a repeat's.
        return [case for case in self._cases[key] if case.point or not (once and case.repeat)]

    def begin_phase(self, item: pytest.Item) -> ActivePhase:
        case = case_of(item)
        assert case is not None
        assert isinstance(item, pytest.Function)
        how = case.workload.search
        searches = self.choices.find_max and how and how.holds and how.phase == phase_name(item)
        search = Bisection(case.spec.ranks) if searches else None
        writer = self._writer(item, case, search)
        earlier_runs, access = partial(self._runs_like, case.spec), self._access_to(case)
        phase = ActivePhase(item, case, writer, access, self.choices, earlier_runs)
        item.stash[PHASE] = self._latest = phase
        phase.search = search
        name = phase.log.name
        declared = case.workload.phase(name)
        marks = {
            ANY_RANKS: "ranks" in declared.ignores,
            CACHED_SHARE: declared.cached_share,
            OPEN_ENDED: declared.open_ended,
            SHARED_AXES: shared_axes(case, name, self._selected[case]),
            UNUSED_AXES: unused_axes(case, name),
        }
        phase.log.facts |= {fact: found for fact, found in marks.items() if found}
        if self.choices.against:
            phase.log.facts |= {PAIR_NUMBER: case.repeat + 1, PAIR_BASELINE: case.is_pair_baseline}
        phase.site.occupy()
        phase.writer.storage = phase.site.facts()
        if lacks := phase.writer.storage.lacks:
            from storebench.plugins.preflight import require_abilities, require_division

            require_abilities(case, self._selected[case], lacks)
            require_division(case, self._selected[case], access)
        if case.workload.own_folder:
            phase.site.claim_own_folder()
        return phase

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Check the selected cases, and run all of one case's phases before the next case's."""
        places = [place for place, item in enumerate(items) if case_of(item)]
        by_case: dict[Case, list[pytest.Item]] = {}
        for item in items:
            if case := case_of(item):
                by_case.setdefault(case, []).append(item)
        self._last_repeats = {case.series: case for case in by_case}
        for case, phases in by_case.items():
            self._selected[case] = [phase_name(item) for item in phases]
            self._admit(case, self._selected[case])
            for item in phases:
                select_as_benchmark(item)
        if by_case and parallel.is_worker(self._config):
            groups = {item.nodeid: _group(case) for case in by_case for item in by_case[case]}
            parallel.announce_groups(self._config, groups)
        in_order = (case for cases in self._cases.values() for case in cases)
        ordered = [item for case in in_order for item in by_case.get(case, ())]
        for place, item in zip(places, ordered, strict=True):
            items[place] = item

    def pytest_report_collectionfinish(self, items: list[pytest.Item]) -> list[str]:
        cases = [case for case in dict.fromkeys(map(case_of, items)) if case and case.hosts]
        if not self._selected.keys() >= set(cases):  # One was refused.
            return []
        assumed = cases and self._survey.assumption
        lines = [f"Hosts: {assumed}"] if assumed else []
        limits = dict.fromkeys(limits_text(case.hosts) for case in cases)
        lines += [f"Limits: {text}." for text in limits if text]
        lines += setup_warnings(case.spec for case in cases)
        if swept := [case for case in cases if case.point]:
            from storebench.plugins.sweep_plan import announce

            done = sum(self._resumption.has_run(case, self._selected[case]) for case in swept)
            lines += announce(swept, done if self.choices.resume else None, self._left_out)
        return lines

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if not self._selected or session.testsfailed or not self.choices.plan:
            return None
        from storebench.plugins.preflight import print_plans

        due = {c: p for c, p in self._selected.items() if not self._resumption.has_run(c, p)}
        with as_usage_error():
            print_plans(self._config, due, self._accesses[""])
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        if (case := case_of(item)) is None:
            return (yield)
        if ended := self._latest:
            self._turns.record(ended, self._access_to(ended.case).deputy.has_stalled)
        self._latest = None
        name, selected = phase_name(item), self._selected[case]
        reason = self._turns.reason_to_skip(case, name, selected)
        if self._resumption.has_run(case, selected):
            reason = "it ran before the sweep was resumed"
        if reason:
            item.add_marker(pytest.mark.skip(reason=reason))
        if reason == IN_PLACE and self._gate:
            self._gate.excuse(case, name)
        with recording_failure(item):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        if PHASE not in item.stash:
            return (yield)
        phase = item.stash[PHASE]
        with recording_failure(item):
            if phase.search:
                phase.log.facts |= {"search": phase.search.id, "search_limit": phase.search.limit}
            yield
            while phase.search and self._next_probe(item, phase, phase.search):
                item.runtest()
            phase.conclude()
        if error := phase.log.phase().error:
            raise StorebenchError(error)
        assert isinstance(item, pytest.Function)
        try:
            if phase.search is None:
                feed_benchmark(item, phase)
        finally:
            if self._gate:
                self._gate.judge(phase, self._is_last_repeat(phase.case, phase.log.name))
        return None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.failed and call.excinfo and isinstance(call.excinfo.value, StorebenchError):
            is_other = (case := case_of(item)) is not None and case.is_pair_baseline
            side = "\nIn this run, --sb-against stands for --sb-storage." * is_other
            report.longrepr = f"{call.excinfo.value}{side}"
        return report

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.pytest_unconfigure()
        forget_reported_regressions(self._config, [i for i in session.items if case_of(i)])
        folders = [str(writer.folder) for writer in self._writers.values()]
        if folders and parallel.is_worker(self._config):
            parallel.hand_over(self._config, self.choices.results, folders)
        elif folders or (self._resumption.runs and not self._only_looks):
            from storebench.plugins.closing import Closing

            earlier = [run.path for run in self._resumption.runs]
            self._closing = Closing(
                self.choices.results, [*earlier, *folders], self._how_to_resume(session)
            )
            self._closing.conclude(session)

    def pytest_unconfigure(self) -> None:
        with contextlib.ExitStack() as closing:
            while self._accesses:
                closing.callback(self._accesses.popitem()[1].close)

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._closing:
            self._closing.show(terminalreporter)

    def _how_to_resume(self, session: pytest.Session) -> list[str]:
        if self._gate or not self.choices.axes:
            return []
        has_failed = any(writer.run().failed for writer in self._writers.values())
        is_cut_short = session.shouldfail or session.exitstatus == pytest.ExitCode.INTERRUPTED
        if not (has_failed or is_cut_short):
            return []
        return ["Next:   To run only what failed or is left, add --sb-resume to the same command."]

    def _facts(self, case: Case) -> StorageFacts:
        return Site(case.spec, self._access_to(case)).facts()

    def _access_to(self, case: Case) -> Access:
        """One `Access` for each storage, so that a stalled one cannot hold the others' locks."""
        key = case.spec.storage if case.is_pair_baseline or "storage" in self.choices.axes else ""
        if key not in self._accesses:
            self._accesses[key] = Access(self.choices.timeout_s)
        return self._accesses[key]

    def _apart(self, case: Case) -> Case:
        """The case as it runs beside others: marked so, and in a storage folder of its own."""
        spec = replace(case.spec, shared_client=True)
        if spec.storage == self.choices.storage != NULL_STORAGE:
            is_url = "://" in spec.storage
            place, mark, query = spec.storage.partition("?") if is_url else (spec.storage, "", "")
            spec = replace(spec, storage=f"{place}/{_group(case)}{mark}{query}")
        return replace(case, spec=spec)

    def _is_last_repeat(self, case: Case, phase: str = "") -> bool:
        return case is self._last_repeats[case.series] or case.workload.phase(phase).once

    def _runs_like(self, spec: Spec) -> list[Run]:
        """The workload's runs that the phase under way may share a result with."""
        ours = [writer.run() for writer in self._writers.values()]
        runs = [*self._earlier.beside(ours), *ours]
        return by_definition(run for run in runs if run.started).get(spec.definition, [])

    def _writer(self, item: pytest.Item, case: Case, search: Bisection | None) -> RunWriter:
        name = phase_name(item)
        spec, command = case.spec_of(name), case.workload.phase(name).folder
        if search and case.workload.search:
            spec = case.workload.search.probe(spec, search.count)
        key = (case, command, spec.ranks)
        if key not in self._writers:
            self._writers[key] = RunWriter(spec, case.workload, self._invoked_at, command)
            self._writers[key].labels = self.choices.labels
        return self._writers[key]

    def _next_probe(self, item: pytest.Item, phase: ActivePhase, search: Bisection) -> bool:
        phase.conclude()
        workload = phase.case.workload
        phase.log.facts[POINT] = point = workload.point_of(phase.writer.run())
        if not search.advance(point["holds"]):
            phase.log.facts["search_done"] = True
            return False
        phase.writer.save_summary()
        storage = phase.writer.storage
        phase.begin(self._writer(item, phase.case, search))
        phase.writer.storage = storage
        phase.log.facts |= {"search": search.id, "search_limit": search.limit}
        return True

    def _admit(self, case: Case, phases: list[str]) -> None:
        with as_usage_error():
            try:
                if case in self._refusals:
                    raise self._refusals[case]
                require_an_effect(case, phases)
                if self.choices.against and not case.repeat:
                    refuse_one_place(self.choices, self._accesses[""].deputy)
                if case.spec.division and not self.choices.plan:
                    from storebench.plugins.preflight import require_division

                    require_division(case, phases, self._access_to(case))
                if self._gate:
                    self._gate.admit(case, phases, self._is_last_repeat(case))
                admit_benchmark_options(self._config)
            except StorebenchError as error:
                only_looks = any(map(self._config.getoption, ("collectonly", "sb_plan")))
                if not only_looks and parallel.is_first_process(self._config):
                    with contextlib.suppress(StorebenchError):
                        results = results_folder(self._config)
                        save_refusal(results, case.workload.name, self._invoked_at, str(error))
                raise


def _group(case: Case) -> str:
    return f"{case.spec.workload}-{case.spec.name}"
