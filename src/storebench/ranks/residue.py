"""Works out how much of a process's I/O, beside the storage's calls, went to files."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from operator import add
from typing import NamedTuple

from storebench.ranks.io_counters import Snapshot, Traffic
from storebench.ranks.mappings import Mapped
from storebench.results.records import Unmetered

NOISE_BYTES = 4 << 10
"""Less than this is taken for prints and for looks at /proc, in a block that does nothing else."""
BUSY_NOISE_BYTES = 64 << 10
MODULE_NOISE_BYTES = 1 << 10
"""For each import: the loader reads the headers of compiled modules and of their libraries."""
PIPE_SHARE = 0.02
"""The share of the bytes that may be in doubt, where pipes cannot be told from files."""
READ_AHEAD_TIMES = 32
"""A disk that serves more than this many times the bytes read is not just reading ahead."""


class Moment(NamedTuple):
    counters: Snapshot
    mapped: Mapped
    modules: Mapping[str, object]
    time_s: float


class Residue(NamedTuple):
    """What happened in some span of time, beyond storebench's own calls and imports."""

    read_bytes: int = 0
    written_bytes: int = 0
    total: Traffic = Traffic()
    """The traffic with storebench's own calls included."""
    imports: int = 0
    children_cpu_s: float = 0.0
    had_children: bool = False
    lost_children: bool = False
    kept_mapping: bool = False
    made_mapping: bool = False
    may_write_mapping: bool = False

    def plus(self, other: "Residue") -> "Residue":
        sums = Residue._make(map(add, self, other))  # A sum of flags is true if any of them is.
        return sums._replace(total=self.total.plus(other.total))


def between(start: Moment, end: Moment) -> Residue:
    before, after = start.counters, end.counters
    total = after.traffic.plus(before.traffic, -1)
    names = () if end.modules is start.modules else end.modules.keys() - start.modules.keys()
    modules = [end.modules[name] for name in names]
    own = after.own_most.plus(before.own_least, -1).plus(_imported(modules, start.time_s))
    cpu_s = max(after.children_cpu_s - before.children_cpu_s, 0)
    was, now = start.mapped, end.mapped
    return Residue(
        read_bytes=max(total.read_bytes - own.read_bytes, 0),
        written_bytes=max(total.written_bytes - own.written_bytes, 0),
        total=total,
        imports=len(modules),
        children_cpu_s=cpu_s,
        had_children=bool(cpu_s or before.children or after.children),
        lost_children=before.hidden != after.hidden,
        kept_mapping=bool(was.paths),
        made_mapping=now.made > was.made or not now.paths <= was.paths,
        may_write_mapping=(
            was.is_writable or now.is_writable or now.made_writable > was.made_writable
        ),
    )


def resolve(residue: Residue, has_calls: bool, is_on_disk: bool) -> Unmetered:
    """`is_on_disk` says that the kernel counts each write to the storage as dirtied pages too."""
    if residue.lost_children:
        return Unmetered(None, None, "the counters of a child process could not be read")
    read_bytes, written_bytes, total = residue.read_bytes, residue.written_bytes, residue.total
    # What was written and dirtied no page may have gone to a child's pipe, and been read again.
    undirtied_bytes = max(total.written_bytes - total.dirtied_bytes, 0)
    piped_bytes = min(undirtied_bytes, written_bytes, read_bytes) if residue.had_children else 0
    doubt_bytes = max(BUSY_NOISE_BYTES, PIPE_SHARE * max(read_bytes, written_bytes))
    if piped_bytes > doubt_bytes and not is_on_disk:
        return Unmetered(None, None, "here files cannot be told from pipes between processes")
    read_bytes, written_bytes = read_bytes - piped_bytes, written_bytes - piped_bytes
    is_busy = has_calls or max(read_bytes, written_bytes) >= BUSY_NOISE_BYTES
    noise_bytes = BUSY_NOISE_BYTES if is_busy else NOISE_BYTES
    calls = Unmetered(
        read_bytes if read_bytes >= noise_bytes + residue.imports * MODULE_NOISE_BYTES else 0,
        written_bytes if written_bytes >= noise_bytes else 0,
    )
    if residue.made_mapping or (residue.kept_mapping and not has_calls):
        return _with_mapping(calls, residue)
    if not has_calls and total.fetched_bytes > READ_AHEAD_TIMES * total.read_bytes + (1 << 20):
        remark = "the disk served far more than was read by calls, as it does for a mapped file"
        return Unmetered(None, calls.written_bytes, remark)
    return calls


def _with_mapping(calls: Unmetered, residue: Residue) -> Unmetered:
    """Only the pages that went to or from a disk can be seen."""
    total = residue.total
    fetched_bytes = total.fetched_bytes - total.read_bytes
    dirtied_bytes = total.dirtied_bytes - total.written_bytes
    read_bytes, written_bytes = None, None if residue.may_write_mapping else calls.written_bytes
    if residue.may_write_mapping and dirtied_bytes >= BUSY_NOISE_BYTES:
        read_bytes, written_bytes = calls.read_bytes, (calls.written_bytes or 0) + dirtied_bytes
    # An import also fetches pages, those of its compiled code.
    if fetched_bytes >= BUSY_NOISE_BYTES and not residue.imports:
        read_bytes = (calls.read_bytes or 0) + fetched_bytes
    remark = "a file was mapped into memory, where only the disk's traffic shows"
    return Unmetered(read_bytes, written_bytes, remark)


def _imported(modules: Iterable[object], since_s: float) -> Traffic:
    """What importing these modules read and wrote."""
    total = Traffic()
    specs = (object.__getattribute__(m, "__dict__").get("__spec__") for m in _plain(modules))
    for source, cached in {(spec.origin, spec.cached) for spec in specs if spec and spec.cached}:
        with suppress(OSError):
            if not os.path.exists(cached):
                total = total.plus(Traffic(os.path.getsize(source)))
            elif (status := os.stat(cached)).st_mtime < since_s:
                total = total.plus(Traffic(status.st_size))
            else:
                total = total.plus(Traffic(os.path.getsize(source), status.st_size))
    return total


def _plain(modules: Iterable[object]) -> list[object]:
    """A lazy module loads itself when any attribute is asked for, so only its type is."""
    return [module for module in modules if issubclass(type(module), type(os))]
