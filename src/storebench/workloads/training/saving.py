"""The checkpoints of a training run: when they are due, and writing them."""

from storebench.ranks.rank import Rank
from storebench.workloads.seeds import new_seed
from storebench.workloads.training.settings import TrainingSettings, checkpoint_count


class Saver:
    """Every rank has one and follows its schedule. Only rank 0 writes."""

    def __init__(self, rank: Rank, settings: TrainingSettings, folder: str, steps: int) -> None:
        self._settings, self._epoch_steps = settings, steps
        self._storage = rank.storage.at(folder) if rank.index == 0 else None
        self._seed = new_seed()  # Nothing reads these checkpoints, so it is not kept.
        count = checkpoint_count(settings, steps)
        self.size_bytes = count * settings.checkpoint_bytes if self._storage else 0
        """What this rank will write in the whole run."""
        if self._storage and count:
            self._storage.warm_up(streams=1)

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
        if self._storage:
            name = f"global_epoch{epoch}_step{step}/model_states.pt"
            self._storage.write_payload(name, self._settings.checkpoint_bytes, seed=self._seed)
