"""Where one rank's time in a timed block went."""

from storebench.results.records import Window

DATA, OTHER = "data", "other"
"""Beside the kinds of request: making and checking data, and all the rest."""
_STREAMED = ("read", "write", "retry", DATA)
UPKEEP_S = "storebench_upkeep_s"
"""The counter of a block in which one rank renames or deletes while the others idle.

On a local disk that is all CPU time, and says nothing of what limited the transfers beside it.
"""
OVERLAP_S = "storebench_overlap_s"
"""The counter of the reads' summed time that held up no thread, because a queue had them."""
QUEUE_CPU_S = "storebench_queue_cpu_s"
"""The counter of the CPU time of the threads that kept queues, without the kernel's workers."""


def busy_s(window: Window) -> dict[str, float]:
    """Summed over threads, so it can exceed the block's duration."""
    parts = {kind: tally.busy_s for kind, tally in window.requests.items()}
    return parts | ({DATA: window.payload_s} if window.payload_s else {})


def held_s(window: Window) -> dict[str, float]:
    """The part of `busy_s` that the threads spent. One wait for a queue serves many reads."""
    parts = busy_s(window)
    if "read" in parts:
        parts["read"] = max(parts["read"] - window.values.get(OVERLAP_S, 0), 0)
    return parts


def own_s(window: Window) -> float:
    """Barriers make all ranks end together, which would hide the one that the rest waited for."""
    if UPKEEP_S in window.values:
        return window.values[UPKEEP_S]
    waited_s = max(window.barrier_s or 0, window.values.get("barrier_s", 0))
    return max(window.duration_s - waited_s, 0)


def spent_s(window: Window) -> dict[str, float]:
    """Parts that add up to the rank's own time. Requests that overlap are scaled to fit it.

    The streams of a transfer share one file, which a single thread opens, syncs and closes.
    Those of a training loader each have files of their own.
    """
    is_loader, streams = "storage_s" in window.values, _streams(window)
    parts = {
        kind: time_s / streams if is_loader or kind in _STREAMED else time_s
        for kind, time_s in held_s(window).items()
    }
    whole_s, named_s = own_s(window), sum(parts.values())
    fit = whole_s / named_s if named_s > whole_s else 1
    return {kind: s * fit for kind, s in parts.items()} | {OTHER: max(whole_s - named_s, 0)}


def core_wait_s(window: Window) -> float | None:
    """Summed over threads. Some kernels count throttling as a wait in the run queue too."""
    seen = window.contention
    if seen is None or seen.run_queue_s is None:
        return None
    waited_s = max(seen.run_queue_s, min(seen.throttled_s or 0, window.duration_s))
    return waited_s + window.cpu_s * (seen.steal_s or 0) / max(seen.busy_s or 0, window.cpu_s, 1e-9)


def threads(window: Window) -> float:
    """How many were at work at a time. A workload's own pool shows only in their times."""
    work_s = max(sum(held_s(window).values()), window.cpu_s + (core_wait_s(window) or 0))
    return max(_streams(window), work_s / window.duration_s if window.duration_s else 0)


def _streams(window: Window) -> float:
    return window.mean_streams or max(window.streams, 1)
