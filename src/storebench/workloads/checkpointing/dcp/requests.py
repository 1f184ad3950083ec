"""The requests that reach the storage once DCP's calls have passed Python's buffered files."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress

from storebench.results.spec import NULL_STORAGE
from storebench.storage.backend import DEFAULT_REQUEST_BYTES
from storebench.storage.spans import Span
from storebench.units import KIB, MIB
from storebench.workloads.checkpointing.dcp import archive
from storebench.workloads.checkpointing.dcp.files import DcpLayout
from storebench.workloads.checkpointing.settings import CheckpointSettings

_BUFFERS_BYTES = 64 * MIB
_USUAL_BLOCK_BYTES, _LARGEST_BLOCK_BYTES = 4 * KIB, 16 * MIB
_FRAME_BYTES = 64 * KIB + 9
"""pickle writes and reads a large object in frames of about this size."""


def memory_for(
    settings: CheckpointSettings, layout: DcpLayout, location: str, is_write: bool
) -> int:
    """The size of each thread's buffer. A larger request is split, to bound a rank's memory."""
    if "://" in location and not location.startswith(NULL_STORAGE):
        # The storage's client has buffers of its own.
        return DEFAULT_REQUEST_BYTES if is_write else _BUFFERS_BYTES // 2
    most_bytes = _BUFFERS_BYTES
    if is_write:
        most_bytes //= layout.threads * (2 if settings.saves_async else 1)
    return min(most_bytes, max(3 * layout.largest_shard_bytes(), _LARGEST_BLOCK_BYTES))


def buffer_bytes(path: str) -> int:
    """The buffer that Python's `open` gives this file. A parallel file system's can be some MiB."""
    block_bytes = _USUAL_BLOCK_BYTES
    if os.path.isabs(path):
        with suppress(OSError):  # The request that follows will name the fault.
            block_bytes = os.stat(path).st_blksize
    if sys.version_info >= (3, 14):
        return max(min(block_bytes, 8 * MIB), io.DEFAULT_BUFFER_SIZE)
    return block_bytes if block_bytes > 1 else io.DEFAULT_BUFFER_SIZE


def archive_writes(shards_bytes: Iterable[int], buffer_bytes: int) -> Iterator[Span]:
    """The writes of a file that holds one archive for each shard. DCP flushes after each."""
    return _writes(map(archive.write_calls, shards_bytes), buffer_bytes)


def archive_reads(shards: Iterable[Span], file_bytes: int, buffer_bytes: int) -> Iterator[Span]:
    """`shards` has the offset of each archive, and the size of the tensor in it."""
    start = stop = position = 0  # What the buffer holds, and how far that has been taken.
    for base, data_bytes in shards:
        for number, (offset, size) in enumerate(((0, 4), *archive.read_calls(data_bytes))):
            if number == 1 and base + archive.archive_bytes(data_bytes) >= stop:
                start = stop = position = 0  # The look for the archive's end left the buffer.
            offset += base
            # A seek keeps the buffer only while some of it is still to be taken.
            is_held = position < stop and start <= offset <= stop
            position = offset + size
            if is_held and position <= stop:
                continue
            start = stop if is_held else offset
            if position - start > buffer_bytes:
                yield start, position - start
                start = stop = position
            else:
                stop = min(start + buffer_bytes, file_bytes)
                yield start, stop - start


def pickle_writes(size_bytes: int, buffer_bytes: int) -> Iterator[Span]:
    frames = (min(_FRAME_BYTES, size_bytes - at) for at in range(0, size_bytes, _FRAME_BYTES))
    return _writes([frames], buffer_bytes)


def pickle_reads(size_bytes: int, buffer_bytes: int) -> Iterator[Span]:
    """Of each frame, the whole blocks are read past the buffer, and the rest refills it."""
    done = 0
    for start in (-_FRAME_BYTES, *range(0, size_bytes, _FRAME_BYTES)):
        wanted = min(start + _FRAME_BYTES + 1, size_bytes)
        if whole := max(wanted - done, 0) // buffer_bytes * buffer_bytes:
            yield done, whole
            done += whole
        if done < wanted:
            yield done, (size := min(buffer_bytes, size_bytes - done))
            done += size


def _writes(flushes: Iterable[Iterable[int]], buffer_bytes: int) -> Iterator[Span]:
    offset = 0
    for calls in flushes:
        held = 0
        for size in calls:
            if held and held + size > buffer_bytes:
                yield offset, held
                offset, held = offset + held, 0
            if size > buffer_bytes:
                yield offset, size
                offset += size
            else:
                held += size
        if held:
            yield offset, held
            offset += held
