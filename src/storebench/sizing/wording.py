"""Figures as the answer's sentences show them: never with an exponent."""

from storebench.reports.figures import quantity
from storebench.units import plain


def amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else plain(value, 3)


def several(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rate(gib_per_s: float) -> str:
    return quantity(gib_per_s, "GiB/s")


def percent(share: float) -> str:
    """Above 99.9% it gets more decimals, so that it does not read as 100%."""
    decimals = 4 if 0.999 < share < 1 else 2
    return f"{plain(round(100 * share, decimals), 12)}%"


def duration(seconds: float) -> str:
    for unit, unit_s in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * unit_s:
            return f"{amount(seconds / unit_s)} {unit}"
    return f"{plain(seconds, 3)} s" if seconds >= 0.1 else quantity(seconds, "s")
