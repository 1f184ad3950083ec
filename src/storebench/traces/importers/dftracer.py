"""Turns DFTracer's records into events.

Calls are sorted before they are interpreted. That brings repeated lines together, puts seeks
before their reads, and lets a hashed name be defined anywhere in any of the files.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from storebench.traces.events import Event, Notes
from storebench.traces.file_kinds import is_code
from storebench.traces.importers.dftracer_records import EventArguments, Record, records
from storebench.traces.limits import ABSURD, MAX_OFFSET, MAX_REQUEST_BYTES, is_plausible
from storebench.traces.mappings import note_mappings
from storebench.traces.ordering import Row, sort_rows

_KINDS = {
    symbol: kind
    for kind, symbols in {
        "open": "open openat creat fopen",
        "close": "close fclose",
        "read": "read readv pread preadv preadv2 fread",
        "write": "write writev pwrite pwritev pwritev2 fwrite",
        "seek": "lseek fseek fseeko",
        "sync": "fsync fdatasync",
        "stat": "stat lstat fstat fstatat statx __xstat __lxstat __fxstat __fxstatat access",
        "list": "opendir",
        "mkdir": "mkdir mkdirat",
        "remove": "remove unlink unlinkat rmdir",
        "rename": "rename renameat",
        "truncate": "truncate ftruncate",
        "map": "mmap",
    }.items()
    for stem in symbols.split()
    for symbol in (stem, f"{stem}64")
}
_UNITS_NS = {"NS": 1, "US": 10**3, "MS": 10**6, "SEC": 10**9}
# Linux's values, whatever machine reads the trace.
_CREAT, _EXCL, _TRUNC, _APPEND = 0o100, 0o200, 0o1000, 0o2000
_RECORD = re.compile(rb'"ph"\s*:')
_MAX_SIMULTANEOUS = 100_000
_MAX_OPEN = 200_000
_NO_ARGUMENTS = (
    "Some calls name no file or no result, and are left out. "
    "DFTracer records these only with DFTRACER_INC_METADATA=1."
)


def recognises(head: bytes) -> bool:
    return b'"cat"' in head and _RECORD.search(head) is not None


def read_all(paths: Sequence[Path], notes: Notes) -> Iterator[Event]:
    """The events of one job's files, in start order."""
    calls, files = _Calls(notes), _Files()
    rows = sort_rows(row for place, path in enumerate(paths) for row in calls.of(place, path))
    now_ns = None
    seen: set[Row] = set()
    for start_ns, place, number, call in rows:
        if start_ns != now_ns or len(seen) > _MAX_SIMULTANEOUS:
            now_ns = start_ns
            seen.clear()
        if call in seen and call[0] is not None:  # A forked worker repeats its parent's lines.
            continue
        seen.add(call)
        _, duration_ns, process, thread, kind, file, descriptor, offset, amount, target = call
        if kind in ("read", "write", "open", "seek", "close"):
            kind, offset, amount = files.follow(
                kind, (process, file, descriptor), thread, offset, amount
            )
        if kind == "seek":
            continue
        name, target = calls.name(file), target and calls.name(target)
        event = Event(start_ns, duration_ns, process, thread, kind, name, offset, amount, target)
        if is_plausible(event):
            yield event
        else:
            notes.drop(f"{paths[place]}:{number}", ABSURD)
    mapped = {calls.name(file): size_bytes for file, size_bytes in calls.mapped_bytes.items()}
    note_mappings(notes, {path: n for path, n in mapped.items() if not is_code(path)}, "DFTracer")


