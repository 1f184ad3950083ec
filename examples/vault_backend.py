"""The smallest back end: it takes any data and keeps none. See docs/guides/backends.md."""

from contextlib import nullcontext

from storebench.storage import Eviction, StorageFacts


class Void:
    size_bytes = None

    def write(self, data, offset):
        return len(data)

    def read(self, into, offset):
        return len(into)

    def fetch(self, size_bytes, offset):
        return bytes(size_bytes)

    def sync(self):
        pass

    def close(self):
        pass

    def abandon(self):
        pass


class VaultBackend:
    keeps_data = False
    alignment_bytes = 1

    def __init__(self, location, *, direct=False, rank=0):
        self.location = location

    def create(self, name, size_bytes):
        return Void()

    def open(self, name):
        return Void()

    def size(self, name):
        raise FileNotFoundError(name)

    def list(self, folder):
        return iter(())

    def remove(self, name):
        pass

    def rename(self, name, new_name):
        pass

    def prune(self, folder):
        pass

    def evict(self, name):
        return Eviction(0, None)

    def judge_cache(self, seen, read_bytes):
        return seen

    def facts(self, results_folder):
        return StorageFacts(kind="vault")

    def abandon_all(self):
        pass

    def sweep(self, folder, is_ours):
        return 0

    def lock(self):
        return nullcontext()
