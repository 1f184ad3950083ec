"""Sends a rank's storage calls to the controller, in batches, while a timed block is open."""

import threading
import time
from collections.abc import Callable

from storebench.ranks.protocol import Event, Traced, TracedCall

BATCH_CALLS = 512


class Recorder:
    def __init__(self, rank: int, folder: str, send: Callable[[Event], None]) -> None:
        self._open_blocks = 0
        self._rank = rank
        self._prefix = f"{folder.rstrip('/')}/"
        self._send = send
        self._lock = threading.Lock()
        self._calls: list[TracedCall] = []
        # Hosts have only the time of day in common.
        self._epoch_ns = time.time_ns() - time.perf_counter_ns()

    def add(
        self,
        start_ns: int,
        operation: str,
        name: str = "",
        offset: int = 0,
        size_bytes: int = 0,
        target: str = "",
    ) -> None:
        if not self._open_blocks:
            return
        times_ns = self._epoch_ns + start_ns, time.perf_counter_ns() - start_ns
        if name:
            name = f"{name}/".removeprefix(self._prefix)[:-1] or "."
        thread, target = threading.get_native_id(), target.removeprefix(self._prefix)
        with self._lock:
            self._calls.append(
                (*times_ns, self._rank, thread, operation, name, offset, size_bytes, target)
            )
        if len(self._calls) >= BATCH_CALLS:
            self._flush()

    def start(self) -> None:
        with self._lock:
            self._open_blocks += 1

    def stop(self) -> None:
        with self._lock:
            self._open_blocks -= 1
        self._flush()

    def _flush(self) -> None:
        with self._lock:
            calls, self._calls = self._calls, []
            if calls:
                self._send(Traced(calls))
