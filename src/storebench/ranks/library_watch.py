"""Measures what a user's function reads and writes without the storage, block by block."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from msgspec.structs import replace

from storebench.ranks.io_counters import IoCounters
from storebench.ranks.mappings import mappings_below
from storebench.ranks.residue import Moment, Residue, between, resolve
from storebench.results.records import CacheEvidence, Unmetered, Window
from storebench.storage import lanes
from storebench.storage.backend import Backend, Eviction
from storebench.storage.cache import LOCAL_DISKS
from storebench.storage.mounts import mount_of, nearest_existing
from storebench.storage.posix import PosixBackend

NOTHING = Unmetered(0, 0)
OVERLAPPED = "the process's counters cannot be divided among blocks that overlap"


class Share:
    """The part of the libraries' I/O that belongs to one timed block."""

    def __init__(self) -> None:
        self.lane = lanes.own()
        self.own = self.contested = self.inner = Residue()


class LibraryWatch:
    """The time between any two starts or ends of blocks goes to the block that had it alone."""

    def __init__(self, counters: IoCounters, backend: PosixBackend) -> None:
        self._counters = counters
        self._mappings = mappings_below(backend.location)
        self._is_on_disk = mount_of(nearest_existing(backend.location)).filesystem in LOCAL_DISKS
        # A library's reads are judged as buffered ones, whatever the storage's own are.
        self._buffered = backend if backend.alignment_bytes == 1 else PosixBackend(backend.location)
        self._lock = threading.RLock()
        self._open: list[Share] = []
        self._last: Moment | None = None
        self._pid = os.getpid()

    @staticmethod
    def of(counters: IoCounters, backend: Backend) -> "LibraryWatch | None":
        """A watch for this storage, if it is a folder. No other kind has paths for a library."""
        if isinstance(backend, PosixBackend) and counters.exist():
            return LibraryWatch(counters, backend)
        return None

    @contextmanager
    def chore(self) -> Iterator[None]:
        """For storebench's own brief I/O. No block starts or ends meanwhile."""
        if os.getpid() != self._pid:  # A fork may have inherited the lock while it was held.
            yield
            return
        with self._lock, self._counters.chore():
            yield

    def waiting(self) -> AbstractContextManager[object]:
        """For a barrier, which may use sockets between hosts."""
        return self._counters.chore()

    @contextmanager
    def share(self) -> Iterator[Share]:
        with self._lock:
            self._settle()
            self._open.append(share := Share())
        try:
            yield share
        finally:
            with self._lock:
                self._settle()
                self._open.remove(share)

    def complete(self, window: Window, share: Share, evicted: Eviction) -> Window:
        """Add the share to a window that holds what the meter counted."""
        own = resolve(share.own, bool(window.requests), self._is_on_disk)
        contested = resolve(share.contested, True, self._is_on_disk)
        inner = resolve(share.inner, True, self._is_on_disk)
        found = Unmetered(
            own.read_bytes if contested.read_bytes == 0 else None,
            own.written_bytes if contested.written_bytes == 0 else None,
            own.remark if contested == NOTHING else OVERLAPPED,
        )
        cache = window.cache
        if found.read_bytes != 0 or (cache and inner.read_bytes != 0):
            cache = CacheEvidence(reason=found.remark or "an inner block's library read files too")
        if found.read_bytes and not found.remark and inner.read_bytes == 0:
            seen = CacheEvidence(
                evicted_bytes=evicted.size_bytes,
                resident_bytes=evicted.resident_bytes,
                device_read_bytes=share.own.total.fetched_bytes,
            )
            cache = self._buffered.judge_cache(seen, found.read_bytes + window.metered("read"))
        cpu_s = sum(part.children_cpu_s for part in (share.own, share.contested, share.inner))
        unmetered = None if found == NOTHING else found
        return replace(window, unmetered=unmetered, cache=cache, cpu_s=window.cpu_s + cpu_s)

    def _settle(self) -> None:
        counters = self._counters.snapshot()
        with self._counters.chore():
            mapped = self._mappings.look(counters.children)
        is_same = self._last and len(self._last.modules) == len(sys.modules)
        modules = self._last.modules if self._last and is_same else sys.modules.copy()
        last, self._last = self._last, Moment(counters, mapped, modules, time.time())
        if not (last and self._open):
            return
        residue = between(last, self._last)
        innermost = {share.lane: share for share in self._open}
        for share in self._open:
            if innermost[share.lane] is not share:
                share.inner = share.inner.plus(residue)
            elif len(innermost) > 1:
                share.contested = share.contested.plus(residue)
            else:
                share.own = share.own.plus(residue)
