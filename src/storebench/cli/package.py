"""`storebench package`: build a submission folder."""

import argparse
import shlex
from pathlib import Path


def add_parser(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "package",
        help="build a submission folder",
        description="Copy the newest result of each model into the layout of a submission, and "
        "validate the copy. Each result that is left out is named, with the reason.",
        epilog="Exits 1 if the folder was built but has violations (not with --practice).",
    )
    add = parser.add_argument
    add("results", type=Path, metavar="RESULTS", help="the results folder of one system")
    add(
        "--system",
        type=Path,
        required=True,
        metavar="FILE",
        help="the system description, which `storebench system` drafts",
    )
    add(
        "--organization",
        required=True,
        metavar="NAME",
        help="the name of the submitting organization",
    )
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="FOLDER",
        help="the folder to build, which must be new or empty",
    )
    add(
        "--pdf",
        type=Path,
        metavar="FILE",
        help="a PDF that describes the system (default: a plain cover page, "
        "which can show only Western European letters)",
    )
    add(
        "--practice",
        action="store_true",
        help="accept an unfinished description, and put results that fit no division, "
        "such as trials, under practice/",
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from storebench.cli.validate import print_validation
    from storebench.inputs.credentials import redact
    from storebench.reports.submission.package import Order, build_package
    from storebench.reports.submission.validation import validate
    from storebench.reports.text import printable

    order = Order(
        results=options.results,
        system=options.system,
        organization=options.organization,
        target=options.output,
        pdf=options.pdf,
        practice=options.practice,
    )
    for remark in build_package(order):
        print(printable(redact(remark)))
    print(f"Built {order.target}.\n")
    validation = validate(order.target, practice=order.practice)
    print_validation(validation)
    if order.practice:
        command = shlex.join(["storebench", "validate", str(order.target)])
        print(f"To see what a real submission would still need: {printable(command)}")
    return int(bool(validation.violations) and not order.practice)
