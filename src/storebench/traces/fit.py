"""Find the training job in a trace: its dataset, readers, steps and checkpoints."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate
from posixpath import splitext

from msgspec import Struct

from storebench.errors import InputError
from storebench.traces.events import Event

FORMAT_BY_SUFFIX = {
    suffix: name
    for name, suffixes in {
        "jpeg": ".jpg .jpeg .png .webp",
        "npz": ".npz .npy",
        "hdf5": ".h5 .hdf5",
        "parquet": ".parquet",
        "tfrecord": ".tfrecord .tfrecords",
    }.items()
    for suffix in suffixes.split()
}

_NOT_DATA = re.compile(
    r"^/(proc|sys|dev(?!/shm)|etc|usr/(lib\w*|share))/|/(site|dist)-packages/|/lib/python\d"
    r"|\.(py[ci]?|so(\.\d+)*|json|ya?ml|toml|cfg|ini|log|out|err|pfw)(\.\d+)?$|\.tfevents\."
)
_SAVE_PAUSE_NS = 50_000_000
_SMALLEST_SAVE_SHARE = 0.1
# Shuffled names ascend half of the time. Sorted ones always do, but for the start of an epoch.
_SORTED_SHARE = 0.7


class TracedJob(Struct, frozen=True, kw_only=True):
    """What a trace shows of a training job. Counts are of all ranks together."""

    suffix: str
    file_bytes: list[int]
    """How far each file of the dataset was read."""
    bytes_read: int
    reads: int
    request_bytes: float
    """The size of the read that the average byte came in."""
    sequential_share: float
    other_bytes_read: int
    shuffled: bool
    readers_at_once: int
    reader_idle_s: float
    ranks: int
    steps: int
    """Compute spans; 0 where the program marked none."""
    compute_s: float
    checkpoint_bytes: list[int]


class _Reader(Struct):
    first_ns: int
    path: str
    last_ns: int = 0
    busy_ns: int = 0


class _Reads:
    """The reads of all files with one suffix."""

    def __init__(self) -> None:
        self.extents: dict[str, int] = {}
        self.positions: dict[str, int] = {}
        self.readers: dict[tuple[int, int], _Reader] = {}
        self.count = self.size_bytes = self.squares = self.sequential = 0
        self.moves = self.ascents = 0

    def add(self, event: Event) -> None:
        path, end = event.path, event.offset + event.size_bytes
        self.count += 1
        self.size_bytes += event.size_bytes
        self.squares += event.size_bytes**2
        jump_bytes = min(event.offset, abs(event.offset - self.positions.get(path, 0)))
        if jump_bytes < event.size_bytes / 8:  # Stepping over a header is no seek to speak of.
            self.sequential += event.size_bytes
        self.positions[path] = end
        self.extents[path] = max(end, self.extents.get(path, 0))
        reader = self.readers.get((event.process, event.thread))
        if reader is None:
            reader = self.readers[event.process, event.thread] = _Reader(event.start_ns, path)
        if path != reader.path:
            self.moves += 1
            self.ascents += path > reader.path
            reader.path = path
        reader.last_ns = event.start_ns + event.duration_ns
        reader.busy_ns += event.duration_ns

    def readers_at_once(self) -> int:
        """Loaders start new workers in each epoch, so those that never met count as one."""
        edges = [(reader.first_ns, -1) for reader in self.readers.values()]
        edges += [(reader.last_ns, 1) for reader in self.readers.values()]
        return -min(accumulate(change for _, change in sorted(edges)))


def find_job(events: Iterable[Event]) -> TracedJob:
    """One pass, in start order. Memory grows with the files and streams, not with the events."""
    groups: defaultdict[str, _Reads] = defaultdict(_Reads)
    suffixes: dict[str, str | None] = {}
    written: set[str] = set()
    saves: defaultdict[tuple[int, str], int] = defaultdict(int)
    ranks: set[int] = set()
    steps = compute_ns = all_bytes = save = saved_ns = saved_progress = 0
    for event in events:
        if event.operation == "compute":
            steps += 1
            compute_ns += event.duration_ns
            ranks.add(event.process)
        elif event.operation == "rename" and event.path in written:
            written.add(event.target)
        elif event.operation in ("read", "write") and event.size_bytes:
            if event.path not in suffixes:
                suffixes[event.path] = _data_suffix(event.path)
            suffix = suffixes[event.path]
            if event.operation == "read":
                all_bytes += event.size_bytes
                # A job may make its own dataset. Anything else that it reads back is not one.
                if suffix in FORMAT_BY_SUFFIX or (suffix is not None and event.path not in written):
                    groups[suffix].add(event)
            elif suffix is not None:
                written.add(event.path)
                # Writes are one checkpoint until training goes on, which steps or reads show.
                paused = event.start_ns - saved_ns > _SAVE_PAUSE_NS
                progress = steps or all_bytes
                if progress != saved_progress and (steps or paused):
                    save += 1
                saves[save, suffix] += event.size_bytes
                saved_ns, saved_progress = event.start_ns + event.duration_ns, progress
    if not groups:
        cause = "it has no reads at all"
        if all_bytes:
            cause = f"all {all_bytes:,} bytes read are code, settings or the job's own output"
        raise InputError(
            f"The trace holds no dataset reads: {cause}. "
            "Trace the job again with its loader's workers, and without mmap."
        )
    suffix, data = max(groups.items(), key=lambda item: item[1].size_bytes)
    idle_ns = sum(max(0, r.last_ns - r.first_ns - r.busy_ns) for r in data.readers.values())
    return TracedJob(
        suffix=suffix,
        file_bytes=list(data.extents.values()),
        bytes_read=data.size_bytes,
        reads=data.count,
        request_bytes=data.squares / data.size_bytes,
        sequential_share=data.sequential / data.size_bytes,
        other_bytes_read=all_bytes - data.size_bytes,
        shuffled=data.ascents < _SORTED_SHARE * data.moves,
        readers_at_once=data.readers_at_once(),
        reader_idle_s=idle_ns / 1e9,
        ranks=len(ranks) or 1,
        steps=steps,
        compute_s=compute_ns / 1e9,
        checkpoint_bytes=_checkpoints(saves, None if written.isdisjoint(data.extents) else suffix),
    )


def _data_suffix(path: str) -> str | None:
    """None for code, settings and logs. Shards that end in their number share one suffix."""
    if _NOT_DATA.search(path):
        return None
    suffix = re.match(r"(\.[a-z][a-z0-9]{0,15})?", splitext(path)[1].lower())
    return suffix[0] if suffix else ""


def _checkpoints(saves: dict[tuple[int, str], int], made_suffix: str | None) -> list[int]:
    sizes: defaultdict[int, int] = defaultdict(int)
    making = {save for save, suffix in saves if suffix == made_suffix}
    for (save, _), size_bytes in saves.items():
        if save not in making:
            sizes[save] += size_bytes
    smallest_bytes = _SMALLEST_SAVE_SHARE * max(sizes.values(), default=0)
    return [size_bytes for size_bytes in sizes.values() if size_bytes >= smallest_bytes]
