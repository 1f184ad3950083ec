"""`storebench report`: score and judge saved results."""

import argparse
from pathlib import Path

from storebench.cli.output import deliver
from storebench.cli.results_folders import ADVICE, require_folders
from storebench.errors import InputError


def add_parser(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "report",
        help="score and judge saved results",
        description="Print the scores, verdict and checklist of each result under the folders. "
        "The report is built from the saved records, which it does not change.",
        epilog="The exit code is 1 if a result is INVALID and no later attempt has replaced it. "
        "It is 2 if a folder is missing or there is no result to report.",
    )
    parser.add_argument(
        "results",
        nargs="+",
        type=Path,
        metavar="RESULTS",
        help="a results folder, or the folder of one run",
    )
    parser.add_argument(
        "--format",
        default="table",
        help="the form of the report: table (the default), json, csv, md or html",
    )
    parser.add_argument(
        "--output",
        type=Path,
        metavar="FILE",
        help="write the report to this file instead of printing it",
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from storebench.reports.formats import format_named
    from storebench.reports.report import build_report
    from storebench.reports.text import printable

    form = format_named(options.format)
    require_folders(options.results)
    report = build_report(options.results)
    if report.results or report.notes:
        deliver(form.render(report), getattr(options, "output", None))
    if not report.results:
        folders = printable(", ".join(map(str, options.results)))
        next_step = "The report's notes say why." if report.notes else ADVICE
        raise InputError(f"There are no results in {folders}. {next_step}")
    return int(report.invalid)
