"""Reads the DXT records of a Darshan log, through PyDarshan."""

import os
import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile

import msgspec
from msgspec import Struct

from storebench.errors import InputError
from storebench.traces.compressed import DamageError
from storebench.traces.events import Event, Notes, Operation
from storebench.traces.importers.darshan_check import MAGIC, check


class JobHeader(Struct, tag=True):
    start_ns: int
    has_dxt: bool
    partial: bool


class Segments(Struct, tag=True):
    path: str
    rank: int
    operation: Operation
    spans: list[tuple[float, float, int, int]]
    """Start and end in seconds since the job began, offset and length."""


def recognises(head: bytes) -> bool:
    return head[8:16] in (MAGIC.to_bytes(8, "little"), MAGIC.to_bytes(8, "big"))


def read(path: Path, notes: Notes) -> Iterator[Event]:
    base_ns = 0
    for record in records(path, notes):
        if isinstance(record, JobHeader):
            base_ns = record.start_ns
            _explain(record, path, notes)
            continue
        name, rank, operation = record.path, record.rank, record.operation
        for start_s, end_s, offset, size_bytes in record.spans:
            if not (abs(start_s) < 1e10 and abs(end_s) < 1e10):
                notes.drop(f"{path}, {name}", "a time is out of range")
                continue
            start_ns, duration_ns = base_ns + round(start_s * 1e9), round((end_s - start_s) * 1e9)
            yield Event(start_ns, duration_ns, rank, rank, operation, name, offset, size_bytes)


def records(path: Path, notes: Notes) -> Iterator[JobHeader | Segments]:
    """PyDarshan runs in a process of its own, as its C library can crash on a damaged log."""
    if find_spec("darshan") is None:
        raise InputError(
            f"{path} is a Darshan log, which needs the extra 'darshan'. "
            "Run: pip install 'storebench[darshan]'"
        )
    try:
        if not check(path):
            notes.warn(f"{path} is not compressed, so it has no checksums to show damage.")
    except DamageError as error:
        cause = f"The Darshan log is damaged ({error}), so none of it is used. Copy it again."
        notes.drop(str(path), cause)
        return
    decoder = msgspec.json.Decoder(JobHeader | Segments)
    command = [sys.executable, "-P", "-m", f"{__name__}_dump", str(path)]
    number = 0
    with (
        TemporaryFile() as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as child,
    ):
        assert child.stdout
        for number, line in enumerate(child.stdout, 1):
            try:
                yield decoder.decode(line)
            except ValueError as error:
                notes.drop(f"{path}, record {number}", str(error))
        # PyDarshan takes a failed read for the end of the log; only its library's message tells.
        failed = child.wait() or b"Error:" in os.pread(log.fileno(), 1 << 16, 0)
    if failed:
        cause = "PyDarshan cannot read on: the log is damaged, too large or of a newer version."
        notes.drop(f"{path}, record {number + 1}", cause)


def _explain(job: JobHeader, path: Path, notes: Notes) -> None:
    if not job.has_dxt:
        notes.warn(
            f"{path} has counters but no DXT records of POSIX calls. "
            "Run the job again with DXT_ENABLE_IO_TRACE=1."
        )
        return
    if job.partial:
        notes.warn(
            f"Darshan ran out of memory for records, so {path} lacks some of the job's I/O. "
            "Raise MODMEM and MAX_RECORDS in its configuration, and run the job again."
        )
    notes.warn(
        "Darshan DXT has no opens, stats, syncs or threads, and can miss forked loader workers: "
        "check that the dataset's files are in the trace."
    )
