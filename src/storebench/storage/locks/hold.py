"""A lock while it is held: it is renewed in the background, and its loss is noticed."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from storebench.errors import StorageError
from storebench.storage.faults import refused


class Lock(Protocol):
    def take(self) -> None:
        """Raises StorageError, naming the holder, if another run has it."""

    def is_mine(self) -> bool: ...

    def renew(self) -> None: ...

    def release(self) -> None: ...


class Hold:
    def __init__(self, lock: Lock, location: str) -> None:
        self._lock, self._location = lock, location
        self._turn = threading.Lock()
        self._ended = threading.Event()
        self._is_lost = False

    def check(self, *, afresh: bool = True) -> None:
        """Raise if the lock is lost. Unless `afresh`, go by the last renewal, with no I/O."""
        if afresh:
            try:
                with self._turn:
                    self._is_lost = self._is_lost or not self._lock.is_mine()
            except OSError as error:
                raise refused("read the lock of", self._location, error) from error
        if self._is_lost:
            raise StorageError(
                f"This run has lost its lock on {self._location}: the lock was deleted, or another "
                "run took it over. The data there may have changed, so the figures do not count. "
                "Run again once nothing else uses that storage."
            )

    def _renew(self, every_s: float) -> None:
        while not self._ended.wait(every_s):
            with suppress(OSError), self._turn:
                self._is_lost = self._is_lost or not self._lock.is_mine()
                if not (self._is_lost or self._ended.is_set()):
                    self._lock.renew()

    def _end(self) -> None:
        self._ended.set()
        with suppress(OSError), self._turn:  # A lock that is left behind gets taken over.
            self._lock.release()


@contextmanager
def holding(lock: Lock, location: str, renew_s: float) -> Iterator[Hold]:
    hold = Hold(lock, location)
    try:
        lock.take()
    except OSError as error:
        raise refused("write to", location, error) from error
    try:
        threading.Thread(target=hold._renew, args=(renew_s,), name="lock", daemon=True).start()
        yield hold
    finally:
        hold._end()


def check_hold(held: object, afresh: bool = True) -> None:
    """`held` is what a back end's `lock` gave. A third party's gives nothing to check."""
    if isinstance(held, Hold):
        held.check(afresh=afresh)
