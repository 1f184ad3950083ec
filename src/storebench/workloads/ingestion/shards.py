"""The dataset that packing makes, and how to train on it."""

from storebench.results.spec import Spec
from storebench.workloads.datasets.dataset import Dataset, Shape, seeded
from storebench.workloads.datasets.sizes import estimated_bytes
from storebench.workloads.ingestion.raw import RawFiles
from storebench.workloads.ingestion.settings import settings_of
from storebench.workloads.workload import Request

STAGING = "incoming"
"""The folder, below the dataset's, where a shard is until it is whole and synced."""

_ROW_GROUP_SAMPLES = 8192
_TRIAL_STEPS = 8


def shape_of(spec: Spec) -> Shape:
    settings = settings_of(spec)
    shard_bytes = settings.output_ratio * RawFiles(settings).total_bytes() / settings.shards
    return Shape(
        format=settings.format,
        files=settings.shards,
        samples_per_file=max(round(shard_bytes / settings.record_bytes), 1),
        record_bytes=float(settings.record_bytes),
        columns=(("data", "uint8", settings.record_bytes),) if settings.format == "parquet" else (),
        row_group_samples=_ROW_GROUP_SAMPLES,
    )


def shards_of(spec: Spec, folder: str, seed: str) -> Dataset:
    """`folder` may also hold the raw files."""
    shape = shape_of(spec)
    shards = Dataset(id=seed, folder=folder, shape=shape, size_bytes=estimated_bytes(shape))
    return seeded(shards, seed)


def training_parameters(spec: Spec) -> tuple[str, dict[str, str]]:
    """The training preset, and the `--sb-param` values with which it reads these shards."""
    shape = shape_of(spec)
    values: dict[str, object] = {
        "dataset.format": shape.format,
        "dataset.num_files_train": shape.files,
        "dataset.num_samples_per_file": shape.samples_per_file,
        "dataset.record_length_bytes": int(shape.record_bytes),
        "dataset.parquet.row_group_size": shape.row_group_samples,
    }
    for name, kind, length in shape.columns:
        values["dataset.parquet.columns"] = f"{name}:{kind}:{length}"
    model = settings_of(spec).training_model
    batch = max(shape.files * shape.samples_per_file // (_TRIAL_STEPS * spec.ranks), 1)
    if spec.scale < 1 or batch < _usual_batch(model):  # Few samples must still make some steps.
        values["reader.batch_size"] = batch
    return model, {key: str(value) for key, value in values.items()}


def _usual_batch(model: str) -> int:
    # Imported here, because ranks import this module and must not load yaml.
    from storebench.workloads.training.resolve import TRAINING

    spec = TRAINING.resolve(Request(workload=TRAINING.name, model=model))
    return int(spec.parameters["reader.batch_size"])
