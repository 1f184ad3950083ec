"""Ends a pytest run: checks the rules over the results folder, and saves and prints the report."""

from collections.abc import Sequence
from pathlib import Path

import pytest

from storebench.errors import StorebenchError
from storebench.reports.brief import render_brief
from storebench.reports.formats.table import render_table
from storebench.reports.recent import closing_report
from storebench.reports.save import save_report
from storebench.results.run import ADVICE
from storebench.results.spec import BUILT_IN
from storebench.rules.judge import misses_division


class Closing:
    def __init__(self, results: str, run_paths: list[str], last_words: Sequence[str] = ()) -> None:
        self._last_words = last_words
        self._results = Path(results)
        self._run_paths = dict.fromkeys(str(Path(path).resolve()) for path in run_paths)
        self._lines: list[str] = []

    def conclude(self, session: pytest.Session) -> None:
        try:
            failures = self._report(session.config.get_verbosity() > 0)
        except (StorebenchError, OSError) as error:
            failures = [f"The report could not be made: {error}"]
        self._lines += [*self._last_words, *failures]
        if failures and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def show(self, reporter: pytest.TerminalReporter) -> None:
        reporter.write_sep("=", "storebench")
        for line in self._lines:
            reporter.write_line(line)

    def _report(self, is_verbose: bool) -> list[str]:
        report = closing_report(self._results, self._run_paths)
        ours = report.about(self._run_paths)
        is_verbose |= any(run.spec.division for result in ours.results for run in result.runs[-1:])
        if ours.results or any(run.spec.sweep for run in ours.unstarted):
            self._lines.append(
                render_table(ours, with_pairs=False) if is_verbose else render_brief(ours)
            )
        runs = {
            r.path: r for result in ours.results for r in result.runs if r.path in self._run_paths
        }
        said = (
            text
            for run in runs.values()
            if is_verbose or not run.spec.sweep
            for p in run.phases
            for text in p.facts.get(ADVICE, ())
        )
        saved = save_report(report, self._results)
        folders, usual = list(self._run_paths), {"runs.csv", "report.json", "report.txt"}
        if not is_verbose:
            folders = folders if len(folders) <= 2 else []
            saved = [path for path in saved if path.name not in usual]
        self._lines += [f"Run:    {path}" for path in folders]
        self._lines += [f"Report: {path}" for path in saved]
        self._lines += dict.fromkeys(said)
        broken = [
            f"FAILED: {result.spec.workload} breaks its own rules: {result.reason}."
            for result in ours.results
            if result.verdict == "INVALID" and result.spec.origin != BUILT_IN
            if not result.attempt.failures and not any(run.problems for run in result.runs)
        ]
        return broken + [
            f"FAILED: {result.spec.model} was to be {division.upper()}, and is {result.verdict}."
            for result in ours.results
            if (division := result.runs[-1].spec.division)
            and misses_division(result.verdict, division)
        ]
