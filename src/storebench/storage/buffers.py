"""Page-aligned buffers, kept between files because fresh memory is slow to touch."""

import ctypes
import mmap
import os
from contextlib import suppress

_HUGE_PAGE_BYTES = 2 << 20
_MFD_CLOEXEC = 1
_idle: list[memoryview] = []


def address_of(buffer: memoryview) -> int:
    """Where a writable buffer starts."""
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


def memory_file(name: str) -> int:
    """The descriptor of a new file in memory. conda's Python has no `os.memfd_create`."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return descriptor


def take(size_bytes: int) -> memoryview:
    """A buffer of at least this size, for the caller alone until it is given back."""
    try:
        buffer = _idle.pop()
    except IndexError:
        return _allocate(size_bytes)
    return buffer if len(buffer) >= size_bytes else _allocate(size_bytes)


def give_back(buffer: memoryview) -> None:
    _idle.append(buffer)


def touch(buffer: memoryview) -> None:
    """Fault in its pages, before the clock starts."""
    pages = buffer[:: mmap.PAGESIZE]
    pages[:] = bytes(len(pages))


def _allocate(size_bytes: int) -> memoryview:
    # Powers of two, so that files of slowly growing size do not each need a new buffer.
    size_bytes = 1 << (max(size_bytes, mmap.PAGESIZE) - 1).bit_length()
    if size_bytes < _HUGE_PAGE_BYTES // 2:
        return memoryview(mmap.mmap(-1, size_bytes, flags=mmap.MAP_PRIVATE))
    # A huge page is one segment to a direct request, and spreads evenly over the CPU's cache.
    size_bytes = max(size_bytes, _HUGE_PAGE_BYTES)
    memory = mmap.mmap(-1, size_bytes + _HUGE_PAGE_BYTES, flags=mmap.MAP_PRIVATE)
    with suppress(OSError):  # Not every kernel has them.
        memory.madvise(mmap.MADV_HUGEPAGE)
    view = memoryview(memory)
    start = -address_of(view) % _HUGE_PAGE_BYTES
    return view[start : start + size_bytes]
