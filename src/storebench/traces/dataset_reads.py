"""How a traced job reads its dataset: passes, order, request sizes and seeks."""

from itertools import accumulate
from math import isclose

from msgspec import Struct

from storebench.traces.distribution import Occurrences
from storebench.traces.events import Event
from storebench.traces.overhead import Idle, Stream
from storebench.traces.roles import FileUse

# Shuffled names ascend half of the time. Sorted ones always do, but for the start of an epoch.
_SORTED_SHARE = 0.7
_FEWEST_PIECES_IN_A_FILE = 8
# Half of all random jumps go back, and none of those that skip over columns or padding.
_BACKWARD_SHARE = 0.25
_LARGEST_BUFFER_BYTES = 1 << 20


class DatasetReads(Struct, frozen=True, kw_only=True):
    """Counts are of all ranks together."""

    file_bytes: list[int]
    """How far each file was read."""
    bytes_read: int
    passes: float
    """Over the whole dataset. Bytes that a reader fetches again at once count once."""
    reads: int
    request_bytes: float
    """The size of the read that the average byte came in."""
    sequential_share: float
    pieces: int
    """Runs of reads that each begin where the last one ended."""
    piece_bytes: float
    is_random: bool
    """The pieces are small, and come from all over their files."""
    shuffled: bool
    readers_at_once: int
    idle: Idle


class _Reader(Struct):
    first_ns: int
    file: FileUse
    last_ns: int = 0
    end: int = -1
    piece_bytes: int = 0
    furthest: int = 0
    """Since it last opened the file or jumped."""


class Reads:
    def __init__(self) -> None:
        self.readers: dict[Stream, _Reader] = {}
        self._positions: dict[FileUse, int] = {}
        self.count = self._size_bytes = self._squares = self._sequential = 0
        self._moves = self._ascents = self._pieces = self._piece_squares = 0
        self._jumps = self._jumps_back = self._repeated_bytes = 0
        self._piece_sizes = Occurrences()

    def add(self, event: Event, file: FileUse) -> None:
        offset, size_bytes = event.offset, event.size_bytes
        self.count += 1
        self._size_bytes += size_bytes
        self._squares += size_bytes**2
        reader = self.readers.get((event.process, event.thread))
        if reader is None:
            reader = self.readers[event.process, event.thread] = _Reader(event.start_ns, file)
        if file is not reader.file:
            self._moves += 1
            self._ascents += file.path > reader.file.path
            reader.file, reader.end, reader.furthest = file, -1, 0
        # A buffered reader that is sent back to a header fetches that block again.
        if 0 < reader.furthest - offset <= _LARGEST_BUFFER_BYTES and (
            reader.furthest < file.extent_bytes or self._moves
        ):
            self._repeated_bytes += min(size_bytes, reader.furthest - offset)
            reader.furthest = max(reader.furthest, offset + size_bytes)
        else:
            reader.furthest = offset + size_bytes
        near_bytes = size_bytes / 8  # Stepping over a header is no seek to speak of.
        position = self._positions.get(file, 0)
        goes_on = reader.end >= 0 and abs(offset - reader.end) < near_bytes
        if goes_on or min(offset, abs(offset - position)) < near_bytes:
            self._sequential += size_bytes
        elif position:
            self._jumps += 1
            self._jumps_back += offset < position
        if not goes_on:
            self._pieces += 1
            if reader.piece_bytes:
                self._piece_sizes.add(reader.piece_bytes)
            reader.piece_bytes = 0
        self._piece_squares += size_bytes * (2 * reader.piece_bytes + size_bytes)
        reader.piece_bytes += size_bytes
        self._positions[file] = reader.end = offset + size_bytes
        reader.last_ns = event.start_ns + event.duration_ns

    def summary(self, files: list[FileUse], idle: Idle) -> DatasetReads:
        sizes = [file.extent_bytes for file in files]
        weighted_bytes = self._piece_squares / self._size_bytes
        mean_bytes, median_bytes = (
            self._size_bytes / self._pieces,
            self._piece_sizes.summary().median,
        )
        # Neighbours that are drawn in turn look like one piece, which raises the mean.
        is_usual = median_bytes and isclose(median_bytes, mean_bytes, rel_tol=0.15)
        return DatasetReads(
            file_bytes=sizes,
            bytes_read=self._size_bytes,
            passes=(self._size_bytes - self._repeated_bytes) / sum(sizes),
            reads=self.count,
            request_bytes=self._squares / self._size_bytes,
            sequential_share=self._sequential / self._size_bytes,
            pieces=self._pieces,
            piece_bytes=median_bytes if median_bytes and is_usual else mean_bytes,
            is_random=_FEWEST_PIECES_IN_A_FILE * weighted_bytes <= sum(sizes) / len(sizes)
            and 2 * self._jumps > self._pieces - len(files)
            and self._jumps_back >= _BACKWARD_SHARE * self._jumps,
            shuffled=self._ascents < _SORTED_SHARE * self._moves,
            readers_at_once=self._readers_at_once(),
            idle=idle,
        )

    def _readers_at_once(self) -> int:
        """Loaders start new workers in each epoch, so those that never met count as one."""
        edges = [(reader.first_ns, -1) for reader in self.readers.values()]
        edges += [(reader.last_ns, 1) for reader in self.readers.values()]
        return -min(accumulate(change for _, change in sorted(edges)))
