"""`storebench clean`: remove the data that storebench made, and nothing else."""

import argparse
import os
import sys
from typing import Any

from storebench.cli.timeout import add_timeout, timeout_of


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "clean",
        help="remove the data that storebench wrote to a storage folder",
        description="Remove the data that storebench wrote to a storage. Your own files and all "
        "results are kept, except in the folder .storebench-work, which is emptied whole.",
    )
    parser.add_argument(
        "storage",
        nargs="?",
        default=os.environ.get("STOREBENCH_STORAGE") or "storebench-data",
        help="the folder or URL that the runs used "
        "(default: $STOREBENCH_STORAGE, or storebench-data)",
    )
    parser.add_argument("--dry-run", action="store_true", help="only say what would be removed")
    parser.add_argument(
        "--follow-links",
        action="store_true",
        help="also remove storebench's data where a symbolic link leads to it",
    )
    add_timeout(parser, "the storage")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from storebench.cli.location import location_of
    from storebench.errors import StorageError
    from storebench.inputs.credentials import redact
    from storebench.storage.cleaning import Cleared, Linked, clean
    from storebench.storage.deputy.process import Deputy
    from storebench.units import count_of, format_size
    from storebench.workloads.recognition import is_own_file

    location, timeout_s = location_of(arguments.storage), timeout_of(arguments)
    remove, keep = ("Would remove", "Would keep") if arguments.dry_run else ("Removed", "Kept")
    found: Cleared | Linked | StorageError | None = None
    exit_code = 0
    with Deputy(timeout_s, "--timeout=") as deputy:
        how = {"dry_run": arguments.dry_run, "follows_links": arguments.follow_links}
        for found in clean(deputy, location, is_own_file, **how):
            if isinstance(found, StorageError):
                print(f"storebench: {redact(str(found))}", file=sys.stderr)
                exit_code = 2
            elif isinstance(found, Linked):
                print(
                    f"Did not follow the link {found.link}. "
                    "--follow-links removes storebench's data behind it."
                )
            elif (held := found.holdings) is None:
                print(f"{remove} an empty claim file, and no data: {found.location}")
            else:
                size = format_size(held.size_bytes)
                print(f"{remove} {count_of(held.files, 'file')}, {size}: {found.location}")
                if held.strangers:
                    print(
                        f"{keep} {count_of(len(held.strangers), 'file')} that storebench does not "
                        f"recognise as its own, such as {found.location}/{min(held.strangers)}"
                    )
                if found.sweep_fault:
                    print(
                        f"Unfinished uploads of a killed run may be left in {found.location}, "
                        f"because they cannot be listed or aborted: {found.sweep_fault}. "
                        "Ask the bucket's owner to abort them, or to set a lifecycle rule for them."
                    )
    if found is None:
        print(f"Nothing in {location} was made by storebench.")
    return exit_code
