"""A third party's back end: a folder at a known rate, which keeps its own count of requests.

`throttled:///FOLDER?mib_per_s=N` gives each rank's requests that rate between them, and
`&stream_mib_per_s=N` holds each request to a rate of its own. With
`&count=FILE`, each request adds a line `KIND BYTES NAME` to the file.

Faults: `&slow=KIND&ms=N` delays each open, read, write, fsync or close. `&stretch_write=F` and
`&stretch_read=F` add that share of the time for which a file was open, to be written or read.
`&rank=N` or `&host=NAME` confines the faults.
"""

import os
import socket
import threading
import time
from urllib.parse import parse_qs, urlsplit

from storebench.storage.posix import PosixBackend


class ThrottledBackend(PosixBackend):
    def __init__(self, location, *, direct=False, rank=0):
        url = urlsplit(location)
        query = {key: values[0] for key, values in parse_qs(url.query).items()}
        super().__init__(url.path, direct=direct, rank=rank)
        self._bytes_per_s = float(query.get("mib_per_s", "inf")) * (1 << 20)
        self._stream_bytes_per_s = float(query.get("stream_mib_per_s", "inf")) * (1 << 20)
        self._count = query.get("count")
        self._turn = threading.Lock()
        self._free_at_s = 0.0
        here = {"rank": str(rank), "host": socket.gethostname()}
        self._faults = query if all(query.get(key, own) == own for key, own in here.items()) else {}

    def delay(self, kind):
        if self._faults.get("slow") == kind:
            time.sleep(float(self._faults["ms"]) / 1000)

    def create(self, name, size_bytes):
        return _File(
            self, name, super().create(name, size_bytes), self._faults.get("stretch_write")
        )

    def open(self, name):
        return _File(self, name, super().open(name), self._faults.get("stretch_read"))

    def serve(self, kind, name, size_bytes, began_s):
        with self._turn:
            self._free_at_s = due_s = max(self._free_at_s, began_s) + size_bytes / self._bytes_per_s
        if self._count:
            descriptor = os.open(self._count, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            os.write(descriptor, f"{kind} {size_bytes} {name}\n".encode())
            os.close(descriptor)
        due_s = max(due_s, began_s + size_bytes / self._stream_bytes_per_s)
        time.sleep(max(due_s - time.monotonic(), 0))
        self.delay(kind)


class _File:
    def __init__(self, backend, name, file, stretch):
        self._backend, self._name, self._file, self._stretch = backend, name, file, stretch
        self._opened_s = time.monotonic()
        backend.delay("open")

    def __getattr__(self, name):
        return getattr(self._file, name)

    def write(self, data, offset):
        return self._served("write", self._file.write, data, offset)

    def read(self, into, offset):
        return self._served("read", self._file.read, into, offset)

    def fetch(self, size_bytes, offset):
        return self._served("read", self._file.fetch, size_bytes, offset)

    def sync(self):
        self._file.sync()
        self._backend.delay("fsync")

    def close(self):
        self._file.close()
        if self._stretch:
            time.sleep(float(self._stretch) * (time.monotonic() - self._opened_s))
        self._backend.delay("close")

    def _served(self, kind, request, *arguments):
        began_s = time.monotonic()
        result = request(*arguments)
        size_bytes = result if isinstance(result, int) else len(result)
        self._backend.serve(kind, self._name, size_bytes, began_s)
        return result
