"""Keeps several of a reader's samples in flight through a queue of the kernel's."""

from collections import deque
from time import thread_time
from typing import NamedTuple, Protocol

from storebench import native
from storebench.errors import StorageError
from storebench.results.spending import OVERLAP_S, QUEUE_CPU_S
from storebench.storage import buffers, queues
from storebench.workloads.datasets.samples import SampleReader
from storebench.workloads.datasets.span_table import Integers

_RUN_DEPTHS = 8
"""A run is at most this many times the depth, so that it waits for few round trips."""
_LEAST_TRIAL_READS, _MOST_TRIAL_READS, _TRIAL_NS = 4, 64, 5_000_000
_COPY_NS, _COPY_NS_PER_BYTE = 20_000, 0.5
"""A read that is quicker than this came from memory, and gains nothing from a thread."""


class ClaimedRun(NamedTuple):
    position: int
    rows: Integers
    samples: Integers
    """Each row's number in its file."""


class Claims(Protocol):
    is_stopped: bool

    def claim(self, most: int, may_wait: bool) -> ClaimedRun | None:
        """None if there is no room just now, or if nothing is left."""

    def settle(self, position: int) -> None:
        """Count a claim as read."""


class _Trial:
    """Some mounts, such as many of FUSE, do each read while it is submitted, one by one."""

    def __init__(self) -> None:
        self.is_on, self.has_failed = True, False
        self._count = self._time_ns = self._size_bytes = 0

    def weigh(self, reads: list[int], has_overlapped: bool) -> None:
        self._count += len(reads) // 2
        self._time_ns += sum(reads[::2])
        self._size_bytes += sum(reads[1::2])
        enough = _LEAST_TRIAL_READS if self._time_ns >= _TRIAL_NS else _MOST_TRIAL_READS
        if has_overlapped or self._count >= enough:
            copy_ns = self._count * _COPY_NS + self._size_bytes * _COPY_NS_PER_BYTE
            self.is_on, self.has_failed = False, not has_overlapped and self._time_ns > copy_ns


class SampleQueue:
    """It takes only files that all stay open, so that none is closed under a read."""

    def __init__(self, reader: SampleReader, depth: int) -> None:
        self._reader, self._depth = reader, depth
        self._is_direct = reader._alignment_bytes > 1
        self._buffer: memoryview | None = None
        if lane_bytes := _lane_bytes(reader):
            with queues.borrowed(depth, self._is_direct) as queue:
                if queue:
                    self._buffer = buffer = buffers.take(depth * lane_bytes)[: depth * lane_bytes]
                    buffer[::4096] = bytes(len(buffer[::4096]))  # Fresh memory is slow to touch.

    def read(self, claims: Claims) -> bool:
        """Read until no claim is left. False if threads have to do so, or do the rest."""
        if self._buffer is None:
            return False
        assert native.compiled
        reader, start_s = self._reader, thread_time()
        try:
            with queues.borrowed(self._depth, self._is_direct) as queue:
                if not queue:
                    return False
                reader._meter.record_engine(queue.engine)
                flight = native.compiled.new_flight(
                    queue.handle, self._buffer, self._depth, reader._alignment_bytes
                )
                try:
                    self._fly(flight, claims)
                finally:
                    native.compiled.land(flight)
        except OSError as error:
            raise StorageError(
                f"The kernel's queue for the reads of {reader._storage.location} failed: "
                f"{error.strerror}. Set reader.queue_depth=1, and raise reader.read_threads."
            ) from error
        if self._buffer is not None:
            reader._meter.record_value(QUEUE_CPU_S, thread_time() - start_s)
        return self._buffer is not None

    def _fly(self, flight: object, claims: Claims) -> None:
        assert native.compiled
        reader, meter, files = self._reader, self._reader._meter, self._reader._files
        held: deque[tuple[int, ClaimedRun]] = deque()  # Each with the number of its first row.
        claimed = sent = 0
        room, trial = self._depth, _Trial()
        while not claims.is_stopped:
            if sent == claimed and room and self._buffer is not None:
                most = 1 if trial.is_on else _RUN_DEPTHS * self._depth
                if claim := claims.claim(most, may_wait=not held):
                    held.append((claimed, claim))
                    claimed += len(claim.rows)
            if not held:
                return
            rows = held[-1][1].rows[sent - held[-1][0] :]
            if len(rows):
                files.get(int(rows[0, 0]))
            reads, checks, queue_ns, sent, verified, room, has_overlapped, fault, faulty = (
                native.compiled.read_queued(flight, rows, files.table, _end(*held[0]))
            )
            meter.record_many("read", reads)
            meter.record_operations(checks)
            meter.record_value(OVERLAP_S, (sum(reads[::2]) - queue_ns) / 1e9)
            if fault:
                first, claim = next(each for each in held if faulty < _end(*each))
                place = faulty - first
                raise reader._explain(fault, int(claim.rows[place, 0]), int(claim.samples[place]))
            while held and _end(*held[0]) <= verified:
                claims.settle(held.popleft()[1].position)
            if trial.is_on:
                trial.weigh(reads, bool(has_overlapped))
                if trial.has_failed:
                    self._buffer = None


def _end(first: int, claim: ClaimedRun) -> int:
    return first + len(claim.rows)


def _lane_bytes(reader: SampleReader) -> int | None:
    """The room for one read. None unless the compiled loop can take each sample in one request."""
    widest_bytes = reader._table and reader._keeps_all_open and reader._table.widest_bytes()
    if not widest_bytes or widest_bytes > len(reader._buffer):
        return None
    block_bytes = max(reader._alignment_bytes, 64)
    return widest_bytes + -widest_bytes % block_bytes + block_bytes
