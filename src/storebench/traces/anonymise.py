"""Takes the names out of a trace, so that it can be shared."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from storebench.traces.events import Event, Notes
from storebench.traces.mappings import note_mappings
from storebench.units import count_of


def anonymise(events: Iterable[Event], notes: Notes, shared: Notes) -> Iterator[Event]:
    """Once the events end, `shared` holds the part of `notes` that names nothing.

    Names are numbered as they appear: a hash would let anyone confirm a guessed name.
    """
    names: dict[tuple[str, str], str] = {}
    processes: dict[int, int] = {}
    threads: dict[tuple[int, int], int] = {}

    @lru_cache(maxsize=4096)
    def replaced(path: str) -> str:
        parts, folders = [], ["/" if path.startswith("/") else "."]
        for part in path.split("/"):
            if part not in ("", ".", ".."):
                folders.append(names.setdefault((folders[-1], part), f"n{len(names)}"))
                parts.append(folders[-1])
                continue
            if part == ".." and len(folders) > 1:
                folders.pop()
            elif part == "..":
                folders[0] += "/.."
            parts.append(part)
        return "/".join(parts)

    origin_ns = None
    for event in events:
        if origin_ns is None:
            origin_ns = event.start_ns
        yield event._replace(
            start_ns=event.start_ns - origin_ns,
            process=processes.setdefault(event.process, len(processes)),
            thread=threads.setdefault((event.process, event.thread), len(threads)),
            path=replaced(event.path),
            target=replaced(event.target),
        )
    shared.source, shared.dropped = notes.source, notes.dropped
    shared.stop_ns, shared.unkept_calls = notes.stop_ns, notes.unkept_calls
    note_mappings(shared, {replaced(path): n for path, n in notes.mapped_bytes.items()}, "A tracer")
    shared.first_bad = "withheld with the names" if notes.first_bad else None
    if notes.warnings:
        shared.warn(f"The original had {count_of(len(notes.warnings), 'warning')}, withheld here.")
