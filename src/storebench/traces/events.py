"""What every trace is turned into."""

from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

Operation = Literal[
    "open", "create", "close", "read", "write", "sync", "stat", "list", "mkdir", "remove",
    "rename", "truncate", "compute",
]  # fmt: skip
MAX_WARNINGS = 1000


class Event(NamedTuple):
    """One call that succeeded. Events sort by their start."""

    start_ns: int
    duration_ns: int
    process: int
    thread: int
    """With `process`, the stream: its events follow each other."""
    operation: Operation
    """`create` opens a new or emptied file. `compute` is a span that the program marked."""
    path: str = ""
    offset: int = 0
    size_bytes: int = 0
    """What really moved; for `truncate`, the new size."""
    target: str = ""
    """The new name, for `rename`."""


class Notes(Struct, kw_only=True):
    """What was learnt while a trace was read. It is complete once the last event is."""

    source: str = ""
    """The format that the events first came from. Several formats are joined by `+`."""
    dropped: Annotated[int, Meta(ge=0, le=(1 << 63) - 1)] = 0
    """The number of lines or records that could not be read. A file's lost end counts as one."""
    first_bad: str | None = None
    """The place of the first dropped record, and why it was dropped."""
    warnings: list[str] = []
    """What the trace may lack or have wrong, in at most 1,000 sentences."""
    mapped_bytes: dict[str, Annotated[int, Meta(ge=0, le=(1 << 63) - 1)]] = {}
    """How far each data file was mapped into memory, or 0 where the tracer does not say. A stored
    trace keeps the 10,000 largest."""
    stop_ns: Annotated[int, Meta(ge=0, le=10**9)] | None = None
    """The time that strace added between two calls, taken as the lower quartile of the log's gaps.
    It is null for other tracers, with too few gaps, or if that quartile is 200 microseconds or
    more."""
    unkept_calls: dict[str, Annotated[float, Meta(ge=0, le=1000)]] = {}
    """For each operation, the mean number of traced calls just before it that became no event, such
    as seeks. A fit uses it to take strace's time for those calls out of the gaps."""

    def drop(self, where: str, cause: str) -> None:
        self.dropped += 1
        self.first_bad = self.first_bad or f"{where}: {cause}"

    def warn(self, message: str) -> None:
        if len(self.warnings) < MAX_WARNINGS and message not in self.warnings:
            self.warnings.append(message)

    def add_mapping(self, path: str, end_bytes: int) -> None:
        path = encodable(path)
        self.mapped_bytes[path] = max(end_bytes, self.mapped_bytes.get(path, 0))


def shown(path: str) -> str:
    """A traced name may hold anything, and a message or a comment may not."""
    return path if path.isprintable() else ascii(path)


def encodable(path: str) -> str:
    """A name that was not UTF-8, in a form that JSON can hold."""
    return path.encode(errors="backslashreplace").decode()
