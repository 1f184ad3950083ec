"""Keeps several of a reader's samples in flight through a queue of the kernel's.

A queue takes only storebench's own files, of one size and with several samples each. For other
files, and for tar, arrow and parquet, the loader starts a thread for each read in flight.
"""

from collections import deque
from time import thread_time
from typing import NamedTuple, Protocol

import numpy as np

from storebench import native
from storebench.errors import StorageError
from storebench.results.spending import OVERLAP_S, QUEUE_CPU_S
from storebench.storage import buffers, queues
from storebench.storage.overlap_trial import OverlapTrial
from storebench.workloads.datasets.samples import SampleReader
from storebench.workloads.datasets.span_table import Integers

_RUN_DEPTHS = 8
"""A run is at most this many times the depth, so that it waits for few round trips."""


class ClaimedRun(NamedTuple):
    position: int
    rows: Integers
    samples: Integers
    """Each row's number in its file."""


_Held = deque[tuple[int, ClaimedRun]]
"""A reader's claims that are not settled, each with the number of its first row."""


class Claims(Protocol):
    is_stopped: bool

    def claim(self, most: int, may_wait: bool) -> ClaimedRun | None:
        """None if there is no room just now, or if nothing is left."""

    def settle(self, position: int) -> None:
        """Count a claim as read."""


class SampleQueue:
    """It takes only files that all stay open, so that none is closed under a read."""

    def __init__(self, reader: SampleReader, depth: int) -> None:
        self._reader, self._depth = reader, depth
        self._is_direct = reader._alignment_bytes > 1
        self._trial = OverlapTrial()
        self._buffer: memoryview | None = None
        """None where no queue can take these samples."""
        if lane_bytes := _lane_bytes(reader):
            with queues.borrowed(depth, self._is_direct) as queue:
                if queue:
                    self._buffer = buffers.take(depth * lane_bytes)[: depth * lane_bytes]
                    buffers.touch(self._buffer)

    def read(self, claims: Claims) -> bool:
        """Read until no claim is left. False if threads have to do so, or do the rest."""
        if self._buffer is None or self._trial.has_failed:
            return False
        self._trial = OverlapTrial()  # The last epoch's reads may have come from memory.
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
        if self._trial.has_failed:
            return False
        reader._meter.record_value(QUEUE_CPU_S, thread_time() - start_s)
        return True

    def _fly(self, flight: object, claims: Claims) -> None:
        assert native.compiled
        reader, meter, files = self._reader, self._reader._meter, self._reader._files
        held: _Held = deque()
        rows: Integers = np.empty((0, 0), np.int64)  # Those that are claimed and not yet sent.
        sent, room, trial = 0, self._depth, self._trial
        while not claims.is_stopped:
            if not len(rows) and room and not trial.has_failed:
                rows = self._claim(claims, held, rows, sent)
            if not held:
                return
            if len(rows) and int(rows[0, 0]) not in files:
                native.compiled.land(flight)  # Wait, so that no latency includes an open.
                rows = self._open_for(claims, held, rows, sent)
            sent_before = sent
            reads, checks, queue_ns, sent, verified, room, has_overlapped, fault, faulty = (
                native.compiled.read_queued(flight, rows, files.table, _end(*held[0]))
            )
            rows = rows[sent - sent_before :]
            meter.record_many("read", reads)
            meter.record_operations(checks)
            meter.record_value(OVERLAP_S, (sum(reads[::2]) - queue_ns) / 1e9)
            if fault:
                first, claim = next(each for each in held if faulty < _end(*each))
                place = faulty - first
                raise reader._explain(fault, int(claim.rows[place, 0]), int(claim.samples[place]))
            while held and _end(*held[0]) <= verified:
                claims.settle(held.popleft()[1].position)
            if has_overlapped:
                trial.note_overlap()
            elif trial.is_on:
                for time_ns, size_bytes in zip(reads[::2], reads[1::2], strict=True):
                    trial.weigh(time_ns, size_bytes)

    def _claim(self, claims: Claims, held: _Held, rows: Integers, sent: int) -> Integers:
        """Returns the unsent `rows`, with those of one more claim if it can be had."""
        most = 1 if self._trial.is_on else _RUN_DEPTHS * self._depth
        if not (claim := claims.claim(most, may_wait=not held)):
            return rows
        held.append((sent + len(rows), claim))
        return np.concatenate((rows, claim.rows)) if len(rows) else claim.rows

    def _open_for(self, claims: Claims, held: _Held, rows: Integers, sent: int) -> Integers:
        """Open the files of enough rows to fill the queue, so that it is seldom emptied for one."""
        count = 0
        while not self._trial.is_on and count < len(rows) < self._depth:
            count, rows = len(rows), self._claim(claims, held, rows, sent)
        for index in rows[:, 0].tolist():
            if not claims.is_stopped:
                self._reader._files.get(index)
        return rows


def _end(first: int, claim: ClaimedRun) -> int:
    return first + len(claim.rows)


def _lane_bytes(reader: SampleReader) -> int | None:
    """The room for one read. None unless the compiled loop can take each sample in one request."""
    widest_bytes = reader._table and reader._keeps_all_open and reader._table.widest_bytes()
    if not widest_bytes or widest_bytes > len(reader._buffer):
        return None
    block_bytes = max(reader._alignment_bytes, 64)
    return widest_bytes + -widest_bytes % block_bytes + block_bytes
