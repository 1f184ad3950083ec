"""The loader that needs no framework: threads that read and verify files, and keep nothing."""

import threading
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from time import perf_counter, perf_counter_ns

from storebench.errors import InputError
from storebench.ranks.rank import Rank
from storebench.results.spec import Spec
from storebench.storage import queues
from storebench.storage.storage import Storage
from storebench.workloads.datasets.dataset import Dataset
from storebench.workloads.datasets.reading import DatasetReader
from storebench.workloads.datasets.sample_queue import SampleQueue
from storebench.workloads.datasets.samples import SampleReader
from storebench.workloads.training.loaders.prefetch import Prefetch, fits_batch, prefetch_batches
from storebench.workloads.training.loaders.protocol import Effort
from storebench.workloads.training.loaders.run_length import RunLength
from storebench.workloads.training.loaders.sample_prefetch import SamplePrefetch
from storebench.workloads.training.sample_order import SamplePlan
from storebench.workloads.training.settings import TrainingSettings
from storebench.workloads.training.shuffle import EpochPlan


def reader_for(storage: Storage, dataset: Dataset, settings: TrainingSettings) -> DatasetReader:
    if settings.reads_by_sample:
        return SampleReader(
            storage,
            dataset,
            mapped=settings.advice if settings.access == "mmap" else None,
            readers=settings.read_threads,
            request_bytes=settings.request_bytes,
            verify=settings.verify,
        )
    return DatasetReader(
        storage,
        dataset,
        request_bytes=settings.request_bytes,
        verify=settings.verify,
        header_reads=settings.header_reads,
    )


class BuiltinLoader:
    def __init__(self, rank: Rank, spec: Spec, dataset: Dataset) -> None:
        settings = spec.settings(TrainingSettings)
        self._readers = [
            reader_for(rank.storage, dataset, settings) for _ in range(settings.read_threads)
        ]
        self._depth = settings.queue_depth
        self._queues = [
            SampleQueue(reader, self._depth)
            for reader in self._readers
            if self._depth > 1 and isinstance(reader, SampleReader)
        ]
        self._twins: dict[int, list[SampleReader]] = {}
        """By a reader's number, those that keep its depth where no queue does."""
        self._batches = prefetch_batches(settings.prefetch, len(self._readers))
        self._meter = rank._meter
        self._run_length = RunLength()
        self._prefetch: Prefetch | None = None
        self._lifetimes_s: list[float] = []
        self._starts: list[tuple[int, int]] = []
        """When threads were started in this epoch, in nanoseconds, and how many."""

    def start(self, plan: EpochPlan) -> None:
        threads, first = len(self._readers), self._readers[0]
        self._prefetch = Prefetch(plan, self._batches, threads, self._run_length)
        if isinstance(plan, SamplePlan) and isinstance(first, SampleReader):
            self._prefetch = SamplePrefetch(plan, self._batches, threads, first)
        self._lifetimes_s, self._starts = [], [(perf_counter_ns(), threads)]
        self._meter.record_streams(min(threads, plan.part_count))
        for number in range(threads):
            self._start(partial(self._read, number, plan, self._prefetch), self._prefetch)

    def next_batch(self) -> int:
        assert self._prefetch
        return self._prefetch.take_batch()

    def refill(self) -> None:
        assert self._prefetch
        self._prefetch.refill()

    def finish(self) -> Effort:
        assert self._prefetch
        self._prefetch.drain()
        if self._twins and isinstance(self._prefetch, SamplePrefetch):
            self._record_streams(self._prefetch.depth_allowed)
        return Effort(
            busy_s=sum(self._lifetimes_s) - self._prefetch.idle_s,
            spare_bytes=sum(reader.take_spare_bytes() for reader in self._all_readers()),
        )

    def release(self) -> None:
        for reader in self._all_readers():
            reader.release()

    def close(self) -> None:
        if self._prefetch:
            self._prefetch.stop()

    def _record_streams(self, most: int) -> None:
        """Twins count only from their start, which may follow a queue's trial."""
        streams = 0
        for (start_ns, count), (end_ns, _) in pairwise(
            [*sorted(self._starts), (perf_counter_ns(), 0)]
        ):
            streams += count
            self._meter.record_streams(min(streams, most), end_ns - start_ns)

    def _all_readers(self) -> list[DatasetReader]:
        return [*self._readers, *(twin for twins in self._twins.values() for twin in twins)]

    def _start(self, read: Callable[[], None], prefetch: Prefetch) -> None:
        threading.Thread(target=self._work, args=(read, prefetch), daemon=True).start()

    def _work(self, read: Callable[[], None], prefetch: Prefetch) -> None:
        start_s, failure = perf_counter(), None
        try:
            read()
        except BaseException as error:
            failure = error
        self._lifetimes_s.append(perf_counter() - start_s)
        prefetch.leave(failure)

    def _read(self, number: int, plan: EpochPlan, prefetch: Prefetch) -> None:
        reader = self._readers[number]
        if isinstance(prefetch, SamplePrefetch) and isinstance(reader, SampleReader):
            for _ in reader.survey(plan.surveyed(number, len(self._readers))):
                if prefetch.is_stopped:
                    return
            if self._queues:
                if self._queues[number].read(prefetch):
                    return
                self._start_twins(number, reader, prefetch)
            _read_samples(reader, prefetch)
        elif fits_batch(plan):
            _read_whole_files(reader, prefetch, plan.samples_per_file)
        else:
            _stream_files(reader, prefetch)

    def _start_twins(self, number: int, reader: SampleReader, prefetch: SamplePrefetch) -> None:
        threads = len(self._readers)
        depth = min(self._depth, -(-prefetch.depth_allowed // threads))
        if number not in self._twins:
            self._twins[number] = reader.twins(depth - 1)
        twins = self._twins[number]
        self._meter.record_engine(queues.THREADS)
        self._starts.append((perf_counter_ns(), len(twins)))
        prefetch.add_readers(len(twins))
        try:
            for twin in twins:
                self._start(partial(_read_samples, twin, prefetch), prefetch)
        except RuntimeError as error:
            raise InputError(
                f"This host does not allow the {threads * depth} threads that stand in for a "
                "queue. Lower reader.queue_depth, or raise its limit on processes."
            ) from error


def _read_whole_files(reader: DatasetReader, prefetch: Prefetch, samples_per_file: int) -> None:
    for run in prefetch.whole_parts():
        reader._read_files([part.file for part in run if part.samples == samples_per_file])
        for part in run:
            if part.samples < samples_per_file:
                for _ in reader.read(part.file, part.first_sample, part.samples):
                    pass


def _stream_files(reader: DatasetReader, prefetch: Prefetch) -> None:
    while part := prefetch.next_part():
        for samples in reader.read(part.file, part.first_sample, part.samples):
            if samples and not prefetch.deliver(samples):
                return


def _read_samples(reader: SampleReader, prefetch: SamplePrefetch) -> None:
    for draws, rows, start, stop in prefetch.runs():
        if rows is not None:
            reader.read_rows(rows, draws.groups, start, stop)
            continue
        for file, group, samples in zip(
            *(each[start:stop].tolist() for each in draws), strict=True
        ):
            sum(reader.read(file, group * prefetch.group_samples, samples))
