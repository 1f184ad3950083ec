"""The reasons for which a replay skips or emulates a call."""

from collections.abc import Iterator

from manual.source import member_docstring
from manual.tables import table
from storebench.workloads.replay.reasons import Reason


def page() -> Iterator[str]:
    yield "# Calls that a replay changes"
    yield (
        "A [replay](../suites/replay.md) cannot repeat every call exactly on every storage. It "
        "counts the calls that it skips or emulates under these metrics, each of which appears "
        "only in a result that has such calls."
    )
    yield table(
        ["Metric", "Cause"], ([f"`{each}`", member_docstring(Reason, each.name)] for each in Reason)
    )
