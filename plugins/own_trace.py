"""Gathers the ranks' storage calls into a phase's trace, for --sb-save-trace."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile

import msgspec

from storebench.ranks.protocol import Traced
from storebench.results.run import JobWindow
from storebench.traces.events import Event, Notes
from storebench.traces.ordering import in_order
from storebench.traces.store import SUFFIX, write_trace


class OwnTrace:
    def __init__(self) -> None:
        self._spool = TemporaryFile()  # noqa: SIM115 (it lasts until `save`)
        self._moved_bytes = 0

    def add(self, batch: Traced) -> None:
        self._spool.write(msgspec.json.encode(batch.calls) + b"\n")
        self._moved_bytes += sum(size_bytes for *_, size_bytes, _ in batch.calls)

    def save(self, folder: Path, phase: str, windows: Sequence[JobWindow]) -> None:
        notes = Notes(source="storebench")
        counted = sum((each.read_bytes or 0) + (each.written_bytes or 0) for each in windows)
        if counted > self._moved_bytes:
            notes.warn(
                f"The trace lacks {counted - self._moved_bytes:,} of {counted:,} bytes, which a "
                "library or loader moved by itself. Use storebench trace record for those."
            )
        with self._spool:
            write_trace(folder / f"{phase}{SUFFIX}", in_order(self._events()), notes)

    def _events(self) -> Iterator[Event]:
        self._spool.seek(0)
        for line in self._spool:
            yield from map(Event._make, msgspec.json.decode(line))
