"""Makes a stream's requests on a plain file in compiled code, many with one call.

With buffered I/O, the kernel keeps the storage busy while a stream makes or checks its data. With
direct I/O, a stream sends its request through a queue, and meanwhile works on a second buffer.
"""

import os
from collections.abc import Callable

from storebench import native
from storebench.errors import StorageError
from storebench.storage import ledger, queues
from storebench.storage.backend import Backend
from storebench.storage.faults import TAKES_NO_MORE, corrupted, refused, wrong_size
from storebench.storage.files import Reader, Writer
from storebench.storage.posix_files import bare_file
from storebench.storage.spare import OVERLAPPED_BYTES, spare_of
from storebench.storage.streams import never

WRITE_PAYLOAD, WRITE_AS_IS, CHECK_ALL, CHECK_SAMPLE, CHECK_NONE, SUM = range(6)
"""What is done with each request's data. native/move.h has the same two lists."""
CORRUPTED, STOPPED_SHORT = -1, -2

CHECKS = {"all": CHECK_ALL, "sample": CHECK_SAMPLE, "none": CHECK_NONE}
WRITES = (WRITE_PAYLOAD, WRITE_AS_IS)
NO_SECRET = bytes(16)


def warm_up_overlap(backend: Backend, request_bytes: int) -> None:
    """Make the spare buffer and a queue before the clock starts, if streams will use them."""
    if getattr(backend, "bypasses_cpu", False) and request_bytes in OVERLAPPED_BYTES:
        with queues.borrowed(1, is_direct=True) as queue:
            if queue:
                spare_of(request_bytes)


class RequestRuns:
    """For one thread. `buffer` may be traded for another, which is then the caller's."""

    def __init__(
        self, file: Reader | Writer, file_bytes: int, buffer: memoryview, in_order: bool = False
    ) -> None:
        """FUSE sends a queued write's pieces at once, so they may not arrive `in_order`."""
        self.buffer, self._in_order = buffer, in_order
        self.payload_ns = self.checked_bytes = self.crc = 0
        self._file, self._file_bytes = file, file_bytes

    def move(
        self, way: int, secret: bytes, offsets: range, is_stopped: Callable[[], bool] = never
    ) -> range:
        """Make requests from the first of `offsets`, and return those that are left to the caller.

        All are left if the file is not a plain one. Direct I/O leaves an unaligned last request.
        """
        if len(offsets) < 2:
            return offsets
        file = self._file
        if not (bare := bare_file(file._source if isinstance(file, Reader) else file._sink)):
            return offsets
        descriptor, block_bytes, is_copied = bare
        is_ragged = min(offsets[-1] + offsets.step, self._file_bytes) % block_bytes > 0
        whole = offsets[: len(offsets) - is_ragged]
        has_work = way != CHECK_NONE and offsets.step in OVERLAPPED_BYTES
        if has_work and not (is_copied or self._in_order):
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
        spare, handle = (spare_of(step), queue.handle) if queue else (None, None)
        while offset < end and not is_stopped():
            slot, address = spare.enter(self.buffer) if spare else 0, 0
            try:  # A signal's handler may raise, and then nobody knows which buffer is the spare.
                timings, address, offset, payload_ns, checked_bytes, self.crc, fault = (
                    native.compiled.move_requests(
                        self.buffer,
                        handle,
                        slot,
                        descriptor,
                        way,
                        secret,
                        offset,
                        end,
                        step,
                        self.crc,
                    )
                )
            finally:
                if spare:
                    self.buffer = spare.leave(address)
            self._file._meter.record_many("write" if way in WRITES else "read", timings)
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
