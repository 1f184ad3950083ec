"""Opens, moves and closes files that fit one request in compiled code, with one call for a run."""

import errno
from collections.abc import Callable
from time import perf_counter_ns
from typing import TYPE_CHECKING

from storebench import native
from storebench.storage import buffers, ledger
from storebench.storage.backend import Backend, check_name
from storebench.storage.faults import NOT_OFFERED
from storebench.storage.payload import Payload
from storebench.storage.posix import PosixBackend
from storebench.storage.request_runs import NO_SECRET, WRITE_AS_IS, WRITE_PAYLOAD, explain

if TYPE_CHECKING:
    from storebench.storage.storage import Storage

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
    storage: "Storage",
    files: list[WholeFile],
    buffer: memoryview,
    way: int,
    sync: bool = False,
    payload_ns: int = 0,
    jpeg: tuple[bytes, ...] = (),
) -> int:
    """Returns how many of the first files were moved. With none, the caller has to move one.

    `payload_ns` is the time in which the caller made the data. With `jpeg`, sealed files are
    pictures with that framing.
    """
    backend = storage._backend
    if not (native.compiled and is_plain(backend) and files[0][1]) or ledger.is_kept():
        return 0
    assert isinstance(backend, PosixBackend)
    root, writes = backend._root + storage._prefix, way <= WRITE_AS_IS
    placed = [(root + check_name(name), size, secret, key) for name, size, secret, key in files]
    calls, operations, fault, kind, offset = native.compiled.move_files(
        buffer, placed, way, sync, *jpeg
    )
    done, kinds = len(operations) // 2, _WRITE_CALLS if writes else _READ_CALLS
    if done:
        operations[0] += payload_ns
    if not writes:
        backend._witness.files.append(placed[0][0])
    storage._meter.record_run(kinds, calls, operations)
    if fault and not (writes and kinds[kind] == "open" and fault in _LEFT_TO_THE_BACKEND):
        action = {"fsync": "sync", "close": "write" if writes else "close"}.get(
            kinds[kind], kinds[1]
        )
        path, size_bytes, _, _ = placed[done]
        raise explain(action, path, fault, offset, size_bytes)
    return done


def move_payload(
    storage: "Storage", name: str, size_bytes: int, seed: str, way: int, sync: bool = False
) -> bool:
    """Whether one file of payload could be moved in this way."""
    if not is_plain(storage._backend):
        return False
    start_ns, buffer = perf_counter_ns(), buffers.take(size_bytes)
    try:
        done = move_files(
            storage, [(name, size_bytes, Payload(seed).secret, NO_KEY)], buffer, way, sync
        )
    finally:
        buffers.give_back(buffer)
    storage._meter.record_streams(1, perf_counter_ns() - start_ns)
    return done > 0


def write_made(
    storage: "Storage", name: str, data: memoryview, payload_ns: int, sync: bool
) -> None:
    """Like `Storage.write`, for data that took this long to make."""
    whole = (name, len(data), NO_SECRET, NO_KEY)
    if not move_files(storage, [whole], data, WRITE_AS_IS, sync, payload_ns):
        with storage.writer(name, len(data)) as file:
            file.payload_ns = payload_ns
            file.write(data, 0)
            if sync:
                file.sync()


def write_sealed(
    storage: "Storage",
    files: list[WholeFile],
    buffer: memoryview,
    sync: bool,
    write_one: Callable[[int], None],
    jpeg: tuple[bytes, ...] = (),
) -> None:
    """`write_one` takes the place in `files` of each that compiled code leaves to the caller."""
    place = 0
    while place < len(files):
        done = move_files(storage, files[place:], buffer, WRITE_PAYLOAD, sync, jpeg=jpeg)
        if not done:
            write_one(place)
        place += done or 1
