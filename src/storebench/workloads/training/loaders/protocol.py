"""What the step loop asks of a loader.

A loader is made once for a run, outside any timed window, by a `LoaderFactory`. Each epoch is
`start`, one `next_batch` per step and `finish`, all inside the epoch's window and from one thread.
`close` comes last, also after an error at any point. The loop evicts the files.

Reads through `rank.storage` count by themselves. A loader that reads in other processes or in a
framework's own code must put them on `rank._meter` by the time `finish` returns.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, TypeAlias

from msgspec import Struct

if TYPE_CHECKING:
    from storebench.ranks.rank import Rank
    from storebench.results.spec import Spec
    from storebench.workloads.datasets.dataset import Dataset
    from storebench.workloads.training.shuffle import EpochPlan


class Effort(Struct, frozen=True, kw_only=True):
    """What an epoch cost a loader, summed over its threads or processes."""

    busy_s: float | None
    """Time at work, without waits for room to prefetch. None if it cannot be seen."""
    storage_s: float | None = None
    """The part of it inside storage requests. By default, that of the opens, reads and closes."""
    spare_bytes: int = 0
    """What random access read beyond the samples that it delivered."""


class Loader(Protocol):
    def start(self, plan: EpochPlan) -> None:
        """Begin to read `plan.parts()`, which hold exactly `plan.steps` batches."""

    def next_batch(self) -> int:
        """Wait for a batch and say how many samples it has, or raise what stopped the reading."""

    def refill(self) -> None:
        """Wake the readers. It comes once the compute has begun, so it costs no idle time."""

    def finish(self) -> Effort:
        """End the epoch, once its last batch has been taken."""

    def release(self) -> None:
        """After an epoch of random access, outside its window: close and unmap every file."""

    def close(self) -> None:
        """Stop all threads and processes, without waiting for reads that may never return."""


LoaderFactory: TypeAlias = Callable[["Rank", "Spec", "Dataset"], Loader]
