"""The checks of `storebench doctor`."""

from collections.abc import Iterator

from manual.tables import table
from storebench.workloads.doctor.checkup import CHECKS


def page() -> Iterator[str]:
    yield "# Doctor's checks"
    yield (
        "`storebench doctor` prints one line for each of these checks. A line starts with `ok`, "
        "`warn`, `FAIL`, or `n/a` for a check that does not apply. Only `FAIL` makes the command "
        "exit with 1. The probe files are removed afterwards."
    )
    yield table(["Check", "What it does"], ([f"`{name}`", text] for name, text in CHECKS.items()))
