"""The hand-over between reader threads and the step loop. It holds counts, never data."""

import threading
from collections.abc import Callable, Iterator
from itertools import islice
from time import perf_counter
from typing import TypeVar

from storebench.errors import StorageError
from storebench.workloads.training.loaders.run_length import RunLength
from storebench.workloads.training.shuffle import EpochPlan, FilePart

Run = TypeVar("Run")


def prefetch_batches(prefetch: int, threads: int) -> int:
    """How many batches a rank's readers may be ahead, counted as PyTorch does for its workers."""
    return threads * (-(-prefetch // threads) or 2)


def group_batches(batches: int, threads: int, batch: int, group_samples: int) -> int:
    """Each reader may hold a row group, however few batches that leaves room for."""
    return max(batches, -(-threads * group_samples // batch))


def reads_allowed(batches: int, threads: int, batch: int, group_samples: int) -> int:
    """How many random reads the limit lets all of a rank's readers have in flight."""
    return -(-group_batches(batches, threads, batch, group_samples) * batch // group_samples)


class Prefetch:
    """One epoch's parts, handed to readers no further than `batches` ahead of the steps."""

    def __init__(self, plan: EpochPlan, batches: int, threads: int, run_length: RunLength) -> None:
        self._parts: Iterator[FilePart] = plan.parts()
        self._batch = plan.batch
        self._ahead = batches * plan.batch
        self._readers = threads
        # One is enough for whole files, since a reader that leaves room wakes the next.
        self._wakes = 1 if fits_batch(plan) else threads
        self._lock = threading.Lock()
        self._has_room = threading.Condition(self._lock)
        self._has_batch = threading.Condition(self._lock)
        # Positions in the rank's stream of samples.
        self._taken = self._ready = self._claimed = 0
        self._in_flight: list[int] = []
        self._is_awaited = self.is_stopped = False
        self._error: BaseException | None = None
        self._per_part = plan.part_samples
        self._run_length = run_length
        # Every reader still finds room for a run while the others have theirs.
        run_length.begin_epoch(self._ahead // (2 * threads * self._per_part))
        self.idle_s = 0.0
        """How long the readers have waited for room."""

    def whole_parts(self) -> Iterator[list[FilePart]]:
        return self._runs(self._take_parts)

    def _take_parts(self, most: int) -> tuple[list[FilePart], int, int]:
        run = list(islice(self._parts, most))
        return run, len(run), sum([part.samples for part in run])

    def _runs(self, take: Callable[[int], tuple[Run, int, int]]) -> Iterator[Run]:
        """For a reader: runs of parts that count as read, in the plan's order, when it asks again.

        So one slow file holds up its batch, as it does in a framework's loader. `take` gives a run
        of at most so many parts, with its counts of parts and of samples.
        """
        in_flight, position, length, part_s = self._in_flight, None, 1, 0.0
        while True:
            with self._lock:
                if position is not None:
                    in_flight.remove(position)
                    self._ready = in_flight[0] if in_flight else self._claimed
                    if self._is_awaited and self._ready >= self._taken + self._batch:
                        self._has_batch.notify()
                    length = self._run_length.after(length, part_s)
                while self._claimed >= self._taken + self._ahead and not self.is_stopped:
                    self._wait_for_room()
                room = -((self._claimed - self._taken - self._ahead) // self._per_part)
                run, parts, samples = take(0 if self.is_stopped else min(length, room))
                if not parts:
                    self._has_room.notify_all()
                    return
                in_flight.append(position := self._claimed)
                self._claimed += samples
                if room > parts:
                    self._has_room.notify()
            start_s = perf_counter()
            yield run
            part_s = (perf_counter() - start_s) / parts

    def next_part(self) -> FilePart | None:
        """For a reader that reports its progress to `deliver`."""
        with self._lock:
            return None if self.is_stopped else next(self._parts, None)

    def deliver(self, samples: int) -> bool:
        """Hand over samples, wait until there is room for more, and say whether to go on."""
        with self._lock:
            self._ready += samples
            if self._is_awaited and self._ready >= self._taken + self._batch:
                self._has_batch.notify()
            while self._ready >= self._taken + self._ahead and not self.is_stopped:
                self._wait_for_room()
            return not self.is_stopped

    def leave(self, error: BaseException | None) -> None:
        """A reader's last call. An error stops the others."""
        with self._lock:
            self._readers -= 1
            self._error = self._error or error
            self._has_batch.notify()
        if error:
            self.stop()

    def take_batch(self) -> int:
        with self._lock:
            while self._ready < self._taken + self._batch and self._readers and not self._error:
                self._await_readers()
            if self._error:
                raise self._error
            if self._ready < self._taken + self._batch:
                raise StorageError(
                    f"The files ended after {self._ready} samples, in the middle of the epoch. "
                    "Check that dataset.num_samples_per_file is what they hold."
                )
            self._taken += self._batch
        return self._batch

    def refill(self) -> None:
        with self._lock:
            self._has_room.notify(self._wakes)

    def drain(self) -> None:
        """Wait for the readers to close their last files, which can still fail."""
        with self._lock:
            self._has_room.notify_all()
            while self._readers and not self._error:
                self._await_readers()
            if self._error:
                raise self._error

    def stop(self) -> None:
        with self._lock:
            self.is_stopped = True
            self._has_room.notify_all()

    def _await_readers(self) -> None:
        self._is_awaited = True
        self._has_batch.wait()
        self._is_awaited = False

    def _wait_for_room(self) -> None:
        start_s = perf_counter()
        self._has_room.wait()
        self.idle_s += perf_counter() - start_s


def fits_batch(plan: EpochPlan) -> bool:
    """Whether a file is small enough to be prefetched whole."""
    return plan.part_samples <= plan.batch
