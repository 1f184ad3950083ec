"""`storebench system`: draft a system description."""

import argparse
from pathlib import Path

from storebench.errors import InputError


def add_parser(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser(
        "system",
        help="draft the system description for a submission",
        description="Draft the YAML file that describes your system in a submission. Values that "
        "storebench cannot know read FILL IN. No environment variable is copied.",
    )
    parser.add_argument(
        "results",
        nargs="?",
        type=Path,
        metavar="RESULTS",
        help="describe the hosts of these results (default: this host)",
    )
    parser.add_argument(
        "--edition",
        choices=("3.0", "2.0"),
        help="the edition whose form to use (default: that of the newest training or "
        "checkpointing run, or 3.0)",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="the file to write, which must be new (default: print the draft)",
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from storebench.ranks.host import describe_host
    from storebench.reports.submission.draft import draft
    from storebench.reports.submission.validation import is_published
    from storebench.results.official.unrated import MLPSTORAGE
    from storebench.results.reader import read_results
    from storebench.rules.submission.schema import CAPABILITY_KEYS, REMAP_KEY

    runs = read_results([options.results]).runs if options.results else ()
    # Of the hosts of mlpstorage's own workloads, only the number is read.
    hosts = [host for run in runs if run.spec.origin != MLPSTORAGE for host in run.hosts]
    if options.results and not hosts:
        raise InputError(
            f"No run in {options.results} records a host. Leave it out to describe this host."
        )
    declared = {
        key.removeprefix("system."): int(value) if key == REMAP_KEY and value % 1 == 0 else value
        for run in runs
        for key in (*CAPABILITY_KEYS, REMAP_KEY)
        if (value := run.spec.parameters.get(key)) is not None
    }
    name = runs[-1].spec.system if runs else ""
    published = (run.spec.edition for run in reversed(runs) if is_published(run.spec))
    edition = options.edition or next(published, "3.0")
    text = draft(edition, hosts or [describe_host(())], name, declared)
    if options.output is None:
        print(text, end="")
        return 0
    try:
        with options.output.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(
            f"Cannot write {options.output}: {error.strerror}. Name a new file with -o."
        ) from error
    print(f"Wrote {options.output}. Replace each FILL IN.")
    return 0
