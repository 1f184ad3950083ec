"""One rank's part in a job's saves: stage, write, commit, and delete the oldest."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from time import perf_counter

from msgspec import Struct

from storebench.ranks.rank import Rank
from storebench.results.spending import UPKEEP_S
from storebench.storage.storage import Storage
from storebench.workloads.saves.figures import COMMIT, DELETE, LEAD_S, STAGE_S, WAIT_S
from storebench.workloads.saves.policy import SavePolicy
from storebench.workloads.saves.staging import Staging

STEP_S = 0.25
"""The longest emulated step, and so the longest that a failed save goes unnoticed."""


class Contents(Struct, frozen=True, kw_only=True):
    """What is in each checkpoint. A folder is named as the storage of the `Saves` takes it."""

    share_bytes: int
    """What this rank stages."""
    write: Callable[[str], None]
    """Makes this rank's files in a folder durable. It may be called on another thread."""
    names: Callable[[int], Iterable[str]]
    """The files that a rank leaves in the folder."""
    stage: Callable[[], None] | None = None
    """Copies real state, in place of the emulated staging."""


class Saves:
    """Every rank has one, and makes the same calls on it, from its main thread."""

    def __init__(
        self,
        rank: Rank,
        storage: Storage,
        policy: SavePolicy,
        contents: Contents,
        *,
        block: str = "write",
        sharers: Sequence[int] | None = None,
    ) -> None:
        """`sharers` are the ranks that see this rank's files. The first commits and deletes."""
        self._rank, self._storage, self._policy, self._contents = rank, storage, policy, contents
        self._block = block
        sharers = sharers or range(rank.count)
        is_in_charge = sharers[0] == rank.index and (policy.keep or policy.commit == "rename")
        self._names = (
            [name for each in sharers for name in contents.names(each)] if is_in_charge else []
        )
        """The files that this rank renames and deletes, worked out before any clock runs."""
        self._stage = contents.stage or Staging(contents.share_bytes if policy.is_async else 0)
        self._kept: deque[str] = deque()
        self._flight: threading.Thread | None = None
        self._failure: BaseException | None = None

    def save(self, folder: str) -> None:
        """Return once training may go on: after the staging, or else after the whole save."""
        if not self._policy.is_async:
            with self._rank.timed(self._block):
                self._contents.write(self._policy.written_in(folder))
            self._conclude(folder)
            return
        asked_s = perf_counter()
        self.wait()
        free_s = perf_counter()
        self._stage()
        blocked = {WAIT_S: free_s - asked_s, STAGE_S: perf_counter() - free_s}
        self._flight = threading.Thread(
            target=self._save_behind, args=(folder, asked_s, blocked), name="save", daemon=True
        )
        self._flight.start()

    def check(self) -> None:
        """Raise what the background save failed with, if it has. Cheap enough for every step."""
        if self._failure:
            raise self._failure

    def wait(self) -> None:
        """Wait for the save in flight. The last call on every rank."""
        if self._flight:
            self._flight.join()
        self.check()

    def compute(self, duration_s: float) -> None:
        """Emulate the training between two saves."""
        while duration_s > 0:
            step_s = min(duration_s, STEP_S) if self._flight else duration_s
            self._rank.think(step_s)
            self.check()
            duration_s -= step_s

    def _save_behind(self, folder: str, asked_s: float, blocked: dict[str, float]) -> None:
        rank = self._rank
        try:
            self._meet()  # Or one rank's staging would count as another's writing.
            with rank.timed(self._block):
                for name, time_s in (blocked | {LEAD_S: perf_counter() - asked_s}).items():
                    rank.add(name, time_s)
                self._contents.write(self._policy.written_in(folder))
            self._meet()  # A block on a thread does not wait for the other ranks at its end.
            self._conclude(folder)
        except BaseException as error:
            self._failure = error

    def _meet(self) -> None:
        """A barrier of the background threads alone: it neither waits for a step nor delays one."""
        self._rank._activity.world.meet("saves")

    def _conclude(self, folder: str) -> None:
        """Every rank's files are durable by now."""
        if self._policy.commit == "rename":
            self._upkeep(COMMIT, self._commit, folder)
        self._kept.append(folder)
        if self._policy.keep and len(self._kept) > self._policy.keep:
            self._upkeep(DELETE, self._delete, self._kept.popleft())

    def _upkeep(self, block: str, act: Callable[[str], None], folder: str) -> None:
        with self._rank.timed(block):
            began_s = perf_counter()
            act(folder)
            # The block's own time includes that of the slowest idle rank to enter it.
            self._rank.add(UPKEEP_S, perf_counter() - began_s)
        if self._policy.is_async:
            self._meet()

    def _commit(self, folder: str) -> None:
        if self._names:  # With no files there is no folder.
            self._storage.rename(self._policy.written_in(folder), folder)

    def _delete(self, folder: str) -> None:
        """Delete the files by name, so that a file which someone else put there stays."""
        for name in self._names:
            self._storage.remove(f"{folder}/{name}")
        if self._names:
            self._storage._prune(folder)
