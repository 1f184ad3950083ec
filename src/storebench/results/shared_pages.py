"""Judges the reads of ranks that share files, where one rank's read-ahead serves another."""

from collections.abc import Sequence

from msgspec.structs import replace

from storebench.results.records import CacheEvidence

COLD_SHARE = 0.98
"""How much of a cold read must have come from the storage."""


def judge_host(ranks: Sequence[CacheEvidence]) -> Sequence[CacheEvidence]:
    """The evidence of one host's ranks, judged together if all were left to their host's count."""
    if not ranks or any(rank.needed_bytes is None for rank in ranks):
        return ranks
    if all(rank.device_read_bytes is not None for rank in ranks):
        fetched_bytes = sum(rank.device_read_bytes or 0 for rank in ranks)
        share = min(fetched_bytes / max(sum(rank.needed_bytes or 0 for rank in ranks), 1), 1)
        reason = f"the disk served {share:.0%} of the bytes that the host's ranks needed"
        if share < COLD_SHARE:
            return [replace(rank, reason=reason) for rank in ranks]
        ranks = [replace(rank, state="cold", reason=reason) for rank in ranks]
    evicted = [rank for rank in ranks if rank.evicted_bytes]
    if evicted and all(rank.resident_bytes is not None for rank in evicted):
        return ranks
    # Read-ahead for the pages that were missing can outweigh all those that were cached.
    reason = "the files were not seen to leave the page cache, and read-ahead may hide cached reads"
    return [
        replace(rank, state="unknown", reason=reason) if rank.state == "cold" else rank
        for rank in ranks
    ]
