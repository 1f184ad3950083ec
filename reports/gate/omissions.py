"""The runs in a folder that a comparison could not use, or not wholly."""

from collections.abc import Iterator
from pathlib import Path

from storebench.reports.gate.checks import Check, Comparison
from storebench.reports.gate.observations import lacks_settings
from storebench.reports.gate.policy import Policy
from storebench.reports.report import Report
from storebench.results.files import stamp_time
from storebench.results.run import Run
from storebench.units import count_of

MOST_NAMED = 5


def unreadable(report: Report, side: str, policy: Policy) -> Comparison:
    """A check for the runs that cannot be read, since any of them might have failed the gate."""
    if not (paths := _unreadable(report)):
        return Comparison()
    others = f" and {count_of(len(paths) - 1, 'other run')}" * (len(paths) > 1)
    message = (
        f"In {side}, {max(paths)}{others} cannot be read whole. "
        "Restore or remove what is damaged, or use a newer storebench for a later format."
    )
    check = Check(outcome="unreadable", failed=policy.fails("unreadable"), message=message)
    return Comparison((check,))


def left_out(report: Report, side: str) -> Comparison:
    said = list(_omissions(report))
    if len(said) > MOST_NAMED + 1:
        more = len(said) - MOST_NAMED
        said[:-MOST_NAMED] = [
            f"{more} more runs are left out or damaged. `storebench report` names them."
        ]
    return Comparison(notes=tuple(f"In {side}, {text}" for text in said))


def lost_newest(report: Report, policy: Policy) -> Comparison:
    """A check for each model whose newest run is unusable, so that an older one cannot pass."""
    newest = _newest_by_folder(report)
    failing = _unreadable(report) if policy.fails("unreadable") else set()
    lost = {
        Path(path).parent: Check(
            outcome="not-measured",
            failed=policy.fails("not-measured"),
            message=f"{path} is the newest run of its model, and cannot be judged. "
            "Run it again, or remove it.",
        )
        for path in sorted(_lost(report).keys() - failing)
        if Path(path).name > newest.get(Path(path).parent, "")
    }
    return Comparison(tuple(lost.values()))


def _unreadable(report: Report) -> set[str]:
    runs = (*_runs(report), *report.unstarted)
    damaged = {run.path for run in runs if run.problems}
    return damaged | {note.path for note in report.notes if note.kind == "unreadable"}


def _lost(report: Report) -> dict[str, str]:
    unstarted = {run.path for run in report.unstarted}
    notes = (n for n in report.notes if n.kind == "unreadable" or n.path in unstarted)
    broken = {run.path: run.problems[0] for run in _runs(report) if lacks_settings(run)}
    return {note.path: note.message for note in notes} | broken


def _runs(report: Report) -> list[Run]:
    return list({run.path: run for result in report.results for run in result.runs}.values())


def _newest_by_folder(report: Report) -> dict[Path, str]:
    paths = sorted(Path(run.path) for run in _runs(report) if not lacks_settings(run))
    return {path.parent: path.name for path in paths}


def _omissions(report: Report) -> Iterator[str]:
    last = max(_newest_by_folder(report).values(), default="")
    refused = {
        note.path: note.message
        for note in report.notes
        if note.kind == "refused" and stamp_time(name := Path(note.path).name) and name > last
    }
    for path, reason in (_lost(report) | refused).items():
        yield f"{path} is left out: {reason.rstrip('.')}."
    for run in _runs(report):
        if run.problems and not lacks_settings(run):
            problem = run.problems[0].rstrip(".")
            yield f"{run.path} is damaged, and counts only as far as it was read: {problem}."
