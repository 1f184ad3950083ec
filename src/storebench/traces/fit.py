"""Find the training job in a trace: its dataset, readers, steps and checkpoints."""

from collections.abc import Iterable
from itertools import accumulate
from math import isclose
from posixpath import splitext

from msgspec import Struct

from storebench.traces.distribution import Occurrences
from storebench.traces.events import Event, Notes
from storebench.traces.file_kinds import FORMAT_BY_SUFFIX, data_suffix
from storebench.traces.names import Names, Node
from storebench.traces.ordering import kept
from storebench.traces.overhead import Gaps, Idle, Stream, stop_ns_of
from storebench.traces.roles import FileUse, Roles, find_roles
from storebench.traces.saves import Saves, Writes

# Shuffled names ascend half of the time. Sorted ones always do, but for the start of an epoch.
_SORTED_SHARE = 0.7
_FEWEST_PIECES_IN_A_FILE = 8
# Half of all random jumps go back, and none of those that skip over columns or padding.
_BACKWARD_SHARE = 0.25
_LARGEST_BUFFER_BYTES = 1 << 20
_HELD_GAPS = 4096


class DatasetReads(Struct, frozen=True, kw_only=True):
    """Counts are of all ranks together."""

    file_bytes: list[int]
    """How far each file was read."""
    bytes_read: int
    passes: float
    """Over the whole dataset. Bytes that a reader fetches again at once count once."""
    reads: int
    request_bytes: float
    """The size of the read that the average byte came in."""
    sequential_share: float
    pieces: int
    """Runs of reads that each begin where the last one ended."""
    piece_bytes: float
    is_random: bool
    """The pieces are small, and come from all over their files."""
    shuffled: bool
    readers_at_once: int
    idle: Idle


class TracedJob(Struct, frozen=True, kw_only=True):
    """What a trace shows of a training job."""

    suffix: str
    format: str | None
    data: DatasetReads | None
    """Beside a mapped dataset, the reads of the side files."""
    is_made_by_job: bool
    mapped_bytes: dict[str, int]
    """The dataset's files, if it is mapped."""
    loaded_bytes: dict[str, int]
    """The files of the checkpoint that the job resumed from."""
    own_bytes_read: int
    other_bytes_read: int
    ranks: int
    steps: int
    """Compute spans; 0 where the program marked none."""
    compute_s: float
    saves: Saves
    notes: Notes


def find_job(events: Iterable[Event], notes: Notes | None = None) -> TracedJob:
    """`events` come in start order, and `notes` is the value that their reader fills in.

    Memory grows with the files and streams, not with the events.
    """
    notes = Notes() if notes is None else notes
    with kept(events) as again:
        roles = find_roles(again(), notes)
        job = _Job(roles, Gaps(stop_ns_of(again(), notes), notes.unkept_calls))
        for event in again():
            job.add(event)
    saves, dataset, loaded = job.saves(), set(roles.dataset), set(roles.loaded)
    others = [file for file in roles.files if file not in dataset and file not in loaded]
    paths = list(roles.mapped_bytes) or [file.path for file in roles.dataset]
    suffix = (data_suffix(paths[0]) or "") if paths else ""
    known = {*notes.mapped_bytes, *(file.path for file in others)}
    is_indexed = suffix == ".bin" and any(f"{splitext(path)[0]}.idx" in known for path in paths)
    return TracedJob(
        suffix=suffix,
        format="tokens" if is_indexed else FORMAT_BY_SUFFIX.get(suffix),
        data=job.reads.summary(roles.dataset, job.gaps.idle()) if dataset else None,
        is_made_by_job=any(file.is_own for file in dataset),
        mapped_bytes=roles.mapped_bytes,
        loaded_bytes={file.path: file.extent_bytes for file in roles.loaded},
        own_bytes_read=sum(file.read_bytes for file in others if file.is_own),
        other_bytes_read=sum(file.read_bytes for file in others if not file.is_own),
        ranks=len({process for process, _ in job.computing}) or saves.writers,
        steps=job.steps,
        compute_s=job.compute_ns / 1e9,
        saves=saves,
        notes=notes,
    )


class _Reader(Struct):
    first_ns: int
    file: FileUse
    last_ns: int = 0
    end: int = -1
    piece_bytes: int = 0
    furthest: int = 0
    """Since it last opened the file or jumped."""


