"""`storebench validate`: check a submission folder."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from storebench.cli.output import refuse_to_replace_records
from storebench.errors import InputError, unknown

if TYPE_CHECKING:
    from storebench.reports.submission.validation import Validation


def add_parser(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "validate",
        help="check a submission folder",
        description="Check a submission folder's layout, its system descriptions and each "
        "result's verdict. A violation is printed as FAIL. A departure from the rules that did "
        "not keep earlier submissions from being published is printed as WARN.",
        epilog="Exits 1 on a violation, but not on a warning.",
    )
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER", help="the folder that holds closed or open")
    add("--submitters", default="", metavar="A,B", help="check only these organizations")
    add(
        "--mlperf-version",
        metavar="V",
        help="the edition to demand, v3.0 or v2.0 (default: the results' own)",
    )
    add("--csv", type=Path, metavar="FILE", help="also write a CSV file with a row for each score")
    add(
        "--skip-output-file",
        action="store_true",
        help="accepted for mlpstorage's scripts; no file is written without --csv",
    )
    add(
        "--reference-checksum",
        metavar="MD5",
        help="accepted for mlpstorage's scripts; storebench checks no code",
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from storebench.reports.submission.validation import validate
    from storebench.results.spec import EDITIONS

    if not options.folder.is_dir():
        raise InputError(
            f"{options.folder} is not a folder. Name the one that holds closed or open."
        )
    edition = options.mlperf_version and options.mlperf_version.lower().removeprefix("v")
    if edition and edition not in EDITIONS:
        raise unknown("edition", options.mlperf_version, EDITIONS, "--mlperf-version")
    submitters = [name.strip() for name in options.submitters.split(",") if name.strip()]
    if options.reference_checksum:
        print("storebench: --reference-checksum is not used: no code is checked.", file=sys.stderr)
    try:
        validation = validate(options.folder, submitters, edition)
        print_validation(validation)
        if options.csv:
            refuse_to_replace_records(options.csv)
            _write_csv(validation, options.csv)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Check the path.") from error
    return int(bool(validation.violations))


def print_validation(validation: "Validation") -> None:
    from storebench.inputs.credentials import redact
    from storebench.reports.report import NOTICE
    from storebench.reports.text import printable
    from storebench.units import count_of

    for label, findings in (("WARN", validation.warnings), ("FAIL", validation.violations)):
        for finding in findings:
            print(f"{label} {finding.rule}: {printable(redact(finding.message))}")
    counts = [
        count_of(len(validation.listings), "result"),
        count_of(len(validation.violations), "violation"),
    ]
    if validation.warnings:
        counts.append(count_of(len(validation.warnings), "warning"))
    print(f"{', '.join(counts)}.\n{NOTICE}")


def _write_csv(validation: "Validation", path: Path) -> None:
    import csv

    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file)
        place = ("division", "organization", "system", "workload", "model")
        writer.writerow((*place, "verdict", "metric", "unit", "value"))
        for entry in validation.listings:
            result, spec = entry.result, entry.result.spec
            names = (entry.division, entry.organization, entry.system, spec.workload, spec.model)
            # A spreadsheet would run a name that starts like a formula.
            cells = [f"'{n}" if n.lstrip().startswith(("=", "+", "-", "@")) else n for n in names]
            for name, score in result.scores.items():
                if score.metric.headline or not score.metric.optional:
                    writer.writerow((*cells, result.verdict, name, score.metric.unit, score.value))
