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
    """How many calls the job made at once."""

    processes: int
    """The number of processes that made calls."""
    threads: int
    """The number of threads that made calls, over all processes."""
    peak_calls: int
    """The most calls that were in flight at once."""
    mean_calls: float | None
    """The mean number of calls in flight during `busy_s`."""
    busy_s: float
    """The time in which at least one call was in flight."""


class Reuse(Struct, frozen=True):
    """How much the job read more than once. These figures are lower bounds."""

    files_read: int
    """The number of files from which any bytes were read."""
    files_read_again: int
    """The files that gave more bytes than lie between the first and the last byte read."""
    reread_share: float | None
    """Those extra bytes, as a share of all bytes read. Parts of a file that were never read hide as
    many repeated bytes."""


class Timeline(Struct, frozen=True):
    """Bytes moved over time, in up to 128 equal steps. A call counts in the step of its start."""

    step_s: float
    """The length of one step."""
    bytes_read: tuple[int, ...]
    """The bytes read in each step."""
    bytes_written: tuple[int, ...]
    """The bytes written in each step."""


class BusyFile(Struct, frozen=True):
    """One of the files that moved the most bytes."""

    path: str
    """The file's path, as the trace spells it."""
    bytes_read: int
    """The bytes read from it."""
    bytes_written: int
    """The bytes written to it."""


class TraceStats(Struct, frozen=True, kw_only=True):
    """What a trace did to storage. A share is null where there is nothing to divide by."""

    schema: str = SCHEMA
    """The name and version of this format, `storebench-trace-stats/1`."""
    reads: int
    """The number of successful reads, including those of zero bytes."""
    writes: int
    """The number of successful writes, including those of zero bytes."""
    bytes_read: int
    """The bytes that reads returned, which may be fewer than they asked for."""
    bytes_written: int
    """The bytes that writes really wrote."""
    files: int
    """The number of distinct paths that were read or written."""
    span_s: float
    """The time from the first start to the last end of the calls and compute spans. It can be
    shorter than the job, because a tracer's other spans and Darshan's job time do not count."""
    operations: dict[str, int]
    """The number of events of each kind."""
    read_size_bytes: Distribution
    """The sizes of the reads."""
    write_size_bytes: Distribution
    """The sizes of the writes."""
    file_size_bytes: Distribution
    """The furthest byte that was read or written in each file. The real file may be larger."""
    sequential_read_share: float | None
    """The share of non-empty reads that begin where the thread's last request on that file ended,
    or at 0 after an open."""
    sequential_write_share: float | None
    """The share of non-empty writes that are sequential in the same sense."""
    metadata_share: float | None
    """The share of calls that are not reads, writes or syncs. Seeks are not counted as calls."""
    metadata_time_share: float | None
    """The share of the time in calls that those metadata calls took."""
    concurrency: Concurrency
    """How many calls the job made at once."""
    reuse: Reuse
    """How much the job read more than once."""
    think_time_ns: Distribution
    """The gaps from the end of a thread's call to the start of its next, or 0 where they overlap.
    They include any compute spans between the calls."""
    compute_time_ns: Distribution
    """The lengths of the spans that the program marked as compute."""
    timeline: Timeline
    """The bytes read and written over time."""
    busiest_files: tuple[BusyFile, ...]
    """The ten files that moved the most bytes."""
    notes: Notes
    """Where the trace came from, and what was dropped or doubtful in it."""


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
