"""Traces of small jobs, written call by call."""

from storebench.traces.events import Event

KIB, MIB, US, MS = 1 << 10, 1 << 20, 1000, 1_000_000


class MadeUpJob:
    """Calls follow each other on one clock. `by` is a process and a thread."""

    def __init__(self, gap_ns=0):
        self.events, self.now_ns, self.gap_ns = [], 0, gap_ns

    def call(self, operation, path="", offset=0, size_bytes=0, target="", by=(1, 1), took_ns=None):
        took_ns = took_ns or 10 * US + size_bytes // 4
        self.events.append(
            Event(self.now_ns, took_ns, *by, operation, path, offset, size_bytes, target)
        )
        self.now_ns += took_ns + self.gap_ns

    def pause(self, duration_ns):
        self.now_ns += duration_ns

    def read(self, path, size_bytes, request_bytes=None, by=(1, 1)):
        self.call("open", path, by=by)
        for offset in range(0, size_bytes, request_bytes or size_bytes):
            self.call("read", path, offset, request_bytes or size_bytes, by=by)
        self.call("close", path, by=by)

    def write(self, path, size_bytes, by=(1, 1)):
        self.call("create", path, by=by)
        self.call("write", path, 0, size_bytes, by=by)
        self.call("sync", path, by=by)
        self.call("close", path, by=by)

    def rename(self, path, target):
        self.call("rename", path, target=target)

    def remove(self, *paths):
        for path in paths:
            self.call("remove", path)


def keep_last_two(size_bytes=MIB, between=lambda job: None):
    """Five saves, each committed by the rename of its folder. The last is read back."""
    job, names = MadeUpJob(), ("a.bin", "inner/b.bin")
    for step in range(1, 6):
        between(job)
        job.call("mkdir", "out/tmp")
        for name in names:
            job.write(f"out/tmp/{name}", size_bytes)
        job.rename("out/tmp", f"out/{step}")
        if step > 2:
            job.remove(*(f"out/{step - 2}/{name}" for name in (*names, "inner")), f"out/{step - 2}")
    for name in names:
        job.read(f"out/5/{name}", size_bytes)
    return job
