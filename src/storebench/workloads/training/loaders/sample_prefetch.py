"""Hands shuffled samples to the reader threads in runs, so that no sample costs an object."""

from collections.abc import Iterator

from storebench.workloads.datasets.sample_queue import ClaimedRun
from storebench.workloads.datasets.samples import SampleReader
from storebench.workloads.training.loaders.prefetch import Prefetch, group_batches, reads_allowed
from storebench.workloads.training.loaders.run_length import SampleRunLength
from storebench.workloads.training.sample_order import Draws, SamplePlan
from storebench.workloads.training.shuffle import Indices

SampleRun = tuple[Draws, Indices | None, int, int]
"""A block of the plan, the same as the reader's rows, and where the run starts and stops in it."""


class SamplePrefetch(Prefetch):
    def __init__(self, plan: SamplePlan, batches: int, threads: int, reader: SampleReader) -> None:
        limit = (batches, threads, plan.batch, plan.group_samples)
        super().__init__(plan, group_batches(*limit), threads, SampleRunLength())
        self.group_samples = plan.group_samples
        self._blocks = (
            (draws, reader.rows_for(draws.files, draws.groups)) for draws in plan.draws()
        )
        self._block = next(self._blocks)
        self._place = 0
        self._threads = threads
        self.depth_allowed = min(reads_allowed(*limit), plan.part_count)
        """How many reads the limit lets all readers have in flight."""

    def runs(self) -> Iterator[SampleRun]:
        return self._runs(self._take_samples)

    def add_readers(self, count: int) -> None:
        """For a reader that starts so many threads. Each of them has to `leave`."""
        with self._lock:
            self._readers += count
            streams = self._threads * (count + 1)
            self._run_length.begin_epoch(self._ahead // (2 * streams * self._per_part))

    def claim(self, most: int, may_wait: bool) -> ClaimedRun | None:
        """Like `runs`, for a reader that holds several. None of them outlasts its batch."""
        with self._lock:
            while may_wait and self._claimed >= self._taken + self._ahead and not self.is_stopped:
                self._wait_for_room()
            position, room = self._claimed, self._taken + self._ahead - self._claimed
            if room <= 0 or self.is_stopped:
                return None
            share = max(self._ahead // (2 * self._threads), 1)
            most = min(most, room, share, self._batch - position % self._batch)
            (draws, rows, start, stop), count, _ = self._take_samples(most)
            if not count:
                self._has_room.notify_all()
                return None
            self._in_flight.append(position)
            self._claimed += count
            if room > count:
                self._has_room.notify()
        assert rows is not None
        return ClaimedRun(position, rows[start:stop], draws.groups[start:stop])

    def settle(self, position: int) -> None:
        with self._lock:
            self._in_flight.remove(position)
            self._ready = self._in_flight[0] if self._in_flight else self._claimed
            if self._is_awaited and self._ready >= self._taken + self._batch:
                self._has_batch.notify()

    def _take_samples(self, most: int) -> tuple[SampleRun, int, int]:
        if self._place == len(self._block[0].files) and (block := next(self._blocks, None)):
            self._block, self._place = block, 0
        (draws, rows), start = self._block, self._place
        self._place = stop = min(start + most, len(draws.files))
        samples = stop - start if self.group_samples == 1 else int(draws.samples[start:stop].sum())
        return (draws, rows, start, stop), stop - start, samples
