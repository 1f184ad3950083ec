"""The pytest plugin's entry point. Every pytest run of the environment loads it.

It only declares options. The rest is imported when a test asks for one of storebench's fixtures.
"""

import os
import time
from pathlib import Path
from typing import Any

import pytest

from storebench.plugins.options import add_options, all_given
from storebench.plugins.quiet import Quiet

pytest_plugins = ["storebench.fixtures.entry"]

CASE = "_sb_case"
INVOKED_AT_S = pytest.StashKey[float]()
_HAS_PHASES = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.stash[INVOKED_AT_S] = time.time()
    config.pluginmanager.register(Quiet(config), "storebench-quiet")
    config.addinivalue_line(
        "markers", "storebench(workload): the workload that the test is a phase of."
    )


@pytest.hookimpl(tryfirst=True)
def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """pytest looks into the folders beside a named test file, and the storage's may be stalled."""
    given = all_given(config, "storage")
    if not given or config.getoption("pyargs"):
        return None
    storage = Path(os.path.abspath(Path(given[-1].folder, os.path.expanduser(given[-1].text))))
    if not storage.is_relative_to(collection_path):
        return None
    named = (config.invocation_params.dir / word.partition("::")[0] for word in config.args)
    return not any(collection_path.is_relative_to(os.path.abspath(path)) for path in named) or None


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if CASE in metafunc.fixturenames:
        from storebench.plugins.session import session_of

        cases = session_of(metafunc.config).cases_for(metafunc.definition)
        metafunc.parametrize(CASE, cases, ids=[case.id for case in cases])


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: Any) -> None:
    from storebench.plugins.parallel import Controller, adopt_groups

    adopt_groups(node)
    node.config.stash[_HAS_PHASES] = node.config.pluginmanager.has_plugin(Controller.NAME)


def pytest_collection_finish(session: pytest.Session) -> None:
    """A gate that was asked for must not pass because no phase was selected."""
    has_phases = any(CASE in getattr(item, "fixturenames", ()) for item in session.items)
    session.config.stash[_HAS_PHASES] = has_phases
    option = session.config.getoption
    if not (option("sb_baseline") or option("sb_gate")) or session.testsfailed:
        return
    allowed = "not-measured" in ",".join(option("sb_allow") or ())
    if not (allowed or has_phases):
        raise pytest.UsageError(
            "The gate would judge nothing: no selected test is a storebench phase. "
            "Select one, or add --sb-allow=not-measured."
        )


def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, config: pytest.Config
) -> None:
    """A variable or an ini key also reaches unrelated runs, so they are told and not failed."""
    given = all_given(config, "baseline") or all_given(config, "gate")
    if given and not (config.stash.get(_HAS_PHASES, False) or config.getoption("collectonly")):
        terminalreporter.write_line(
            f"storebench: nothing was gated. {given[-1].origin} is set, but no phase ran."
        )
