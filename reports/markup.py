"""Plain text and tables as GitHub-flavoured Markdown."""

import re

from storebench.reports.tables import Table
from storebench.reports.text import printable

# Markup, mentions, and what makes a bare address a link. An underscore inside a word is inert.
_ACTIVE = re.compile(
    r"[\\`*\[\]<>&|~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= |$)",
    re.I,
)


def inert(text: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", printable(text).strip())


def markdown_table(table: Table) -> str:
    lines = [f"| {' | '.join(map(inert, row))} |" for row in (table.headings, *table.rows)]
    lines.insert(1, "|" + " --- |" * len(table.headings))
    return "\n".join(lines)