class _Reads:
    def __init__(self) -> None:
        self.readers: dict[Stream, _Reader] = {}
        self._positions: dict[FileUse, int] = {}
        self.count = self._size_bytes = self._squares = self._sequential = 0
        self._moves = self._ascents = self._pieces = self._piece_squares = 0
        self._jumps = self._jumps_back = self._repeated_bytes = 0
        self._piece_sizes = Occurrences()

    def add(self, event: Event, file: FileUse) -> None:
        offset, size_bytes = event.offset, event.size_bytes
        self.count += 1
        self._size_bytes += size_bytes
        self._squares += size_bytes**2
        reader = self.readers.get((event.process, event.thread))
        if reader is None:
            reader = self.readers[event.process, event.thread] = _Reader(event.start_ns, file)
        if file is not reader.file:
            self._moves += 1
            self._ascents += file.path > reader.file.path
            reader.file, reader.end, reader.furthest = file, -1, 0
        # A buffered reader that is sent back to a header fetches that block again.
        if 0 < reader.furthest - offset <= _LARGEST_BUFFER_BYTES and (
            reader.furthest < file.extent_bytes or self._moves
        ):
            self._repeated_bytes += min(size_bytes, reader.furthest - offset)
            reader.furthest = max(reader.furthest, offset + size_bytes)
        else:
            reader.furthest = offset + size_bytes
        near_bytes = size_bytes / 8  # Stepping over a header is no seek to speak of.
        position = self._positions.get(file, 0)
        goes_on = reader.end >= 0 and abs(offset - reader.end) < near_bytes
        if goes_on or min(offset, abs(offset - position)) < near_bytes:
            self._sequential += size_bytes
        elif position:
            self._jumps += 1
            self._jumps_back += offset < position
        if not goes_on:
            self._pieces += 1
            if reader.piece_bytes:
                self._piece_sizes.add(reader.piece_bytes)
            reader.piece_bytes = 0
        self._piece_squares += size_bytes * (2 * reader.piece_bytes + size_bytes)
        reader.piece_bytes += size_bytes
        self._positions[file] = reader.end = offset + size_bytes
        reader.last_ns = event.start_ns + event.duration_ns

    def summary(self, files: list[FileUse], idle: Idle) -> DatasetReads:
        sizes = [file.extent_bytes for file in files]
        weighted_bytes = self._piece_squares / self._size_bytes
        mean_bytes, median_bytes = (
            self._size_bytes / self._pieces,
            self._piece_sizes.summary().median,
        )
        # Neighbours that are drawn in turn look like one piece, which raises the mean.
        is_usual = median_bytes and isclose(median_bytes, mean_bytes, rel_tol=0.15)
        return DatasetReads(
            file_bytes=sizes,
            bytes_read=self._size_bytes,
            passes=(self._size_bytes - self._repeated_bytes) / sum(sizes),
            reads=self.count,
            request_bytes=self._squares / self._size_bytes,
            sequential_share=self._sequential / self._size_bytes,
            pieces=self._pieces,
            piece_bytes=median_bytes if median_bytes and is_usual else mean_bytes,
            is_random=_FEWEST_PIECES_IN_A_FILE * weighted_bytes <= sum(sizes) / len(sizes)
            and 2 * self._jumps > self._pieces - len(files)
            and self._jumps_back >= _BACKWARD_SHARE * self._jumps,
            shuffled=self._ascents < _SORTED_SHARE * self._moves,
            readers_at_once=self._readers_at_once(),
            idle=idle,
        )

    def _readers_at_once(self) -> int:
        """Loaders start new workers in each epoch, so those that never met count as one."""
        edges = [(reader.first_ns, -1) for reader in self.readers.values()]
        edges += [(reader.last_ns, 1) for reader in self.readers.values()]
        return -min(accumulate(change for _, change in sorted(edges)))


class _Job:
    """The second pass, which knows each file's role."""

    def __init__(self, roles: Roles, gaps: Gaps) -> None:
        self.reads, self.gaps, self._writes = _Reads(), gaps, Writes()
        self.steps = self.compute_ns = self._progress = 0
        self.computing: set[Stream] = set()
        self._names, self._unmet = Names(), iter(roles.files)
        self._files: dict[Node, FileUse] = {}
        self._dataset, self._loaded = set(roles.dataset), set(roles.loaded)
        self._is_made = any(file.is_own for file in roles.dataset)
        self._outputs = {
            file
            for file in roles.files
            if file.written_bytes and data_suffix(file.node.path) is not None
        } - self._dataset
        self._has_steps = roles.has_steps
        self._starters: set[Stream] = set()
        self._start_ns = min((file.first_ns for file in roles.dataset), default=0)
        self._end_ns = max((file.last_ns for file in roles.dataset), default=0)
        self._last: dict[Stream, Event] = {}
        self._held: dict[Stream, list[tuple[Event, Event]]] = {}

    def add(self, event: Event) -> None:
        stream, operation = (event.process, event.thread), event.operation
        if operation == "compute":
            self.steps += 1
            self._progress += 1
            self.compute_ns += event.duration_ns
            self.computing.add(stream)
            return
        node = self._names.find(event)
        if (file := self._files.get(node)) is None:
            file = self._files[node] = next(self._unmet)
        if operation in ("rename", "remove"):
            self._names.change(event, node)
        if not self.reads.count:
            self._starters.add(stream)
        if file in self._outputs and (self.reads.count or not self._is_made):
            self._writes.add(event, node, self._progress)
        is_sample = operation == "read" and event.size_bytes > 0 and file in self._dataset
        if is_sample:
            self.reads.add(event, file)
            self._progress += not self._has_steps
        if reader := self.reads.readers.get(stream):
            if operation == "open":
                reader.furthest = 0
            if self._has_steps:
                return
            self._time(stream, event, file, is_sample=is_sample)

    def _time(self, stream: Stream, event: Event, file: FileUse, *, is_sample: bool) -> None:
        """Gaps count between a reader's first and last sample, but not inside a checkpoint."""
        before, self._last[stream] = self._last.get(stream), event
        held = self._held.setdefault(stream, [])
        if file in self._loaded:
            held.clear()
            del self._last[stream]
        elif before and not (file in self._outputs and before.path == event.path):
            held.append((before, event))
        if is_sample or len(held) > _HELD_GAPS:
            for pair in held:
                self.gaps.add(*pair)
            held.clear()

    def saves(self) -> Saves:
        trainers = self.computing | self._starters | set(self.reads.readers)
        return self._writes.saves(trainers, self._progress, range(self._start_ns, self._end_ns))
