"""Notices storage calls in forked children, whose meters are lost with them."""

import mmap
import os
import time
from functools import cache

from storebench.storage.meter import Meter


@cache
def last_forked_call(meter: Meter) -> mmap.mmap:
    """Shared memory whose content changes whenever a later fork calls the storage."""
    stamp, record = mmap.mmap(-1, 8), meter.record_operation

    def stamp_and_record(payload_ns: int = 0, verified_bytes: int = 0) -> None:
        stamp[:] = time.monotonic_ns().to_bytes(8)
        record(payload_ns, verified_bytes)

    os.register_at_fork(after_in_child=lambda: setattr(meter, "record_operation", stamp_and_record))
    return stamp
