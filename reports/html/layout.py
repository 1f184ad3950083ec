"""What goes on a report's page, and in which order."""

from collections.abc import Callable, Sequence

from storebench.reports import tables
from storebench.reports.figures import figure, headline
from storebench.reports.gate.compare import compare_pairs
from storebench.reports.gate.render import case_blocks, verdict
from storebench.reports.html import sections
from storebench.reports.html.activity import host_activity
from storebench.reports.html.page import Card, Section, Tile, render_page
from storebench.reports.html.sweep_card import sweep_card
from storebench.reports.html.timeline import timeline
from storebench.reports.html.trend import trends
from storebench.reports.report import Report, Result
from storebench.reports.sweeps import advice
from storebench.reports.sweeps.gather import sweeps_of

DETAILED = 10
"""Older results get one row each, which keeps the page small."""
SECTIONS: list[Callable[[Result], Section]] = [
    sections.throughput,
    sections.search,
    timeline,
    sections.time_spent,
    sections.latency,
    sections.spread,
    sections.checklist,
    host_activity,
    sections.settings,
    sections.surroundings,
]


def report_page(report: Report) -> str:
    results = tables.newest_first(report)
    detailed = [entry for entry in results if not entry[1].superseded][:DETAILED]
    sweeps = sweeps_of(report)[::-1]
    cards = list(map(sweep_card, sweeps[:DETAILED]))
    if older := [f"{advice.title(sweep)} ({sweep.point.id})" for sweep in sweeps[DETAILED:]]:
        subtitle = "They are not drawn. The other formats of storebench report have their curves."
        cards.append(Card(title="Older sweeps", text=older, subtitle=subtitle))
    if pairs := compare_pairs(report.results):
        compared = [Section(case, said, tables=[table]) for case, table, said in case_blocks(pairs)]
        cards.append(
            Card(title="Paired runs", subtitle=verdict(pairs), text=pairs.notes, sections=compared)
        )
    cards += [_overview(results, len(detailed))] if len(results) > 1 else []
    cards += [_result(result, f"#{index} " * (len(results) > 1)) for index, result in detailed]
    if report.notes:
        cards.append(Card(title="Notes", sections=[Section("", tables=[tables.notes(report)])]))
    return render_page("storebench report", cards, tables.footer(report, repr(cards)))


def _overview(results: Sequence[tables.Numbered], detailed: int) -> Card:
    older = (f"{len(results) - DETAILED} older", tables.overview(results[DETAILED:]))
    listing = Section("Each result", tables=[tables.overview(results[:DETAILED])], folded=[older])
    limit = (
        f"Full detail follows for the newest {detailed} not replaced by a later attempt. "
        "For an older one, give its run folders to storebench report."
    )
    return Card(
        title=f"{len(results)} results",
        subtitle=limit if detailed < len(results) else "",
        text=tables.unlike_scales(result for _, result in results),
        sections=[*map(_compared, tables.comparable(results)), *trends(results), listing],
    )


def _compared(peers: tables.Peers) -> Section:
    group = peers.shown
    metrics = {n: s.metric for _, r in group for n, s in r.scores.items() if s.metric.headline}
    charts = []
    for name, metric in metrics.items():
        known = {i: value for i, r in group if (value := r.metrics.get(name)) is not None}
        if len(known) > 1:
            values = [(_bar_name(i, r, group), known[i]) for i, r in group if i in known]
            lacking = ", ".join(f"#{index}" for index, _ in group if index not in known)
            label = "Result" + f" (no figure for {lacking})" * bool(lacking)
            charts.append(sections.metric_bars(metric, values, label))
    brief, whole = tables.side_by_side(group, metrics), tables.side_by_side(group)
    return Section(
        peers.title, [peers.text] * bool(peers.text), charts, [brief], [("All figures", whole)]
    )


def _bar_name(index: int, result: Result, group: Sequence[tables.Numbered]) -> str:
    """By the model if that is what differs, as it does between the traces of a replay."""
    is_by_model = len({other.spec.model for _, other in group}) > 1
    return f"#{index} {result.spec.model if is_by_model else result.spec.system}"


def _result(result: Result, prefix: str) -> Card:
    tiles = [Tile(s.metric.label, *figure(s).split(" ", 1)) for s in headline(result)]
    return Card(
        title=prefix + tables.title(result),
        subtitle=tables.place(result),
        verdict=result.verdict,
        tiles=tiles,
        text=[result.reason, *tables.remarks(result), *([] if tiles else ["No score."])],
        sections=[section(result) for section in SECTIONS],
    )
