"""`storebench aggregate`: check and merge common results files."""

import argparse
import sys
from pathlib import Path

from storebench.cli.output import deliver
from storebench.errors import InputError


def add_parser(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "aggregate",
        help="check and merge runs.csv files from any benchmark",
        description="Merge CSV files of runs into one, and check their seven core columns. Other "
        "columns pass through. Rows with the same timestamp, system, config, nodes and devices "
        "become one row, unless their run column differs. If another cell differs, both rows are "
        "kept and the conflict is reported. Rows without a timestamp are merged only if equal.",
        epilog="Files may use commas, semicolons or tabs, and decimal points or commas. A time "
        "with no zone is taken as UTC, and 01.02.2026 starts with the day. A row with an ambiguous "
        "number or date is reported and left out. The exit code is 1 if anything was left out or "
        "rows conflict, and 2 if no run was read.",
    )
    parser.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="a CSV file, or a folder to search for CSV, TSV and summary*.txt files",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="write the CSV to this file instead of printing it",
    )
    parser.add_argument(
        "--gpus",
        action="store_true",
        help="name the devices column gpus in the output; both names are read",
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from storebench.reports.runs_csv.merge import files_under, merge_files
    from storebench.reports.text import printable

    files = list(files_under(options.paths))
    merged = merge_files(files)
    empty = [path for path in options.paths if not any(f.is_relative_to(path) for f in files)]
    problems = merged.problems + [f"{path} holds no CSV file. Check the path." for path in empty]
    for problem in problems:
        print(f"storebench: {printable(problem)}", file=sys.stderr)
    if not merged.rows:
        raise InputError("No run was read. Name runs.csv files, or folders that hold them.")
    text, output = merged.text(gpus=options.gpus), options.output
    if output and merged.problems and output.resolve() in map(Path.resolve, files):
        raise InputError(f"{output} is also an input, and could lose rows. Name another with -o.")
    if output and (encoding := merged.encodings.get(output.resolve())):
        _spare_its_bytes(output, encoding.is_guess)
    deliver(text, output)
    return int(bool(problems))


def _spare_its_bytes(output: Path, is_guess: bool) -> None:
    """Keep a copy: even a named encoding may be wrong, or right for only some of the rows."""
    from storebench.inputs.text import ADVICE
    from storebench.reports.text import printable
    from storebench.results.files import keep_copy

    if is_guess:
        raise InputError(f"{output} was left as it is: guessed text would replace it. {ADVICE}")
    try:
        copy = keep_copy(output)
    except OSError as error:
        cause = f"No copy of {output} can be kept: {error.strerror}."
        raise InputError(f"{cause} Name another file with -o.") from error
    print(f"storebench: {printable(str(copy))} keeps the file as it was.", file=sys.stderr)
