"""One shuffle of all samples, across files and ranks. It is worked out a block at a time."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from storebench.workloads.training.shuffle import EpochPlan, FilePart, Indices, Permutation

_BLOCK = 4096


class Draws(NamedTuple):
    """For each read in turn: the file, the group in it, and how many samples the rank takes."""

    files: Indices
    groups: Indices
    samples: Indices


class SamplePlan(EpochPlan, frozen=True, kw_only=True):
    """The groups of all files stand in one order, and each rank has a stretch of it.

    `order_key` shuffles them, and must be the same on all ranks. A file's last group may be
    short. Those come after all the full ones, so that any place in the order is found by division.
    """

    group_samples: int = 1
    """How many samples can only be read together."""
    surveys: bool = False
    """Whether the rank first looks at every file, to find the samples."""

    @property
    def whole_files(self) -> int:
        return 0

    @property
    def part_samples(self) -> int:
        return self.group_samples

    @property
    def part_count(self) -> int:
        return len(self._places())

    def parts(self, start: int = 0, stop: int | None = None, step: int = 1) -> Iterator[FilePart]:
        for files, groups, samples in self.draws(start, stop, step):
            firsts = groups * self.group_samples
            yield from map(FilePart, files.tolist(), firsts.tolist(), samples.tolist())

    def draws(self, start: int = 0, stop: int | None = None, step: int = 1) -> Iterator[Draws]:
        """`parts`, as arrays."""
        per_file, short = divmod(self.samples_per_file, self.group_samples)
        full, (first, last) = self.files * per_file, self._stretch()
        deal, order = Permutation(self.files, self.file_key), Permutation(full, self.order_key)
        short_order = Permutation(self.files, self.order_key if short else None)
        chosen = self._places()[start:stop:step]
        for low in range(0, len(chosen), _BLOCK):
            block = chosen[low : low + _BLOCK]
            places = np.arange(block.start, block.stop, step, dtype=np.int64)
            past = places[places >= full] - full
            files, groups = np.divmod(order.at(places[places < full]), per_file)
            ends = np.minimum(self._samples_before(places + 1), last)
            yield Draws(
                deal.at(np.concatenate((files, short_order.at(past)))),
                np.concatenate((groups, np.full_like(past, per_file))),
                ends - np.maximum(self._samples_before(places), first),
            )

    def surveyed(self, start: int = 0, step: int = 1) -> range:
        return range(start, self.files if self.surveys else 0, step)

    def files_read(self, start: int = 0, step: int = 1) -> Iterator[int]:
        if self.surveys:
            return iter(self.surveyed(start, step))
        if self.samples_per_file == self.group_samples:
            return super().files_read(start, step)
        is_read = np.zeros(self.files, bool)
        for count, draws in enumerate(self.draws()):
            is_read[draws.files] = True
            if not count & (count - 1) and is_read.all():
                break
        return map(int, islice(np.flatnonzero(is_read), start, None, step))

    def _stretch(self) -> tuple[int, int]:
        """The rank's samples, counted along the order."""
        first = self.files * self.samples_per_file // self.ranks * self.rank
        return first, first + self.samples

    def _places(self) -> range:
        first, last = self._stretch()
        return range(self._place_of(first), self._place_of(last - 1) + 1)

    def _place_of(self, sample: int) -> int:
        per_file, short = divmod(self.samples_per_file, self.group_samples)
        past = sample - self.files * per_file * self.group_samples
        return sample // self.group_samples if past < 0 else self.files * per_file + past // short

    def _samples_before(self, places: Indices) -> Indices:
        per_file, short = divmod(self.samples_per_file, self.group_samples)
        full = np.minimum(places, self.files * per_file)
        samples: Indices = full * self.group_samples + (places - full) * short
        return samples
