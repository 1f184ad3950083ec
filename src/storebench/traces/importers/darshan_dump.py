"""The child process that prints a Darshan log's DXT records as JSON lines."""

import errno
import resource
import sys
from collections.abc import Iterator
from importlib import import_module
from operator import itemgetter

import msgspec
import psutil

from storebench.traces.importers.darshan import JobHeader, Segments

MAX_RECORD_MEMORY_BYTES = 8 << 30
_MODULE = "DXT_POSIX"  # DXT_MPIIO is the same traffic, one layer up.
_SPAN = itemgetter("start_time", "end_time", "offset", "length")


def _limit_memory() -> None:
    """PyDarshan holds a record whole, at the size that the log gives."""
    limit_bytes = psutil.Process().memory_info().vms + MAX_RECORD_MEMORY_BYTES
    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    if soft == resource.RLIM_INFINITY or soft > limit_bytes:
        resource.setrlimit(resource.RLIMIT_AS, (limit_bytes, hard))


def _records(path: str) -> Iterator[JobHeader | Segments]:
    backend = import_module("darshan.backend.cffi_backend")
    _limit_memory()
    log = backend.log_open(path)
    if not log["handle"]:
        sys.exit(1)
    job, module = backend.log_get_job(log), backend.log_get_modules(log).get(_MODULE)
    start_ns = job["start_time_sec"] * 10**9 + job["start_time_nsec"]
    yield JobHeader(start_ns, bool(module), bool(module and module["partial_flag"]))
    if not module:
        return
    names = backend.log_get_name_records(log)
    while record := backend.log_get_dxt_record(log, _MODULE, dtype="dict"):
        name, rank = names.get(record["id"], f"unnamed-{record['id']}"), record["rank"]
        yield Segments(name, rank, "write", list(map(_SPAN, record["write_segments"])))
        yield Segments(name, rank, "read", list(map(_SPAN, record["read_segments"])))
        backend.ffi.errno = 0
    if backend.ffi.errno == errno.ENOMEM:  # The library has no message for a record too large.
        sys.exit(1)


if __name__ == "__main__":
    for each in _records(sys.argv[1]):
        sys.stdout.buffer.write(msgspec.json.encode(each) + b"\n")
        sys.stdout.buffer.flush()
