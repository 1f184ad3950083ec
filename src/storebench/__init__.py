"""A pytest-driven benchmark of how well storage serves machine learning.

The names in `_HOMES` are the public API. Each is loaded on first use, because every pytest run
and every rank imports this package.
"""

TYPE_CHECKING = False  # Type checkers take this name as true; importing `typing` costs time.
if TYPE_CHECKING:
    from storebench.errors import InputError as InputError
    from storebench.errors import RankError as RankError
    from storebench.errors import StorageError as StorageError
    from storebench.errors import StorebenchError as StorebenchError
    from storebench.fixtures.checkpoints import Checkpoints as Checkpoints
    from storebench.fixtures.datasets import Datasets as Datasets
    from storebench.fixtures.folders import Folders as Folders
    from storebench.fixtures.ranks import Outcome as Outcome
    from storebench.fixtures.ranks import Ranks as Ranks
    from storebench.fixtures.training import Trainer as Trainer
    from storebench.ranks.rank import Rank as Rank
    from storebench.results.metrics import Metric as Metric
    from storebench.results.run import Curve as Curve
    from storebench.results.scoring.attempt import Attempt as Attempt
    from storebench.results.scoring.attempt import Measurement as Measurement
    from storebench.results.spec import Role as Role
    from storebench.results.spec import Spec as Spec
    from storebench.rules.rule import checked as checked
    from storebench.rules.rule import rule as rule
    from storebench.rules.rule import unchecked as unchecked
    from storebench.rules.rule import warned as warned
    from storebench.storage.storage import Storage as Storage
    from storebench.workloads.checkpointing.manifest import CheckpointSet as CheckpointSet
    from storebench.workloads.checkpointing.phases import checkpoint_files as checkpoint_files
    from storebench.workloads.checkpointing.phases import read_checkpoints as read_checkpoints
    from storebench.workloads.checkpointing.phases import write_checkpoints as write_checkpoints
    from storebench.workloads.datasets.dataset import Dataset as Dataset
    from storebench.workloads.datasets.reading import DatasetReader as DatasetReader
    from storebench.workloads.draft import Draft as Draft
    from storebench.workloads.folder import Folder as Folder
    from storebench.workloads.hooks import Official as Official
    from storebench.workloads.hooks import Phase as Phase
    from storebench.workloads.hooks import Plan as Plan
    from storebench.workloads.hooks import Search as Search
    from storebench.workloads.presets import Presets as Presets
    from storebench.workloads.workload import define_workload as define_workload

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
    __all__ = sorted(name for names in _HOMES.values() for name in names)

    def __getattr__(name):
        from importlib import import_module

        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"storebench.{home}"), name)
        raise AttributeError(f"module 'storebench' has no attribute {name!r}")

    def __dir__():
        return __all__
