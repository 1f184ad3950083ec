"""A third party's back end, from the documented names alone: `vault:///FOLDER` keeps files there.

No method takes an argument that the protocols lack, so a caller that passes a new one fails.
"""

import os
from contextlib import nullcontext, suppress
from pathlib import Path

from storebench import InputError
from storebench.storage import CacheEvidence, Eviction, StorageFacts, check_name


class Upload:
    def __init__(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("wb", buffering=0)

    def write(self, data, offset):
        return os.pwrite(self._file.fileno(), data, offset)

    def sync(self):
        os.fsync(self._file)

    def close(self):
        self._file.close()

    def abandon(self):
        self._file.close()
        os.unlink(self._file.name)


class Download:
    def __init__(self, path):
        self._data = path.read_bytes()
        self.size_bytes = len(self._data)

    def read(self, into, offset):
        part = self.fetch(len(into), offset)
        into[: len(part)] = part
        return len(part)

    def fetch(self, size_bytes, offset):
        return self._data[offset : offset + size_bytes]

    def close(self):
        self._data = b""


class VaultBackend:
    keeps_data = True
    alignment_bytes = 1

    def __init__(self, location, *, direct=False, rank=0):
        self.location = location
        self._root = Path(location.removeprefix("vault://"))
        if not self._root.is_absolute():
            raise InputError(f"{location} names no folder. Write it as vault:///full/path.")

    def create(self, name, size_bytes):
        return Upload(self._path(name))

    def open(self, name):
        return Download(self._path(name))

    def size(self, name):
        if not self._path(name).is_file():
            raise FileNotFoundError(name)
        return self._path(name).stat().st_size

    def list(self, folder):
        below = self._path(folder).rglob("*")
        return iter([str(path.relative_to(self._root)) for path in below if path.is_file()])

    def remove(self, name):
        self._path(name).unlink()

    def rename(self, name, new_name):
        self._path(new_name).parent.mkdir(parents=True, exist_ok=True)
        self._path(name).replace(self._path(new_name))

    def prune(self, folder):
        with suppress(OSError):
            self._path(folder).rmdir()

    def evict(self, name):
        return Eviction(self.size(name), None)

    def judge_cache(self, seen, read_bytes):
        return CacheEvidence(
            state="unknown", reason="the vault hides its cache", evicted_bytes=seen.evicted_bytes
        )

    def facts(self, results_folder):
        return StorageFacts(kind="vault")

    def abandon_all(self):
        """Nothing is ever uploaded in parts."""

    def sweep(self, folder, is_ours):
        return 0

    def lock(self):
        return nullcontext()

    def _path(self, name):
        return self._root / check_name(name)
