"""Takes keys out of real records, one at a time, and checks what the report then says."""

import json
import re
from contextlib import contextmanager

from storebench.reports.gate.omissions import unreadable
from storebench.reports.gate.policy import Policy
from storebench.reports.report import build_report

RANKING = ("INVALID", "INCOMPLETE", "TRIAL", "UNRATED", "OPEN", "CLOSED")
RECORDS = ("*_metadata.json", "summary.json", "0_output.json", "0_per_epoch_stats.json")


def paths_in(value, above=()):
    """To every key, and to every item of a list."""
    steps = range(len(value)) if isinstance(value, list) else value
    for step in steps if isinstance(value, dict | list) else ():
        yield *above, step
        yield from paths_in(value[step], (*above, step))


def unlike(paths):
    """One of those that differ only in a number, such as a window's or a bucket's."""
    return list({re.sub(r"\d+", "", repr(path)): path for path in paths}.values())


@contextmanager
def edited(file, path, *value):
    """With no value, what the path leads to is deleted."""
    text = file.read_text()
    holder = record = json.loads(text)
    for step in path[:-1]:
        holder = holder[step]
    if value:
        (holder[path[-1]],) = value
    else:
        del holder[path[-1]]
    file.write_text(json.dumps(record))
    try:
        yield
    finally:
        file.write_text(text)


def check_losses(results, file, paths):
    before = build_report([results])
    assert not any(run.problems for result in before.results for run in result.runs)
    for path in paths:
        with edited(file, path):
            after = build_report([results])
        assert faults(before, after, file, path) == [], (file.name, path)


def faults(before, after, file, path):
    found = []
    if not unreadable(after, "NEW", Policy()).failed:
        found.append("the gate passes")
    own = [r for r in after.results if str(file.parent) in _paths(r)]
    said = [f.message for r in own for f in r.findings if f.rule == "files-intact"]
    name = "an item of" if isinstance(path[-1], int) else path[-1]
    if not any(
        str(file) in text and name in text.partition(" has lost ")[2]
        for text in said or [note.message for note in after.notes]
    ):
        found.append(f"it is not named in {said}")
    if before.invalid and not after.invalid:
        found.append("the report is no longer invalid")
    for old in before.results:
        for new in (r for r in after.results if _paths(r) & _paths(old)):
            if _paths(new) != _paths(old) and any(_paths(new) == _paths(r) for r in before.results):
                continue  # Another result that shares a run with it.
            if RANKING.index(new.verdict) > RANKING.index(old.verdict):
                found.append(f"{old.verdict} became {new.verdict}")
            found += [f"{rule} now passes" for rule in _passing(new) - _passing(old)]
    return found


def _paths(result):
    return {run.path for run in result.runs}


def _passing(result):
    return {finding.rule for finding in result.findings if finding.outcome == "pass"}
