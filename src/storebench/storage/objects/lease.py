"""The object that keeps a second run out of a prefix, for as long as it is renewed.

It expires by the server's clock, which obstore does not show, so these are plain requests.
"""

from contextlib import AbstractContextManager
from email.utils import parsedate_to_datetime
from functools import partial

from storebench.storage.locks.hold import Hold, holding
from storebench.storage.locks.holder import Holder
from storebench.storage.objects.answers import HttpAnswer, wrong_address
from storebench.storage.objects.requester import Requester

RENEW_S = 10
EXPIRY_S = 60

_CONTESTED = (404, 409, 412, 501)
"""Another run was quicker to write or remove it, or (501) the server has no conditional writes."""


def lease(requester: Requester, key: str, location: str) -> AbstractContextManager[Hold]:
    return holding(_Lease(requester, key, location), location, RENEW_S)


class _Lease:
    def __init__(self, requester: Requester, key: str, location: str) -> None:
        self._requester, self._key, self._location = requester, key, location
        self._me = Holder.of_this_command()
        self._text = self._me.encode()
        self._seen: HttpAnswer | None = None

    def take(self) -> None:
        holder = Holder()
        for _ in range(3):
            # Looking first also keeps runs apart on a server that ignores the conditions.
            if not self.is_mine() and self._seen:
                holder = Holder.parse(self._seen.body)
                if holder.is_alive(self._me) is not False and not _has_expired(self._seen):
                    break
            if self._put():
                return
        raise holder.refusal(self._location, f"wait {EXPIRY_S} s")

    def is_mine(self) -> bool:
        try:
            self._seen = self._requester.request("GET", self._key)
        except FileNotFoundError:
            self._seen = None
        return self._seen is not None and self._seen.body == self._text

    def renew(self) -> None:
        self._put()

    def release(self) -> None:
        if self.is_mine():
            self._requester.request("DELETE", self._key, accept=(404,))

    def _put(self) -> bool:
        """Write the lease, unless it has changed since it was last seen."""
        put = partial(self._requester.request, "PUT", self._key, None, body=self._text)
        for condition in self._requester.account.lock_headers(self._seen):
            status = put(condition, accept=_CONTESTED).status
            if status == 404 and not self._seen:
                raise wrong_address(self._requester.account.place.cloud)
            if status == 501:
                status = put().status
            if status < 300:
                return True
        return False


def _has_expired(found: HttpAnswer) -> bool:
    """By the server's clock alone, so the hosts' clocks need not agree."""
    try:
        now, renewed = (
            parsedate_to_datetime(found.headers.get(name, "")) for name in ("Date", "Last-Modified")
        )
    except ValueError:
        return False
    return (now - renewed).total_seconds() > EXPIRY_S
