"""What a trace did to storage, from one pass that keeps state only for each file and thread."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct

from storebench.traces.distribution import Distribution, Occurrences
from storebench.traces.events import Event, Notes, encodable

SCHEMA = "storebench-trace-stats/1"
TIMELINE_STEPS = 128
BUSIEST_FILES = 10
_Stream = tuple[int, int]


class Concurrency(Struct, frozen=True):
    processes: int
    threads: int
    peak_calls: int
    mean_calls: float | None
    """Calls in flight, over the time in which there was at least one."""
    busy_s: float


class Reuse(Struct, frozen=True):
    files_read: int
    files_read_again: int
    reread_share: float | None
    """A lower bound: bytes read past the width of the range that was read in each file."""


class Timeline(Struct, frozen=True):
    """A call's bytes count in the step in which it started."""

    step_s: float
    bytes_read: tuple[int, ...]
    bytes_written: tuple[int, ...]


class BusyFile(Struct, frozen=True):
    path: str
    bytes_read: int
    bytes_written: int


class TraceStats(Struct, frozen=True, kw_only=True):
    """docs/traces.md defines each figure. A share of nothing is None."""

    schema: str = SCHEMA
    reads: int
    writes: int
    bytes_read: int
    bytes_written: int
    files: int
    span_s: float
    operations: dict[str, int]
    read_size_bytes: Distribution
    write_size_bytes: Distribution
    file_size_bytes: Distribution
    sequential_read_share: float | None
    sequential_write_share: float | None
    metadata_share: float | None
    metadata_time_share: float | None
    concurrency: Concurrency
    reuse: Reuse
    think_time_ns: Distribution
    compute_time_ns: Distribution
    timeline: Timeline
    busiest_files: tuple[BusyFile, ...]
    notes: Notes


def analyse(events: Iterable[Event], notes: Notes | None = None) -> TraceStats:
    """`events` come in start order. `notes` is the value that their reader fills in."""
    calls, data, compute = _Calls(), _Transfers(), Occurrences()
    operations: dict[str, int] = defaultdict(int)
    origin_ns, span_ns, data_ns = None, 0, 0
    for event in events:
        if origin_ns is None:
            origin_ns = event.start_ns
        start_ns, operation = max(event.start_ns - origin_ns, 0), event.operation
        end_ns, stream = start_ns + event.duration_ns, (event.process, event.thread)
        span_ns = max(span_ns, end_ns)
        operations[operation] += 1
        if operation == "compute":
            compute.add(event.duration_ns)
            continue
        calls.add(stream, start_ns, end_ns)
        if operation in ("read", "write"):
            data.add(event, stream, start_ns)
        elif operation in ("open", "create", "close") and event.path in data.files:
            data.files[event.path].cursors.pop(stream, None)
        if operation in ("read", "write", "sync"):
            data_ns += event.duration_ns
    counts = Counter(operations)
    total = counts.total() - counts["compute"]
    reads, writes = data.sizes["read"].summary(), data.sizes["write"].summary()
    return TraceStats(
        reads=reads.count,
        writes=writes.count,
        bytes_read=reads.total,
        bytes_written=writes.total,
        files=len(data.files),
        span_s=span_ns / 1e9,
        operations=dict(counts.most_common()),
        read_size_bytes=reads,
        write_size_bytes=writes,
        file_size_bytes=data.file_sizes(),
        sequential_read_share=_share(data.sequential["read"], data.not_empty["read"]),
        sequential_write_share=_share(data.sequential["write"], data.not_empty["write"]),
        metadata_share=_share(total - reads.count - writes.count - counts["sync"], total),
        metadata_time_share=_share(calls.total_ns - data_ns, calls.total_ns),
        concurrency=calls.concurrency(),
        reuse=data.reuse(),
        think_time_ns=calls.think.summary(),
        compute_time_ns=compute.summary(),
        timeline=data.timeline(),
        busiest_files=data.busiest(),
        notes=Notes() if notes is None else notes,
    )


