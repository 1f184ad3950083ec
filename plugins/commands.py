"""Spells out the command that would run another phase with the same options."""

import os
from collections.abc import Iterator

import pytest

from storebench.inputs.credentials import command_line
from storebench.inputs.typed import parse_bool
from storebench.plugins import parallel
from storebench.plugins.options import OPTIONS, all_given

SUITE_FILE = "test_phases.py"
"""A file of this name is all of its folder's tests."""
_JUDGING = ("runs", "resume", "baseline", "gate", "allow", "gate_summary")
"""These repeat or judge a measurement, and could fail a command that only has to make data."""


def command_for(item: pytest.Function, phase: str, without: str) -> str:
    """With no `phase`, the test's whole file. `without` names a parameter that would skip it."""
    config = item.config
    if phase and config.getoption("pyargs"):
        module = item.module.__name__
        named = (word.partition("::")[0] for word in config.args)
        words = ["pytest", "--pyargs", next(filter(module.startswith, named), module)]
    else:
        tests = item.path.parent if item.path.name == SUITE_FILE else item.path
        words = ["pytest", os.path.relpath(tests, config.invocation_params.dir)]
    words += ["-k", phase] if phase else []
    words += ["--sb-runs=1"] if all_given(config, "against") else []  # Not the default 40 pairs.
    return command_line([*words, *_pytest_options(config), *_own_options(config, without)])


def _pytest_options(config: pytest.Config) -> Iterator[str]:
    """Those that decide storebench's settings, or where the data goes."""
    if (ini := config.getoption("inifilename")) not in (None, os.devnull):
        yield from ("-c", str(ini))
    for override in config.getoption("override_ini") or ():
        if override.startswith("sb_"):
            yield from ("-o", override)
    if parallel.is_worker(config):  # Each case then has a storage folder of its own.
        yield f"-n{config.workerinput['workercount']}"  # type: ignore[attr-defined]


def _own_options(config: pytest.Config, without: str) -> Iterator[str]:
    """Variables become flags, because they may have been set for this command alone."""
    for option in OPTIONS:
        texts = [each.text for each in all_given(config, option.name) if each.origin != option.key]
        if option.name in _JUDGING or not texts:
            continue
        if option.kind == "switch":
            yield from [option.flag] * parse_bool(texts[-1].strip())
            continue
        if option.name == "label":  # A flag may outrank a variable, but not another flag.
            texts = list({text.partition("=")[0].strip(): text for text in texts}.values())
        for text in texts if option.kind == "repeated" else texts[-1:]:
            if text.replace(" ", "") != f"{without}=0":
                yield f"{option.flag}={text}"
