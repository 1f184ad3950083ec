"""The first pass of a fit: which files are the dataset, and which are checkpoints or output."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from posixpath import normpath, split
from statistics import median

from msgspec import Struct

from storebench.traces.events import Event, Notes, encodable
from storebench.traces.file_kinds import (
    FORMAT_BY_SUFFIX,
    TENSOR_SUFFIXES,
    data_suffix,
    is_named_as_checkpoint,
    pattern_of,
)
from storebench.traces.names import Names, Node

MANY_FILES = 16
_PAUSE_NS = 1_000_000
_AGAIN = 1.5
"""Passes over a file from which it counts as read again. A loader may read a header twice."""
_UNLIKE_SIZES = 4
_FEWEST_TRAINING_READS = 8
_SMALLEST_LOAD_BYTES = 1 << 20
_SIDE_FILE_RATIO = 10
_KINDS_COMPARED = 8


@dataclass(slots=True, eq=False)
class FileUse:
    node: Node
    path: str
    """Its name when it was last read, or else first used."""
    suffix: str | None = None
    """That of `path`, if it was read and is data."""
    is_own: bool = False
    """The job made it, or wrote it before it read it."""
    written_bytes: int = 0
    reads: int = 0
    reads_back: int = 0
    """The reads that begin inside the file, before the end of an earlier one."""
    read_bytes: int = 0
    extent_bytes: int = 0
    first_reader: int = 0
    first_reader_bytes: int = 0
    first_ns: int = 0
    last_ns: int = 0
    busy_ns: int = 0
    paused_ns: int = 0
    """The long gaps before its reads."""


class Roles(Struct, frozen=True, kw_only=True):
    files: list[FileUse]
    """In the order of their first use."""
    dataset: list[FileUse]
    """Beside a mapped dataset, these are the side files."""
    has_steps: bool
    loaded: list[FileUse]
    """The checkpoint that the job resumed from."""
    mapped_bytes: dict[str, int]
    """The mapped files, if they are the real dataset."""


def find_roles(events: Iterable[Event], notes: Notes) -> Roles:
    """The dataset is the suffix with the most bytes read, less code, output and checkpoints.

    A suffix alone never marks a checkpoint, since samples may end in .pt too.
    """
    files, trains_from_ns = _uses(events)
    mapped = {normpath(path): size_bytes for path, size_bytes in notes.mapped_bytes.items()}
    # A library reads a file's header, and then maps the rest.
    read = [
        file
        for file in files
        if file.suffix is not None and 2 * file.extent_bytes > mapped.get(encodable(file.path), 0)
    ]
    own = [file for file in files if file.is_own and data_suffix(file.node.path) is not None]
    older = [file for file in read if not file.is_own]
    loaded = _named_loads(older, {pattern_of(file.node.path) for file in own})
    older = _without(older, loaded)
    loaded += _early_loads(older, trains_from_ns)
    older = _without(older, loaded)
    made = _made_dataset([file for file in read if file.is_own], own, has_rival=bool(older))
    groups = _by_suffix(older + made)
    suffix = max(groups, key=lambda name: sum(file.read_bytes for file in groups[name]), default="")
    dataset = groups.get(suffix, [])
    data = _mapped_data(mapped, own)
    if not (data or dataset):  # The job may have written a cache of its data, and mapped that.
        data = _mapped_data(mapped, [])
    return Roles(
        files=files,
        dataset=dataset,
        has_steps=trains_from_ns is not None,
        loaded=loaded,
        mapped_bytes=data if data and _are_side_files(dataset, data) else {},
    )


def _uses(events: Iterable[Event]) -> tuple[list[FileUse], int | None]:
    """Also gives the start of the first compute span."""
    names, trains_from_ns = Names(), None
    files: dict[Node, FileUse] = {}
    ends_ns: dict[tuple[int, int], int] = {}
    for event in events:
        if (operation := event.operation) == "compute":
            trains_from_ns = event.start_ns if trains_from_ns is None else trains_from_ns
            continue
        node = names.find(event)
        if (file := files.get(node)) is None:
            file = files[node] = FileUse(node, node.path, is_own=operation == "create")
        if operation in ("rename", "remove"):
            names.change(event, node)
        elif operation == "write" and event.size_bytes:
            file.written_bytes += event.size_bytes
            file.is_own |= not file.reads and (not event.offset or not node.is_older)
        elif operation == "read" and event.size_bytes:
            stream = event.process, event.thread
            gap_ns = event.start_ns - ends_ns.get(stream, event.start_ns)
            ends_ns[stream] = end_ns = event.start_ns + event.duration_ns
            if not file.reads:
                file.first_ns, file.first_reader = event.start_ns, event.process
            file.path, file.last_ns = node.path, max(file.last_ns, end_ns)
            file.reads += 1
            file.reads_back += 0 < event.offset < file.extent_bytes
            file.read_bytes += event.size_bytes
            file.first_reader_bytes += event.size_bytes * (event.process == file.first_reader)
            file.extent_bytes = max(file.extent_bytes, event.offset + event.size_bytes)
            file.busy_ns += event.duration_ns
            file.paused_ns += gap_ns * (gap_ns >= _PAUSE_NS)
    for file in files.values():
        if file.reads:
            file.suffix = data_suffix(file.path)
    return list(files.values()), trains_from_ns


class _Kind:
    """Files with one suffix and about one size."""

    def __init__(self, files: list[FileUse]) -> None:
        self.files, self.suffix = files, files[0].suffix
        self.first_ns = min(file.first_ns for file in files)
        self.last_ns = max(file.last_ns for file in files)
        self.span_ns = self.last_ns - self.first_ns
        self.size_bytes = sum(file.extent_bytes for file in files)
        self.read_bytes = sum(file.read_bytes for file in files)
        self.reads = sum(file.reads for file in files)
        # Every rank may load one checkpoint, so only one process's reads count.
        self.is_read_again = sum(f.first_reader_bytes for f in files) >= _AGAIN * self.size_bytes
        paused_ns = sum(file.paused_ns for file in files if file.first_ns > self.first_ns)
        if len(files) == 1 and self.reads >= _FEWEST_TRAINING_READS:
            paused_ns = min(files[0].paused_ns, self.span_ns - files[0].busy_ns)
        self.is_paced = paused_ns > sum(file.busy_ns for file in files)

    def begins_after(self, time_ns: int) -> bool:
        """A loader may look at its files, or fill its queue, before the checkpoint is in."""
        return 4 * sum(f.read_bytes for f in self.files if f.last_ns <= time_ns) < self.read_bytes


def _kinds(files: Iterable[FileUse]) -> list[_Kind]:
    """Files of one folder that are named alike stay together, whatever their sizes."""
    kinds: list[_Kind] = []
    for group in _by_suffix(files).values():
        families = defaultdict(list)
        for file in group:
            folder, name = split(file.path)
            families[folder, pattern_of(name)].append(file)
        sized = sorted(
            ((median(file.extent_bytes for file in each), each) for each in families.values()),
            key=lambda pair: pair[0],
        )
        alike = [list(sized[0][1])]
        for (smaller_bytes, _), (size_bytes, family) in pairwise(sized):
            if size_bytes > _UNLIKE_SIZES * smaller_bytes:
                alike.append([])
            alike[-1] += family
        kinds += map(_Kind, alike)
    return kinds


def _named_loads(files: Sequence[FileUse], saved_patterns: set[str]) -> list[FileUse]:
    """Files named like a checkpoint or like the job's saves, unless training keeps reading them."""
    named = [
        file
        for file in files
        if is_named_as_checkpoint(file.path, file.suffix)
        or (saved_patterns and pattern_of(file.path) in saved_patterns)
    ]
    if not named:
        return []
    rivals = _kinds(_without(files, named))
    ends_ns = max((k.last_ns for k in rivals if k.reads >= _FEWEST_TRAINING_READS), default=None)
    loads = []
    for kind in _kinds(named):
        is_last = ends_ns is None or kind.last_ns > ends_ns
        is_long = len(kind.files) >= MANY_FILES and kind.is_paced and kind.suffix != ".distcp"
        if not (is_last and (is_long or (kind.is_read_again and kind.is_paced))):
            loads += kind.files
    return loads


