"""Counts what a rank's threads do to the storage, on one sheet for each open timed block.

Recording is one `list.extend`, which needs no lock. Batches are folded into totals under one.
"""

import threading
from collections import Counter
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from storebench.results.records import CacheEvidence, Tally
from storebench.storage import lanes
from storebench.storage.backend import Backend, Eviction
from storebench.storage.sheet import Pairs, Sheet

_BATCH_VALUES = 1024
"""Small enough that a fold holds other threads up for only some tens of microseconds."""


class Reading(Struct, frozen=True, kw_only=True):
    """The fields of a Window that the meter knows."""

    operations: int
    requests: dict[str, Tally]
    timings: dict[str, Tally]
    values: dict[str, float]
    verified_bytes: int
    payload_s: float
    streams: int
    mean_streams: float | None
    io_engines: tuple[str, ...]
    cache: CacheEvidence | None


class Counts(Struct, frozen=True, kw_only=True):
    """What was done for a rank out of its meter's sight, such as in another process."""

    requests: dict[str, Tally]
    operations: Tally
    """Their bytes are the verified ones, and their time is that of checking."""
    device_read_bytes: int | None = 0
    cpu_s: float = 0.0
    """Like `device_read_bytes`, only what the rank's own process does not show."""
    run_queue_s: float = 0.0


