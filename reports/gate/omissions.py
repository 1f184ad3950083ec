"""The runs in a folder that a comparison could not use, or not wholly."""

from collections.abc import Iterator
from pathlib import Path

from storebench.reports.gate.checks import Check, Comparison
from storebench.reports.gate.policy import Policy
from storebench.reports.report import Report
from storebench.results.files import stamp_time

MOST_NAMED = 5


def left_out(report: Report, side: str) -> Comparison:
    said = list(_omissions(report))
    if len(said) > MOST_NAMED + 1:
        more = len(said) - MOST_NAMED
        said[:-MOST_NAMED] = [
            f"{more} more runs are left out or damaged. `storebench report` names them."
        ]
    return Comparison(notes=tuple(f"In {side}, {text}" for text in said))


def lost_newest(report: Report, policy: Policy) -> Comparison:
    """Or the gate would pass on an older run, in place of the one that it is to judge."""
    newest = _newest_by_folder(report)
    lost = {
        Path(path).parent: Check(
            outcome="not-measured",
            failed=policy.fails("not-measured"),
            message=f"The newest run, {path}, cannot be judged. Run it again, or remove it.",
        )
        for path in sorted(_lost(report))
        if Path(path).name > newest.get(Path(path).parent, "")
    }
    return Comparison(tuple(lost.values()))


def _lost(report: Report) -> dict[str, str]:
    unstarted = {run.path for run in report.unstarted}
    return {
        n.path: n.message for n in report.notes if n.kind == "unreadable" or n.path in unstarted
    }


def _newest_by_folder(report: Report) -> dict[Path, str]:
    paths = sorted(Path(run.path) for result in report.results for run in result.runs)
    return {path.parent: path.name for path in paths}


def _omissions(report: Report) -> Iterator[str]:
    lost, last = _lost(report), max(_newest_by_folder(report).values(), default="")
    for note in report.notes:
        name = Path(note.path).name
        if note.path in lost or (note.kind == "refused" and stamp_time(name) and name > last):
            yield f"{note.path} is left out: {note.message.rstrip('.')}."
    damaged = {run.path: run.problems for r in report.results for run in r.runs if run.problems}
    for path, problems in damaged.items():
        yield f"{path} is damaged, and counts only as far as it was read: {problems[0]}."
