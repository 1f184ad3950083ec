"""The checkpoints of a training run: when they are due, and writing them."""

import re

from storebench.ranks.rank import Rank
from storebench.storage.storage import UNCOMMITTED
from storebench.workloads.saves.policy import SavePolicy
from storebench.workloads.saves.saves import Contents, Saves
from storebench.workloads.seeds import new_seed
from storebench.workloads.training.settings import TrainingSettings, checkpoint_count

FOLDER_PATTERN = rf"global_epoch[0-9]+_step[0-9]+({re.escape(UNCOMMITTED)})?"
FILE_PATTERN = rf"{FOLDER_PATTERN}/model_states(_[0-9]+)?\.pt"
AFTER_EPOCH, BETWEEN_STEPS = "checkpoint", "save"
"""The names of a save's timed block."""


class Saver:
    """Every rank has one and follows its schedule. Unless sharded, only rank 0 writes."""

    def __init__(self, rank: Rank, settings: TrainingSettings, folder: str, steps: int) -> None:
        self._settings, self._epoch_steps = settings, steps
        self._storage, self._index = rank.storage.at(folder), rank.index
        self._writers = rank.count if settings.sharded else 1
        self._seed = new_seed()  # Nothing reads these checkpoints, so it is not kept.
        count = checkpoint_count(settings, steps)
        share_bytes = sum(self._files(rank.index).values()) if count else 0
        self.size_bytes = count * share_bytes
        """What this rank will write in the whole run."""
        if share_bytes:
            self._storage.warm_up(streams=1)
        block = BETWEEN_STEPS if settings.steps_between_checkpoints else AFTER_EPOCH
        is_usual = settings.policy == SavePolicy() and not settings.sharded
        self._is_part_of_epoch = is_usual and block == BETWEEN_STEPS
        """As in the official benchmark, such a save has no timed block of its own."""
        contents = Contents(share_bytes=share_bytes, write=self._write, names=self._files)
        self.saves = Saves(rank, self._storage, settings.policy, contents, block=block)

    def follows(self, epoch: int) -> bool:
        """Whether a checkpoint comes after this epoch, counted from 1."""
        settings = self._settings
        if not settings.checkpointing or settings.steps_between_checkpoints:
            return False
        since = epoch - settings.checkpoint_after_epoch
        return since >= 0 and since % settings.epochs_between_checkpoints == 0

    def steps_in(self, epoch: int) -> range:
        """The steps of this epoch that a checkpoint follows. The interval runs across epochs."""
        every = self._settings.steps_between_checkpoints
        if not self._settings.checkpointing or not every:
            return range(0)
        before = (epoch - 1) * self._epoch_steps
        return range(every - before % every, self._epoch_steps + 1, every)

    def save(self, epoch: int, step: int) -> None:
        save = self._write if self._is_part_of_epoch else self.saves.save
        save(f"global_epoch{epoch}_step{step}")

    def _files(self, writer: int) -> dict[str, int]:
        if writer >= self._writers:
            return {}
        each_bytes, larger = divmod(self._settings.checkpoint_bytes, self._writers)
        name = f"model_states_{writer}.pt" if self._settings.sharded else "model_states.pt"
        return {name: each_bytes + (writer < larger)}

    def _write(self, folder: str) -> None:
        for name, size_bytes in self._files(self._index).items():
            self._storage.write_payload(f"{folder}/{name}", size_bytes, seed=self._seed)
