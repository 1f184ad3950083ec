"""Which samples a rank reads in an epoch, and in what order. Nothing here grows with the files."""

from collections.abc import Iterator
from hashlib import shake_128
from itertools import repeat
from math import isqrt
from typing import TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Indices: TypeAlias = NDArray[np.int64]

_ROUNDS = 6
_SMALLEST_SIDE = 8
"""With fewer values to a half, some orders would be much likelier than others."""
_BLOCK = 8192
"""Small enough that working one out holds other threads up for under a millisecond."""


class Permutation:
    """An order of `range(count)` that depends only on the key. With no key, ascending order.

    It is a Feistel network on a square that holds `count`, so any position costs the same.
    """

    def __init__(self, count: int, key: str | None) -> None:
        self._count = count
        self._side = max(isqrt(count) + 1, _SMALLEST_SIDE)
        # Looking a remainder up is several times faster than dividing.
        self._remainders = np.arange(2 * self._side) % self._side
        self._tables: Indices | None = None
        if key is not None:
            noise = shake_128(key.encode()).digest(4 * _ROUNDS * self._side)
            numbers = np.frombuffer(noise, "<u4").astype(np.int64)
            self._tables = numbers.reshape(_ROUNDS, -1) % self._side

    def at(self, positions: Indices) -> Indices:
        if self._tables is None:
            return positions
        values = self._mix(positions, self._tables)
        # Following a value's cycle until it is back in range keeps the mapping one to one.
        while (outside := np.flatnonzero(values >= self._count)).size:
            values[outside] = self._mix(values[outside], self._tables)
        return values

    def _mix(self, values: Indices, tables: Indices) -> Indices:
        left = values // self._side
        right = values - left * self._side
        for table in tables:
            left, right = right, self._remainders.take(left + table.take(right))
        mixed: Indices = left * self._side + right
        return mixed


class FilePart(Struct, frozen=True, gc=False):
    """Consecutive samples of one file."""

    file: int
    first_sample: int
    samples: int


class EpochPlan(Struct, frozen=True, kw_only=True):
    """One rank's reading in one epoch. It is small and can be pickled.

    Whole files are dealt to the ranks in turn. What the last steps still need comes from the next
    files, which ranks share only if there are too few to go round.
    """

    files: int
    samples_per_file: int
    batch: int
    steps: int
    rank: int
    ranks: int
    file_key: str | None = None
    """Decides which rank gets which files. It must be the same on all ranks."""
    order_key: str | None = None
    """Decides the order of this rank's whole files."""

    def __post_init__(self) -> None:
        if self.samples * self.ranks > self.files * self.samples_per_file:
            raise ValueError(f"{self.files} files cannot feed {self.steps} steps on every rank")

    @property
    def samples(self) -> int:
        return self.steps * self.batch

    @property
    def whole_files(self) -> int:
        """How many parts are whole files. They come first, and at most two others follow."""
        return self.samples // self.samples_per_file

    @property
    def part_samples(self) -> int:
        """The most in one part."""
        return self.samples_per_file

    @property
    def part_count(self) -> int:
        return self.whole_files + len(self._last_parts())

    def parts(self, start: int = 0, stop: int | None = None, step: int = 1) -> Iterator[FilePart]:
        """The parts in order, or a slice of them: worker w of n takes `parts(w, None, n)`."""
        whole_files, last_parts = self.whole_files, self._last_parts()
        chosen = range(whole_files + len(last_parts))[start:stop:step]
        whole = range(chosen.start, min(chosen.stop, whole_files), step)
        deal = Permutation(self.files, self.file_key)
        order = Permutation(whole_files, self.order_key)
        for first in range(0, len(whole), _BLOCK):
            block = whole[first : first + _BLOCK]
            turns = order.at(np.arange(block.start, block.stop, step, dtype=np.int64))
            files = deal.at(turns * self.ranks + self.rank).tolist()
            yield from map(FilePart, files, repeat(0), repeat(self.samples_per_file))
        for number in chosen[len(whole) :]:
            position, first_sample, samples = last_parts[number - whole_files]
            yield FilePart(int(deal.at(np.array([position]))[0]), first_sample, samples)

    def files_read(self, start: int = 0, step: int = 1) -> Iterator[int]:
        """Each file that the rank reads from, once; or worker `start`'s share of them."""
        return (part.file for part in self.parts(start, None, step))

    def surveyed(self, start: int = 0, step: int = 1) -> range:
        """The files in which the samples have to be found first, or a worker's share of them."""
        return range(0)

    def _last_parts(self) -> list[tuple[int, int, int]]:
        """The position in the deal, first sample and sample count of each partial file."""
        per_file, dealt = self.samples_per_file, self.whole_files * self.ranks
        needed = self.samples % per_file
        if not needed:
            return []
        if self.files - dealt >= self.ranks:
            return [(dealt + self.rank, 0, needed)]
        spare, first_sample = divmod(self.rank * needed, per_file)
        head = min(needed, per_file - first_sample)
        parts = [(dealt + spare, first_sample, head), (dealt + spare + 1, 0, needed - head)]
        return parts if head < needed else parts[:1]
