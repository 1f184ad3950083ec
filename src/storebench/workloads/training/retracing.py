"""Tells whether a dataset that records no scale, as those of release 0.1.0, has a trial's."""

import math
from collections.abc import Iterator

from msgspec.structs import fields, replace

from storebench.results.spec import Spec
from storebench.workloads.datasets.dataset import Shape
from storebench.workloads.draft import MAX_RANKS
from storebench.workloads.training.settings import TrainingSettings
from storebench.workloads.training.sizing import MIN_STEPS
from storebench.workloads.training.trial import shrink

# The editions round the count of files differently, and Parquet columns come in whole elements.
_TOLERANCE = 0.02


def could_shrink_to(spec: Spec, shape: Shape) -> bool:
    """Whether this model, at this scale, has those sizes for some count of ranks or of files."""
    wanted = shape.files, shape.samples_per_file, shape.record_bytes
    return any(
        all(
            math.isclose(one, other, rel_tol=_TOLERANCE)
            for one, other in zip(
                wanted, (trial.files, trial.samples_per_file, trial.record_bytes), strict=True
            )
        )
        for trial in _trials(spec, shape)
    )


def _trials(spec: Spec, shape: Shape) -> Iterator[TrainingSettings]:
    """What datagen would have made on each count of ranks that the dataset can feed."""
    kept = {f.name for f in fields(TrainingSettings) if f.encode_name in spec.overrides} - {"files"}
    full = replace(
        spec.settings(TrainingSettings),
        record_bytes=spec.parameters["sizing.record_bytes"],
        samples_per_file=spec.parameters["sizing.samples_per_file"],
    )
    most_ranks = shape.files * shape.samples_per_file // (2 * full.batch)
    for ranks in range(1, min(most_ranks, shape.files, MAX_RANKS) + 1):
        yield shrink(replace(full, files=shape.files), ranks, spec.scale, {*kept, "files"})
        by_steps = math.ceil(MIN_STEPS * ranks * full.batch / full.samples_per_file)
        for files in {by_steps, max(by_steps, spec.parameters["sizing.files_by_memory"])}:
            yield shrink(replace(full, files=files), ranks, spec.scale, kept)
