"""Sends signed requests to one bucket, and learns from the answers where and how to ask."""

import threading
import time
from collections.abc import Callable, Container, Iterator
from urllib.parse import quote, urlencode
from xml.etree.ElementTree import Element

from storebench.storage import headway
from storebench.storage.locks import LOCK_NAME
from storebench.storage.objects.account import Account
from storebench.storage.objects.answers import Failure, HttpAnswer, malformed, wrong_address
from storebench.storage.objects.retries import Retries
from storebench.storage.objects.wire import Body, Broken

_HURRIED_S = 2.0
_MAX_MOVES = 4
_ELSEWHERE = (301, 307, 308, 400)


class Requester:
    """Any number of threads may use it. `request` and `pages` retry, and then raise OSError."""

    def __init__(self, account: Account, on_change: Callable[[], None] = lambda: None) -> None:
        """`on_change` is called, under `lock`, when the address or the credentials have changed."""
        self.account, self.timeout_s = account, account.place.timeout_s()
        self.retries = Retries(account, self.timeout_s, self._mend)
        self.lock_key = account.place.prefix + LOCK_NAME
        self.lock = threading.RLock()
        """Guards changes to the account."""
        self.is_settled = False
        """Whether the server has been asked where the bucket is and what it demands."""
        self._on_change, self._mended_ns = on_change, 0

    def request(
        self,
        method: str,
        key: str = "",
        query: dict[str, str] | None = None,
        headers: dict[str, str] | None = None,
        *,
        body: Body = None,
        accept: Container[int] = (),
        hurried: bool = False,
    ) -> HttpAnswer:
        """Send a request that obstore lacks. A `hurried` one gets a single, brief try."""

        def send() -> HttpAnswer:
            if not hurried:
                self.settle()
            try:
                return self.send(method, key, query, headers, body, accept, hurried=hurried)
            except Broken:
                if body:
                    self.look()
                raise

        return self.retries.run(send, once=hurried)

    def pages(self, query: dict[str, str], markers: dict[str, str]) -> Iterator[Element]:
        """A listing's pages. `markers` maps query parameters to the fields that continue it."""
        after: dict[str, str] = {}
        while True:
            try:
                page = self.request("GET", "", query | after).document()
            except FileNotFoundError:
                raise wrong_address(self.account.place.cloud) from None
            headway.note()
            yield page
            found = {name: page.findtext(f"{{*}}{field}") for name, field in markers.items()}
            before, after = after, {name: value for name, value in found.items() if value}
            # Azure has no such field, and gives no marker on the last page.
            if page.findtext("{*}IsTruncated", "true" if after else "") != "true":
                return
            if not after or after == before:
                raise malformed("way to the next page")

    def settle(self) -> None:
        if not self.is_settled:
            self.look()
            self.is_settled = True

    def look(self) -> None:
        """Fetch the lock object, since the answer tells where the bucket is and what it demands.

        It also tells of expired credentials when a server has hung up on a write that it refused.
        """
        for _ in range(_MAX_MOVES):
            answer, has_changed = self._learn("GET", self.lock_key)
            if answer.status in _ELSEWHERE and not (has_changed or answer.rejects_credentials):
                _, has_changed = self._learn("HEAD", "")  # Amazon always names the region there.
            if answer.status < 300 or not has_changed:
                break
        if answer.may_pass or answer.lacks_bucket or answer.rejects_credentials:
            raise Failure(answer)

    def _learn(self, method: str, key: str) -> tuple[HttpAnswer, bool]:
        url = self.account.url_of(key)
        answer = self.send(method, key, accept=range(500))
        with self.lock:
            if has_changed := self.account.adapt(answer, url):
                self._on_change()
        return answer, has_changed

    def _mend(self, answer: HttpAnswer, sent_ns: int) -> bool:
        if answer.status not in (*_ELSEWHERE, 401, 403):
            return False
        with self.lock:
            if sent_ns < self._mended_ns:  # Another thread met the same refusal.
                return True
            if answer.rejects_credentials:
                self.account.forget_secrets()
            elif not self.account.adapt(answer, ""):
                return False
            self._on_change()
            self._mended_ns = time.perf_counter_ns()
        return True

    def send(
        self,
        method: str,
        key: str,
        query: dict[str, str] | None = None,
        headers: dict[str, str] | None = None,
        body: Body = None,
        accept: Container[int] = (),
        *,
        hurried: bool = False,
        room: memoryview | int | None = None,
    ) -> HttpAnswer:
        url, headers = self.account.url_of(key), dict(headers or {})
        if query:
            url += f"?{urlencode(query, quote_via=quote, errors='surrogateescape')}"
        if method in ("PUT", "POST"):
            headers["Content-Length"] = str(len(body or b""))
        url = self.account.sign(method, url, headers, body)
        hurried = hurried or time.monotonic() < self.retries.lost_until_s
        timeout_s = min(_HURRIED_S, self.timeout_s) if hurried else self.timeout_s
        answer = self.account.wire.send(method, url, headers, body, timeout_s, room)
        self.retries.lost_until_s = 0.0
        if answer.status == 200 and method != "GET" and b"<Error" in answer.body:
            # A copy or a completion can fail after its status has been sent.
            answer = HttpAnswer(500, answer.headers, answer.body)
        if answer.status >= 300 and answer.status not in accept:
            raise Failure(answer)
        return answer