def _early_loads(files: Sequence[FileUse], trains_from_ns: int | None) -> list[FileUse]:
    """Files that were read once, before files of another kind that look more like training."""
    kinds = _kinds(files)
    rivals = [kind for kind in kinds if kind.reads >= _FEWEST_TRAINING_READS]
    rivals = sorted(rivals, key=lambda kind: -kind.span_ns)[:_KINDS_COMPARED]

    def is_load(kind: _Kind, data: _Kind) -> bool:
        if kind.size_bytes < min(_SMALLEST_LOAD_BYTES, data.size_bytes):
            return False
        if data.last_ns - kind.last_ns < kind.last_ns - max(kind.first_ns, data.first_ns):
            return False  # They were read side by side.
        if kind is data or kind.last_ns >= data.last_ns or not data.begins_after(kind.last_ns):
            return False
        if trains_from_ns is not None:
            return kind.last_ns <= trains_from_ns < data.last_ns
        has_more_files = len(data.files) > len(kind.files)
        if kind.is_paced and kind.span_ns > data.span_ns:
            return has_more_files and kind.suffix in TENSOR_SUFFIXES and data.is_paced
        return has_more_files or data.is_read_again or data.is_paced or data.span_ns > kind.span_ns

    return [
        file
        for kind in kinds
        if not kind.is_read_again and any(is_load(kind, data) for data in rivals)
        for file in kind.files
    ]


