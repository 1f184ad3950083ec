"""The first pass over a trace: its files, and which streams depend on each other."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct

from storebench.errors import InputError
from storebench.storage.backend import DEFAULT_REQUEST_BYTES
from storebench.traces.events import Event, shown
from storebench.traces.names import Names, Node
from storebench.workloads.replay.steps import Group, Input, LeftFile, name_of

MAX_REQUEST_BYTES = 2 << 30
MAX_FILE_BYTES = 1 << 50
FILL_BYTES = DEFAULT_REQUEST_BYTES
CHANGES = frozenset(("create", "write", "sync", "remove", "rename"))

Call = tuple[Event, str, str, int, bool]
"""A call, its path and target, its file's number, and whether it only follows from a folder's."""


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
    last_nameless_use: int = -1
    """The place of the last read, write or sync after its removal, which an open file outlives."""
    is_folder: bool = False
    lacks_writes: bool = False
    """The job made it and read data that no traced call wrote, as after writes through mmap."""

    @property
    def is_input(self) -> bool:
        wanted = self.reads_older_data or self.last_write < 0
        return self.existed and wanted and not self.is_folder

    def nameless_path(self, number: int) -> str:
        """Where it waits between its removal and its last use."""
        return f"{self.path}\0removed {number}"


def follow(events: Iterable[Event], scale: float, nodes: list[Node]) -> Iterator[Call]:
    """Each call at its scaled size. `nodes` gains each file as it gets its number.

    The rename or removal of a folder is followed by one for each known file below it.
    """
    names = Names()
    numbers: dict[Node, int] = {}
    for event in events:
        if (operation := event.operation) == "compute":
            continue
        if scale != 1:
            start = int(event.offset * scale)
            size_bytes = int((event.offset + event.size_bytes) * scale) - start
            event = event._replace(offset=start, size_bytes=event.size_bytes and max(size_bytes, 1))
        node = names.find(event)
        if (number := numbers.get(node)) is None:
            number = numbers[node] = len(nodes)
            nodes.append(node)
        if operation not in ("rename", "remove"):
            yield event, node.key, "", number, False
            continue
        for each, path, target in names.change(event, node):
            if each in numbers:
                call = event._replace(operation="rename" if target else "remove")
                yield call, path, target, numbers[each], each is not node


class TraceSurvey:
    """Its memory grows with the files and streams, and not with the events."""

    def __init__(self, events: Iterable[Event], scale: float = 1.0) -> None:
        self.files: list[File] = []
        self.streams: dict[tuple[int, int], int] = {}
        self.changed: set[str] = set()
        self.start_ns = self.end_ns = self.read_bytes = self.written_bytes = self.largest_bytes = 0
        self.operations = 0
        self.renames = self.writes_randomly = False
        users: dict[str, set[int]] = {}
        weights: Counter[int] = Counter()
        nodes: list[Node] = []
        changes: set[tuple[int, str]] = set()
        for place, (event, path, target, number, follows) in enumerate(
            follow(events, scale, nodes)
        ):
            if not place:
                self.start_ns = self.end_ns = event.start_ns
            self.end_ns = max(self.end_ns, event.start_ns + event.duration_ns)
            stream = self.streams.setdefault((event.process, event.thread), len(self.streams))
            weights[stream] += 1
            self.operations += not follows
            if number == len(self.files):
                self.files.append(File(path, nodes[number].may_be_older))
            file, operation = self.files[number], event.operation
            if operation == "open" and not file.existed and file.last_write < 0:
                operation = "create"  # The name was free, so the open made the file.
            for name in (path, target) if target else (path,):
                users.setdefault(name, set()).add(stream)
                if operation in CHANGES:
                    changes.add((number, name))
            if nodes[number].is_removed and operation in ("read", "write", "sync"):
                file.last_nameless_use, self.renames = place, True
            self._note(event, operation, file, place)
        self.duration_s = (self.end_ns - self.start_ns) / 1e9
        for file, node in zip(self.files, nodes, strict=True):
            if file.lacks_writes:
                self.writes_randomly |= file.written_end > 0
                self.largest_bytes = max(self.largest_bytes, min(file.read_end, FILL_BYTES))
                file.written_end = max(file.written_end, file.read_end)
            file.is_folder = node.children is not None and not file.read_end and file.last_write < 0
        self.changed = {name for number, name in changes if not self.files[number].is_folder}
        shared = sorted(path for path in self.changed if len(users[path]) > 1)
        self.shared = {path: number for number, path in enumerate(shared)}
        self.groups = _groups(weights, (users[path] for path in shared))
        self._owners = {path: min(users[path]) for path in self.changed}
        for number, file in enumerate(self.files):
            if file.last_nameless_use >= 0 and not file.is_folder:
                self.changed.add(nameless := file.nameless_path(number))
                self._owners[nameless] = self._owners[nodes[number].key]
        self._left = _left_behind(self.files, nodes)

    def outcomes(self) -> Iterator[LeftFile]:
        """Whether the job left a file under each name that it changed."""
        for path, stream in self._owners.items():
            yield LeftFile(
                name_of(path), path in self._left, stream, shown(path.partition("\0")[0])
            )

    def inputs(self, *, only_changed: bool = False) -> Iterator[Input]:
        for number, file in enumerate(self.files):
            if file.is_input and (file.path in self.changed or not only_changed):
                yield Input(name_of(file.path), number, file.read_end)

    def renewed(self) -> bytes:
        """For each file's number, whether a replay writes or restores the file."""
        return bytes(not file.is_input or file.path in self.changed for file in self.files)

    def _note(self, event: Event, operation: str, file: File, place: int) -> None:
        size_bytes = event.size_bytes
        if operation in ("read", "write"):
            end = event.offset + size_bytes
            if size_bytes > MAX_REQUEST_BYTES or end > MAX_FILE_BYTES:
                raise InputError(
                    f"The trace has a {operation} of {size_bytes} bytes at offset {event.offset} "
                    f"of {event.path!r}. The limits are 2 GiB for a request and 1 PiB for a "
                    "file. Record it again, or lower --sb-scale."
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
                if not file.existed and event.offset >= file.written_end:
                    file.lacks_writes = True
        elif operation == "create":
            file.last_write = place
        elif operation == "rename":
            self.renames = True
        elif operation == "sync":
            file.last_sync = place


def _left_behind(files: list[File], nodes: list[Node]) -> set[str]:
    return {
        node.key
        for file, node in zip(files, nodes, strict=True)
        if not (node.is_removed or node.is_overwritten) and (file.is_input or file.last_write >= 0)
    }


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
