"""On node-local storage, the first rank of each other host holds that host's lock."""

from contextlib import ExitStack

from storebench.ranks.rank import Rank
from storebench.storage.backends import open_backend
from storebench.storage.locks.hold import check_hold

_held: list[object] = []
_LOCKS = ExitStack()
"""Held from one call to the next. If the job dies, its locks go with it."""


def lock(rank: Rank, location: str, leaders: list[int]) -> None:
    if rank.index in leaders:
        _held.append(_LOCKS.enter_context(open_backend(location).lock()))
        _LOCKS.callback(_held.clear)


def unlock(rank: Rank) -> None:
    with _LOCKS:
        check_host_lock()


def check_host_lock() -> None:
    for held in _held:
        check_hold(held)
