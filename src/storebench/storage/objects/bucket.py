"""A prefix in a bucket or a container, as a back end."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from itertools import chain

from msgspec.structs import replace

from storebench.results.records import CacheEvidence, StorageFacts
from storebench.storage.backend import Eviction, Sink, Source, check_name
from storebench.storage.locks import LOCK_NAME
from storebench.storage.meter import Meter
from storebench.storage.objects.account import Account
from storebench.storage.objects.api import Api
from storebench.storage.objects.client import Client
from storebench.storage.objects.download import Download
from storebench.storage.objects.lease import lease
from storebench.storage.objects.location import Location
from storebench.storage.objects.lost_time import retry_recorder
from storebench.storage.objects.parts import PART_BYTES
from storebench.storage.objects.requester import Requester
from storebench.storage.objects.upload import Upload
from storebench.storage.s3_access import S3Access


class ObjectBackend:
    keeps_data = True
    alignment_bytes = 1
    defers_requests = True

    def __init__(
        self,
        place: Location,
        rank: int,
        account_type: Callable[[Location, int], Account],
        api_type: Callable[[Requester], Api],
    ) -> None:
        self.location, self._place, self._prefix = place.url, place, place.prefix
        self._account_type, self._api_type = account_type, api_type
        self._client = Client(account_type(place, rank))
        self._api = api_type(self._client.requester)
        self._unfinished: set[Upload] = set()
        self._unreachable: dict[int, OSError] = {}

    def object_settings(self, ranks: int = 1) -> Iterator[tuple[str, str]]:
        """For the surroundings of a job of that size, as the server's first answers left them."""
        self._client.prepare()
        settings = [*self._client.account.settings(ranks), ("part_bytes", str(PART_BYTES))]
        if not self._client.uses_library:
            settings.append(("client", "plain"))
        return ((f"{self._place.scheme}.{name}", value) for name, value in settings)

    def s3_access(self) -> S3Access | None:
        self._client.prepare()
        return self._client.account.s3_access()

    def count_retries(self, meter: Meter) -> None:
        self._client.retries.record = retry_recorder(meter)
        self._client.prepare()

    def create(self, name: str, size_bytes: int | None) -> Sink:
        return Upload(self._client, self._api, self._key(name), size_bytes, self._unfinished)

    def open(self, name: str) -> Source:
        return Download(self._client, self._key(name))

    def size(self, name: str) -> int:
        return self._client.size(self._key(name))

    def list(self, folder: str) -> Iterator[str]:
        for key in self._api.keys(self._below(folder)):
            if key.rpartition("/")[2] != LOCK_NAME:
                yield key.removeprefix(self._prefix)

    def remove(self, name: str) -> None:
        self.size(name)  # On S3 a DELETE succeeds whether or not there is such an object.
        self._client.delete(self._key(name))

    def rename(self, name: str, new_name: str) -> None:
        key, new_key = self._key(name), self._key(new_name)
        size_bytes = self._client.size(key)
        if key != new_key:
            self._api.copy(key, new_key, size_bytes)
            self._client.delete(key)

    def prune(self, folder: str) -> None:
        """Only Azure's hierarchical namespaces have folders, and their empty ones are left."""
        check_name(folder)

    def evict(self, name: str) -> Eviction:
        return Eviction(self.size(name), 0)

    def judge_cache(self, seen: CacheEvidence, read_bytes: int) -> CacheEvidence:
        reason = "the object client keeps no cache, so every read went to the server"
        return replace(seen, state="cold", reason=reason, device_read_bytes=None)

    def facts(self, results_folder: str) -> StorageFacts:
        return StorageFacts(kind=self._place.scheme)

    def abandon_all(self) -> None:
        for upload in self._unfinished.copy():
            if upload.pid == os.getpid():
                upload.abandon()

    def sweep(self, folder: str, is_ours: Callable[[str], bool]) -> int:
        prefix = self._below(folder)

        def is_our_key(key: str) -> bool:
            return key.startswith(prefix) and is_ours(key.removeprefix(prefix))

        # A node of a MinIO cluster lists only the uploads that were begun through it.
        swept = sum(api.sweep(prefix, is_our_key) for api in chain([self._api], self._other_apis()))
        if self._unreachable:
            raise next(iter(self._unreachable.values()))
        return swept

    def lock(self) -> AbstractContextManager[object]:
        return lease(self._client.requester, self._prefix + LOCK_NAME, self.location)

    def _other_apis(self) -> Iterator[Api]:
        """The other endpoints. The ranks may not use them all, so each gets a single, brief try."""
        for rank in range(1, len(self._place.endpoints)):
            if rank in self._unreachable:
                continue
            other = Requester(self._account_type(self._place, rank))
            try:
                other.request("HEAD", other.lock_key, accept=range(600), hurried=True)
            except OSError as fault:
                self._unreachable[rank] = fault
            else:
                yield self._api_type(other)

    def _key(self, name: str) -> str:
        path = f"/{name}/"
        if "//" not in path and "/." not in path and "\0" not in path:  # Nothing to tidy or refuse.
            return self._prefix + name
        if key := self._below(name).removeprefix(self._prefix):
            return self._prefix + key[:-1]
        raise IsADirectoryError(errno.EISDIR, "it is a folder")

    def _below(self, folder: str) -> str:
        parts = check_name(folder).split("/")
        return self._prefix + "".join(f"{part}/" for part in parts if part not in ("", "."))
