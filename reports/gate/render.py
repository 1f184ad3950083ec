"""A comparison for a terminal, a CI job's summary or a program."""

from collections.abc import Iterator

from msgspec import Struct
from tabulate import tabulate

from storebench.inputs.utf8 import readable_json
from storebench.reports.figures import number
from storebench.reports.gate.checks import PASSING, Check, Comparison, Difference
from storebench.reports.markup import inert, markdown_table
from storebench.reports.surroundings import or_not_set
from storebench.reports.tables import Table
from storebench.reports.text import printable, wrapped
from storebench.units import count_of, fitting_unit

SCHEMA = "storebench-comparison/1"
HEADINGS = ("Metric", "Old", "New", "Change", "Interval", "Outcome")
PAIR_HEADINGS = ("Metric", "Old", "New", "Ratio", "Interval", "Outcome")


class ComparisonDocument(Struct, frozen=True, kw_only=True):
    """What the gate found when it compared new runs with old ones, or with fixed limits."""

    schema: str = SCHEMA
    failed: bool
    """Whether any check failed."""
    checks: tuple[Check, ...]
    """A check for each metric of each case, and one for each thing that could not be compared."""
    differences: tuple[Difference, ...] = ()
    """The settings and labels in which the two sides differ."""
    notes: tuple[str, ...] = ()
    """Remarks on the whole comparison. They name each run that could not be read, and say when
    other work left the client short of CPU."""


def render_comparison(comparison: Comparison, form: str) -> str:
    forms = {"table": _table, "md": _markdown, "json": _json}
    return forms[form](comparison) + "\n"


def case_blocks(comparison: Comparison) -> Iterator[tuple[str, Table, list[str]]]:
    """Each case's title, its checks, and what there is to say of them."""
    for case, checks in _by_case(comparison).items():
        headings = PAIR_HEADINGS if any(check.pairs for check in checks) else HEADINGS
        rows = [_row(check, headings is PAIR_HEADINGS) for check in checks]
        apart = [each for each in comparison.differences if each.case == case]
        yield (
            case,
            Table(headings, rows),
            [*_sides(checks), *_counts(checks), *_notes(checks), *map(_differing, apart)],
        )


def verdict(comparison: Comparison) -> str:
    if not comparison.is_gate:
        return "Pairs are compared at the default tolerance. Only --sb-gate fails a regression."
    failed, total = sum(check.failed for check in comparison.checks), len(comparison.checks)
    return f"The gate {'failed' if failed else 'passed'}: {failed} of {total} checks failed."


def _table(comparison: Comparison) -> str:
    blocks = []
    for case, checks, said in case_blocks(comparison):
        rows = [list(map(printable, row)) for row in checks.rows]
        table = tabulate(rows, checks.headings, "plain", disable_numparse=True)
        notes = [line for note in said for line in wrapped(note, "  - ")]
        blocks.append("\n".join([*wrapped(case), table, *notes]))
    closing = [line for note in comparison.notes for line in wrapped(note)]
    return "\n\n".join([*blocks, "\n".join([*closing, verdict(comparison)])])


def _markdown(comparison: Comparison) -> str:
    title = "## storebench gate" if comparison.is_gate else "## storebench pairs"
    blocks = [title, f"**{verdict(comparison)}**", *map(inert, comparison.notes)]
    for case, checks, said in case_blocks(comparison):
        notes = "\n".join(f"- {inert(note)}" for note in said)
        blocks += [case and f"### {inert(case)}", markdown_table(checks), notes]
    return "\n\n".join(filter(None, blocks))


def _json(comparison: Comparison) -> str:
    document = ComparisonDocument(
        failed=comparison.failed,
        checks=comparison.checks,
        differences=comparison.differences,
        notes=comparison.notes,
    )
    return readable_json(document, indent=2)


def _by_case(comparison: Comparison) -> dict[str, list[Check]]:
    cases: dict[str, list[Check]] = {}
    for check in comparison.checks:
        cases.setdefault(check.case, []).append(check)
    return cases


def _row(check: Check, as_ratio: bool) -> tuple[str, ...]:
    change = ["-", "-"]
    if check.ratio_interval and as_ratio:
        change = [f"{check.ratio:.2f}", "{:.2f} to {:.2f}".format(*check.ratio_interval)]
    elif check.interval:
        change = [f"{check.change:+.1%}", "{:+.0%} to {:+.0%}".format(*check.interval)]
    outcome = f"FAIL {check.outcome}" if check.failed else check.outcome
    return (check.metric or check.phase or "-", *_figures(check), *change, outcome)


def _figures(check: Check) -> list[str]:
    """Old and new in one unit, which is named if it is not the one in the metric's name."""
    values = [value and round(value, 8) for value in (check.baseline, check.value)]
    factor, unit = fitting_unit(max(abs(value or 0) for value in values), check.unit or "")
    return [
        number(v) if v is None or factor == 1 else f"{number(v * factor)} {unit}" for v in values
    ]


def _sides(checks: list[Check]) -> list[str]:
    most = max(checks, key=lambda check: check.pairs)
    said = f"Old is {most.baseline_storage}, and New is {most.storage}"
    return [f"{said}, in {count_of(most.pairs, 'pair')} of runs."] if most.storage else []


def _counts(checks: list[Check]) -> list[str]:
    """How many timings are behind each percentile. The table has no room for these counts."""
    said: dict[str | None, str] = {}
    for check in (check for check in checks if check.count):
        old = f" (Old: n={check.baseline_count})" * bool(check.baseline_count)
        said.setdefault(check.metric, f"{check.metric} has n={check.count}{old}")
    return [f"{'; '.join(said.values())}."] if said else []


def _notes(checks: list[Check]) -> list[str]:
    return list(dict.fromkeys(c.message for c in checks if c.cause or c.outcome not in PASSING))


def _differing(apart: Difference) -> str:
    return f"Differs: {apart.key} is {or_not_set(apart.value)}, was {or_not_set(apart.baseline)}."
