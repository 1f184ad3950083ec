"""`storebench doctor`: check the launcher, the hosts and the storage before a run."""

import argparse
import os
from typing import Any

from storebench.cli.timeout import add_timeout, timeout_of
from storebench.errors import InputError
from storebench.inputs.credentials import redact, refuse_credentials

_OPTIONS = {
    "storage": ("WHERE", "the folder or bucket's URL to check (default: ./storebench-data)"),
    "hosts": (
        "LIST",
        "where ranks run: HOST or HOST:SLOTS, separated by commas, or a host file "
        "(default: the batch job's hosts, or this host)",
    ),
    "launcher": (
        "NAME",
        "what starts the ranks: embedded, hydra, openmpi, srun, pals, or your own command "
        "(default: embedded)",
    ),
    "ranks": (
        "N",
        "how many ranks to start (default: the hosts' slots, or one on each host and at least 2)",
    ),
}


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "doctor",
        help="check that the storage and the hosts are ready for a run",
        description="Start a small job, and check the launcher, the hosts and the storage with it. "
        "Each warning and failure says what to do. The command exits with 1 if a check fails. It "
        "reads the same environment variables as a run, such as STOREBENCH_STORAGE.",
    )
    for name, (metavar, text) in _OPTIONS.items():
        default = os.environ.get(f"STOREBENCH_{name.upper()}") or None
        parser.add_argument(f"--{name}", metavar=metavar, default=default, help=text)
    add_timeout(parser, "a host or the storage")
    parser.add_argument(
        "--direct", action="store_true", help="fail, and not just warn, if direct I/O does not work"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from storebench.cli.location import location_of
    from storebench.inputs.typed import parse_bool, parse_int, positive_option
    from storebench.ranks.allocation import allocated_hosts
    from storebench.ranks.hosts import check_slots, parse_hosts
    from storebench.ranks.launchers import Placement, parse_launcher
    from storebench.workloads.doctor.checkup import check_up

    for name in _OPTIONS:
        if (text := getattr(arguments, name)) is not None:
            refuse_credentials(text, f"--{name}")
            if not text.strip():
                raise InputError(f"--{name} is empty. Give it a value, or leave it out.")
    ranks = None
    if arguments.ranks:
        wanted = f"a whole number from 1 to {1 << 20}"
        ranks = positive_option(arguments.ranks, "--ranks", parse_int, 1 << 20, wanted)
    if arguments.hosts:
        hosts = parse_hosts(arguments.hosts.strip(), "--hosts", os.getcwd())
        check_slots(hosts, ranks, "--hosts")
    else:
        hosts = allocated_hosts(os.environ)
    placement = Placement(hosts)
    if arguments.launcher:
        placement = Placement(hosts, *parse_launcher(arguments.launcher, "--launcher"))
    try:
        direct = arguments.direct or parse_bool(os.environ.get("STOREBENCH_DIRECT") or "false")
    except ValueError:
        raise InputError("STOREBENCH_DIRECT must be true or false.") from None
    checks = check_up(
        location_of(arguments.storage or "storebench-data"),
        placement,
        # A launcher of another MPI starts jobs of one rank, which a single rank would not show.
        ranks or placement.slots or max(len(hosts), 2),
        direct=direct,
        timeout_s=timeout_of(arguments),
    )
    for check in checks:
        lead = f"{check.status:<5} {check.name:<15} "
        print(lead + redact(check.message).replace("\n", "\n" + " " * len(lead)))
    return int(any(check.status == "FAIL" for check in checks))
