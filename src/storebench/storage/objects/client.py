"""Gets, puts and deletes objects: through obstore where it can, and otherwise by plain requests.

Each cloud's own library finds the credentials, and obstore is given them afresh when they change.
"""

import os
import threading
import time
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakSet

from storebench.storage.objects.account import Account, Secrets
from storebench.storage.objects.answers import Failure
from storebench.storage.objects.requester import Requester
from storebench.storage.objects.transfers import Declined, LibraryTransfers, Piece, PlainTransfers
from storebench.storage.objects.wire import Body, Broken

Transfers = LibraryTransfers | PlainTransfers

_SMALL_BYTES = 64 << 10
_CHECK_NS = 10**9
_MAX_ODD_ANSWERS = 3


class Client:
    """Its methods raise OSError once the retries are spent."""

    def __init__(self, account: Account) -> None:
        self.requester = Requester(account, self._retire_store)
        self.account, self.retries = account, self.requester.retries
        self.wants_sizes = False
        """Learning the object's size costs a small GET a tenth of its CPU, and few callers ask."""
        self._plain = PlainTransfers(self.requester.send)
        self._is_declined = self._is_prepared = False
        self._odd_answers_left = 0
        self._inherited: list[Transfers] = []
        self._chosen: Transfers = self._plain
        self._begin()
        _clients.add(self)

    def get(self, key: str, offset: int, size_bytes: int) -> Piece:
        """The first try goes straight to obstore, since each Python call costs 1% more CPU."""
        wants_size = self.wants_sizes or size_bytes > _SMALL_BYTES
        first, sent_ns = None, time.perf_counter_ns()
        if sent_ns < self._checked_until_ns:
            try:
                return self._chosen.get(key, offset, size_bytes, wants_size)
            except Declined as declined:
                self._note(declined, sent_ns)
                return self.retries.run(self._plain.get, key, offset, size_bytes, wants_size)
            except Failure as failure:
                first = failure
        send = partial(self._transfer, "get", key, offset, size_bytes, wants_size)
        piece: Piece = (
            self.retries.repeat(first, sent_ns, send) if first else self.retries.run(send)
        )
        return piece

    def fill(self, key: str, offset: int, into: memoryview) -> Piece:
        """A GET whose body goes from the socket into the buffer. obstore would copy it twice."""

        def send() -> Piece:
            self.requester.settle()
            return self._plain.fill(key, offset, into)

        return self.retries.run(send)

    def size(self, key: str) -> int:
        return int(self.retries.run(self._size, key))

    def put(self, key: str, body: Body) -> None:
        self.retries.run(self._put, key, body)

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError):  # An earlier try did it, and its answer was lost.
            self.retries.run(self._transfer, "delete", key)

    def prepare(self) -> None:
        """Do now what the first request would have to do, so that it is in no timed window."""
        if not self._is_prepared:
            self._is_prepared = True
            with suppress(OSError):  # The first real request meets the same fault, and reports it.
                self.retries.run(self._warm_up)
            self._odd_answers_left = _MAX_ODD_ANSWERS

    @property
    def uses_library(self) -> bool:
        return not self._is_declined

    def _begin(self) -> None:
        """Start afresh. A forked child must neither use nor free its parent's store."""
        self._inherited.append(self._chosen)
        self.requester.lock, self._is_prepared = threading.RLock(), False
        self._retire_store()

    def _retire_store(self) -> None:
        """The next transfer makes a new one, with the secrets and the address that hold then."""
        self._secrets: Secrets | None = None
        self._checked_until_ns = 0

    def _transfer(self, name: str, *arguments: object) -> Any:
        if time.perf_counter_ns() > self._checked_until_ns:
            self._choose()
        sent_ns = time.perf_counter_ns()
        try:
            return getattr(self._chosen, name)(*arguments)
        except Declined as declined:
            self._note(declined, sent_ns)
            return getattr(self._plain, name)(*arguments)
        except Failure as failure:
            if not failure.answer:  # Look again whether the server has been given up.
                self._checked_until_ns = 0
            raise

    def _note(self, declined: Declined, sent_ns: int) -> None:
        """Count an answer that obstore rejected. If it worked at first, it gets more tries."""
        if declined.was_sent:
            self.retries.record(time.perf_counter_ns() - sent_ns)
            self._odd_answers_left -= 1
            if self._odd_answers_left <= 0:
                self._is_declined, self._chosen = True, self._plain

    def _warm_up(self) -> None:
        try:
            self._transfer("size", self.requester.lock_key)
        except Failure as failure:
            if failure.answer:  # A dead server is not waited for twice.
                raise

    def _put(self, key: str, body: Body) -> None:
        try:
            self._transfer("put", key, body)
        except Broken:
            if self.requester.is_settled:
                self.requester.look()
            raise

    def _size(self, key: str) -> int:
        try:
            return int(self._transfer("size", key))
        except Failure as failure:
            if not failure.answer or failure.answer.status not in (400, 401, 403):
                raise
        # The answer to HEAD has no body to tell an expired token from a denial.
        return int(self._transfer("get", key, 0, 1, True)[1])

    def _choose(self) -> None:
        """A store keeps the secrets that it was made with, so new ones need a new store."""
        self.requester.settle()
        with self.requester.lock:
            if time.perf_counter_ns() < self._checked_until_ns:
                return
            if self._is_declined or time.monotonic() < self.retries.lost_until_s:
                self._chosen, self._secrets = self._plain, None
            elif (secrets := self.account.secrets()) != self._secrets:
                try:
                    self._chosen = LibraryTransfers(self.account, self.requester.timeout_s)
                except Declined:
                    self._is_declined, self._chosen = True, self._plain
                self._secrets = secrets
            self._checked_until_ns = time.perf_counter_ns() + _CHECK_NS


def _begin_in_child() -> None:
    for client in _clients:
        client._begin()


_clients: WeakSet[Client] = WeakSet()
os.register_at_fork(after_in_child=_begin_in_child)
