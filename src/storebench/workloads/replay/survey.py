"""The first pass over a trace: its files, and which streams depend on each other."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache

from msgspec import Struct

from storebench.errors import InputError
from storebench.traces.events import Event
from storebench.workloads.replay.steps import Group, Input, name_of

MAX_REQUEST_BYTES = 2 << 30
MAX_FILE_BYTES = 1 << 50
CHANGES = frozenset(("create", "write", "sync", "remove", "rename"))

_tidy = lru_cache(4096)(posixpath.normpath)


class File(Struct, gc=False):
    """From a file's first use to its removal or replacement, under any of its names."""

    path: str
    existed: bool
    read_end: int = 0
    written_end: int = 0
    reads_older_data: bool = False
    last_write: int = -1
    """The place in the trace of its last create or write."""
    last_sync: int = -1

    @property
    def is_input(self) -> bool:
        return self.existed and (self.reads_older_data or self.last_write < 0)


def follow(events: Iterable[Event], scale: float) -> Iterator[tuple[Event, str, str, int]]:
    """Each call at its scaled size, with its tidied path and target, and its file's number."""
    live: dict[str, int] = {}
    files = 0
    for event in events:
        if (operation := event.operation) == "compute":
            continue
        if scale != 1:
            start = int(event.offset * scale)
            size_bytes = int((event.offset + event.size_bytes) * scale) - start
            event = event._replace(offset=start, size_bytes=event.size_bytes and max(size_bytes, 1))
        path, target = _tidy(event.path), ""
        if operation == "create" or (number := live.get(path)) is None:
            number = live[path] = files
            files += 1
        if operation == "rename":
            live[target := _tidy(event.target)] = live.pop(path)
        elif operation == "remove":
            del live[path]
        yield event, path, target, number


class TraceSurvey:
    """Its memory grows with the files and streams, and not with the events."""

    def __init__(self, events: Iterable[Event], scale: float = 1.0) -> None:
        self.files: list[File] = []
        self.streams: dict[tuple[int, int], int] = {}
        self.changed: set[str] = set()
        self.folders: set[str] = set()
        self.start_ns = self.end_ns = self.read_bytes = self.written_bytes = self.largest_bytes = 0
        self.renames = self.writes_randomly = False
        users: dict[str, set[int]] = {}
        weights: Counter[int] = Counter()
        for place, (event, path, target, number) in enumerate(follow(events, scale)):
            if not place:
                self.start_ns = self.end_ns = event.start_ns
            self.end_ns = max(self.end_ns, event.start_ns + event.duration_ns)
            stream = self.streams.setdefault((event.process, event.thread), len(self.streams))
            weights[stream] += 1
            if number == len(self.files):
                self.files.append(File(path, path not in users and event.operation != "create"))
            for name in (path, target) if target else (path,):
                users.setdefault(name, set()).add(stream)
                if event.operation in CHANGES:
                    self.changed.add(name)
            self._note(event, path, self.files[number], place)
        self.operations, self.duration_s = weights.total(), (self.end_ns - self.start_ns) / 1e9
        self._find_folders(users)
        self.changed -= self.folders
        shared = sorted(path for path in self.changed if len(users[path]) > 1)
        self.shared = {path: number for number, path in enumerate(shared)}
        self.groups = _groups(weights, (users[path] for path in shared))

    def inputs(self, *, only_changed: bool = False) -> Iterator[Input]:
        for number, file in enumerate(self.files):
            wanted = file.path in self.changed if only_changed else file.path not in self.folders
            if file.is_input and wanted:
                yield Input(name_of(file.path), number, file.read_end)

    def renewed(self) -> bytes:
        """For each file's number, whether a replay writes or restores the file."""
        return bytes(not file.is_input or file.path in self.changed for file in self.files)

    def _note(self, event: Event, path: str, file: File, place: int) -> None:
        operation, size_bytes = event.operation, event.size_bytes
        if operation in ("read", "write"):
            end = event.offset + size_bytes
            if size_bytes > MAX_REQUEST_BYTES or end > MAX_FILE_BYTES:
                raise InputError(
                    f"The trace has a {operation} of {size_bytes} bytes at offset {event.offset} "
                    f"of {path!r}. The limits are 2 GiB for a request and 1 PiB for a file. "
                    "Record it again, or lower --sb-scale."
                )
            self.largest_bytes = max(self.largest_bytes, size_bytes)
            if operation == "write":
                self.written_bytes += size_bytes
                self.writes_randomly |= event.offset != file.written_end
                file.written_end, file.last_write = max(file.written_end, end), place
            elif size_bytes:
                self.read_bytes += size_bytes
                file.read_end = max(file.read_end, end)
                file.reads_older_data |= end > file.written_end
        elif operation == "create":
            file.last_write = place
        elif operation == "rename":
            self.renames = True
        elif operation == "sync":
            file.last_sync = place
        elif operation in ("list", "mkdir"):
            self.folders.add(path)

    def _find_folders(self, paths: Iterable[str]) -> None:
        for path in paths:
            while (path := path.rpartition("/")[0]) and path not in self.folders:
                self.folders.add(path)
        self.folders -= {file.path for file in self.files if file.read_end or file.last_write >= 0}


def _groups(weights: Counter[int], links: Iterable[set[int]]) -> list[Group]:
    members = {stream: [stream] for stream in weights}
    for first, *others in links:
        for other in others:
            if members[first] is not members[other]:
                small, large = sorted((members[first], members[other]), key=len)
                large += small
                members.update(dict.fromkeys(small, large))
    return [
        Group(tuple(group), sum(weights[each] for each in group))
        for stream, group in members.items()
        if group[0] == stream
    ]
