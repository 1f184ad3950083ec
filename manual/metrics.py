"""Each suite's metrics. A metric's meaning is the comment above it in `benchmark.yaml`."""

from collections.abc import Iterator
from pathlib import Path

from manual.source import comments_above
from manual.suites import heading, suites
from manual.tables import metric_name, table
from storebench.workloads.metric_file import read_metrics


def page() -> Iterator[str]:
    yield "# Metrics"
    yield (
        "These names are the keys of a result's figures in the JSON and CSV reports, and a gate "
        "file uses them too. A name in bold is a headline: a run prints it, and the gate watches "
        "it by default. GiB and MiB are powers of 1024."
    )
    yield (
        "A latency always comes as four metrics, even where a table lists fewer. Their names have "
        "`p50_ms`, `p95_ms`, `p99_ms` and `count`, which is the number of requests timed. P99 is "
        "the time that 99% of those requests stayed within."
    )
    for suite in suites():
        yield heading(suite)
        files = [source for source in suite.metric_sources if isinstance(source, Path)]
        yield table(
            ["Metric", "Meaning", "Phase", "Unit", "Better"],
            (row for path in files for row in _rows(path)),
        )


def _rows(path: Path) -> Iterator[list[str]]:
    meanings = comments_above(path.read_text(encoding="utf-8"), r"(\S+):")
    for name, metric in read_metrics(path).items():
        shown = metric_name(name, metric)
        yield [shown, meanings.get(name, ""), metric.phase or "", metric.unit, metric.better or ""]
