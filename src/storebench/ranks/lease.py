"""Ends a rank that has lost touch with its job, on a host where the controller cannot reach it.

The controller renews each rank's lease with a pulse. If every rank of a cut-off host is frozen, the
launcher's idle daemon stays there until TCP gives up.
"""

import ctypes
import os
import signal
import time

from storebench.ranks.protocol import LEASE_VARIABLE

PULSE = b"\0\n"
"""The controller's sign of life to rank 0. No piece of a command holds a zero byte."""
CUT_OFF_STATUS = 75
SHORTEST_START_TIMEOUT_S = 30.0
TIDY_S = 5


class Lease:
    """A rank ends itself when its lease runs out. If it is frozen, the kernel kills it."""

    def __init__(self, duration_s: float) -> None:
        self._duration_s = duration_s
        self._library = ctypes.CDLL("librt.so.1", use_errno=True)
        self._timer = ctypes.c_void_p()
        # A struct sigevent: a pointer-sized value, the signal, and zero for SIGEV_SIGNAL.
        event = (ctypes.c_int * 16)()
        event[ctypes.sizeof(ctypes.c_void_p) // ctypes.sizeof(ctypes.c_int)] = signal.SIGKILL
        if self._library.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(self._timer)):
            raise OSError(ctypes.get_errno(), "Cannot make the timer that ends a lost rank")
        self._extend(duration_s + SHORTEST_START_TIMEOUT_S)

    @property
    def expired(self) -> bool:
        return time.monotonic() > self._ends_s

    def renew(self) -> None:
        self._extend(self._duration_s)

    def _extend(self, duration_s: float) -> None:
        self._ends_s = time.monotonic() + duration_s
        once = (ctypes.c_long * 4)(0, 0, int(duration_s) + TIDY_S, 0)
        self._library.timer_settime(self._timer, 0, once, None)


def granted_lease() -> Lease | None:
    """A job on the controller's own host has none: the controller ends its processes."""
    return Lease(float(text)) if (text := os.environ.get(LEASE_VARIABLE)) else None
