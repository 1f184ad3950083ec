"""The warnings of `storebench size`."""

from collections.abc import Iterator

from manual.tables import table
from storebench.sizing.caveat_kinds import OTHERS, SERIOUS, CaveatKind


def page() -> Iterator[str]:
    yield "# Sizing warnings"
    yield (
        "`storebench size --results` prints these warnings before its figures, and its JSON gives "
        "the `kind` of each. [Sizing](../explanation/sizing.md) explains the figures."
    )
    yield "## Serious warnings"
    yield "A result without these warnings is preferred to a faster one. The worst comes first."
    yield _table(SERIOUS)
    yield "## Other warnings"
    yield "These do not affect which result is used."
    yield _table(OTHERS)


def _table(meanings: dict[CaveatKind, str]) -> str:
    return table(["Kind", "Meaning"], ([f"`{kind}`", text] for kind, text in meanings.items()))
