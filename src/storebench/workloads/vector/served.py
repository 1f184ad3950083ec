"""The evidence on whether the storage served the index, and how many bytes a query took."""

from typing import Literal, NamedTuple, get_args

from storebench import Attempt
from storebench.workloads.vector.blocks import SEARCH
from storebench.workloads.vector.engines.graph_model import SECTOR_BYTES

LEAST_SHARE = 0.5
"""The share of the bytes read that the storage must serve. A stricter one would fail honest runs,
since a real engine reads some pages twice, and its clients share others."""

Source = Literal["memory", "unknown", "storage"]


class Served(NamedTuple):
    by: Source
    reason: str
    size_bytes: float | None
    """What came from the device or the server. None where nothing counts it."""


def served_blocks(attempt: Attempt) -> list[Served]:
    blocks = []
    for window in attempt.windows(SEARCH):
        if "remote_bytes" in window.values:
            reason = "the engine counted what it fetched from the object store"
            block = Served("storage", reason, window.total("remote_bytes"))
        elif not (cache := window.cache):
            block = _UNSEEN if window.read_bytes is None else _IDLE
        elif cache.state == "cached":
            is_mostly = (cache.device_read_bytes or 0) > LEAST_SHARE * (window.read_bytes or 0)
            block = Served(
                "storage" if is_mostly else "memory", cache.reason, cache.device_read_bytes
            )
        elif cache.state == "cold":  # Where no disk counts, all that was read was fetched.
            block = Served("storage", cache.reason, cache.device_read_bytes or window.read_bytes)
        else:
            block = Served("unknown", cache.reason, cache.device_read_bytes or None)
        least_bytes = SECTOR_BYTES * window.total("queries")
        if block.by == "storage" and (block.size_bytes or 0) < least_bytes:
            block = Served("memory", "a query read less than a sector", block.size_bytes)
        blocks.append(block)
    return blocks


def least_cold(attempt: Attempt) -> Served | None:
    order, blocks = get_args(Source), served_blocks(attempt)
    return min(
        blocks, key=lambda block: (order.index(block.by), block.size_bytes or 0), default=None
    )


_UNSEEN = Served("unknown", "the engine's reads cannot be seen on this storage", None)
_IDLE = Served("memory", "the engine read no file", 0)