class Meter:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outside = Sheet()
        self._open: tuple[Sheet, ...] = ()
        self._sole: Sheet | None = self._outside
        """The sheet that all threads count on, if there is one. It spares them the search."""
        self._earlier: Counter[str] = Counter()
        self._evicted: Eviction | None = None
        self.absorbed_cpu_s = self.absorbed_run_queue_s = 0.0
        """What other processes have spent for this one since the meter was made."""

    def record(self, kind: str, elapsed_ns: int, size_bytes: int = 0) -> None:
        """Count one completed request to the back end."""
        requests = (self._sole or self._find()).requests
        series = requests.get(kind) or requests.setdefault(kind, Pairs())
        series.pending.extend((elapsed_ns, size_bytes))
        if len(series.pending) > _BATCH_VALUES:
            self._fold(series)

    def record_many(self, kind: str, timings: list[int]) -> None:
        """Count requests that are given as nanoseconds and bytes in turn."""
        requests = (self._sole or self._find()).requests
        series = requests.get(kind) or requests.setdefault(kind, Pairs())
        series.pending.extend(timings)
        if len(series.pending) > _BATCH_VALUES:
            self._fold(series)

    def record_run(
        self, kinds: Iterable[str], calls: Iterable[list[int]], operations: list[int]
    ) -> None:
        """Count what compiled code did: `record_many` for each kind, and `record_operations`."""
        for kind, timings in zip(kinds, calls, strict=True):
            if timings:
                self.record_many(kind, timings)
        self.record_operations(operations)

    def record_timing(self, name: str, elapsed_ns: int) -> None:
        """Count a latency that the workload timed itself."""
        timings = (self._sole or self._find()).timings
        series = timings.get(name) or timings.setdefault(name, Pairs())
        series.pending.extend((elapsed_ns, 0))
        if len(series.pending) > _BATCH_VALUES:
            self._fold(series)

    def record_operation(self, payload_ns: int = 0, verified_bytes: int = 0) -> None:
        """Count one completed call on the storage."""
        series = (self._sole or self._find()).operations
        series.pending.extend((payload_ns, verified_bytes))
        if len(series.pending) > _BATCH_VALUES:
            self._fold(series)

    def record_operations(self, values: list[int]) -> None:
        """Count calls that are given as the arguments of `record_operation` in turn."""
        series = (self._sole or self._find()).operations
        series.pending.extend(values)
        if len(series.pending) > _BATCH_VALUES:
            self._fold(series)

    def record_value(self, name: str, amount: float) -> None:
        with self._lock:
            (self._sole or self._find()).values[name] += amount

    def record_streams(self, streams: int, elapsed_ns: int = 0) -> None:
        with self._lock:
            sheet = self._sole or self._find()
            sheet.streams = max(sheet.streams, streams)
            sheet.transfers_ns[streams] += elapsed_ns

    def record_engine(self, name: str) -> None:
        """Say which I/O engine ran."""
        (self._sole or self._find()).engines.add(name)

    def record_sharing(self, repeated_bytes: int) -> None:
        with self._lock:
            sheet = self._sole or self._find()
            sheet.repeated_bytes = (sheet.repeated_bytes or 0) + repeated_bytes

    def record_eviction(self, eviction: Eviction) -> None:
        with self._lock:
            before = self._evicted or Eviction(0, 0)
            resident_bytes = None
            if before.resident_bytes is not None and eviction.resident_bytes is not None:
                resident_bytes = before.resident_bytes + eviction.resident_bytes
            self._evicted = Eviction(before.size_bytes + eviction.size_bytes, resident_bytes)

    def hand_over(self, cpu_s: float) -> Counts:
        """In a worker process: give up what was counted since the last call, to be absorbed."""
        with self._lock:
            requests, _, operations = self._drain(self._outside)
            fetched = self._outside.take_device_bytes()
        return Counts(
            requests=requests, operations=operations, device_read_bytes=fetched, cpu_s=cpu_s
        )

    def absorb(self, counts: Counts) -> None:
        with self._lock:
            sheet = self._sole or self._find()
            for kind, tally in counts.requests.items():
                sheet.requests.setdefault(kind, Pairs()).absorb(tally)
            sheet.operations.absorb(counts.operations)
            self.absorbed_cpu_s += counts.cpu_s
            self.absorbed_run_queue_s += counts.run_queue_s
            if sheet.device_start_bytes is None or counts.device_read_bytes is None:
                sheet.device_start_bytes = None
            else:
                sheet.device_start_bytes -= counts.device_read_bytes

    def note_progress(self) -> None:
        """Show that work goes on, though nothing can be counted yet."""
        with self._lock:
            self._earlier["events"] += 1

    def progress(self) -> tuple[int, int]:
        """Events and bytes moved since the meter was made. Neither ever falls."""
        with self._lock:
            totals = self._totals()
        return totals["events"], totals["moved"]

    def begin(self) -> None:
        """Forget what was counted outside blocks. Evictions stay, as evidence."""
        with self._lock:
            self._drain(self._outside)
            self._outside = Sheet(None, self._totals()["read"])
            self._set_open(self._open)

    def enter(self) -> Sheet:
        """Start a block, for the calls of this thread and of those that work for it."""
        with self._lock:
            sheet = Sheet(lanes.own(), self._totals()["read"])
            self._set_open((*self._open, sheet))
        return sheet

    @property
    def evicted(self) -> Eviction:
        """What was evicted since the last block that read anything."""
        return self._evicted or Eviction(0, None)

    def forget_evictions(self) -> None:
        self._evicted = None

    def discard(self, sheet: Sheet) -> None:
        with self._lock:
            self._leave(sheet)

    def finish(self, backend: Backend, sheet: Sheet | None = None) -> Reading:
        """End a block, and say what happened in it; by default, in the time outside blocks."""
        with self._lock:
            sheet = sheet or self._outside
            requests, timings, operations = self._leave(sheet)
            values, streams, sheet.streams = dict(sheet.values), sheet.streams, 1
            mean_streams = sheet.take_mean_streams()
            engines, sheet.engines = sheet.engines, set()
            earlier, sheet.earlier_read_bytes = sheet.earlier_read_bytes, self._totals()["read"]
            read_bytes = requests.get("read", Tally()).size_bytes
            evicted = self.evicted
            # A background write may end after an eviction, and before the read that it is for.
            is_behind = sheet.lane and sheet.lane.parent
            if read_bytes or not (self._open or is_behind):
                self._evicted = None
            repeated, sheet.repeated_bytes = sheet.repeated_bytes, None
            seen = CacheEvidence(
                needed_bytes=None if repeated is None else max(read_bytes - repeated, 0),
                evicted_bytes=evicted.size_bytes,
                resident_bytes=evicted.resident_bytes,
                device_read_bytes=sheet.take_device_bytes(),
            )
        others_bytes = max(sheet.earlier_read_bytes - earlier - read_bytes, 0)
        return Reading(
            operations=operations.count,
            requests=requests,
            timings=timings,
            values=values,
            verified_bytes=operations.size_bytes,
            payload_s=operations.busy_s,
            streams=streams,
            mean_streams=mean_streams,
            io_engines=tuple(sorted(engines)),
            cache=_judge(backend, seen, read_bytes, others_bytes) if read_bytes else None,
        )

    def _find(self) -> Sheet:
        """The innermost block of this thread, or else of the nearest one that it works for."""
        sheets, lane = self._open, lanes.current()
        if lane is None:
            return sheets[0] if sheets else self._outside
        for each in lane.lineage():
            for sheet in reversed(sheets):
                if sheet.lane is each:
                    return sheet
        return self._outside

    def _set_open(self, sheets: tuple[Sheet, ...]) -> None:
        self._open = sheets
        if any(sheet.lane and sheet.lane.parent for sheet in sheets):
            self._sole = None
        else:  # Every thread works for the main one.
            self._sole = sheets[-1] if sheets else self._outside

    def _leave(self, sheet: Sheet) -> tuple[dict[str, Tally], dict[str, Tally], Tally]:
        self._set_open(tuple(each for each in self._open if each is not sheet))
        return self._drain(sheet)

    def _totals(self) -> Counter[str]:
        return sum((sheet.totals() for sheet in (self._outside, *self._open)), self._earlier)

    def _fold(self, series: Pairs) -> None:
        with self._lock:
            series.fold()

    def _drain(self, sheet: Sheet) -> tuple[dict[str, Tally], dict[str, Tally], Tally]:
        requests, timings, operations = sheet.drain()
        self._earlier.update(
            events=sum(each.count for each in (*requests.values(), *timings.values(), operations)),
            moved=sum(tally.size_bytes for tally in requests.values()),
            read=requests.get("read", Tally()).size_bytes,
        )
        return requests, timings, operations


def _judge(
    backend: Backend, seen: CacheEvidence, read_bytes: int, others_bytes: int
) -> CacheEvidence:
    """The evidence is the whole rank's, so reads beside the block's must have been cold too."""
    judged = backend.judge_cache(seen, read_bytes + others_bytes)
    if not others_bytes:
        return judged
    if judged.state == "cached":
        reason = f"with the rank's other reads at that time, {judged.reason}"
        judged = replace(judged, state="unknown", reason=reason)
    return replace(judged, device_read_bytes=None)
