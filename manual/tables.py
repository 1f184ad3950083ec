"""Markdown tables, and the names in their cells."""

from collections.abc import Iterable, Sequence

from storebench.results.metrics import Metric


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def metric_name(name: str, metric: Metric) -> str:
    return f"**`{name}`**" if metric.headline else f"`{name}`"


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")
