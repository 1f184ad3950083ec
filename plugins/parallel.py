"""Runs under pytest-xdist: each case stays on one worker, and the controller reports.

The controller collects nothing, so it cannot know that a run has any cases. Workers leave it the
groups in a file, before they say that they have collected.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import pytest

OUTPUT_KEY = "storebench"


def is_worker(config: pytest.Config) -> bool:
    return hasattr(config, "workerinput")


def is_first_process(config: pytest.Config) -> bool:
    return str(getattr(config, "workerinput", {}).get("workerid", "gw0")) == "gw0"


def announce_groups(config: pytest.Config, groups: dict[str, str]) -> None:
    """On a worker: `groups` gives the case of each test id."""
    _groups_path(getattr(config, "workerinput", {})).write_text(json.dumps(groups))


def hand_over(config: pytest.Config, results: str, run_paths: list[str]) -> None:
    getattr(config, "workeroutput", {})[OUTPUT_KEY] = {"results": results, "runs": run_paths}


def adopt_groups(node: Any) -> None:
    """On the controller, as a worker finishes collecting."""
    path = _groups_path(node.workerinput)
    if not path.exists():
        return
    groups = json.loads(path.read_text())
    path.unlink()
    plugins = node.config.pluginmanager
    if not plugins.has_plugin(Controller.NAME):
        from storebench.plugins.backstop import watch_results
        from storebench.plugins.choices import read_choices

        choices = read_choices(node.config)
        watch_results(node.config, choices.results, choices.timeout_s)
        plugins.register(Controller(), Controller.NAME)
        _schedule_by_case(plugins.get_plugin("dsession"), groups)


class Controller:
    NAME = "storebench-controller"

    def __init__(self) -> None:
        self._handed: list[dict[str, Any]] = []

    def pytest_testnodedown(self, node: Any) -> None:
        if handed := getattr(node, "workeroutput", {}).get(OUTPUT_KEY):
            self._handed.append(handed)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        from storebench.plugins.closing import Closing

        if self._handed:
            run_paths = sorted({path for handed in self._handed for path in handed["runs"]})
            self._closing = Closing(self._handed[0]["results"], run_paths)
            self._closing.conclude(session)

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._handed:
            self._closing.show(terminalreporter)


def _groups_path(worker: dict[str, Any]) -> Path:
    name = f"storebench-{worker['testrunuid']}-{worker['workerid']}.json"
    return Path(tempfile.gettempdir(), name)


def _schedule_by_case(distributor: Any, groups: dict[str, str]) -> None:
    from xdist.scheduler import LoadScopeScheduling

    chosen = distributor.sched
    scope_of = getattr(chosen, "_split_scope", str)

    class CaseScheduling(LoadScopeScheduling):  # type: ignore[misc]
        def _split_scope(self, nodeid: str) -> str:
            return groups.get(nodeid) or str(scope_of(nodeid))

    distributor.sched = CaseScheduling(distributor.config, distributor.log)
    for node in chosen.nodes:
        distributor.sched.add_node(node)
