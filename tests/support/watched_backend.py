"""A folder whose writes are fingerprinted, or meddled with as by another host.

`watched:///FOLDER?blocks=FILE` adds a line `DIGEST NAME` to the file for each whole 4 KiB block
that is written, except blocks of text, which are headers and indexes.

With `remove=GLOB` or `cut=GLOB`, the first file that fits is removed or loses its last byte each
time a file is finished whose name fits `when=GLOB`, which is the same by default.
"""

import os
from contextlib import suppress
from fnmatch import fnmatch
from hashlib import blake2b
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from storebench.storage.posix import PosixBackend

BLOCK_BYTES = 4096


def watched(product, **query):
    pairs = "&".join(f"{key}={value}" for key, value in query.items())
    return f"--sb-storage=watched://{product.storage}?{pairs}"


class WatchedBackend(PosixBackend):
    def __init__(self, location, *, direct=False, rank=0):
        url = urlsplit(location)
        super().__init__(url.path, direct=direct, rank=rank)
        self._query = dict(parse_qsl(url.query))

    def create(self, name, size_bytes):
        return _Sink(self, name, super().create(name, size_bytes))

    def rename(self, name, new_name):
        super().rename(name, new_name)
        self.meddle(new_name)

    def fingerprint(self, name, data, offset):
        if "blocks" in self._query:
            starts = range(-offset % BLOCK_BYTES, len(data) - BLOCK_BYTES + 1, BLOCK_BYTES)
            blocks = (bytes(data[at : at + BLOCK_BYTES]) for at in starts)
            # A safetensors header starts with its length, in 8 bytes.
            digests = (blake2b(each, digest_size=12) for each in blocks if not each[8:].isascii())
            with open(self._query["blocks"], "ab", buffering=0) as log:
                log.write("".join(f"{each.hexdigest()} {name}\n" for each in digests).encode())

    def meddle(self, finished):
        victims = self._query.get("remove") or self._query.get("cut")
        if not victims or not fnmatch(finished, self._query.get("when", victims)):
            return
        with suppress(FileNotFoundError, ValueError):  # Another rank may be at it too.
            path = min(filter(Path.is_file, Path(self.location).glob(victims)))
            if "remove" in self._query:
                path.unlink()
            else:
                os.truncate(path, max(path.stat().st_size - 1, 0))


class _Sink:
    def __init__(self, backend, name, sink):
        self._backend, self._name, self._sink = backend, name, sink

    def __getattr__(self, name):
        return getattr(self._sink, name)

    def write(self, data, offset):
        count = self._sink.write(data, offset)
        self._backend.fingerprint(self._name, data[:count], offset)
        return count

    def close(self):
        self._sink.close()
        self._backend.meddle(self._name)
