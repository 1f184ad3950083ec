"""Reads and verifies scattered pieces of payload files, several at the same time."""

import os
import struct
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import xor
from time import perf_counter_ns
from typing import final

from storebench import native
from storebench.errors import InputError, StorageError
from storebench.storage import buffers, queues, transfer
from storebench.storage.faults import refused, wrong_size
from storebench.storage.files import Reader
from storebench.storage.meter import Meter
from storebench.storage.overlap_trial import THREAD_START_NS, OverlapTrial
from storebench.storage.payload import Payload
from storebench.storage.posix_files import direct_descriptor
from storebench.storage.streams import run_streams

MOST_PIECES = queues.MOST_DEPTH
WORD_BYTES = 8
_abandoned: list[memoryview] = []
"""The buffers of queues that failed. The kernel may still write to them, so they stay mapped."""

Place = tuple[int, int]


@final
class PayloadFiles:
    """The files that `storage.open_payloads` opened. Any number of threads may read at once."""

    def __init__(
        self, files: Sequence[tuple[Reader, str, int]], meter: Meter, alignment_bytes: int
    ) -> None:
        """Each file comes with its seed and its size."""
        self._files = [file for file, _, _ in files]
        self._payloads = [Payload(seed) for _, seed, _ in files]
        self._sizes = [size_bytes for _, _, size_bytes in files]
        self._is_real = all(map(transfer.require_size, self._files, self._sizes))
        self._meter, self._alignment_bytes = meter, alignment_bytes
        descriptors = [direct_descriptor(file._source) for file in self._files]
        self._table = b""
        self._has_queues = bool(native.compiled) and None not in descriptors
        self._trial = OverlapTrial(THREAD_START_NS)
        if self._has_queues:
            rows = zip(descriptors, self._payloads, strict=True)
            self._table = b"".join(struct.pack("q16s", d, payload.secret) for d, payload in rows)

    def read(self, places: Sequence[Place], size_bytes: int) -> int:
        """Read and verify `size_bytes` at each of up to 256 `places`, all at the same time.

        A place is a file's number and an offset. The result is 64 bits made from what was read, so
        the next reads can depend on these, as in a graph search. Aligned reads of a folder under
        direct I/O go through the kernel's queues if the host allows, and others through threads.
        """
        count, sizes, edges = len(places), self._sizes, size_bytes
        if not (0 < count <= MOST_PIECES and size_bytes >= WORD_BYTES):
            raise InputError(
                f"Cannot read {count} pieces of {size_bytes} bytes together. "
                f"Use 1 to {MOST_PIECES} pieces, of {WORD_BYTES} bytes or more."
            )
        for number, offset in places:
            if not (0 <= number < len(sizes) and 0 <= offset <= sizes[number] - size_bytes):
                raise InputError(
                    f"File {number} of the {len(sizes)} that are open has no {size_bytes} bytes "
                    f"at offset {offset}. Read within the sizes given to open_payloads."
                )
            edges |= offset
        buffer = buffers.take(count * size_bytes)
        try:
            if self._has_queues and not (self._trial.has_failed or edges % self._alignment_bytes):
                with queues.borrowed(count, is_direct=True) as queue:
                    if queue:
                        return self._by_kernel(queue, buffer, places, size_bytes)
                self._has_queues = False
            return self._by_threads(buffer, places, size_bytes)
        finally:
            if not (_abandoned and any(buffer is each for each in _abandoned)):
                buffers.give_back(buffer)

    def _by_kernel(
        self, queue: queues.Queue, buffer: memoryview, places: Sequence[Place], size: int
    ) -> int:
        assert native.compiled
        try:
            reads, submit_ns, check_ns, word, bad, result = native.compiled.read_together(
                queue.handle, buffer, self._table, list(places), size
            )
        except OSError as failure:
            _abandoned.append(buffer)
            raise StorageError(
                f"The kernel's queue ({queue.engine}) for the reads of "
                f"{self._files[places[0][0]].path} failed: {failure.strerror}. "
                "Run again. Without direct I/O, threads make these reads."
            ) from failure
        if bad >= 0:
            if result < 0:
                error = OSError(-result, os.strerror(-result))
                raise refused("read", self._files[places[bad][0]].path, error)
            if result == size:
                self._check(places[bad], buffer[bad * size : (bad + 1) * size], result)
            return self._by_threads(buffer, places, size)  # They go on after a short read.
        if self._trial.is_on and len(places) > 1:
            if submit_ns < 0.9 * reads[-2]:
                self._trial.note_overlap()
            else:  # A round counts once, since one delay is in all its reads' times.
                self._trial.weigh(submit_ns / len(places), size)
        self._meter.record_engine(queue.engine)
        self._meter.record_many("read", reads)
        self._meter.record_operation(check_ns, len(places) * size)
        return word

    def _by_threads(self, buffer: memoryview, places: Sequence[Place], size: int) -> int:
        pieces = [buffer[start : start + size] for start in range(0, len(places) * size, size)]

        def stream(indices: Iterator[int]) -> list[int]:
            return [self._files[places[i][0]].read_into(pieces[i], places[i][1]) for i in indices]

        self._meter.record_engine(queues.THREADS)
        parts = run_streams(stream, range(len(places)), len(places) if self._is_real else 1)
        start_ns, counts = perf_counter_ns(), [count for part in parts for count in part]
        word = reduce(xor, (int.from_bytes(piece[:WORD_BYTES], "little") for piece in pieces))
        verified_bytes = sum(map(self._check, places, pieces, counts))
        self._meter.record_operation(perf_counter_ns() - start_ns, verified_bytes)
        return word

    def _check(self, place: Place, piece: memoryview, count: int) -> int:
        number, offset = place
        file = self._files[number]
        if count < len(piece):
            raise wrong_size(file.path, file.size_bytes or 0, self._sizes[number])
        return transfer.check(file, self._payloads[number], piece, offset, self._is_real)
