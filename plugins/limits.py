"""Whether a command's data is sized for the hosts' memory limits, or for their machines."""

import os
from collections.abc import Iterable
from pathlib import Path

from storebench.plugins.choices import Choices
from storebench.results.machines import has_memory_limit
from storebench.results.reader import read_results
from storebench.results.records import StorageFacts
from storebench.results.spec import FOR_LIMITS_KEY
from storebench.rules.clients import doubt_of_storage

_BATCH_VARIABLES = (
    *("SLURM_JOB_ID", "SLURM_JOB_NODELIST", "SLURM_NODELIST"),
    *("PBS_JOBID", "PBS_NODEFILE"),
)


def sizes_for_limits(choices: Choices, workload: str, storages: Iterable[StorageFacts]) -> bool:
    """docs/guides/clusters.md lists these conditions. The storages are asked last, if at all."""
    return (
        choices.scale is not None
        and not (choices.division or choices.is_from_mlpstorage)
        # A batch job nearly always has a limit, and its user wants a rated result.
        and not any(map(os.environ.get, _BATCH_VARIABLES))
        and not (choices.baseline and _is_sized_for_machines(Path(choices.baseline), workload))
        and not any(map(doubt_of_storage, storages))
    )


def _is_sized_for_machines(baseline: Path, workload: str) -> bool:
    """A baseline that recorded a limit may be too, such as one that ran in a batch job."""
    found = read_results([baseline]).runs
    runs = [run for run in found if run.spec.workload == workload and not run.fact("reused")]
    return bool(runs) and not (
        all(has_memory_limit(run.hosts) for run in runs)
        and any(FOR_LIMITS_KEY in run.spec.parameters for run in runs)
    )
