"""The regression gate in a pytest run: checks before any I/O, after each phase and at the end."""

from collections.abc import Generator, Iterable, Sequence
from functools import cached_property
from pathlib import Path

import pytest
from msgspec.structs import replace

from storebench.errors import InputError, StorebenchError
from storebench.plugins.cases import Case, Series
from storebench.plugins.choices import Choices
from storebench.plugins.options import BARE
from storebench.plugins.phase import ActivePhase
from storebench.reports.gate.baseline import precheck, problem
from storebench.reports.gate.checks import Check, Comparison
from storebench.reports.gate.compare import compare
from storebench.reports.gate.observations import GATE_FAILED
from storebench.reports.gate.omissions import left_out, unreadable
from storebench.reports.gate.policy import ONLY_COMPARES, Policy, read_policy
from storebench.reports.gate.render import render_comparison
from storebench.reports.recent import closing_report
from storebench.reports.report import Report, Result, build_report, report_on
from storebench.reports.text import case_title
from storebench.results.files import keep_copy, write_atomically
from storebench.results.run import Collection
from storebench.results.spec import Spec
from storebench.results.writer import RunWriter
from storebench.workloads.workload import Workload

NOTHING_PAIRED = "No phase that repeats ran to its end. One that runs only once is not compared."
STOPPED = "The command was stopped, so only the pairs that were finished are compared."
NOTHING = (
    "The gate judged nothing: no phase with a gated metric ran to its end. "
    "Select one, or add --sb-allow=not-measured."
)


