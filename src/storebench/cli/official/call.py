"""Read a command line in either edition's form, with its variables and its config file."""

import argparse
from difflib import get_close_matches
from pathlib import Path

from msgspec import Struct

from storebench.cli.official.flags import Flag, flags_of
from storebench.cli.parser import Parser
from storebench.errors import InputError, unknown
from storebench.inputs.text import name_encoding
from storebench.inputs.typed import parse_bool
from storebench.inputs.yaml_file import Entry, read_flat_yaml

MODES = ("closed", "open", "whatif")
APIS = ("file", "object")
_PLAN = "print sizes, memory and rule findings, and run nothing"
ACTIONS = {
    "checkpointing": {
        "run": "write checkpoints, then read them",
        "datasize": _PLAN,
        "configview": _PLAN,
    },
    "training": {
        "datasize": "print the smallest dataset that the rules allow, and its datagen command",
        "datagen": "generate the dataset",
        "run": "feed emulated accelerators from the dataset",
        "configview": _PLAN,
    },
    "vectordb": {
        "datasize": "print the size of the index, and run nothing",
        "datagen": "make the vectors and build their index",
        "run": "search the index",
    },
    "reports": {"reportgen": "print the report of a results folder, and save it"},
}

Values = dict[str, list[str]]


class Invocation(Struct, frozen=True):
    mode: str | None
    """The first word of the 3.0 form."""
    command: str
    values: Values
    """The words of each flag that was given. A switch has one empty word."""

    @property
    def suite(self) -> str:
        return self.command.split()[0]

    def get(self, key: str) -> str | None:
        return self.values[key][-1] if key in self.values else None

    def require(self, key: str) -> str:
        if not (value := self.get(key)):
            flag = flags_of(self.command)[key]
            raise InputError(f"{self.command} needs {flag.name} {flag.metavar}: {flag.text}.")
        return value


def read_call(words: list[str]) -> Invocation:
    mode, command, model, rest = _split(words)
    flags = flags_of(command)
    parsed = vars(_parser(command, flags).parse_args(rest))
    if (api := parsed.pop("api")) not in (None, *APIS):
        raise InputError(
            f"{command} takes file or object before its flags, not {api!r}. "
            f"`storebench {command} --help` lists the flags."
        )
    values: Values = {key: given for key, given in parsed.items() if given}
    key = "vdb_index" if "vdb_index" in flags else "model"
    if model and values.setdefault(key, [model])[-1] != model:
        noun = key.removeprefix("vdb_")
        raise InputError(f"The {noun} is both {model} and {values[key][-1]}. Name one.")
    values |= {word: [""] for word in (api, mode) if word in flags}
    for flag in flags.values():
        if found := flag.from_environment:
            values.setdefault(flag.key, [found])
    name_encoding(values["encoding"][-1] if "encoding" in values else None)
    if "config_file" in values:
        values |= _read_config(Path(values["config_file"][-1]).expanduser(), flags)
    return Invocation(mode, command, {key: given for key, given in values.items() if given})


def _split(words: list[str]) -> tuple[str | None, str, str | None, list[str]]:
    mode = words[0] if words[0] in MODES else None
    rest = words[1:] if mode else words
    suites = {name: ", ".join(actions) for name, actions in ACTIONS.items()}
    suite = _choose(words[0], suites, rest)
    actions, rest, model = ACTIONS[suite], rest[1:], None
    if suite == "vectordb":
        rest = [*("run" if word == "run-search" else word for word in rest[:2]), *rest[2:]]
    if rest and rest[0] not in actions and rest[0][:1] != "-":
        is_model = mode and not get_close_matches(rest[0], actions)
        if is_model or (rest[1:] and rest[1] in actions):
            model, rest = rest[0], rest[1:]
    return mode, f"{suite} {_choose(suite, actions, rest)}", model, rest[1:]


def _choose(parent: str, choices: dict[str, str], words: list[str]) -> str:
    if words and words[0] in choices:
        return words[0]
    if words and words[0][:1] != "-":
        raise unknown("command", words[0], choices, parent)
    if {"-h", "--help"} & {*words}:
        epilog = "Each command has its own --help."
        parser = argparse.ArgumentParser(prog=f"storebench {parent}", epilog=epilog)
        subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
        for name, text in choices.items():
            subparsers.add_parser(name, help=text)
        parser.parse_args(["--help"])
    raise InputError(f"{parent} needs a command before its flags: {', '.join(choices)}.")


def _parser(command: str, flags: dict[str, Flag]) -> argparse.ArgumentParser:
    suite, action = command.split()
    parser = Parser(
        prog=f"storebench {command}",
        usage="%(prog)s [file|object] [flags]",
        description=f"{ACTIONS[suite][action].capitalize()}.",
        epilog="Exits 0 on success, 1 if a phase or the verdict fails, and 2 on bad arguments.",
    )
    parser.add_argument(
        "api",
        nargs="?",
        metavar=f"{{{','.join(APIS)}}}",
        help="whether the storage is a folder or a bucket",
    )
    idle = parser.add_argument_group("accepted, but not needed")
    for flag in flags.values():
        add = idle.add_argument if flag.fate == "unneeded" else parser.add_argument
        names, metavar = flag.spellings.split(), flag.metavar.removesuffix("...")
        text = argparse.SUPPRESS if flag.fate == "refused" else flag.text
        text += f" (or ${flag.variables[0]})" if flag.variables else ""
        if not metavar:
            add(*names, action="append_const", const="", help=text)
        elif metavar != flag.metavar:
            add(*names, action="extend", nargs="+", metavar=metavar, help=text)
        else:
            add(*names, nargs=1, metavar=metavar, help=text)
    return parser


def _read_config(path: Path, flags: dict[str, Flag]) -> Values:
    settable = (flag for flag in flags.values() if flag.key != "config_file")
    by_name = {name: flag for flag in settable for name in flag.long_names}
    values: Values = {}
    for key, entry in read_flat_yaml(path).items():
        name, _, parameter = key.partition(".")
        flag = by_name.get(name.strip().lower().lstrip("-").replace("-", "_"))
        if flag is None or (parameter and flag.key != "params"):
            raise unknown("option", key, by_name, entry.where)
        if entry.value is not None:
            words = [f"{parameter}={entry.text}"] if parameter else _words(flag, entry)
            values.setdefault(flag.key, []).extend(words)
    return values


def _words(flag: Flag, entry: Entry) -> list[str]:
    several = flag.metavar.endswith("...")
    if entry.text is None:
        if not several or any(isinstance(item, dict | list) for item in entry.value):
            wanted = "a list of plain values" if several else "one value"
            raise InputError(f"{entry.where}: {flag.key} takes {wanted}.")
        return [str(item) for item in entry.value]
    if flag.metavar:
        return entry.text.split() if several else [entry.text]
    try:
        return [""] if parse_bool(entry.text) else []
    except ValueError:
        raise InputError(f"{entry.where}: {flag.key} must be true or false.") from None
