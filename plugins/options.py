"""Declares and reads the options. A flag overrides a variable, which overrides an ini key."""

import os
import shlex
from typing import Literal, NamedTuple

import pytest

from storebench.plugins.option_list import SECTIONS

FROM_MLPSTORAGE = "storebench-mlpstorage"
"""The name of an empty plugin, by which one of mlpstorage's commands makes itself known."""

OPTIONS = tuple(option for section in SECTIONS.values() for option in section)
BARE = "(no value)"
"""What an option stands for when it is given without its optional value."""
BY_NAME = {option.name: option for option in OPTIONS}


class Given(NamedTuple):
    text: str
    origin: str
    """The flag, variable or ini key that gave the value, for messages."""
    folder: str
    """What a relative path in it starts from."""


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup(
        "storebench", "storebench (write --sb-name=value, or set STOREBENCH_NAME)"
    )
    for option in OPTIONS:
        default = f" (default: {option.default})" if option.default else ""
        text = f"{option.help}{default}".replace("%", "%%")
        if option.kind == "switch":
            group.addoption(
                option.flag, dest=option.key, action="append_const", const="on", help=text
            )
        else:
            group.addoption(
                option.flag,
                dest=option.key,
                action="append",
                metavar=option.metavar,
                **({"nargs": "?", "const": BARE} if option.kind == "optional" else {}),
                help=text,
            )
        kind: Literal["args", "string"] = "args" if option.kind == "repeated" else "string"
        parser.addini(option.key, f"the default for {option.flag}", type=kind)


def all_given(config: pytest.Config, name: str) -> list[Given]:
    """Every value of an option, with the one that overrides the others last."""
    option, here = BY_NAME[name], str(config.invocation_params.dir)
    ini_folder = str(config.inipath.parent) if config.inipath else here
    in_ini = config.getini(option.key)
    variable = os.environ.get(option.variable, "")
    in_environment = shlex.split(variable) if option.kind == "repeated" else [variable]
    return [
        *(
            Given(str(text), option.key, ini_folder)
            for text in (in_ini if isinstance(in_ini, list) else [in_ini])
            if text != ""
        ),
        *(Given(text, option.variable, here) for text in in_environment if text),
        *(Given(text, option.flag, here) for text in config.getoption(option.key) or ()),
    ]
