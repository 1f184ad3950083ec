"""Finds runs by their folders' names, so that a few can be read out of thousands."""

import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from storebench.results.files import STAMP_FORMAT, stamp_time
from storebench.results.reader import read_folders
from storebench.results.run import Note, Run

_STAMP = re.compile(r"[0-9]{8}_[0-9]{6}")
_NEAR = (2, 32)
"""How many runs to try on each side of a moment: first the likely ones, then concurrent ones."""


class StampedFolder(NamedTuple):
    """A run's folder. Entries sort by age, as a name starts with the run's stamp."""

    name: str
    parent: str

    @property
    def path(self) -> str:
        return os.path.join(self.parent, self.name)


class RunListing:
    """The stamped folders under a results folder. A run is read when asked for, and only once."""

    def __init__(self, folder: Path) -> None:
        self._names: dict[str, list[str]] = {}
        self._under: dict[tuple[str, ...], list[StampedFolder]] = {}
        self._read: dict[str, list[Run | Note]] = {}
        root = str(folder.resolve())
        for parent, children, _ in os.walk(root):
            # No run is put at the top, so a stamp there is a user's name for a set of results.
            stamped = set() if parent == root else set(filter(_STAMP.match, children))
            children[:] = [name for name in children if name not in stamped and name[0] != "."]
            self._names[parent] = sorted(stamped)

    def under(self, *levels: str) -> list[StampedFolder]:
        """Oldest first: all runs, a workload's or its model's, nested results folders included."""
        if levels not in self._under:
            part = os.path.join(os.sep, *levels, "")
            parents = (parent for parent in self._names if part in parent + os.sep)
            self._under[levels] = sorted(
                StampedFolder(n, p) for p in parents for n in self._names[p]
            )
        return self._under[levels]

    def newest(self, count: int, but: Container[str], *levels: str, until: str = "~") -> list[str]:
        """The paths of that many runs, oldest first, with no stamp after `until`."""
        entries = self.under(*levels)
        paths = (e.path for e in reversed(entries[: bisect_right(entries, until, key=_name)]))
        return [*islice((path for path in paths if path not in but), count)][::-1]

    def read(self, paths: Iterable[str]) -> list[Run | Note]:
        found = []
        for path in dict.fromkeys(paths):
            if path not in self._read:
                self._read[path] = read_folders([Path(path)])
            found += self._read[path]
        return found

    def runs(self, paths: Iterable[str]) -> list[Run]:
        return [item for item in self.read(paths) if isinstance(item, Run)]

    def behind(self, runs: Sequence[Run]) -> list[str]:
        """The paths of the other runs that these name, or whose data they found, however old."""
        known = {run.path: run for run in runs}
        given = set(known)
        known |= {other.path: other for run in runs for other in self._named_by(run)}
        settled = {data_id for run in known.values() for p in run.phases for data_id in p.made}
        waiting = list(known.values())
        for run in waiting:
            for data_id in {i for p in run.phases for i in (p.data_id, *p.found) if i} - settled:
                settled.add(data_id)
                for maker in self._makers(run.spec.workload, data_id):
                    known[maker.path] = maker
                    waiting.append(maker)
        return [path for path in known if path not in given]

    def _named_by(self, run: Run) -> Iterator[Run]:
        """The runs of the result that a user's workload saved, each as model/stamp/phase."""
        if not (saved := run.phases and run.phases[-1].conclusion):
            return
        for link in {*(link for link, _ in saved.parts), *saved.run_roles}:
            model, _, stamp = link.rpartition("/")[0].rpartition("/")
            entries = self.under(run.spec.workload, model)
            start, end = (find(entries, stamp, key=_name) for find in (bisect_left, bisect_right))
            yield from self.runs(entry.path for entry in entries[start:end][: _NEAR[-1]])

    def _makers(self, workload: str, data_id: str) -> list[Run]:
        """A data id starts with the second of its making, when its maker was under way."""
        if not ((stamp := _STAMP.match(data_id)) and (moment := stamp_time(stamp[0]))):
            return []
        entries = self.under(workload)
        for place, reach in self._places(entries, stamp[0]):
            near = self.runs(e.path for e in entries[max(place - reach, 0) : place + reach])
            if makers := [run for run in near if _made(run, data_id, moment)]:
                return makers
        return []

    def _places(self, entries: Sequence[StampedFolder], stamp: str) -> Iterator[tuple[int, int]]:
        place = bisect_right(entries, stamp, key=_name)
        yield from ((place, reach) for reach in _NEAR)
        # Runs that start within a second take later stamps, and many such drift far ahead.
        place = bisect_right(entries, stamp, lo=place, key=self._true_stamp)
        yield from ((place, reach) for reach in _NEAR)

    def _true_stamp(self, entry: StampedFolder) -> str:
        starts = (run.started_at for run in self.runs([entry.path]))
        return next((start.strftime(STAMP_FORMAT) for start in starts if start), entry.name)


def _name(entry: StampedFolder) -> str:
    return entry.name


def _made(run: Run, data_id: str, moment: datetime) -> bool:
    """A record of 0.1.0 does not name the maker, so any phase on the data that had begun counts."""
    by_s = moment.replace(tzinfo=UTC).timestamp() + 1
    return any(
        data_id in phase.made
        if phase.made or phase.found
        else phase.data_id == data_id and phase.started_at and phase.started_at.timestamp() < by_s
        for phase in run.phases
    )
