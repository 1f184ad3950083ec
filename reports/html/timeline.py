"""When each job of `ranks.together` ran, and in which mode."""

from collections import defaultdict

from storebench.reports.html.activity import TIME
from storebench.reports.html.charts import Span, spans
from storebench.reports.html.page import Section
from storebench.reports.report import Result
from storebench.results.modes import TAIL, busy_intervals
from storebench.results.run import JobWindow

FINEST_SHARE = 1 / 400
"""Gaps under this share of the chart's width are closed, to keep a long run's page small."""
KEY = (
    "The stages of each mode: {}. Tail: a repeat that outlasted the others, and is not scored. "
    "Gaps are untimed work, such as evicting caches."
)


def timeline(result: Result) -> Section:
    windows = [window for window in result.attempt.windows() if window.stage]
    if not (busy := busy_intervals(windows)):
        return Section("Timeline")
    began = result.attempt.lead.started_at
    origin_s = min(busy[0][0], began.timestamp()) if began else busy[0][0]
    gap_s = (busy[-1][1] - origin_s) * FINEST_SHARE
    groups: defaultdict[tuple[str, str], list[JobWindow]] = defaultdict(list)
    for window in windows:
        groups[window.mode, window.stage].append(window)
    items = [
        Span(stage, start_s - origin_s, end_s - origin_s, mode)
        for (mode, stage), group in groups.items()
        for start_s, end_s in busy_intervals(group, gap_s)
    ]
    modes = dict.fromkeys(mode for mode, _ in groups if mode != TAIL)
    key = "; ".join(f"{mode} has {', '.join(s for m, s in groups if m == mode)}" for mode in modes)
    return Section("Timeline", [KEY.format(key)], [spans("Stages over time", items, TIME)])
