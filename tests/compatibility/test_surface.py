"""No public name, argument, command, flag, option, preset or parameter of a release disappears."""

import json

import pytest

import storebench
import storebench.storage

from .command_surface import command_shapes
from .pytest_surface import REFUSED, failures, probe
from .python_surface import promised, python_shapes
from .release import RELEASES, extended_unless
from .shapes import breaks

each_release = pytest.mark.parametrize("release", RELEASES, ids=str)


def python_breaks(release):
    recorded = release.load("python")
    return list(breaks(recorded["shapes"], python_shapes(recorded["promised"])))


@pytest.fixture(scope="module")
def commands():
    return command_shapes()


@each_release
def test_python_names_keep_their_members_and_arguments(release):
    assert python_breaks(release) == []


@each_release
def test_a_member_that_was_promised_is_still_promised(release):
    recorded = release.load("python")["shapes"]
    assert list(breaks(recorded, python_shapes(promised()))) == []


@each_release
def test_commands_keep_their_flags_positionals_and_choices(release, commands):
    assert list(breaks(release.load("commands")["shapes"], commands)) == []


@pytest.mark.parametrize(
    "group", extended_unless([(group,) for group in RELEASES[-1].load("pytest")], {"names"})
)
def test_pytest_keeps_its_options_fixtures_presets_and_parameters(group, product):
    """A probe that several releases recorded is sent once."""
    recorded = (each for release in RELEASES for each in release.load("pytest").get(group, ()))
    distinct = {json.dumps(each): each for each in recorded}
    assert list(failures(list(distinct.values()), product)) == []


@each_release
@pytest.mark.parametrize(
    ("rename", "said"),
    [
        (lambda self, name, new_name, *, force=False: None, None),
        (lambda self, name, new_name, force: None, "now requires force"),
        (lambda self, new_name, name: None, "in that order"),
        (lambda self, name, *, new_name: None, "in that order"),
        (lambda self, name, new_name, /: None, "has lost new_name"),
        (None, "is gone"),
    ],
    ids=["optional", "required", "swapped", "keyword-only", "positional-only", "gone"],
)
def test_only_a_change_that_breaks_a_caller_is_noticed(release, rename, said, monkeypatch):
    monkeypatch.setattr(storebench.Storage, "rename", rename)
    found = python_breaks(release)
    assert any(said in line for line in found) if said else found == []


@each_release
def test_a_lost_name_and_a_new_member_of_a_protocol_are_noticed(release, monkeypatch):
    monkeypatch.setattr(storebench.storage, "check_name", None)
    monkeypatch.setattr(storebench.storage.Sink, "flush", lambda self: None, raising=False)
    assert sorted(python_breaks(release)) == [
        "storebench.storage.Sink now requires flush",
        "storebench.storage.check_name() is gone",
    ]


def test_a_lost_command_or_flag_is_noticed(commands):
    clean = commands["storebench clean"]
    imagined = {"storebench scrub": clean, "storebench clean": clean | {"names": ["--gently"]}}
    assert list(breaks(imagined, commands)) == [
        "storebench scrub is gone",
        "storebench clean has lost --gently",
    ]


@pytest.mark.extended
def test_a_lost_option_variable_preset_or_parameter_is_noticed(product):
    suite = ("--pyargs", "storebench.suites.training", "--co")
    imagined = [
        probe("--help", lines=["--sb-stor"]),
        probe(*suite, env={"STOREBENCH_GENTLY": " "}, exit_code=REFUSED),
        probe(*suite, "--sb-model=unet3d,unet4d"),
        probe(*suite, "--sb-param=train.gently=true"),
    ]
    assert len(list(failures(imagined, product))) == len(imagined)
