"""Chrome's trace JSON, which Perfetto opens."""

import heapq
import io
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from storebench.traces.events import Event, Notes
from storebench.traces.store import whole_file


def write_perfetto(path: Path, events: Iterable[Event], notes: Notes) -> int:
    """Write atomically, and return how many events there were. They come in start order."""
    count = 0
    with whole_file(path) as raw, io.TextIOWrapper(raw, "ascii") as file:
        file.write('{"traceEvents":[')
        for index, record in enumerate(_records(events)):
            file.write((",\n" if index else "\n") + json.dumps(record, separators=(",", ":")))
            count += record["ph"] == "X"
        file.write(f'\n],"otherData":{json.dumps(msgspec.structs.asdict(notes))}}}\n')
    return count


def _records(events: Iterable[Event]) -> Iterator[dict[str, object]]:
    """Spans on a track must nest, so one that overlaps its thread's last gets another track."""
    processes: dict[int, int] = {}
    tracks: dict[tuple[int, int, str], list[tuple[int, int]]] = defaultdict(list)
    origin_ns, last_id = None, 0
    for event in events:
        if origin_ns is None:
            origin_ns = event.start_ns
        if event.process not in processes:
            processes[event.process] = last_id = last_id + 1
            yield _name("process_name", last_id, last_id, f"process {event.process}")
        pid, kind = processes[event.process], "compute" if event.operation == "compute" else "I/O"
        ends = tracks[event.process, event.thread, kind]
        if ends and ends[0][0] <= event.start_ns:
            _, tid = heapq.heappop(ends)
        else:
            tid = last_id = last_id + 1
            yield _name("thread_name", pid, tid, f"thread {event.thread} {kind}")
        heapq.heappush(ends, (event.start_ns + event.duration_ns, tid))
        details = {
            name: getattr(event, name) for name in ("path", "target") if getattr(event, name)
        }
        if event.operation in ("read", "write", "truncate"):
            details |= {"offset": event.offset, "size_bytes": event.size_bytes}
        yield {
            "ph": "X",
            "name": event.operation,
            "cat": kind,
            "pid": pid,
            "tid": tid,
            "ts": (event.start_ns - origin_ns) / 1000,
            "dur": event.duration_ns / 1000,
            "args": details,
        }


def _name(what: str, pid: int, tid: int, name: str) -> dict[str, object]:
    return {"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}}
