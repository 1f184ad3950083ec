"""The report as CSV: one row for each result, with the same figures as the JSON."""

from storebench.inputs.csv_file import csv_text
from storebench.inputs.utf8 import readable_json
from storebench.reports.figures import setting
from storebench.reports.report import Report, Result

_BEFORE = ("workload", "model", "edition", "verdict", "system", "accelerator", "ranks", "hosts")
_AFTER = ("scale", "direct", "storage", "tool", "superseded", "runs", "reason", "counted_by")


def render_csv(report: Report) -> str:
    rows = [_row(result) for result in report.results]
    metrics = dict.fromkeys(name for row in rows for name in row if name not in _BEFORE + _AFTER)
    # A spreadsheet can plot a column, so each parameter that anyone set gets one too.
    settings = [result.settings for result in report.results]
    chosen = {f"parameters.{key}": key for spec in settings for key in spec.overrides}
    for row, spec in zip(rows, settings, strict=True):
        row["parameters"] = readable_json(spec.parameters, indent=0)
        row |= {name: setting(spec.parameters.get(key, "")) for name, key in chosen.items()}
    labels = {f"labels.{key}": key for result in report.results for key in result.labels}
    for row, result in zip(rows, report.results, strict=True):
        row |= {name: result.labels.get(key, "") for name, key in labels.items()}
    return csv_text((*_BEFORE, *metrics, *_AFTER, "parameters", *chosen, *labels), rows)


def _row(result: Result) -> dict[str, str]:
    spec = result.spec
    facts = {
        "workload": spec.workload,
        "model": spec.model,
        "edition": spec.edition,
        "verdict": result.verdict,
        "system": spec.system,
        "accelerator": spec.accelerator,
        "ranks": spec.ranks,
        "hosts": result.hosts,
        "scale": spec.scale,
        "direct": str(result.is_direct).lower(),
        "counted_by": result.counted_by,
        "storage": spec.storage,
        "tool": result.attempt.lead.tool,
        "superseded": str(result.superseded).lower(),
        "runs": " ".join(run.stamp for run in result.runs),
        "reason": result.reason,
    }
    figures = {
        f"metric_{n}" if n in (*facts, "parameters") else n: v for n, v in result.metrics.items()
    }
    return {name: "" if value is None else str(value) for name, value in (facts | figures).items()}
