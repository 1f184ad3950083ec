"""Says which links and folders of a user's dataset gave no files."""

import os
from collections.abc import Sequence

from storebench.inputs.tree import PassedOver, gravest_first
from storebench.inputs.utf8 import escaped
from storebench.results.scoring.attempt import Attempt
from storebench.rules.rule import Finding, rule, warned

_COUNT, _EXAMPLES = "passed_over", "passed_over_examples"
_MOST_EXAMPLES = 5


def facts_of(passed_over: Sequence[PassedOver], folder: str) -> dict[str, object]:
    """What a phase records."""
    first = gravest_first(passed_over)[:_MOST_EXAMPLES]
    examples = "; ".join(f"{os.path.relpath(each.path, folder)} {each.cause}" for each in first)
    return {_COUNT: len(passed_over), _EXAMPLES: escaped(examples)}


@rule("passed-over")
def passed_over(attempt: Attempt) -> Finding | None:
    """Warns if links or folders in your own dataset were skipped, and so gave no files."""
    phases = (part.phase for part in reversed(attempt.parts))
    if not (facts := next((phase.facts for phase in phases if _COUNT in phase.facts), None)):
        return None
    return warned(
        f"{facts[_COUNT]} of the dataset's links and folders gave no files: {facts.get(_EXAMPLES)}"
    )
