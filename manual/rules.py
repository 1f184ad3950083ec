"""The rules. What a rule asks is its function's docstring."""

from collections.abc import Iterator, Sequence

from manual.suites import heading, suites
from manual.tables import table
from storebench.results.spec import EDITIONS
from storebench.rules import evidence
from storebench.rules.rule import Rule


def page() -> Iterator[str]:
    yield "# Rules"
    yield (
        "storebench checks these rules at the end of each run, and the findings decide the "
        "[verdict](../explanation/verdicts.md). A rule marked *planned* needs no I/O, so "
        "`--sb-plan` shows its finding and `--sb-division` refuses a run that would break it. "
        "A result is at best OPEN if it lacks the evidence for a rule marked *essential*."
    )
    yield (
        "The columns 3.0 and 2.0 give the rule's section in that edition of the published MLPerf "
        'Storage rules. "Own" marks a rule that storebench adds, and a dash one that the edition '
        "does not have."
    )
    yield "## Evidence"
    yield "These rules say how far the figures can be trusted. They apply to every suite."
    yield _table(evidence.RULES)
    for suite in suites():
        yield heading(suite)
        yield _table(suite.rules)


def _table(rules: Sequence[Rule]) -> str:
    editions = EDITIONS if any(rule.sections for rule in rules) else ()
    rows = []
    for rule in rules:
        sections = [rule.sections.get(e, "-") if rule.sections else "own" for e in editions]
        marks = ["*planned*"] * rule.before_io + ["*essential*"] * rule.essential
        rows.append([f"`{rule.id}` {', '.join(marks)}", f"{rule.summary} {rule.reason}", *sections])
    return table(["Rule", "What it asks", *editions], rows)
