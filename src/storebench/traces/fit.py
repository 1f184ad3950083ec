"""Find the training job in a trace: its dataset, readers, steps and checkpoints."""

from collections.abc import Iterable
from posixpath import splitext

from msgspec import Struct

from storebench.traces.dataset_reads import DatasetReads, Reads
from storebench.traces.events import Event, Notes
from storebench.traces.file_kinds import FORMAT_BY_SUFFIX, data_suffix
from storebench.traces.names import Names, Node
from storebench.traces.ordering import kept
from storebench.traces.overhead import Gaps, Stream, stop_ns_of
from storebench.traces.roles import FileUse, Roles, find_roles
from storebench.traces.saves import TracedSaves, Writes

_HELD_GAPS = 4096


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
    saves: TracedSaves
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


class _Job:
    """The second pass, which knows each file's role."""

    def __init__(self, roles: Roles, gaps: Gaps) -> None:
        self.reads, self.gaps, self._writes = Reads(), gaps, Writes()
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

    def saves(self) -> TracedSaves:
        trainers = self.computing | self._starters | set(self.reads.readers)
        return self._writes.saves(trainers, self._progress, range(self._start_ns, self._end_ns))
