"""The report as GitHub-flavoured Markdown."""

from storebench.reports import tables
from storebench.reports.breakdown import breakdown, breakdown_table
from storebench.reports.figures import figure, headline
from storebench.reports.gate.compare import compare_pairs
from storebench.reports.gate.render import render_comparison
from storebench.reports.markup import inert, markdown_table
from storebench.reports.report import Report, Result
from storebench.reports.sweeps import advice, grids
from storebench.reports.sweeps.gather import Sweep, sweeps_of


def render_markdown(report: Report) -> str:
    results = tables.newest_first(report)
    blocks = ["# storebench report"]
    blocks += [block for sweep in reversed(sweeps_of(report)) for block in _sweep(sweep)]
    if pairs := compare_pairs(report.results):
        blocks.append(render_comparison(pairs, "md").rstrip())
    if len(results) > 1:
        blocks += _table("## Results", tables.overview(results))
        blocks += map(inert, tables.unlike_scales(report.results))
    for peers in tables.comparable(results):
        blocks += _table(f"## {inert(peers.title)}", tables.side_by_side(peers.shown))
        blocks += filter(None, [peers.text])
    for index, result in results:
        if not result.superseded:
            blocks += _result(index, result)
    blocks += _table("## Notes", tables.notes(report))
    return "\n\n".join([*blocks, *tables.footer(report, "".join(blocks))]) + "\n"


def _sweep(sweep: Sweep) -> list[str]:
    said = [
        *map(advice.conclusion, sweep.surfaces),
        *advice.warnings(sweep),
        *(f"Use {text}." for text in advice.options(sweep)),
    ]
    points = (block for table in grids.listings(sweep) for block in _table("### Points", table))
    return [
        f"## {inert(advice.title(sweep))}",
        *map(inert, (advice.setting(sweep), *said)),
        *points,
    ]


def _result(index: int, result: Result) -> list[str]:
    scores = ", ".join(f"{score.metric.label} {figure(score)}" for score in headline(result))
    return [
        f"## {index}. {inert(tables.title(result))}",
        f"**{result.verdict}**: {inert(scores or 'No score')}",
        *map(inert, (result.reason, *tables.remarks(result), f"On {tables.place(result)}")),
        *_table("### Checklist", tables.checklist(result)),
        *_table("### Figures", tables.figures(result)),
        *_table("### Latency", tables.latencies(result)),
        *_table("### Labels", tables.labels(result)),
        *_table("### Where the time went", breakdown_table(breakdown(result))),
        *(_table("### Search", tables.search(result.curve)) if result.curve else ()),
    ]


def _table(heading: str, table: tables.Table) -> list[str]:
    return [heading, markdown_table(table)] if table.rows else []
