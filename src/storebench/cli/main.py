"""The `storebench` command."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from storebench._version import VERSION
from storebench.cli.parser import Parser
from storebench.errors import InputWarning, StorebenchError
from storebench.inputs.credentials import redact
from storebench.inputs.text import GUESS, name_encoding

# Each module has add_parser(subparsers), which sets `run` to a function from the parsed arguments
# to the exit code. All are imported for --help, so they import heavy things only inside `run`.
# --help lists them in this order, which starts with those that a newcomer needs.
COMMANDS = [
    "storebench.cli.doctor",
    "storebench.cli.report",
    "storebench.cli.clean",
    "storebench.cli.compare",
    "storebench.cli.size",
    "storebench.cli.trace",
    "storebench.cli.aggregate",
    "storebench.cli.system",
    "storebench.cli.package",
    "storebench.cli.validate",
    "storebench.cli.official",
]
_DESCRIPTION = """\
Measure how well storage serves machine learning.

Benchmarks run under pytest. This trial takes a few seconds:

  pytest --pyargs storebench.suites.checkpointing --sb-storage=/mnt/fast

The other suites are training, ingestion, inference, pipeline, vector and
replay. `pytest --help` lists their options, which start with --sb-.
The commands below do the work before and after a run."""
_READ_TEXT = ("doctor", "size", "report", "compare", "aggregate", "system", "package", "validate")


def command_parser() -> Parser:
    parser = Parser(
        prog="storebench",
        description=_DESCRIPTION,
        epilog="`storebench COMMAND --help` describes a command and its options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"storebench {VERSION}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in COMMANDS:
        import_module(module).add_parser(subparsers)
    parser.set_defaults(encoding=None, commands=tuple(subparsers.choices))
    for name in _READ_TEXT:
        subparsers.choices[name].add_argument(
            "--encoding",
            metavar="NAME",
            help=f"the encoding of your text files that are not Unicode (default: {GUESS})",
        )
    return parser


def _parse(words: Sequence[str]) -> argparse.Namespace:
    """argparse would answer these two slips with a list of every command, hidden ones too."""
    parser = command_parser()
    if words and not words[0].startswith("-") and words[0] not in parser.get_default("commands"):
        parser.error(
            f"there is no command {words[0][:200]!r}. `storebench --help` lists the commands. "
            "To run a suite, use `pytest --pyargs storebench.suites.NAME`."
        )
    options, extra = parser.parse_known_args(words)
    if extra:
        parser.error(
            f"unrecognized arguments: {' '.join(extra)}. "
            f"`storebench {words[0]} --help` shows what the command takes."
        )
    return options


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Names need not fit the locale's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    options = _parse(sys.argv[1:] if arguments is None else arguments)
    try:
        name_encoding(options.encoding)
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            warnings.simplefilter("default", InputWarning)
            exit_code: int = options.run(options)
        sys.stdout.flush()
    except StorebenchError as error:
        print(f"storebench: {redact(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # As in `storebench report | head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    finally:
        name_encoding(None)
    return exit_code


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    from storebench.reports.text import printable

    print(f"storebench: warning: {printable(redact(str(message)))}", file=sys.stderr)
