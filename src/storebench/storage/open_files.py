"""The files that a thread keeps open or mapped between its reads, within the process's limits."""

import resource
import threading
from array import array
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from storebench.storage.files import Reader
from storebench.storage.mapped import MappedReader

MOST_FILES = 16_384
"""In a process. Each costs some hundred bytes here, and may hold state on a server."""
_ADDRESS_BYTES = 1 << 46
"""Of the 2**47 that a process has on x86-64."""
_MAP_COUNT = Path("/proc/sys/vm/max_map_count")


def files_allowed(mapped_bytes: int = 0) -> int:
    """Half of what the process may have open; with a size, also of what it may have mapped."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < (wanted := min(hard, 2 * MOST_FILES)):
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            soft = wanted
    limits = [2 * MOST_FILES, soft]
    if mapped_bytes:
        space_bytes = resource.getrlimit(resource.RLIMIT_AS)[0]
        limits.append((space_bytes if space_bytes > 0 else _ADDRESS_BYTES) // mapped_bytes)
        with suppress(OSError):
            limits.append(int(_MAP_COUNT.read_bytes()))
    return min(limits) // 2


class OpenFiles:
    """File n has the slot n modulo their count, and closes the one that had it before.

    Under a shuffle no file is likelier to come next than another, so no other policy does better.
    Threads may share it only if every file has a slot of its own.
    """

    def __init__(self, slots: int, open_file: Callable[[int], Reader]) -> None:
        self._slots, self._open = slots, open_file
        self._files: dict[int, Reader] = {}
        self._lock = threading.Lock()
        self.table = array("q", (-1, -1)) * slots
        """For compiled code, slot by slot: the file's number, and its descriptor or address."""

    def __contains__(self, number: int) -> bool:
        return self.table[2 * (number % self._slots)] == number

    def get(self, number: int) -> Reader:
        slot = number % self._slots
        if number not in self:
            with self._lock:
                if number not in self:
                    self._close(slot)
                    self._files[slot] = file = self._open(number)
                    self.table[2 * slot + 1] = _handle(file)
                    self.table[2 * slot] = number  # Last, since it makes the slot count.
        return self._files[slot]

    def close(self) -> None:
        for slot in list(self._files):
            self._close(slot)

    def _close(self, slot: int) -> None:
        if file := self._files.pop(slot, None):
            self.table[2 * slot] = -1
            file.__exit__(None, None, None)


def _handle(file: Reader) -> int:
    if isinstance(file, MappedReader):
        return file._address
    return getattr(file._source, "_descriptor", -1)