class _Calls:
    """Picks the calls out of records, and keeps the names that they refer to."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self.mapped_bytes: dict[str, int] = {}
        self._names: dict[str, str] = {}
        self._hosts: dict[int, dict[object, int]] = {}

    def of(self, place: int, path: Path) -> Iterator[Row]:
        unit_ns = _UNITS_NS["US"]
        for number, record in records(path, self._notes):
            if record.ph in ("X", 1):
                if record.ts is None:
                    self._notes.drop(f"{path}:{number}", "the span has no time stamp")
                elif call := self._call(record, record.dur * unit_ns):
                    yield record.ts * unit_ns, place, number, call
            elif record.name == "FH":
                self._names[f"\0{record.args.value}"] = str(record.args.name)
            elif record.name == "CM" and record.args.name == "time_metric":
                unit_ns = _UNITS_NS.get(str(record.args.value).upper(), unit_ns)
            elif record.ph == 3:
                self._notes.warn("DFTracer aggregated some calls, and these are left out.")

    def name(self, file: str) -> str:
        if not file.startswith("\0"):
            return file
        if (name := self._names.get(file)) is None:
            self._notes.warn("Some files' names are missing; they are called unnamed-HASH.")
            return f"unnamed-{file[1:]}"
        return name

    def _map(self, args: EventArguments) -> None:
        if file := _file(args.fname, args.fhash):
            end = min(max(0, (args.offset or 0) + args.length), MAX_OFFSET) if args.length else 0
            self.mapped_bytes[file] = max(end, self.mapped_bytes.get(file, 0))
        else:
            self._notes.warn("The program mapped files; I/O through mappings is not in the trace.")

    def _call(self, record: Record, duration_ns: int) -> Row | None:
        args = record.args
        details: Row | None = None
        if record.cat not in ("POSIX", "STDIO"):
            if record.name.rpartition(".")[2] == "compute":
                details = ("compute", "", None, 0, 0, "")
        elif (kind := _KINDS.get(record.name)) == "map":
            self._map(args)
        elif kind and (args.ret is None or args.ret >= 0):
            file = _file(args.fname or args.oldpath, args.fhash or args.oldpath_hash)
            if file and (args.ret is not None or kind not in ("read", "write")):
                details = (kind, file, *_details(kind, record.name, args))
            else:
                self._notes.warn(_NO_ARGUMENTS)
        if details is None:
            return None
        # Two hosts may use the same process id.
        hosts = self._hosts.setdefault(record.pid, {})
        host = args.hhash or args.hostname
        process = record.pid + (hosts.setdefault(host, len(hosts)) << 32 if host else 0)
        return (record.id, duration_ns, process, record.tid, *details)


def _file(name: str | None, hashed: int | str | None) -> str:
    """A hashed name is marked by a leading NUL, which no real path holds."""
    return name or (f"\0{hashed}" if hashed else "")


def _details(
    kind: str, symbol: str, args: EventArguments
) -> tuple[int | None, int | None, int, str]:
    """The descriptor, offset, amount and target. An open's amount is its flags."""
    if kind in ("read", "write"):
        offset = args.offset if symbol[0] == "p" and args.offset != -1 else None
        return args.fd, offset, (args.ret or 0) * (args.size if symbol[0] == "f" else 1), ""
    if kind == "seek":  # Its amount is where it counts from.
        if symbol[0] == "l" and args.ret is not None:
            return args.fd, args.ret, 0, ""
        return args.fd, args.offset or 0, args.whence, ""
    if kind == "open" and symbol[0] == "f":
        return None, 0, {"w": _TRUNC, "a": _APPEND}.get(str(args.mode)[:1], 0), ""
    if kind == "open":
        return args.ret, 0, _TRUNC if symbol[0] == "c" else args.flags, ""
    target = _file(args.newpath, args.newpath_hash) if kind == "rename" else ""
    return args.fd, 0, args.length if kind == "truncate" else 0, target


class _Files:
    """Follows the position in each open file."""

    def __init__(self) -> None:
        self._positions: dict[Row, list[int]] = {}
        self._written_bytes: dict[str, int] = {}

    def follow(
        self, kind: str, handle: Row, thread: int, offset: Any, amount: int
    ) -> tuple[str, int, int]:
        # Threads share descriptors. Old DFTracer reports every worker as process 0, so a thread's
        # own open comes first. Copies made by dup are not followed.
        positions, own, file = self._positions, (handle, thread), handle[1]
        if len(positions) > _MAX_OPEN:  # Closes went unrecorded: forget the older half.
            positions = self._positions = dict(list(positions.items())[_MAX_OPEN // 2 :])
        if kind == "close":
            if positions.pop(own, None) is positions.get(handle):
                positions.pop(handle, None)
            return kind, 0, 0
        if kind == "open":
            if created := bool(amount & _TRUNC or (amount & _CREAT and amount & _EXCL)):
                self._written_bytes.pop(file, None)
            start = self._written_bytes.get(file, 0) if amount & _APPEND else 0
            positions[own] = positions[handle] = [start]
            return "create" if created else kind, 0, 0
        position = positions.get(own) or positions.setdefault(handle, [0])
        if kind == "seek":
            origins = {1: position[0], 2: self._written_bytes.get(file, 0)}
            position[0] = max(0, origins.get(amount, 0) + offset)
            return kind, 0, 0
        if offset is None:
            offset = position[0]
            position[0] += amount if 0 <= amount <= MAX_REQUEST_BYTES else 0
        if kind == "write":
            self._written_bytes[file] = max(self._written_bytes.get(file, 0), offset + amount)
        return kind, offset, amount
