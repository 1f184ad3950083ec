"""A real torch DataLoader, whose worker processes read and send their counts to the rank.

The workers are forked once, before the first epoch. Worker w of n reads every nth file, or every
nth sample under random access. The rank's recorded peak memory does not include them.
"""

import ctypes
import mmap
import multiprocessing
import os
import pickle
import signal
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from storebench.errors import RankError, StorebenchError
from storebench.ranks.contention import run_queue_s
from storebench.ranks.control_groups import out_of_memory_kills
from storebench.ranks.out_of_memory import killed_under_limit
from storebench.ranks.rank import Rank
from storebench.results.spec import Spec
from storebench.storage.backends import open_backend
from storebench.storage.meter import Counts, Meter
from storebench.storage.storage import Storage
from storebench.workloads.datasets.dataset import Dataset
from storebench.workloads.training.loaders import frameworks
from storebench.workloads.training.loaders.builtin import reader_for
from storebench.workloads.training.loaders.protocol import Effort
from storebench.workloads.training.settings import TrainingSettings
from storebench.workloads.training.shuffle import EpochPlan

_REPORT_INTERVAL_S = 0.25
_PLAN_BYTES = 1 << 16
_PR_SET_PDEATHSIG = 1
_EXIT_S = 1.0

_closed: list[Any] = []
"""Keeps DataLoaders from garbage collection, which waits for workers and may need a dead one's
lock."""


class _Report(Struct, frozen=True):
    counts: Counts
    busy_s: float
    spare_bytes: int


class _Worker:
    """Made in the rank and forked. The two mappings stay shared, and have no name to clean up."""

    def __init__(self, rank: Rank, spec: Spec, dataset: Dataset) -> None:
        self._settings = spec.settings(TrainingSettings)
        self._rank, self._spec, self._dataset = rank, spec, dataset
        self.count = max(self._settings.read_threads, 1)
        self._parent = os.getpid()
        self.plan = mmap.mmap(-1, _PLAN_BYTES)
        self.requests = memoryview(mmap.mmap(-1, 8 * self.count)).cast("Q")

    def set_up(self, number: int) -> None:
        # torch's own check for a dead parent is a poll, which a worker in a long read never makes.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != self._parent:
            os._exit(1)
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)  # How the launcher reports a dead rank.
        # The rank's other threads may have held its locks and connections at the fork.
        self._number, self._meter = number, Meter()
        backend = open_backend(self._spec.storage, direct=self._spec.direct, rank=self._rank.index)
        folder = self._rank.storage.location.removeprefix(backend.location).lstrip("/")
        storage = Storage(backend, self._meter, folder)
        self._reader = reader_for(storage, self._dataset, self._settings)

    def __iter__(self) -> Iterator[Any]:
        plan: EpochPlan | None = pickle.loads(self.plan)
        try:
            if plan:
                yield from self._deliver(plan)
            else:
                self._reader.release()
        except StorebenchError as error:
            yield error  # Raised here, it would reach the user inside a traceback.

    def _deliver(self, plan: EpochPlan) -> Iterator[tuple[int, _Report | None]]:
        """Batch sizes, not tensors: a step uses no data. The last one is short, and reports."""
        self._meter.begin()
        self._cpu_s, self._busy_s = time.process_time(), 0.0
        self._waited_s = run_queue_s() or 0
        resumed_s = reported_s = time.perf_counter()
        for samples in frameworks.in_batches(self._read(plan), plan.batch):
            now_s = time.perf_counter()
            self._busy_s += now_s - resumed_s
            if samples < plan.batch or now_s - reported_s > _REPORT_INTERVAL_S:
                reported_s = now_s
                yield samples, self._report()
            else:
                yield samples, None
            resumed_s = time.perf_counter()

    def _read(self, plan: EpochPlan) -> Iterator[int]:
        for samples in frameworks.read_share(self._reader, plan, self._number, self.count):
            self.requests[self._number] += 1
            yield samples

    def _report(self) -> _Report:
        before_s, self._cpu_s = self._cpu_s, time.process_time()
        busy_s, self._busy_s = self._busy_s, 0.0
        waited_s, self._waited_s = self._waited_s, run_queue_s() or 0
        counts = self._meter.hand_over(self._cpu_s - before_s)
        counts = replace(counts, run_queue_s=self._waited_s - waited_s)
        return _Report(counts, busy_s, self._reader.take_spare_bytes())


