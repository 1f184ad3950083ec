"""The `storebench` command, from its parsers."""

import argparse
from collections.abc import Iterator

from manual.tables import table
from storebench.cli.main import command_parser


def page() -> Iterator[str]:
    yield "# Commands"
    yield (
        "The `storebench` command does the work around a run. `storebench COMMAND --help` prints "
        "what this page says of each command."
    )
    yield from _commands(command_parser())


def _commands(parser: argparse.ArgumentParser) -> Iterator[str]:
    for group in parser._actions:
        if isinstance(group, argparse._SubParsersAction):
            for listed in group._choices_actions:
                yield from _command(group.choices[listed.dest], listed.help or "")


def _command(parser: argparse.ArgumentParser, summary: str) -> Iterator[str]:
    yield f"{'#' * len(parser.prog.split())} {parser.prog}"
    yield parser.description or summary
    hidden = (argparse._HelpAction, argparse._SubParsersAction)
    shown = [
        a for a in parser._actions if not isinstance(a, hidden) and a.help != argparse.SUPPRESS
    ]
    if shown:
        formatter = parser._get_formatter()
        yield table(
            ["Argument", "Meaning"],
            ([f"`{_usage(a)}`", formatter._expand_help(a) if a.help else ""] for a in shown),
        )
    if parser.epilog:
        yield parser.epilog
    yield from _commands(parser)


def _usage(action: argparse.Action) -> str:
    """Not argparse's own, which differs between versions of Python."""
    choices = "{" + ",".join(map(str, action.choices)) + "}" if action.choices else None
    value = "" if action.nargs == 0 else action.metavar or choices or action.dest.upper()
    more = " ..." if action.nargs in ("*", "+") else ""
    return f"{', '.join(action.option_strings)} {value}{more}".strip()
