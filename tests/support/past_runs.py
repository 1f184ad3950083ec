"""Fills a results folder with real runs, as if they had been made on earlier days."""

import os
import re
from datetime import date, timedelta

_DAY = re.compile(r"(?<![0-9])2[0-9]{3}(-?)[0-9]{2}\1[0-9]{2}(?=_[0-9]{6}|T[0-9]{2}:)")


def run_folders(results):
    return sorted((path.parent for path in results.rglob("summary.json")), key=lambda p: p.name)


def copy_back(runs, source, results, days, keep=None):
    """Every stamp, time and data id moves back. `keep` gives an id to use for an id instead."""

    def moved(text):
        def day(found):
            earlier = date.fromisoformat(found[0]) - timedelta(days)
            return earlier.isoformat().replace("-", found[1])

        return _DAY.sub(day, text)

    copies = [results / moved(str(run.relative_to(source))) for run in runs]
    for run, copy in zip(runs, copies, strict=True):
        copy.mkdir(parents=True)
        for path in run.iterdir():
            if path.name.endswith(("summary.json", "_metadata.json")):
                text = moved(path.read_text()).replace(str(source), str(results))
                for real, kept in (keep or {}).items():
                    text = text.replace(moved(real), kept)
                (copy / moved(path.name)).write_text(text)
            elif path.is_file():
                os.link(path, copy / moved(path.name))
    return copies
