"""Makes a stream's requests on a plain file in compiled code, many with one call.

The page cache keeps the storage busy while a stream makes or checks its data. Direct I/O has none,
so there a stream sends its request through a queue, and meanwhile works on a second buffer.
"""

import os
from array import array
from collections.abc import Callable
from functools import lru_cache

from storebench import native
from storebench.errors import StorageError
from storebench.storage import buffers, ledger, queues
from storebench.storage.faults import TAKES_NO_MORE, corrupted, refused, wrong_size
from storebench.storage.files import Reader, Writer
from storebench.storage.posix_files import bare_file

WRITE_PAYLOAD, WRITE_AS_IS, CHECK_ALL, CHECK_SAMPLE, CHECK_NONE, SUM = range(6)
"""What is done with each request's data. native/move.h has the same two lists."""
CORRUPTED, STOPPED_SHORT = -1, -2

CHECKS = {"all": CHECK_ALL, "sample": CHECK_SAMPLE, "none": CHECK_NONE}
NO_SECRET = bytes(16)

OVERLAPPED_BYTES = range(128 << 10, (16 << 20) + 1)
"""A smaller request has too little work to hide, and a larger one would take too much memory."""


class _Spare:
    """One buffer for all of a rank's streams, since each needs it only briefly."""

    def __init__(self, size_bytes: int) -> None:
        buffer = buffers.take(size_bytes)
        self.place = array("Q", [buffers.address_of(buffer)])
        self.lent = {self.place[0]: buffer}
        """By address, this one and those of the streams that are in compiled code."""


_spare_of = lru_cache(maxsize=2)(_Spare)
os.register_at_fork(after_in_child=_spare_of.cache_clear)


class RequestRuns:
    """For one thread. `buffer` may be traded for another, which is then the caller's."""

    def __init__(self, file: Reader | Writer, file_bytes: int, buffer: memoryview) -> None:
        self.buffer = buffer
        self.payload_ns = self.checked_bytes = self.crc = 0
        self._file, self._file_bytes = file, file_bytes

    def move(
        self, way: int, secret: bytes, offsets: range, is_stopped: Callable[[], bool] = bool
    ) -> range:
        """Make requests from the first of `offsets`, and return those that are left to the caller.

        Those are all of them on other storage, or else a ragged last one of direct I/O.
        """
        if len(offsets) < 2:
            return offsets
        file = self._file
        if not (bare := bare_file(file._source if isinstance(file, Reader) else file._sink)):
            return offsets
        descriptor, block_bytes, is_copied = bare
        is_ragged = min(offsets[-1] + offsets.step, self._file_bytes) % block_bytes > 0
        whole = offsets[: len(offsets) - is_ragged]
        if not is_copied and offsets.step in OVERLAPPED_BYTES and way != CHECK_NONE:
            with queues.borrowed(1, is_direct=True) as queue:
                file._meter.record_engine(queue.engine if queue else queues.THREADS)
                if queue:
                    return offsets[self._run(queue, descriptor, way, secret, whole, is_stopped) :]
        if ledger.is_kept() or not native.compiled:  # The ledger has to see each system call.
            return offsets
        return offsets[self._run(None, descriptor, way, secret, whole, is_stopped) :]

    def _run(
        self,
        queue: queues.Queue | None,
        descriptor: int,
        way: int,
        secret: bytes,
        offsets: range,
        is_stopped: Callable[[], bool],
    ) -> int:
        """Returns how many requests were made."""
        assert native.compiled
        offset, step = offsets.start, offsets.step
        end = min(offsets[-1] + step, self._file_bytes)
        spare = _spare_of(step) if queue else None
        trade = (queue.handle, spare.place.buffer_info()[0]) if queue and spare else (None, 0)
        while offset < end and not is_stopped():
            if spare:
                spare.lent[buffers.address_of(self.buffer)] = self.buffer
            timings, address, offset, payload_ns, checked_bytes, self.crc, fault = (
                native.compiled.move_requests(
                    self.buffer, *trade, descriptor, way, secret, offset, end, step, self.crc
                )
            )
            if spare:
                self.buffer = spare.lent.pop(address)
            self._file._meter.record_many("write" if way == WRITE_PAYLOAD else "read", timings)
            self.payload_ns += payload_ns
            self.checked_bytes += checked_bytes
            if fault:
                raise self._explain(fault, offset)
        return len(range(offsets.start, offset, step))

    def _explain(self, fault: int, offset: int) -> StorageError:
        file = self._file
        if isinstance(file, Writer):
            return explain("write", file.path, fault, offset, self._file_bytes)
        # Direct I/O may refuse to go on from the ragged end of a file that was cut.
        if fault > 0 and file.size_bytes == offset:
            fault = STOPPED_SHORT
        return explain("read", file.path, fault, offset, self._file_bytes)


def explain(action: str, path: str, fault: int, offset: int, file_bytes: int) -> StorageError:
    if fault == CORRUPTED:
        return corrupted(path, offset)
    if fault == STOPPED_SHORT and action == "read":
        return wrong_size(path, offset, file_bytes)
    error = OSError(*TAKES_NO_MORE) if fault < 0 else OSError(fault, os.strerror(fault))
    explained = refused(action, path, error)
    explained.__cause__ = error
    return explained
