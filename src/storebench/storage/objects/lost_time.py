"""Counts the time lost to retries separately, and takes it out of the requests' latencies."""

from collections.abc import Callable
from functools import cache
from threading import get_ident
from time import perf_counter_ns

from storebench.storage.meter import Meter


@cache
def retry_recorder(meter: Meter) -> Callable[[int], None]:
    """Patches `meter.record`, whose callers time whole calls and know nothing of retries."""
    record = meter.record
    losses: dict[int, list[tuple[int, int]]] = {}  # By thread: when each ended, and its length.

    def record_retry(lost_ns: int) -> None:
        losses.setdefault(get_ident(), []).append((perf_counter_ns(), lost_ns))
        record("retry", lost_ns)

    def record_without_losses(kind: str, elapsed_ns: int, size_bytes: int = 0) -> None:
        if losses and (own := losses.pop(get_ident(), None)):
            start_ns = perf_counter_ns() - elapsed_ns
            if within := [loss for loss in own if loss[0] > start_ns]:
                losses[get_ident()] = within  # The sync around a PUT is yet to be recorded.
                elapsed_ns = max(elapsed_ns - sum(lost_ns for _, lost_ns in within), 0)
        record(kind, elapsed_ns, size_bytes)

    meter.record = record_without_losses  # type: ignore[method-assign]
    return record_retry
