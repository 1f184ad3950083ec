"""The `storebench` command, from its parsers."""

import argparse
from collections.abc import Iterator

from manual.tables import table
from storebench.cli.main import command_parser


def page() -> Iterator[str]:
    yield "# Commands"
    yield (
        "Benchmarks run under pytest, with [its options](options.md). The `storebench` command "
        "does the work before and after a run. `storebench COMMAND --help` prints what this page "
        "says of each command."
    )
    listed = list(_listed(command_parser()))
    # mlpstorage's commands hand all their words on, so these parsers know none of their flags.
    own = [(parser, summary) for parser, summary in listed if parser.add_help]
    yield table(
        ["Command", "What it does"],
        ([f"[`{p.prog}`](#{p.prog.replace(' ', '-')})", text] for p, text in own),
    )
    for parser, summary in own:
        yield from _command(parser, summary)
    yield "## mlpstorage's commands"
    yield "These take [mlpstorage's flags](../guides/from-mlpstorage.md), which `--help` lists."
    yield table(
        ["Command", "What it does"],
        ([f"`{parser.prog}`", text] for parser, text in listed if not parser.add_help),
    )


def _listed(parser: argparse.ArgumentParser) -> Iterator[tuple[argparse.ArgumentParser, str]]:
    """Each command that the parser's help lists, with its summary."""
    for group in parser._actions:
        if isinstance(group, argparse._SubParsersAction):
            for listed in group._choices_actions:
                yield group.choices[listed.dest], listed.help or ""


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
            ([f"`{_usage(a)}`", _meaning(a, formatter)] for a in shown),
        )
    if parser.epilog:
        yield parser.epilog
    for child, text in _listed(parser):
        yield from _command(child, text)


def _meaning(action: argparse.Action, formatter: argparse.HelpFormatter) -> str:
    text = formatter._expand_help(action) if action.help else ""
    return f"{text} (required)" if text and action.option_strings and action.required else text


def _usage(action: argparse.Action) -> str:
    """Not argparse's own, which differs between versions of Python."""
    choices = "{" + ",".join(map(str, action.choices)) + "}" if action.choices else None
    value = "" if action.nargs == 0 else action.metavar or choices or action.dest.upper()
    more = " ..." if action.nargs in ("*", "+") else ""
    return f"{', '.join(action.option_strings)} {value}{more}".strip()
