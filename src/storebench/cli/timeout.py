"""The `--timeout` of the commands that touch the storage without pytest."""

import argparse
import os

DEFAULT_S = 60.0


def add_timeout(parser: argparse.ArgumentParser, awaited: str) -> None:
    default = f"$STOREBENCH_TIMEOUT, or {DEFAULT_S:g}"
    parser.add_argument(
        "--timeout", metavar="SECONDS", help=f"how long to wait for {awaited} (default: {default})"
    )


def timeout_of(arguments: argparse.Namespace | None = None) -> float:
    from storebench.inputs.typed import parse_float, positive_option

    origin, text = "--timeout", arguments.timeout if arguments else None
    if text is None:
        origin, text = "STOREBENCH_TIMEOUT", os.environ.get("STOREBENCH_TIMEOUT") or str(DEFAULT_S)
    wanted = "a number of seconds above 0, such as 60"
    return positive_option(text, origin, parse_float, 1e7, wanted)
