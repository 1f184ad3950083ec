"""Keep a report beside the results."""

import re
from pathlib import Path

from storebench.reports.formats import FORMATS
from storebench.reports.report import Report
from storebench.reports.runs_csv.update import update_runs
from storebench.results.files import keep_copy, write_atomically

_OURS = re.compile(rb"storebench-report/|storebench is independent|There are no results")


def save_report(report: Report, folder: Path) -> list[Path]:
    saved = []
    for form in FORMATS.values():
        if form.file_name:
            path = folder / form.file_name
            if path.is_file() and not _OURS.search(path.read_bytes()):
                saved.append(keep_copy(path))
            write_atomically(path, form.render(report).encode(errors="backslashreplace"))
            saved.append(path)
    return saved + update_runs(report, folder)
