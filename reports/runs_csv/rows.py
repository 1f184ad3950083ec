"""One row for each of storebench's own runs, holding only what that run measured."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from storebench.inputs.utf8 import readable_json
from storebench.reports.report import Report
from storebench.reports.runs_csv.schema import CORE, OWN, CoreCells, OwnCells, timestamp_text
from storebench.results.reader import read_results
from storebench.results.run import Run, timed_s
from storebench.results.scoring.attempt import MEASURED, Attempt
from storebench.workloads.registry import definition_of


class RunRow(Struct, frozen=True):
    run: Run
    cells: dict[str, str]


def figure_text(value: float | None) -> str:
    return "" if value is None else str(value)


def run_rows(report: Report, folder: Path) -> list[RunRow]:
    """Oldest first. A run that is part of several results takes the latest one's verdict."""
    judged: dict[str, tuple[Run, str, str | None]] = {
        run.path: (run, result.verdict, result.attempt.run_roles.get(run.path))
        for result in report.results
        for run in result.runs
    }
    # A run that failed before any I/O is only a note in the report.
    noted = [Path(note.path) for note in report.notes if note.kind != "older"]
    for run in read_results(noted).runs:
        judged.setdefault(run.path, (run, "", None))
    root = folder.resolve()
    rows = [
        RunRow(run, _cells(run, verdict, role, root))
        for run, verdict, role in judged.values()
        if run.tool == "storebench"
    ]
    return sorted(rows, key=lambda row: (row.cells["timestamp"], row.run.path))


def is_stale(row: RunRow, saved: dict[str, str]) -> bool:
    """The run went on after this report read it, and has since written its own row."""
    if all(saved.get(name, "") == row.cells[name] for name in CORE):
        return False
    now = read_results([Path(row.run.path)]).runs
    return any(run.phases != row.run.phases for run in now)


def _cells(run: Run, verdict: str, role: str | None, root: Path) -> dict[str, str]:
    start, path = run.started_at or run.invoked_at, Path(run.path)
    wall_s = timed_s(window for phase in run.phases for window in phase.windows)
    ranks = [len(host.ranks) for host in run.hosts if host.ranks]
    core: CoreCells = {
        "timestamp": timestamp_text(start.replace(microsecond=0)) if start else "",
        "system": run.spec.system or "unnamed",
        "config": _config(run),
        "nodes": figure_text(len(ranks) or None),
        "devices": figure_text(sum(ranks) or None),
        "status": "fail" if run.failed or not run.phases else "pass",
        "wall_time_sec": figure_text(None if wall_s is None else round(wall_s, 6)),
    }
    own: OwnCells = {
        "workload": run.spec.workload,
        "devices_emulated": "true",
        "verdict": verdict,
        "run": str(path.relative_to(root) if path.is_relative_to(root) else path),
    }
    labels = {"run_labels": readable_json(run.labels, indent=0)} if run.labels else {}
    cells = {**core, **_metrics(run, role), **labels, **own}
    return {name: str(cell) for name, cell in cells.items()}


def _config(run: Run) -> str:
    spec = run.spec
    phases = "+".join(dict.fromkeys(phase.name for phase in run.phases))
    scale = f"scale{spec.scale:g}" if spec.scale != 1 else ""
    words = (spec.workload, spec.model, spec.accelerator, phases, f"v{spec.edition}", scale)
    point = spec.sweep.label if spec.sweep else ""
    return "/".join(filter(None, (*words, "direct" * spec.direct, point)))


def _metrics(run: Run, role: str | None) -> dict[str, str]:
    # A warm-up or a probe does not count toward a score, but has figures of its own.
    workload = definition_of(run.spec)
    counted = role if role and role in workload.phases else MEASURED
    alone = replace(Attempt.of([run]), run_roles={run.path: counted})
    cells = {}
    for name, score in workload.measured(alone).scores.items():
        nothing_counted = not (score.value or score.samples or score.metric.better)
        unmeasured = nothing_counted or not alone.windows()
        column = f"metric_{name}" if name in CORE + OWN else name
        cells[column] = "" if unmeasured else figure_text(score.value)
    return cells
