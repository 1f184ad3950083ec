"""The report as a terminal shows it."""

from itertools import zip_longest

from tabulate import tabulate

from storebench.reports import tables
from storebench.reports.breakdown import breakdown
from storebench.reports.figures import figure, overrides, stamps
from storebench.reports.gate.compare import compare_pairs
from storebench.reports.gate.render import render_comparison
from storebench.reports.report import NOTICE, Report, Result
from storebench.reports.sweeps.gather import sweeps_of
from storebench.reports.sweeps.terminal import sweep_lines
from storebench.reports.text import WIDTH, case_title, finding_lines, packed, printable, wrapped


def render_table(report: Report, with_pairs: bool = True) -> str:
    blocks = [_result_lines(result) for result in report.results if not result.superseded]
    blocks += map(sweep_lines, sweeps_of(report))
    if with_pairs and (pairs := compare_pairs(report.results)):
        blocks.append(render_comparison(pairs, "table").splitlines())
    blocks += map(wrapped, tables.unlike_scales(report.results))
    replaced = [result for result in report.results if result.superseded]
    if replaced:
        lines = [line for result in replaced for line in wrapped(_in_brief(result), "  - ")]
        blocks.append(["Replaced by later attempts", *lines])
    if report.notes:
        lines = [
            x for note in report.notes for x in wrapped(f"{note.path}: {note.message}", "  - ")
        ]
        blocks.append(["Notes", *lines])
    blocks.append(wrapped(NOTICE if report.results else "There are no results."))
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _result_lines(result: Result) -> list[str]:
    spec = result.spec
    headline = [s for s in result.scores.values() if s.metric.headline and s.value is not None]
    scores = [f"{score.metric.label} {figure(score)}" for score in headline]
    remarks = tables.remarks(result)
    place = ", ".join(filter(None, [spec.system, spec.storage, "direct I/O" * result.is_direct]))
    lead = f"{result.verdict}   "
    return [
        *wrapped(tables.title(result)),
        "-" * WIDTH,
        *packed(scores or ["No score"], lead),
        *(line for text in (*remarks, result.reason) for line in wrapped(text, " " * len(lead))),
        "",
        *wrapped(place, "  On    "),
        *wrapped(overrides(result), "  With  "),
        *packed([f"{key}={value}" for key, value in result.labels.items()], "  Label "),
        *wrapped(stamps(result), "  Runs  "),
        *(line for spent in breakdown(result) for line in wrapped(spent.sentence(), "  Time  ")),
        *_score_lines(result),
        *_latency_lines(result),
        *curve_lines(result),
        *finding_lines("Evidence", result.evidence),
        *finding_lines(f"Rules, edition {spec.edition}", result.checklist),
    ]


def _score_lines(result: Result) -> list[str]:
    cells = [
        (printable(score.metric.label), figure(score))
        for score in tables.other_scores(result)
        if not score.metric.headline
    ]
    if not cells:
        return []
    half = -(-len(cells) // 2)
    side_by_side = zip_longest(cells[:half], cells[half:], fillvalue=("", ""))
    for rows in ([(*left, "", *right) for left, right in side_by_side], cells):
        lines = tabulate(rows, tablefmt="plain", disable_numparse=True).splitlines()
        if max(map(len, lines)) <= WIDTH - 2:
            break
    return ["", *(f"  {line}" for line in lines)]


def _latency_lines(result: Result) -> list[str]:
    table = tables.latencies(result)
    if not table.rows:
        return []
    rows, aligned = [list(map(printable, row)) for row in table.rows], ("left", *["right"] * 4)
    text = tabulate(rows, table.headings, "plain", disable_numparse=True, colalign=aligned)
    return ["", *(f"  {line}" for line in text.splitlines())]


def curve_lines(result: Result) -> list[str]:
    if result.curve is None:
        return []
    return ["", "Search", *tables.table_lines(tables.search(result.curve))]


def _in_brief(result: Result) -> str:
    what = result.reason if result.attempt.failures else "left unfinished"
    return f"{case_title(result.spec)} ({stamps(result)}): {what}"
