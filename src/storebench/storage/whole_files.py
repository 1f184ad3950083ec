"""Opens, moves and closes files that fit one request in compiled code, with one call for a run."""

import errno

from storebench import native
from storebench.storage import ledger
from storebench.storage.backend import Backend, check_name
from storebench.storage.faults import NOT_OFFERED
from storebench.storage.meter import Meter
from storebench.storage.posix import PosixBackend
from storebench.storage.request_runs import WRITE_AS_IS, explain

NO_KEY = -1
"""For a file that has no seal, or is read but not summed."""

WholeFile = tuple[str, int, bytes, int]
"""Its name, its size, its payload's secret, and the start of a CRC that is to end it."""

_WRITE_CALLS = ("open", "write", "fsync", "unsynced", "close")
"""native/move_files.c has the same list."""
_READ_CALLS = ("open", "read", *_WRITE_CALLS[2:])
_LEFT_TO_THE_BACKEND = (errno.ENOENT, errno.ENOSPC, errno.EPERM, *NOT_OFFERED)
"""Faults of creating a file that it knows how to mend or to explain."""


def is_plain(backend: Backend) -> bool:
    """A back end that wraps or extends the one for folders has to see every call."""
    return type(backend) is PosixBackend and backend.alignment_bytes == 1


def move_files(
    backend: Backend,
    meter: Meter,
    prefix: str,
    files: list[WholeFile],
    buffer: memoryview,
    way: int,
    sync: bool = False,
    payload_ns: int = 0,
) -> int:
    """Returns how many of the first files were moved. With none, the caller has to move one.

    `payload_ns` is the time in which the caller made the data.
    """
    if not (native.compiled and is_plain(backend) and files[0][1]) or ledger.is_kept():
        return 0
    assert isinstance(backend, PosixBackend)
    root, writes = backend._root + prefix, way <= WRITE_AS_IS
    placed = [(root + check_name(name), size, secret, key) for name, size, secret, key in files]
    calls, operations, fault, kind, offset = native.compiled.move_files(buffer, placed, way, sync)
    done, kinds = len(operations) // 2, _WRITE_CALLS if writes else _READ_CALLS
    if done:
        operations[0] += payload_ns
    if not writes:
        backend._witness.files.append(placed[0][0])
    meter.record_run(kinds, calls, operations)
    if fault and not (writes and kinds[kind] == "open" and fault in _LEFT_TO_THE_BACKEND):
        action = {"fsync": "sync", "close": "write" if writes else "close"}.get(
            kinds[kind], kinds[1]
        )
        path, size_bytes, _, _ = placed[done]
        raise explain(action, path, fault, offset, size_bytes)
    return done
