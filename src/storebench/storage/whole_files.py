"""Opens, moves and closes files that fit one request in compiled code, with one call for a run."""

import os
from time import perf_counter_ns

from storebench import native
from storebench.storage import buffers, ledger
from storebench.storage.backend import Backend, check_name
from storebench.storage.faults import refused
from storebench.storage.meter import Meter
from storebench.storage.payload import Payload
from storebench.storage.posix import PosixBackend, make_way, with_cause
from storebench.storage.request_runs import NO_SECRET, WRITE_AS_IS, WRITE_PAYLOAD, WRITES, explain

WholeFile = tuple[str, int, bytes, int]
"""Its name, its size, its payload's secret, and the start of a CRC that is to end it."""

_NO_SEAL = -1
_WRITE_CALLS = ("open", "write", "fsync", "unsynced", "close")
"""native/move_files.c has the same list."""
_READ_CALLS = ("open", "read", *_WRITE_CALLS[2:])


def is_plain(backend: Backend) -> bool:
    """A back end that wraps or extends the one for folders has to see every call."""
    return type(backend) is PosixBackend and backend.alignment_bytes == 1


def whole_files(backend: Backend, meter: Meter, prefix: str) -> "WholeFiles | None":
    """None where Python has to make the calls, as it has for the ledger to see them."""
    if not (native.compiled and is_plain(backend)) or ledger.is_kept():
        return None
    assert isinstance(backend, PosixBackend)
    return WholeFiles(backend, meter, prefix)


class WholeFiles:
    """No file may be empty."""

    def __init__(self, backend: PosixBackend, meter: Meter, prefix: str) -> None:
        self._backend, self._meter, self._root = backend, meter, backend._root + prefix

    def move_payload(self, name: str, size_bytes: int, seed: str, way: int, sync: bool) -> None:
        buffer = buffers.take(size_bytes)
        try:
            moving_ns = self._move(
                [(name, size_bytes, Payload(seed).secret, _NO_SEAL)], buffer, way, sync
            )
        finally:
            buffers.give_back(buffer)
        self._meter.record_streams(1, moving_ns)

    def write_made(self, name: str, data: memoryview, sync: bool, payload_ns: int) -> None:
        """For data that took this long to make."""
        self._move([(name, len(data), NO_SECRET, _NO_SEAL)], data, WRITE_AS_IS, sync, payload_ns)

    def write_sealed(
        self, files: list[WholeFile], buffer: memoryview, sync: bool, jpeg: tuple[bytes, ...] = ()
    ) -> None:
        """Write files of payload that end in a seal, which is a CRC. `jpeg` is a JPEG's framing."""
        self._move(files, buffer, WRITE_PAYLOAD, sync, jpeg=jpeg)

    def _move(
        self,
        files: list[WholeFile],
        buffer: memoryview,
        way: int,
        sync: bool,
        payload_ns: int = 0,
        jpeg: tuple[bytes, ...] = (),
    ) -> int:
        """Returns the nanoseconds of the reads or writes, and of making or checking their data."""
        assert native.compiled
        left = [
            (self._root + check_name(name), size, secret, key) for name, size, secret, key in files
        ]
        kinds = _WRITE_CALLS if way in WRITES else _READ_CALLS
        if way not in WRITES:
            self._backend.note_read(left[0][0])
        moving_ns = mending_ns = 0
        while left:
            calls, operations, fault, kind, offset = native.compiled.move_files(
                buffer, left, way, sync, *jpeg
            )
            if operations:
                calls[0][0] += mending_ns
                operations[0] += payload_ns
                moving_ns += sum(calls[1][::2]) + sum(operations[::2])
                left, mending_ns = left[len(operations) // 2 :], 0
            self._meter.record_run(kinds, calls, operations)
            if fault and way in WRITES and kinds[kind] == "open":
                mending_ns = _mend(left[0][0], fault, is_second=mending_ns > 0)
            elif fault:
                raise explain(_action(way, kinds[kind]), left[0][0], fault, offset, left[0][1])
        return moving_ns


def _mend(path: str, fault: int, is_second: bool) -> int:
    """Do what the back end does when it cannot create a file. Returns how long that took."""
    start_ns, error = perf_counter_ns(), OSError(fault, os.strerror(fault))
    try:
        if is_second:
            raise error
        make_way(path, error)
    except OSError as lasting:
        raise refused("write", path, with_cause(path, lasting)) from lasting
    return perf_counter_ns() - start_ns


def _action(way: int, kind: str) -> str:
    """As `Reader` and `Writer` name it."""
    if way in WRITES:
        return "sync" if kind == "fsync" else "write"
    return "close" if kind == "close" else "read"
