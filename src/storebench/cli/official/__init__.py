"""mlpstorage's commands, as a thin layer over the pytest suites."""

import argparse
from functools import partial
from typing import Any

COMMANDS = {
    "checkpointing": "run or plan checkpointing, with mlpstorage's flags",
    "training": "size, generate or train on a dataset, with mlpstorage's flags",
    "vectordb": "size, build or search a vector index, with mlpstorage's flags",
    "reports": "print and save a report, as mlpstorage's `reports reportgen`",
    "closed": "run a command in mlpstorage 3.0's form, and enforce the CLOSED rules",
    "open": "run a command in mlpstorage 3.0's form, and enforce the OPEN rules",
    "whatif": "run a command in mlpstorage 3.0's form, and enforce no division",
}
_UNLISTED = (
    *("init", "version", "status", "submit", "config", "kvcache"),
    *("history", "runs", "lockfile", "rules-coverage"),
)


def add_parser(subparsers: Any) -> None:
    for name in (*COMMANDS, *_UNLISTED):
        listed = {"help": COMMANDS[name]} if name in COMMANDS else {}
        # With no prefix that can be typed, every word is handed on, --help too.
        parser = subparsers.add_parser(name, add_help=False, prefix_chars="\0", **listed)
        parser.add_argument("words", nargs="*", default=[], help=argparse.SUPPRESS)
        parser.set_defaults(run=partial(_run, name))


def _run(name: str, arguments: argparse.Namespace) -> int:
    from storebench.cli.official.commands import run

    return run([name, *arguments.words])
