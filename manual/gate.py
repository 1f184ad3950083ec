"""The gate's outcomes and causes, whose meanings are the comments above their names."""

import inspect
from collections.abc import Iterator
from typing import get_args

from manual.source import comments_above
from manual.tables import listed, table
from storebench.reports import breakdown, surroundings
from storebench.reports.gate import checks


def page() -> Iterator[str]:
    meanings = comments_above(inspect.getsource(checks), r'"([a-z-]+)",$')
    yield "# Outcomes, causes and surroundings"
    yield "This page lists the terms in the output of [the regression gate](../guides/gate.md)."
    yield "## Outcomes"
    yield "Each check has one outcome. An outcome that you allow no longer fails the gate."
    fails = dict.fromkeys(checks.PASSING, "no") | {"inconclusive": "sometimes"}
    yield table(
        ["Outcome", "Meaning", "Fails"],
        ([f"`{name}`", meanings.get(name, ""), fails.get(name, "yes")] for name in checks.OUTCOMES),
    )
    yield "## Causes"
    yield (
        "Each regression has one of these causes, and so does a gain in paired runs. "
        "[The gate's method](../explanation/gate-method.md) says how it is chosen."
    )
    yield table(
        ["Cause", "Meaning"],
        ([f"`{kind}`", meanings.get(kind, "")] for kind in get_args(checks.CauseKind)),
    )
    yield "## Parts of the time"
    yield (
        "A cause, a report's `Time` line and the JSON's `breakdown` divide the slowest rank's time "
        "into these parts. Waits at barriers are left out."
    )
    yield _by_names("Part", breakdown.PARTS)
    yield "## Recorded surroundings"
    yield (
        "The first rank of each host records these settings before the timed work, as far as the "
        "host shows them. A key has several values, as in `ext4 and nfs4`, where mounts, disks or "
        "links differ. A mount that does not answer within 2 seconds is left out, with the "
        "network. The NFS and Lustre readers were tested on files in the kernel's formats, not on "
        "real mounts."
    )
    yield _by_names("Keys", surroundings.SETTINGS)


def _by_names(heading: str, meanings: dict[str, str]) -> str:
    rows = [[listed(key.split()), text] for key, text in meanings.items()]
    return table([heading, "Meaning"], rows)
