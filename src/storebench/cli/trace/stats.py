"""`storebench trace stats`: what a trace did to storage."""

import argparse
from pathlib import Path

from storebench.cli.output import deliver
from storebench.cli.trace.arguments import add_traces, print_notes, refuse_to_replace_inputs


def add_parser(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "stats",
        help="show what a trace did to storage",
        description="Show a trace's totals, sizes, pattern, concurrency, reuse and think time.",
    )
    add_traces(parser)
    parser.add_argument(
        "--format",
        choices=("table", "json", "html"),
        default="table",
        help="the form of the output (default: table); html is one page with plots",
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="write to this file instead of printing"
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from storebench.reports.trace_stats import FORMATS
    from storebench.traces.events import Notes
    from storebench.traces.sources import open_traces
    from storebench.traces.stats import analyse

    if options.output:
        refuse_to_replace_inputs(options.output, options.traces)
    notes = Notes()
    stats = analyse(open_traces(options.traces, notes), notes)
    print_notes(notes)
    title = ", ".join(path.name or str(path) for path in options.traces[:3])
    if len(options.traces) > 3:
        title += f" and {len(options.traces) - 3} more"
    deliver(FORMATS[options.format](stats, title), options.output)
    return 0