class _Calls:
    """When calls were in flight, and the gaps between each thread's."""

    def __init__(self) -> None:
        self.think = Occurrences()
        self.total_ns = self._busy_ns = self._busy_until_ns = self._peak = 0
        self._last_end_ns: dict[_Stream, int] = {}
        self._in_flight: list[int] = []

    def add(self, stream: _Stream, start_ns: int, end_ns: int) -> None:
        previous_ns = self._last_end_ns.get(stream)
        if previous_ns is not None:
            self.think.add(max(start_ns - previous_ns, 0))
        self._last_end_ns[stream] = max(end_ns, previous_ns or 0)
        ends = self._in_flight
        while ends and ends[0] <= start_ns:
            heapq.heappop(ends)
        heapq.heappush(ends, end_ns)
        self._peak = max(self._peak, len(ends))
        self.total_ns += end_ns - start_ns
        if end_ns > self._busy_until_ns:
            self._busy_ns += end_ns - max(start_ns, self._busy_until_ns)
            self._busy_until_ns = end_ns

    def concurrency(self) -> Concurrency:
        return Concurrency(
            processes=len({process for process, _ in self._last_end_ns}),
            threads=len(self._last_end_ns),
            peak_calls=self._peak,
            mean_calls=_share(self.total_ns, self._busy_ns),
            busy_s=self._busy_ns / 1e9,
        )


class _File(Struct, gc=False):
    size_bytes: int = 0
    bytes_read: int = 0
    bytes_written: int = 0
    read_from: int = 0
    read_to: int = 0
    cursors: dict[_Stream, int] = {}


class _Transfers:
    """Reads and writes, by size, by file and over time."""

    def __init__(self) -> None:
        self.files: dict[str, _File] = defaultdict(_File)
        self.sizes = {"read": Occurrences(), "write": Occurrences()}
        self.sequential = {"read": 0, "write": 0}
        self.not_empty = {"read": 0, "write": 0}
        self._steps = {"read": [0] * TIMELINE_STEPS, "write": [0] * TIMELINE_STEPS}
        self._step_ns, self._last_ns = 1000, 0

    def add(self, event: Event, stream: _Stream, start_ns: int) -> None:
        operation, size_bytes, file = event.operation, event.size_bytes, self.files[event.path]
        self.sizes[operation].add(size_bytes)
        if not size_bytes:
            return
        end = event.offset + size_bytes
        self.not_empty[operation] += 1
        self.sequential[operation] += file.cursors.get(stream, 0) == event.offset
        file.cursors[stream] = end
        file.size_bytes = max(file.size_bytes, end)
        if operation == "read":
            file.read_from = min(file.read_from, event.offset) if file.bytes_read else event.offset
            file.read_to = max(file.read_to, end)
            file.bytes_read += size_bytes
        else:
            file.bytes_written += size_bytes
        while start_ns >= self._step_ns * TIMELINE_STEPS:
            self._step_ns *= 2
            for steps in self._steps.values():
                merged = [a + b for a, b in zip(steps[::2], steps[1::2], strict=True)]
                steps[:] = merged + [0] * len(merged)
        self._steps[operation][start_ns // self._step_ns] += size_bytes
        self._last_ns = max(self._last_ns, start_ns)

    def file_sizes(self) -> Distribution:
        sizes = Occurrences()
        for file in self.files.values():
            sizes.add(file.size_bytes)
        return sizes.summary()

    def reuse(self) -> Reuse:
        read = [file for file in self.files.values() if file.bytes_read]
        again = [max(file.bytes_read - (file.read_to - file.read_from), 0) for file in read]
        share = _share(sum(again), sum(file.bytes_read for file in read))
        return Reuse(len(read), sum(map(bool, again)), share)

    def timeline(self) -> Timeline:
        used = self._last_ns // self._step_ns + 1
        read, written = (tuple(steps[:used]) for steps in self._steps.values())
        return Timeline(self._step_ns / 1e9, read, written)

    def busiest(self) -> tuple[BusyFile, ...]:
        files = (
            BusyFile(encodable(path), f.bytes_read, f.bytes_written)
            for path, f in self.files.items()
        )
        return tuple(heapq.nlargest(BUSIEST_FILES, files, lambda f: f.bytes_read + f.bytes_written))


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
