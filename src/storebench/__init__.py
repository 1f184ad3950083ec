"""A pytest-driven benchmark of how well storage serves machine learning.

The names in `__all__` are the public API. Each is loaded on first use, because every pytest run
and every rank imports this package.
"""

TYPE_CHECKING = False  # Type checkers take this name as true; importing `typing` costs time.
if TYPE_CHECKING:
    from storebench.errors import InputError, RankError, StorageError, StorebenchError
    from storebench.fixtures.checkpoints import Checkpoints
    from storebench.fixtures.datasets import Datasets
    from storebench.fixtures.folders import Folders
    from storebench.fixtures.ranks import Outcome, Ranks
    from storebench.fixtures.training import Trainer
    from storebench.ranks.rank import Rank
    from storebench.results.metrics import Metric
    from storebench.results.run import Curve
    from storebench.results.scoring.attempt import Attempt, Measurement
    from storebench.results.spec import Role, Spec
    from storebench.rules.rule import checked, rule, unchecked, warned
    from storebench.storage.storage import Storage
    from storebench.workloads.checkpointing.manifest import CheckpointSet
    from storebench.workloads.checkpointing.phases import (
        checkpoint_files,
        read_checkpoints,
        write_checkpoints,
    )
    from storebench.workloads.datasets.dataset import Dataset
    from storebench.workloads.datasets.reading import DatasetReader
    from storebench.workloads.draft import Draft
    from storebench.workloads.folder import Folder
    from storebench.workloads.hooks import Official, Phase, Plan, Search
    from storebench.workloads.presets import Presets
    from storebench.workloads.workload import define_workload

__all__ = [
    "Attempt",
    "CheckpointSet",
    "Checkpoints",
    "Curve",
    "Dataset",
    "DatasetReader",
    "Datasets",
    "Draft",
    "Folder",
    "Folders",
    "InputError",
    "Measurement",
    "Metric",
    "Official",
    "Outcome",
    "Phase",
    "Plan",
    "Presets",
    "Rank",
    "RankError",
    "Ranks",
    "Role",
    "Search",
    "Spec",
    "Storage",
    "StorageError",
    "StorebenchError",
    "Trainer",
    "checked",
    "checkpoint_files",
    "define_workload",
    "read_checkpoints",
    "rule",
    "unchecked",
    "warned",
    "write_checkpoints",
]

_HOMES = {
    "errors": ("InputError", "RankError", "StorageError", "StorebenchError"),
    "fixtures.checkpoints": ("Checkpoints",),
    "fixtures.datasets": ("Datasets",),
    "fixtures.folders": ("Folders",),
    "fixtures.ranks": ("Outcome", "Ranks"),
    "fixtures.training": ("Trainer",),
    "ranks.rank": ("Rank",),
    "results.metrics": ("Metric",),
    "results.run": ("Curve",),
    "results.scoring.attempt": ("Attempt", "Measurement"),
    "results.spec": ("Role", "Spec"),
    "rules.rule": ("checked", "rule", "unchecked", "warned"),
    "storage.storage": ("Storage",),
    "workloads.checkpointing.manifest": ("CheckpointSet",),
    "workloads.checkpointing.phases": ("checkpoint_files", "read_checkpoints", "write_checkpoints"),
    "workloads.datasets.dataset": ("Dataset",),
    "workloads.datasets.reading": ("DatasetReader",),
    "workloads.draft": ("Draft",),
    "workloads.folder": ("Folder",),
    "workloads.hooks": ("Official", "Phase", "Plan", "Search"),
    "workloads.presets": ("Presets",),
    "workloads.workload": ("define_workload",),
}

if not TYPE_CHECKING:  # Or type checkers would accept any misspelt name.

    def __getattr__(name):
        from importlib import import_module

        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"storebench.{home}"), name)
        raise AttributeError(f"module 'storebench' has no attribute {name!r}")

    def __dir__():
        return __all__
