"""mlpstorage's commands, as a thin layer over the pytest suites."""

import argparse
from functools import partial
from typing import Any

COMMANDS = {
    "checkpointing": "run, datasize or configview, with mlpstorage's flags",
    "training": "datasize, datagen, run or configview, with mlpstorage's flags",
    "vectordb": "datasize, datagen or run, with mlpstorage's flags",
    "reports": "reportgen: print the report of a results folder, and save it",
    "closed": "mlpstorage 3.0's form: closed training MODEL run file ...",
    "open": "the same, for the open division",
    "whatif": "the same, with no division enforced",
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
        parser.add_argument("words", nargs="*", default=[])
        parser.set_defaults(run=partial(_run, name))


def _run(name: str, arguments: argparse.Namespace) -> int:
    from storebench.cli.official.commands import run

    return run([name, *arguments.words])
