"""An object being written. Full parts are sent in the background while the writer goes on."""

import errno
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from time import perf_counter_ns

from storebench.storage.faults import Refusal
from storebench.storage.objects.api import Api, Parts
from storebench.storage.objects.client import Client
from storebench.storage.objects.parts import PartBuffer, part_at, part_bytes_for

PARTS_IN_FLIGHT = 6
MAX_UNFINISHED_PARTS = 128

_IN_ORDER = "Write each byte once, in order, with at most 64 streams, and sync at the end."


@cache
def _senders(pid: int) -> tuple[ThreadPoolExecutor, threading.Semaphore]:
    """Shared by all files of a process. A forked child gets its own.

    That bounds memory: each write stream fills up to two parts beside those in flight, so a rank
    holds 56 MiB with one stream and 104 MiB with four.
    """
    return ThreadPoolExecutor(PARTS_IN_FLIGHT, "object-part"), threading.Semaphore(PARTS_IN_FLIGHT)


class Upload:
    def __init__(
        self, client: Client, api: Api, key: str, size_bytes: int | None, unfinished: set["Upload"]
    ) -> None:
        self.pid = os.getpid()
        self.record: Callable[[str, int, int], None] = lambda kind, elapsed_ns, size_bytes: None
        self._client, self._api, self._key, self._unfinished = client, api, key, unfinished
        self._part_bytes = part_bytes_for(size_bytes)
        self._is_small = size_bytes is not None and size_bytes <= self._part_bytes
        self._lock = threading.Lock()
        self._filling: dict[int, PartBuffer] = {}
        self._sent: dict[int, Future[None]] = {}
        self._multipart: Parts | None = None
        self._failure: BaseException | None = None
        self._end = self._counted_bytes = 0
        self._is_stored = self._was_stored = False
        unfinished.add(self)

    def write(self, data: memoryview, offset: int) -> int:
        number, start, size_bytes = part_at(offset, self._part_bytes)
        data = data[: start + size_bytes - offset]
        with self._lock:
            self._check()
            if number in self._sent or (self._is_stored and self._multipart):
                raise Refusal(errno.ESPIPE, "an object cannot change once it is sent", _IN_ORDER)
            if number not in self._filling:
                if len(self._filling) >= MAX_UNFINISHED_PARTS:
                    raise Refusal(errno.ENOMEM, "too many of its parts are unfinished", _IN_ORDER)
                self._filling[number] = PartBuffer(size_bytes)
            self._filling[number].put(data, offset - start)
            self._end, self._is_stored = max(self._end, offset + len(data)), False
            if self._filling[number].is_full and not (self._is_small and number == 1):
                self._dispatch(number, size_bytes)
        return len(data)

    def sync(self) -> None:
        with self._lock:
            self._check()
            if self._is_stored:
                return
            if self._multipart is None and self._end <= self._part_bytes:
                self._put_whole()
            else:
                self._complete()
            self._is_stored = self._was_stored = True

    def close(self) -> None:
        self.sync()
        with self._lock:
            self._unfinished.discard(self)
            while self._filling:
                self._filling.popitem()[1].release()

    def abandon(self) -> None:
        """Takes no lock, since a writer may hold it while it waits for a lost server."""
        self._failure = self._failure or OSError(errno.ECANCELED, "the upload was given up")
        try:
            self._unfinished.remove(self)
        except KeyError:
            return
        if self._was_stored:
            with suppress(OSError):
                self._client.requester.request("DELETE", self._key, hurried=True)
        if self._multipart and not self._is_stored:
            wait(list(self._sent.values()), timeout=1)  # A part in flight can outlive an abort.
            self._multipart.abort()

    def _check(self) -> None:
        if self._failure:
            raise self._failure

    def _put_whole(self) -> None:
        body = self._filling[1].content(self._end) if self._end else b""
        start_ns = perf_counter_ns()
        self._client.put(self._key, body)
        self.record("write", perf_counter_ns() - start_ns, self._end - self._counted_bytes)
        self._counted_bytes = self._end

    def _complete(self) -> None:
        offset = 0
        while offset < self._end:
            number, _, size_bytes = part_at(offset, self._part_bytes)
            if number not in self._sent:
                self._dispatch(number, min(size_bytes, self._end - offset))
            offset += size_bytes
        wait(self._sent.values())
        self._check()
        assert self._multipart
        self._multipart.complete()

    def _dispatch(self, number: int, size_bytes: int) -> None:
        if self._multipart is None:
            self._multipart = self._api.begin_upload(self._key)
            if self._failure:  # Given up meanwhile, when there was nothing to abort.
                self._multipart.abort()
        self._check()
        part = self._filling.pop(number, None) or PartBuffer(size_bytes)
        threads, room = _senders(os.getpid())
        room.acquire()
        future = threads.submit(self._send, self._multipart, number, part, size_bytes)
        future.add_done_callback(lambda _: room.release())
        self._sent[number] = future

    def _send(self, multipart: Parts, number: int, part: PartBuffer, size_bytes: int) -> None:
        try:
            if not self._failure:
                data, start_ns = part.content(size_bytes), perf_counter_ns()
                multipart.send(number, data)
                counted_bytes = self._counted_bytes if number == 1 else 0
                self.record("write", perf_counter_ns() - start_ns, size_bytes - counted_bytes)
        except BaseException as error:
            self._failure = self._failure or error
        finally:
            part.release()
