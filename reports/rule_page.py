"""Rewrite the rule tables of the manual: `python -m storebench.reports.rule_page docs/rules.md`."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from storebench.results.spec import EDITIONS
from storebench.rules import evidence
from storebench.rules.rule import Rule
from storebench.workloads.registry import built_in, built_in_names

_TABLE = re.compile(r"(<!-- rules: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def with_current_tables(page: str) -> str:
    """Fill each `<!-- rules: WORKLOAD -->` to `<!-- end -->` span."""
    rules = {name: built_in(name).rules for name in built_in_names()}
    tables = {name: [r for r in own if not r.is_evidence] for name, own in rules.items()}
    tables["evidence"] = [
        *evidence.RULES,
        *(r for own in rules.values() for r in own if r.is_evidence),
    ]
    return _TABLE.sub(lambda span: span[1] + _table(tables[span[2]]) + span[3], page)


def _table(rules: Sequence[Rule]) -> str:
    editions = EDITIONS if any(rule.sections for rule in rules) else ()
    why = ["Why"] if not editions and any(rule.reason for rule in rules) else []
    rows = [["Rule", "What it asks", *why, *editions], ["---"] * (2 + len(why) + len(editions))]
    for rule in rules:
        sections = [rule.sections.get(e, "-") if rule.sections else "own" for e in editions]
        marks = " P" * rule.before_io + " E" * rule.essential
        rows.append([f"`{rule.id}`{marks}", rule.summary, *[rule.reason] * len(why), *sections])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        path.write_text(with_current_tables(path.read_text(encoding="utf-8")), encoding="utf-8")
