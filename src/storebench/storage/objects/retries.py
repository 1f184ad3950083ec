"""Tries a request again, with growing pauses, and counts each repeat."""

import errno
import random
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from storebench.storage.faults import Refusal
from storebench.storage.objects.account import Account
from storebench.storage.objects.answers import Failure, HttpAnswer
from storebench.storage.objects.wire import origin

TRIES = 8
MAX_PAUSE_S = 2.0

_MAX_MENDS = 2

T = TypeVar("T")


class Retries:
    """`mend(answer, sent_ns)` says whether a refused request would now be sent in another way."""

    def __init__(
        self, account: Account, timeout_s: float, mend: Callable[[HttpAnswer, int], bool]
    ) -> None:
        self.record: Callable[[int], None] = lambda lost_ns: None
        self.lost_until_s = 0.0
        """Until then the server counts as down, so that tidying up does not wait for it again."""
        self._account, self._timeout_s, self._mend = account, timeout_s, mend

    def run(self, send: Callable[..., T], *arguments: object, once: bool = False) -> T:
        """Raises OSError if no try succeeds."""
        began_ns = time.perf_counter_ns()
        try:
            return send(*arguments)
        except Failure as failure:
            first = failure
        return self.repeat(first, began_ns, partial(send, *arguments), once)

    def repeat(self, first: Failure, began_ns: int, send: Callable[[], T], once: bool = False) -> T:
        """Go on from a first try that has failed."""
        answer, cause, sent_ns = first.answer, str(first), began_ns
        tries = mends = 0
        while True:
            if answer and not answer.may_pass:
                mends += 1
                if mends > _MAX_MENDS or not self._mend(answer, sent_ns):
                    raise answer.refusal(self._account.place.cloud)
            else:
                tries += 1
                if once or not self._may_go_on(answer, tries, began_ns):
                    raise self._give_up(cause, tries)
                time.sleep(min(0.05 * 2 ** min(tries, TRIES), MAX_PAUSE_S) * random.uniform(0.5, 1))
            self.record(time.perf_counter_ns() - sent_ns)
            sent_ns = time.perf_counter_ns()
            try:
                return send()
            except Failure as failure:
                answer, cause = failure.answer, str(failure)

    def _may_go_on(self, answer: HttpAnswer | None, tries: int, began_ns: int) -> bool:
        """A service that throttles is often growing to meet the load, which takes it a while."""
        if not answer and time.monotonic() < self.lost_until_s:
            return False
        spent_s = (time.perf_counter_ns() - began_ns) / 1e9
        if answer and answer.is_throttling and spent_s < self._timeout_s:
            return True
        if tries < TRIES and spent_s < 2 * self._timeout_s:
            return True
        if not answer:
            self.lost_until_s = time.monotonic() + 3 * self._timeout_s
        return False

    def _give_up(self, cause: str, tries: int) -> Refusal:
        return Refusal(
            errno.EIO,
            f"{cause}, on try {tries} at {origin(self._account.bucket_url)}",
            "Check the endpoint, and the server's health and load.",
        )
