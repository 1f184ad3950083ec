"""`storebench trace record`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    summary = "run a program under strace and save its I/O as a trace"
    parser = subparsers.add_parser(
        "record",
        help=summary,
        description="Run a program under strace, and save its I/O as a trace. The program's output "
        "and exit code are passed on, and so are Ctrl-C, SIGTERM and SIGHUP. The trace is saved "
        "once all its processes have ended, even if it failed.",
    )
    parser.add_argument(
        "--under",
        metavar="DIR",
        type=lambda text: Path(text).expanduser(),
        action="append",
        required=True,
        help="keep the I/O below this folder, with names relative to it; if you repeat the "
        "option, each name starts with the last part of its folder",
    )
    parser.add_argument(
        "-o", "--output", metavar="FILE", type=Path, required=True, help="the trace to write"
    )
    parser.add_argument(
        "program", metavar="COMMAND", nargs="+", help="the program and its arguments, after --"
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from storebench.traces.capture import record

    recording = record(options.program, options.under, options.output)
    lines = [f"warning: {warning}" for warning in recording.notes.warnings]
    if recording.notes.dropped:
        lines.append(
            f"warning: {recording.notes.dropped:,} lines from strace could not be read. "
            f"The first is {recording.notes.first_bad}."
        )
    if not recording.events:
        folders = ", ".join(map(str, options.under))
        lines.append(f"warning: The program did no I/O under {folders}. Check --under.")
    for line in [*lines, f"saved {recording.events:,} events in {options.output}"]:
        print(f"storebench: {line}", file=sys.stderr)
    return recording.exit_code
