"""Hands shuffled samples to the reader threads in runs, so that no sample costs an object."""

from collections.abc import Iterator

from storebench.workloads.datasets.samples import SampleReader
from storebench.workloads.training.loaders.prefetch import Prefetch
from storebench.workloads.training.loaders.run_length import SampleRunLength
from storebench.workloads.training.sample_order import Draws, SamplePlan
from storebench.workloads.training.shuffle import Indices

SampleRun = tuple[Draws, Indices | None, int, int]
"""A block of the plan, the same as the reader's rows, and where the run starts and stops in it."""


class SamplePrefetch(Prefetch):
    def __init__(self, plan: SamplePlan, batches: int, threads: int, reader: SampleReader) -> None:
        # Each reader may hold a row group, however few batches that leaves room for.
        batches = max(batches, -(-threads * plan.group_samples // plan.batch))
        super().__init__(plan, batches, threads, SampleRunLength())
        self.group_samples = plan.group_samples
        self._blocks = (
            (draws, reader.rows_for(draws.files, draws.groups)) for draws in plan.draws()
        )
        self._block = next(self._blocks)
        self._place = 0

    def runs(self) -> Iterator[SampleRun]:
        return self._runs(self._take_samples)

    def _take_samples(self, most: int) -> tuple[SampleRun, int, int]:
        if self._place == len(self._block[0].files) and (block := next(self._blocks, None)):
            self._block, self._place = block, 0
        (draws, rows), start = self._block, self._place
        self._place = stop = min(start + most, len(draws.files))
        samples = stop - start if self.group_samples == 1 else int(draws.samples[start:stop].sum())
        return (draws, rows, start, stop), stop - start, samples
