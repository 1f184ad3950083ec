"""What the loaders built on a framework share: its import, and batches from several readers."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from storebench.errors import InputError, StorageError
from storebench.ranks.rank import Rank
from storebench.workloads.datasets.reading import DatasetReader
from storebench.workloads.training.shuffle import EpochPlan

_PULSE_S = 0.25
_ACCELERATOR_LISTS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


def import_framework(rank: Rank, module: str, extra: str) -> Any:
    """Import it with every accelerator hidden. A slow import is not taken for a stall."""
    os.environ.update(dict.fromkeys(_ACCELERATOR_LISTS, "-1"))
    try:
        with pulse(rank, lambda: len(sys.modules)):
            return import_module(module)
    except ImportError as error:
        raise InputError(
            f"reader.data_loader={extra} cannot import {module}: {error}. Install it on every "
            f"host with: pip install 'storebench[{extra}]', or use reader.data_loader=builtin."
        ) from error


@contextmanager
def pulse(rank: Rank, progress: Callable[[], int]) -> Iterator[None]:
    """Show the watchdog progress that the meter cannot see, whenever the number changes."""
    done = threading.Event()

    def watch() -> None:
        seen = progress()
        while not done.wait(_PULSE_S):
            before, seen = seen, progress()
            if seen != before:
                rank._meter.note_progress()

    threading.Thread(target=watch, name="pulse", daemon=True).start()
    try:
        yield
    finally:
        done.set()


def read_share(reader: DatasetReader, plan: EpochPlan, start: int, step: int) -> Iterator[int]:
    """Read every `step`-th part. Yields how many more samples are complete after each request."""
    yield from reader.survey(plan.surveyed(start, step))
    for part in plan.parts(start, None, step):
        yield from reader.read(part.file, part.first_sample, part.samples)


def in_batches(arrivals: Iterable[int], batch: int) -> Iterator[int]:
    """The sizes of whole batches as they fill, then what is left, even if that is nothing."""
    held = 0
    for samples in arrivals:
        held += samples
        while held >= batch:
            held -= batch
            yield batch
    yield held


class FrameworkLoader:
    """One batch a step. Each reader's last batch is short, and together they make whole ones."""

    def begin_steps(self, arrivals: Iterable[int], batch: int) -> None:
        self._batches = in_batches(arrivals, batch)
        self._batch = batch

    def next_batch(self) -> int:
        if next(self._batches, 0) != self._batch:
            raise _miscounted("fewer")
        return self._batch

    def refill(self) -> None:
        """The framework does this itself."""

    def end_steps(self) -> None:
        """Let the readers end their files, which may have bytes after the last sample."""
        if sum(self._batches):
            raise _miscounted("more")


def _miscounted(how: str) -> StorageError:
    return StorageError(
        f"The dataset's files held {how} samples than planned. "
        "Check dataset.num_samples_per_file, or write the data again."
    )
