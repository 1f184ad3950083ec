"""Numbers as every form of the report shows them."""

from collections.abc import Iterable

from storebench.inputs.utf8 import readable_json
from storebench.reports.report import Result
from storebench.results.run import Score
from storebench.results.scoring.attempt import MEASURED
from storebench.units import fitting_unit, format_size, plain


def number(value: float | None) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return str(value)
    return f"{value:.2f}" if abs(value) >= 0.1 else plain(value, 3)


def figure(score: Score | None) -> str:
    """A percentile comes with its count."""
    return bare_figure(score) + (counted(score.count) if score else "")


def counted(count: int | None) -> str:
    return f" (n={count})" if count else ""


def total_count(scores: Iterable[Score]) -> int | None:
    """Behind a mean of percentiles."""
    return sum(score.count or 0 for score in scores) or None


def bare_figure(score: Score | None) -> str:
    if score is None or score.value is None:
        return "-"
    is_count = not (score.metric.unit or score.metric.better) and score.value % 1 == 0
    return quantity(int(score.value) if is_count else score.value, score.metric.unit)


def quantity(value: float, unit: str) -> str:
    if unit == "bytes":
        return format_size(value)
    if not unit and 0.1 <= value < 1:
        return f"{value:.3f}"  # A share, whose third digit may decide a rule.
    factor, unit = fitting_unit(value, unit)
    return f"{number(value if factor == 1 else value * factor)} {unit}".strip()


def headline(result: Result) -> list[Score]:
    return [s for s in result.scores.values() if s.metric.headline and s.value is not None]


def stamps(result: Result) -> str:
    roles = {
        path: f" ({role})" for path, role in result.attempt.run_roles.items() if role != MEASURED
    }
    return ", ".join(run.stamp + roles.get(run.path, "") for run in result.runs)


def setting(value: object) -> str:
    """A parameter's value, as it would be typed."""
    if isinstance(value, float):
        return plain(value, 15)
    return value if isinstance(value, str) else readable_json(value, indent=0)


def overrides(result: Result) -> str:
    return ", ".join(f"{key}={setting(value)}" for key, value in result.settings.overrides.items())