class GatePlugin:
    def __init__(
        self, config: pytest.Config, choices: Choices, workloads: Iterable[Workload]
    ) -> None:
        self._config = config
        self._choices = choices
        self._workloads = {workload.name: workload for workload in workloads}
        self._expected: dict[tuple[Series, str], Spec] = {}
        self._writers: dict[Series, dict[Path, RunWriter]] = {}
        self._waiting: dict[tuple[Series, str], None] = {}
        self._early: list[Check] = []
        self._found = Comparison(is_gate=bool(choices.gate or choices.baseline))
        self._lines: list[str] = []

    @cached_property
    def _policy(self) -> Policy:
        if not self._found.is_gate:
            return ONLY_COMPARES
        path = None if self._choices.gate == BARE else self._choices.gate
        return read_policy(Path(path) if path else None, self._choices.allow, self._workloads)

    @cached_property
    def _baseline(self) -> Report | None:
        """First read by `admit`, before anything runs, as it may be the results folder."""
        path = self._choices.baseline
        return None if path is None else build_report([Path(path)])

    def admit(self, case: Case, phases: list[str], last_repeat: bool) -> None:
        """Refuse a case that is certain to fail the gate."""
        policy, baseline = self._policy, self._baseline
        if not last_repeat:
            return
        running = [phase for phase in phases if not case.workload.phase(phase).skips(case.spec)]
        for flag in ("disable", "skip"):
            if running and self._benchmarks_off(flag):
                message = f"Benchmarks are off (--benchmark-{flag}). Leave out that option."
                self._early.append(problem("disabled", message, case.spec, running[-1], policy))
                self._refuse_if_failed(self._early[-1])
        if running and baseline:
            for found in unreadable(baseline, "the baseline", policy).checks:
                self._refuse_if_failed(replace(found, case=case_title(case.spec)))
        for phase in running:
            self._expected[case.series, phase] = case.spec
            if baseline and (check := precheck(baseline, case.spec_of(phase), phase, policy)):
                self._refuse_if_failed(self._placed(check, baseline))

    def excuse(self, case: Case, phase: str) -> None:
        """Do not expect this phase of the case, since another point of the sweep ran it."""
        self._expected.pop((case.series, phase), None)

    def judge(self, phase: ActivePhase, last_repeat: bool) -> None:
        """Fail the phase's test, though not its record, if the gate fails."""
        case = phase.case.series
        self._writers.setdefault(case, {})[phase.writer.folder] = phase.writer
        self._expected.pop((case, phase.log.name), None)
        if phase.case.workload.phase(phase.log.name).once and not self._results([case]):
            return  # It found its data in place, and so had nothing to do.
        self._waiting[case, phase.log.name] = None
        if self._choices.against:
            return  # Pairs are judged at the end, as the last test may be the baseline's.
        if last_repeat and (found := self._compare(case, phase.log.name, phase)).failed:
            raise StorebenchError(render_comparison(found, "table").rstrip())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        """What fails only at the end is reported as a test, so that JUnit shows it too."""
        outcome = yield
        if self._choices.plan or self._config.getoption("collectonly"):
            return outcome
        before = len(self._found.checks)
        self._conclude(has_failures=bool(session.testsfailed))
        late = replace(self._found, checks=self._found.checks[before:])
        if late.failed:
            session.testscollected += 1
            _report_failure(self._config, render_comparison(late, "table").rstrip())
        return outcome

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._choices.plan or self._config.getoption("collectonly"):
            return
        codes = pytest.ExitCode
        ended = session.exitstatus in (codes.OK, codes.TESTS_FAILED)
        try:
            if self._choices.against and not ended:
                self._conclude_early()
            if not (ended or self._found.checks or any(check.failed for check in self._early)):
                return
            comparison = Comparison(tuple(self._early)) + self._found
            if self._baseline:
                if not any(check.outcome == "unreadable" for check in self._early):
                    comparison += unreadable(self._baseline, "the baseline", self._policy)
                comparison += left_out(self._baseline, "the baseline")
            self._lines.append(render_comparison(comparison, "table").rstrip())
            self._publish(comparison)
            failed = comparison.failed
        except StorebenchError as error:
            self._lines.append(f"FAILED: {error}")
            failed = True
        if ended and failed:
            session.exitstatus = codes.TESTS_FAILED

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._lines:
            terminalreporter.section(f"storebench {'gate' if self._found.is_gate else 'pairs'}")
            terminalreporter.write_line("\n".join(self._lines))

    def _benchmarks_off(self, flag: str) -> bool:
        session = getattr(self._config, "_benchmarksession", None)
        return bool(getattr(session, "disabled" if flag == "disable" else flag, False))

    def _placed(self, check: Check, baseline: Report) -> Check:
        path = self._choices.baseline
        if path is None or Path(path).is_dir():
            unread = left_out(baseline, "the baseline").notes
            return replace(check, message=" ".join([check.message, *unread[-1:]]))
        return replace(check, message=f"The baseline {path} is not a folder. Record one there.")

    def _refuse_if_failed(self, check: Check) -> None:
        if check.failed:
            self._early = [check]
            raise InputError(
                f"The gate would fail on {check.case} ({check.outcome}). {check.message} "
                f"To run all the same, add --sb-allow={check.outcome}."
            )

    def _results(self, cases: Iterable[Series]) -> Sequence[Result]:
        """Only this command's runs: earlier ones in the same folder would dilute them."""
        runs = tuple(writer.run() for case in cases for writer in self._writers[case].values())
        return report_on(Collection(runs)).results

    def _compare(self, case: Series, name: str, phase: ActivePhase | None = None) -> Comparison:
        del self._waiting[case, name]
        if phase and phase.search:
            # Each load that a search tried has a folder of its own.
            last = [str(phase.writer.folder)]
            found = closing_report(Path(self._choices.results), last).about(last)
            results: Sequence[Result] = found.results
        else:
            results = self._results([case])
        comparison = compare(self._baseline, results, self._policy, name)
        self._found += comparison
        if comparison.failed:  # Or a retry would be compared with it, and pass.
            for writer in self._writers[case].values():
                for log in writer.phases:
                    if log.name == name:
                        log.facts[GATE_FAILED] = True
                        writer.save_summary()
        return comparison

    def _conclude(self, has_failures: bool) -> None:
        for case, name in list(self._waiting):  # Their last repeat failed or was not selected.
            self._compare(case, name)
        failed = self._policy.fails("not-measured")
        if self._writers and self._policy.limits:
            whole = compare(None, self._results(self._writers), self._policy).checks
            self._add(replace(c, failed=failed) for c in whole if c.metric and not c.phase)
        if self._early and self._benchmarks_off("skip"):
            return
        if not self._found.checks:
            message = NOTHING if self._found.is_gate else NOTHING_PAIRED
            self._add([Check(outcome="not-measured", failed=failed, message=message)])
        elif not has_failures:
            self._add(
                problem("not-measured", "The phase was skipped.", spec, name, self._policy)
                for (_, name), spec in self._expected.items()
            )

    def _conclude_early(self) -> None:
        if self._waiting:
            runs = (writer.run() for own in self._writers.values() for writer in own.values())
            results = report_on(Collection(tuple(run for run in runs if not run.failed))).results
            self._found += compare(None, results, self._policy)
            self._add([Check(outcome="not-measured", failed=self._found.is_gate, message=STOPPED)])

    def _add(self, checks: Iterable[Check]) -> None:
        self._found += Comparison(tuple(checks))

    def _publish(self, comparison: Comparison) -> None:
        texts = {
            form: render_comparison(comparison, form).encode(errors="backslashreplace")
            for form in ("json", "md")
        }
        path = Path(self._choices.results)
        try:
            path.mkdir(parents=True, exist_ok=True)
            for form, text in texts.items():
                path = Path(self._choices.results, f"gate.{form}")
                if path.is_file() and b"storebench" not in path.read_bytes():
                    keep_copy(path)
                write_atomically(path, text)
            self._lines.append(f"Gate:   {path}")
            if self._choices.gate_summary:
                path = Path(self._choices.gate_summary)
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("ab") as summary:
                    apart = b"\n" if path.stat().st_size else b""
                    summary.write(apart + texts["md"])
        except OSError as error:
            raise StorebenchError(
                f"The gate's table cannot be saved as {path}: {error.strerror}. Name another place."
            ) from None


def _report_failure(config: pytest.Config, text: str) -> None:
    name, place = "storebench::gate", ("storebench", None, "gate")
    for report in (
        pytest.TestReport(name, place, {}, "failed", text, "call"),
        pytest.TestReport(name, place, {}, "passed", None, "teardown"),
    ):
        config.hook.pytest_runtest_logreport(report=report)
