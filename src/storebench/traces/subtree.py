"""Keeps the part of a trace that touched one folder."""

import os
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from storebench.errors import InputError
from storebench.traces.events import Event, Notes


def only_under(events: Iterable[Event], folder: Path, notes: Notes) -> Iterator[Event]:
    """Compute spans stay. Paths are compared as text, since they may be another machine's."""
    roots = tuple(form(folder).rstrip("/") + "/" for form in (os.path.normpath, os.path.abspath))

    @lru_cache(maxsize=4096)
    def inside(path: str) -> bool:
        return bool(path) and f"{os.path.normpath(path)}/".startswith(roots)

    found, example = False, ""
    for event in events:
        moves_data = event.operation in ("read", "write")
        if event.operation == "compute" or inside(event.path) or inside(event.target):
            found = found or moves_data
            yield event
        elif moves_data:
            example = event.path
    notes.mapped_bytes = {path: n for path, n in notes.mapped_bytes.items() if inside(path)}
    if not found and not notes.mapped_bytes:
        advice = f"Name the folder as the trace does: one of its files is {example!r}."
        raise InputError(f"The trace reads and writes nothing under {folder}. {advice}")
