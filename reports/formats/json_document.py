"""The report as JSON. Keys may be added under one schema, but never changed or removed."""

from typing import Any

from storebench.inputs.utf8 import readable_json
from storebench.reports.report import NOTICE, Report, Result

SCHEMA = "storebench-report/1"


def render_json(report: Report) -> str:
    document = {
        "schema": SCHEMA,
        "notice": NOTICE,
        "results": [_entry(result) for result in report.results],
        "notes": report.notes,
    }
    return readable_json(document, indent=2) + "\n"


def _entry(result: Result) -> dict[str, Any]:
    spec = result.spec
    return {
        "workload": spec.workload,
        "model": spec.model,
        "edition": spec.edition,
        "verdict": result.verdict,
        "reason": result.reason,
        "superseded": result.superseded,
        "system": spec.system,
        "storage": spec.storage,
        "accelerator": spec.accelerator,
        "scale": spec.scale,
        "direct": result.is_direct,
        "counted_by": result.counted_by,
        "ranks": spec.ranks,
        "hosts": result.hosts,
        "tool": result.attempt.lead.tool,
        "runs": [run.stamp for run in result.runs],
        "paths": [run.path for run in result.runs],
        "roles": [result.attempt.run_roles.get(run.path) for run in result.runs],
        "metrics": result.metrics,
        "units": {name: score.metric.unit for name, score in result.scores.items()},
        "samples": {name: score.samples for name, score in result.scores.items() if score.samples},
        "remarks": {name: score.remark for name, score in result.scores.items() if score.remark},
        "curve": result.curve.points if result.curve else (),
        "findings": result.findings,
    }