def _made_dataset(read: list[FileUse], own: list[FileUse], *, has_rival: bool) -> list[FileUse]:
    """A job may write its dataset first. Anything else that it reads back is not one."""
    written = Counter(data_suffix(file.node.path) for file in own if file.written_bytes)
    made = []
    for suffix, files in _by_suffix(read).items():
        passes = sum(file.read_bytes for file in files) / sum(file.extent_bytes for file in files)
        reads, reads_back = sum(f.reads for f in files), sum(f.reads_back for f in files)
        is_sampled = reads >= MANY_FILES and 2 * reads_back > reads and not has_rival
        is_streamed = passes >= _AGAIN or (len(files) >= MANY_FILES and not has_rival)
        if (
            (is_sampled or (is_streamed and suffix in FORMAT_BY_SUFFIX))
            and suffix not in TENSOR_SUFFIXES
            and len(files) > 0.5 * written[suffix]
            and not any(is_named_as_checkpoint(file.path, suffix) for file in files)
        ):
            made += files
    return made


def _mapped_data(mapped: dict[str, int], own: list[FileUse]) -> dict[str, int]:
    """The mapped files of the suffix that has the most bytes, less weights and the job's own."""
    outputs = {encodable(path) for file in own for path in (file.path, file.node.path)}
    groups: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for path, size_bytes in mapped.items():
        suffix = data_suffix(path)
        if (
            suffix is None
            or path in outputs
            or is_named_as_checkpoint(path, suffix)
            or not size_bytes
        ):
            continue
        groups[suffix][path] = size_bytes
    data = [
        group
        for suffix, group in groups.items()
        if suffix not in TENSOR_SUFFIXES or len(group) >= MANY_FILES
    ]
    return max(data, key=lambda group: sum(group.values()), default={})


def _are_side_files(files: Sequence[FileUse], mapped: dict[str, int]) -> bool:
    is_read_at_once = sum(file.reads for file in files) < MANY_FILES
    ratio = 1 if is_read_at_once else _SIDE_FILE_RATIO
    return sum(mapped.values()) > ratio * sum(file.extent_bytes for file in files)


def _by_suffix(files: Iterable[FileUse]) -> dict[str, list[FileUse]]:
    groups = defaultdict(list)
    for file in files:
        groups[file.suffix or ""].append(file)
    return groups


def _without(files: Iterable[FileUse], others: Iterable[FileUse]) -> list[FileUse]:
    left_out = set(others)
    return [file for file in files if file not in left_out]
