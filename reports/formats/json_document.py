"""The report as JSON. Keys may be added under one schema, but never changed or removed."""

from collections.abc import Iterator
from typing import Any

from storebench.inputs.utf8 import readable_json
from storebench.reports.breakdown import breakdown
from storebench.reports.gate.compare import compare_pairs
from storebench.reports.report import NOTICE, Report, Result
from storebench.reports.surroundings import surroundings_text
from storebench.reports.sweeps.curves import is_clear, slices
from storebench.reports.sweeps.gather import PointReading, Sweep, sweeps_of
from storebench.results.latency_names import PERCENTS
from storebench.results.run import io_engines

SCHEMA = "storebench-report/1"


def render_json(report: Report) -> str:
    pairs = compare_pairs(report.results)
    document = {
        "schema": SCHEMA,
        "notice": NOTICE,
        "results": [_entry(result) for result in report.results],
        "curves": [curve for sweep in sweeps_of(report) for curve in _curves(sweep)],
        "pairs": pairs and {"checks": pairs.checks, "differences": pairs.differences},
        "notes": report.notes,
    }
    return readable_json(document, indent=2) + "\n"


def _entry(result: Result) -> dict[str, Any]:
    spec, settings = result.spec, result.settings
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
        "io_engines": io_engines(result.attempt.windows()),
        "ranks": spec.ranks,
        "hosts": result.hosts,
        "tool": result.attempt.lead.tool,
        "parameters": settings.parameters,
        "sweep": settings.sweep and settings.sweep.id,
        "runs": [run.stamp for run in result.runs],
        "paths": [run.path for run in result.runs],
        "roles": [result.attempt.run_roles.get(run.path) for run in result.runs],
        "metrics": result.metrics,
        "units": {name: score.metric.unit for name, score in result.scores.items()},
        "samples": {name: score.samples for name, score in result.scores.items() if score.samples},
        "remarks": {name: score.remark for name, score in result.scores.items() if score.remark},
        "curve": result.curve.points if result.curve else (),
        "breakdown": breakdown(result),
        "labels": result.labels,
        "surroundings": surroundings_text(result.runs[-1]),
        "findings": result.findings,
    }


def _curves(sweep: Sweep) -> Iterator[dict[str, Any]]:
    for surface in sweep.surfaces:
        for curve in (each for axis in surface.axes for each in slices(surface, axis)):
            best, knee = curve.best, curve.knee
            yield {
                "workload": sweep.spec.workload,
                "model": sweep.spec.model,
                "sweep": sweep.point.id,
                "scale": sweep.spec.scale,
                "ranks": sweep.ranks,
                "axis": curve.axis,
                "held": curve.held,
                "metric": surface.name,
                "unit": surface.metric.unit,
                "better": surface.metric.better,
                "points": [_point(reading, curve.axis) for reading in curve.readings],
                "best": best and best.values[curve.axis],
                "knee": knee and knee.values[curve.axis],
                "best_is_clear": is_clear(curve.readings, surface.metric),
                "still_improving": curve.is_still_improving,
            }


def _point(reading: PointReading, axis: str) -> dict[str, Any]:
    return {
        "value": reading.values[axis],
        "score": reading.score,
        "spread": reading.spread,
        "scores": reading.scores,
        "count": reading.count,
        **{f"latency_p{percent}_ms": reading.latency_ms(percent) for percent in PERCENTS},
        "latency_count": reading.latency_count,
        "error": reading.error,
        "breaks_a_rule": reading.is_flawed,
    }