@contextmanager
def _explaining_dead_workers(kills_before: int) -> Iterator[None]:
    """Around every wait for the workers: for a batch, and for an epoch's start in `iter()`."""
    try:
        yield
    except RuntimeError as error:
        if not str(error).startswith("DataLoader worker"):
            raise
        advice = "Look for an out-of-memory kill in the kernel's log"
        if cause := killed_under_limit(kills_before):
            advice = f"A process here {cause}. Raise that"
        raise RankError(
            f"{str(error).strip(' .')}. {advice}, or lower reader.read_threads."
        ) from error


class PyTorchLoader(frameworks.FrameworkLoader):
    def __init__(self, rank: Rank, spec: Spec, dataset: Dataset) -> None:
        data = frameworks.import_framework(rank, "torch.utils.data", "pytorch")
        settings = spec.settings(TrainingSettings)
        self._meter = rank._meter
        self._kills_before = out_of_memory_kills()  # The group's count may be days old.
        self._busy_s, self._spare_bytes = 0.0, 0
        self._worker = type("Samples", (_Worker, data.IterableDataset), {})(rank, spec, dataset)
        warnings.filterwarnings("ignore", "This DataLoader will create")
        self._loader = data.DataLoader(
            self._worker,
            batch_size=None,
            collate_fn=lambda delivery: delivery,
            num_workers=self._worker.count,
            prefetch_factor=-(-settings.prefetch // self._worker.count) or 2,
            persistent_workers=True,
            worker_init_fn=self._worker.set_up,
            # Workers never call MPI. Other ways to start them keep named semaphores in /dev/shm.
            multiprocessing_context="fork",
        )
        others = set(multiprocessing.active_children())
        self._publish(None)
        with _explaining_dead_workers(self._kills_before):
            deliveries = iter(self._loader)
            # torch's handler would raise at any line; its waits also find a dead worker.
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        # An epoch with nothing to read waits until each worker is up.
        sum(self._arrivals(deliveries))
        self._processes = set(multiprocessing.active_children()) - others
        self._pulse = ExitStack()
        self._pulse.enter_context(frameworks.pulse(rank, lambda: sum(self._worker.requests)))

    def start(self, plan: EpochPlan) -> None:
        self._publish(plan)
        self._busy_s, self._spare_bytes = 0.0, 0
        self._meter.record_streams(min(self._worker.count, plan.part_count))
        with _explaining_dead_workers(self._kills_before):
            deliveries = iter(self._loader)
        self.begin_steps(self._arrivals(deliveries), plan.batch)

    def finish(self) -> Effort:
        self.end_steps()
        return Effort(busy_s=self._busy_s, spare_bytes=self._spare_bytes)

    def release(self) -> None:
        self._publish(None)
        with _explaining_dead_workers(self._kills_before):
            deliveries = iter(self._loader)
        sum(self._arrivals(deliveries))

    def close(self) -> None:
        self._pulse.close()
        _closed.append(self._loader)
        for process in self._processes:
            process.terminate()  # From its parent, a torch worker takes this as a clean exit.
        deadline_s = time.monotonic() + _EXIT_S
        for process in self._processes:
            process.join(max(deadline_s - time.monotonic(), 0))

    def _publish(self, plan: EpochPlan | None) -> None:
        self._worker.plan.seek(0)
        self._worker.plan.write(pickle.dumps(plan))

    def _arrivals(self, deliveries: Iterator[Any]) -> Iterator[int]:
        with _explaining_dead_workers(self._kills_before):
            for delivery in deliveries:
                if isinstance(delivery, StorebenchError):
                    raise delivery
                samples, report = delivery
                if report is not None:
                    self._meter.absorb(report.counts)
                    self._busy_s += report.busy_s
                    self._spare_bytes += report.spare_bytes
                yield samples
