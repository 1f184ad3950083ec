"""Finds a traced job's checkpoints among its writes, and how it saves them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from posixpath import dirname

from msgspec import Struct

from storebench.traces.events import Event
from storebench.traces.file_kinds import pattern_of
from storebench.traces.names import Node
from storebench.traces.overhead import Stream

_SAVE_PAUSE_NS = 50_000_000
_UNSEEN_STEPS_NS = 1_000_000_000
_SMALLEST_SHARE = 0.1
"""A burst of writes under this share of the largest is not taken for a checkpoint."""
_SLOWEST_OVERLAP = 0.25
"""A save is asynchronous if training keeps this share of its usual pace meanwhile. A loader that
only fills its queue during a save is slower."""


class TracedSaves(Struct, frozen=True, kw_only=True):
    sizes_bytes: list[int] = []
    writers: int = 1
    """The processes that each write a fair share of one."""
    overlap_training: bool = False
    kept: int | None = None
    """How many stayed, if the job removed any."""
    renamed: bool = False
    is_dcp: bool = False


@dataclass(slots=True, eq=False)
class _Writing:
    """One file, written once. Progress is a count of training's steps or reads."""

    node: Node
    stream: Stream
    start_ns: int
    start_progress: int
    end_ns: int = 0
    end_progress: int = 0
    size_bytes: int = 0


class _Save:
    def __init__(self, first: _Writing) -> None:
        self.parts: list[_Writing] = []
        self.start_ns, self.start_progress = first.start_ns, first.start_progress
        self.end_ns, self.end_progress, self.size_bytes = first.end_ns, first.end_progress, 0
        self.paths: set[str] = set()
        self.patterns: set[tuple[int, str]] = set()

    def add(self, part: _Writing) -> None:
        self.parts.append(part)
        self.end_ns = max(self.end_ns, part.end_ns)
        self.end_progress = max(self.end_progress, part.end_progress)
        self.size_bytes += part.size_bytes
        self.paths.add(part.node.path)
        self.patterns.add((part.stream[0], pattern_of(part.node.path)))

    def mostly(self, parts: Iterable[_Writing]) -> bool:
        return 2 * sum(part.size_bytes for part in parts) > self.size_bytes


class Writes:
    def __init__(self) -> None:
        self._all: list[_Writing] = []
        self._latest: dict[tuple[Node, int], _Writing] = {}
        self._reopened: set[Node] = set()
        self._opened: set[Node] = set()

    def add(self, event: Event, node: Node, progress: int) -> None:
        """Takes every call on a file that the job writes."""
        operation, writing = event.operation, self._latest.get((node, event.process))
        if operation in ("open", "create"):
            self._opened.add(node)
            self._reopened.add(node)
        elif operation == "write" and event.size_bytes:
            # An open file may be written at its start again only to fill in a header.
            may_restart = node in self._reopened or node not in self._opened
            if not writing or (
                may_restart and not event.offset and progress > writing.end_progress
            ):
                writing = _Writing(node, (event.process, event.thread), event.start_ns, progress)
                self._all.append(writing)
                self._latest[node, event.process] = writing
            self._reopened.discard(node)
            writing.size_bytes += event.size_bytes
        if writing and operation in ("write", "sync"):
            writing.end_ns = max(writing.end_ns, event.start_ns + event.duration_ns)
            writing.end_progress = progress

    def saves(self, trainers: set[Stream], progress: int, training_ns: range) -> TracedSaves:
        """`trainers` are the streams that drive the job, which made `progress` in all."""
        largest_bytes = max((part.size_bytes for part in self._all), default=0)
        # A small file that grows all through the job is a log.
        parts = [
            part
            for part in self._all
            if part.size_bytes >= _SMALLEST_SHARE * largest_bytes
            or 2 * (part.end_progress - part.start_progress) <= progress
        ]
        saves = _bursts(parts)
        least_bytes = _SMALLEST_SHARE * max((save.size_bytes for save in saves), default=0)
        if not (saves := [save for save in saves if save.size_bytes >= least_bytes]):
            return TracedSaves()
        during = [save for save in saves if save.start_ns in training_ns]
        pace = progress / max(training_ns.stop - training_ns.start, 1)
        overlapping = sum(_overlaps(save, trainers, pace) for save in during)
        removed = sum(save.mostly(p for p in save.parts if p.node.is_removed) for save in saves)
        renamed = sum(save.mostly(p for p in save.parts if p.node.is_moved) for save in saves)
        return TracedSaves(
            sizes_bytes=[save.size_bytes for save in saves],
            writers=Counter(map(_writers, saves)).most_common(1)[0][0],
            overlap_training=bool(overlapping) and 2 * overlapping >= len(during),
            kept=max(1, len(saves) - removed) if removed else None,
            renamed=2 * renamed > len(saves),
            is_dcp=any(path.endswith(".distcp") for path in saves[-1].paths),
        )


def _bursts(parts: Sequence[_Writing]) -> list[_Save]:
    folders = _own_folders(parts)
    saves: list[_Save] = []
    by_folder: dict[str, _Save] = {}
    for part in parts:
        folder = next((each for each in _above(part.node.path) if each in folders), None)
        save = by_folder.get(folder) if folder else None
        if save is None or part.node.path in save.paths:
            begins_folder = folder and saves and saves[-1] in by_folder.values() and save is None
            if not saves or begins_folder or not _continues(saves[-1], part):
                saves.append(_Save(part))
            save = saves[-1]
        if folder:
            by_folder[folder] = save
        save.add(part)
    return saves


def _continues(save: _Save, part: _Writing) -> bool:
    """Writes are one checkpoint until training goes on, or a little longer in the background."""
    is_repeat = (part.stream[0], pattern_of(part.node.path)) in save.patterns
    if (progress := part.start_progress - save.end_progress) <= 0:
        # A loader that has read ahead shows no progress between two saves.
        is_apart = is_repeat and part.start_ns - save.end_ns > _UNSEEN_STEPS_NS
        return not is_apart or dirname(part.node.path) == dirname(save.parts[-1].node.path)
    if part.start_ns - save.end_ns > _SAVE_PAUSE_NS or part.node.path in save.paths:
        return False
    return not is_repeat or progress <= save.end_progress - save.start_progress


def _own_folders(parts: Sequence[_Writing]) -> set[str]:
    """Folders such as step-100 and step-200: named alike, and begun one after another."""
    spans: defaultdict[str, dict[str, list[int]]] = defaultdict(dict)
    for part in parts:
        for folder in _above(part.node.path):
            span = spans[pattern_of(folder)].setdefault(folder, [part.start_progress, 0])
            span[1] = max(span[1], part.start_progress)
    return {
        folder
        for alike in spans.values()
        if len(alike) > 1 and all(a[1] < b[0] for a, b in pairwise(alike.values()))
        for folder in alike
    }


def _above(path: str) -> Iterator[str]:
    """From the top down."""
    return (path[:end] for end, letter in enumerate(path) if letter == "/" and end)


def _overlaps(save: _Save, trainers: set[Stream], pace: float) -> bool:
    progress = save.end_progress - save.start_progress
    in_background = save.mostly(part for part in save.parts if part.stream not in trainers)
    least = max(1, _SLOWEST_OVERLAP * pace * (save.end_ns - save.start_ns))
    return in_background and progress >= least


def _writers(save: _Save) -> int:
    shares: Counter[int] = Counter()
    for part in save.parts:
        shares[part.stream[0]] += part.size_bytes
    return sum(4 * share_bytes >= max(shares.values()) for share_bytes in shares.values())
