"""DLIO's training keys: other spellings, its defaults, and what storebench does not follow."""

import math

from storebench.errors import InputError, unknown
from storebench.inputs.yaml_file import Entry
from storebench.workloads.dlio_keys import Departures, Ignored, add_defaults, set_aside, word_of
from storebench.workloads.training import columns
from storebench.workloads.training.settings import MAX_EPOCHS

REPLACED = {
    "workflow.generate_data": "-k test_datagen",
    "workflow.train": "-k test_train",
    "storage.storage_options.prefetch_window": "--sb-param=reader.read_threads=N",
}
"""Official overrides that are refused, each with what does its job."""

_SPELLINGS = {
    "model": "model.name",
    "model.model_size": "model.model_size_bytes",
    "checkpoint.model_size": "model.model_size_bytes",
    "dataset.record_length": "dataset.record_length_bytes",
    "dataset.record_length_stdev": "dataset.record_length_bytes_stdev",
    "train.computation_time.mean": "train.computation_time",
}
_IGNORED = (
    Ignored(r"workflow\.evaluation", "no evaluation runs", (False,)),
    Ignored(r"reader\.data_loader", "only --sb-param chooses the loader", ("builtin",)),
    Ignored(
        r"reader\.((data_loader|reader)_classname|data_loader_sampler)",
        "storebench's own code reads the files",
    ),
    Ignored(r"reader\.read_type", "no file is kept in memory", ("on_demand",)),
    Ignored(r"reader\.file_access", "each rank reads by itself", ("multi", "posix")),
    Ignored(
        r"reader\.preprocess_time(_stdev|\.(mean|stdev|type|min|max|shape|scale|lam))?",
        "readers do not pause to preprocess",
        (0,),
    ),
    Ignored(
        r"train\.computation_time(_stdev|\.(stdev|type|min|max|shape|scale|lam))",
        "every step takes the mean time",
        (0, "normal"),
    ),
    Ignored(r"train\.seed_change_epoch", "a shuffle differs in each epoch", (True,)),
    Ignored(
        r"dataset\.(enable_chunking|hdf5\.(chunk_dims|max_shape))",
        "HDF5 files have no chunks",
        (False,),
    ),
    Ignored(r"dataset\.hdf5\.num_dset_per_record", "an HDF5 file has one array of samples", (1,)),
    Ignored(r"dataset\.parquet\.partition_by", "Parquet files are not partitioned"),
    Ignored(r"dataset\.record_element_type", "samples are made of bytes", ("uint8",)),
    Ignored(
        r"(model|checkpoint)\.(optimization_groups|layer_parameters|num_layers"
        r"|(model|optimizer)_datatype)|checkpoint\.(tensor|pipeline)_parallelism"
        r"|model\.parallelism\.(tensor|pipeline|data|zero_stage)|model\.transformer\."
        r"(vocab_size|(ffn_)?hidden_size|num_(attention|kv)_heads)",
        "a checkpoint holds only model.model_size_bytes",
    ),
    Ignored(
        r"checkpoint\.(type|mode)",
        "checkpoint.sharded decides which ranks save",
        ("rank_zero", "default"),
    ),
    Ignored(r"checkpoint\.fsync", "every checkpoint is synced", (True,)),
    Ignored(
        r"checkpoint\.(time_between_checkpoints|num_checkpoints(_read|_write)?"
        r"|recovery_(rank_shift|after_steps))",
        "training saves by steps or epochs, and loads nothing",
        (0, -1),
    ),
    Ignored(
        r"workflow\.(generate_data|train|debug|profiling)"
        r"|dataset\.(data_folder|record_length(_bytes)?_resize|file_prefix|keep_files|skip_listing"
        r"|num_(files|subfolders)_eval|listing_validation_interval|num_files_generated"
        r"|total_disk_bytes|generation_buffer_size|data_gen_method|chunk_size|compression_level"
        r"|record_element_bytes|daos_(pool|cont)"
        r"|parquet\.(read_mode|use_s3dlio_gen|generation_batch_size))"
        r"|reader\.(dont_use_mmap|multiprocessing_context|shuffle_size|pin_memory"
        r"|persistent_workers|batch_size_eval|transformed_record_(dims|element_type))"
    ),
    # Public workload files have these, though DLIO does not read them either.
    Ignored(
        r"workflow\.do_eval|dataset\.eval_num_samples_per_file|train\.total_eval_steps"
        r"|reader\.(shuffle|seed|data_loader_root|checkpoint_folder|protocol"
        r"|storage_(type|root|library|options(\..*)?)"
        r"|endpoint_uris|load_balance_strategy|use_mpi_endpoint_distribution)"
    ),
)
_FORMAT, _RECORD, _ACCESS = "dataset.format", "dataset.record_length_bytes", "reader.access"
_COMPRESSION = ("dataset.compression", "dataset.parquet.compression")
_LACKING = {
    "csv": "storebench has no CSV datasets. Use parquet or npy",
    "hdf5_opt": "storebench has one layout of HDF5. Use hdf5",
    "synthetic": "it reads no files. Name a format, and use --sb-storage=null://",
}
_BY_SAMPLE = {"indexed_binary": "pread", "mmap_indexed_binary": "mmap"}
# DLIO's words for "the default", which are out of bounds here.
_UNSET = {
    "train.total_training_steps": -1,
    "checkpoint.steps_between_checkpoints": -1,
    "reader.transfer_size": None,
}
_MAX_AXES = 32


def usual_spelling(key: str) -> str:
    plain = key.strip().lower()
    if plain.startswith("data_reader."):
        return plain.removeprefix("data_")
    return _SPELLINGS.get(plain, key)


def settings_entries(
    entries: dict[str, Entry], *, has_figures: bool
) -> tuple[dict[str, Entry], Departures]:
    """Those of a model file's entries that set something, and where a run departs from the file.

    `has_figures` says that a batch size and a compute time come from elsewhere.
    """
    _refuse_lacking(entries)
    kept, departures = set_aside(_sized_by_axes(entries), _IGNORED)
    kept = {
        key: entry
        for key, entry in kept.items()
        if key not in _COMPRESSION and (key, entry.value) not in _UNSET.items()
    }
    # storebench has no use for these two keys, so they show that the file is DLIO's.
    if origin := entries.get("workflow.train") or entries.get("workflow.generate_data"):
        departures |= _add_defaults(kept, origin.where, has_figures) | _limit_epochs(kept)
    if word_of(entries.get("workflow.train")) is False and not _generates(entries):
        departures["workflow.train"] = "-k chooses the phases"
    departures |= _translate(kept) | _fit_format(kept, entries)
    return kept, departures


def _refuse_lacking(entries: dict[str, Entry]) -> None:
    for key in _COMPRESSION:
        if word_of(entries.get(key)) not in (None, "none"):
            raise InputError(
                f"{entries[key].where}: {key} must be none: "
                "storebench writes incompressible samples."
            )
    if (format := str(word_of(entries.get(_FORMAT)))) in _LACKING:
        raise InputError(
            f"{entries[_FORMAT].where}: {_FORMAT} cannot be {format}: {_LACKING[format]}."
        )
    drawn = entries.get("train.computation_time.type")
    if drawn and "train.computation_time" not in entries:
        raise InputError(
            f"{drawn.where}: storebench does not draw compute times from a distribution. "
            "Give its mean as train.computation_time."
        )
    if sign := _sign_of_saving_only(entries):
        raise InputError(
            f"{sign.where}: This model is for checkpoints, and does not train on a dataset. "
            "Give it to storebench.suites.checkpointing, which sizes a checkpoint from "
            "model.num_layers and model.transformer."
        )


def _generates(entries: dict[str, Entry]) -> bool:
    return word_of(entries.get("workflow.generate_data")) is True


def _sign_of_saving_only(entries: dict[str, Entry]) -> Entry | None:
    train, saves = (word_of(entries.get(f"workflow.{key}")) for key in ("train", "checkpoint"))
    if "model.num_layers" in entries and (_FORMAT not in entries or train is False):
        return entries["model.num_layers"]
    # DLIO 2.0.0 has the layers under `checkpoint`, also in files that do train.
    has_no_use_for_data = _FORMAT not in entries or "checkpoint.num_layers" in entries
    if train is False and saves is True and not _generates(entries) and has_no_use_for_data:
        return entries["workflow.train"]
    return None


def _sized_by_axes(entries: dict[str, Entry]) -> dict[str, Entry]:
    """As in DLIO, a sample's axes and element type win over its length."""
    entries = dict(entries)
    axes = entries.pop("dataset.record_dims", None)
    if axes is None or axes.value in (None, []):
        return entries
    sides = axes.value if isinstance(axes.value, list) else [0]
    if len(sides) > _MAX_AXES or not all(type(side) is int and side > 0 for side in sides):
        raise InputError(
            f"{axes.where}: dataset.record_dims must list up to {_MAX_AXES} whole numbers above 0, "
            "such as [3, 224, 224]."
        )
    element = entries.pop("dataset.record_element_type", Entry("uint8", axes.where))
    if (kind := str(word_of(element))) not in columns.ELEMENT_BYTES:
        raise unknown("element type", kind[:80], columns.ELEMENT_BYTES, element.where)
    return entries | {_RECORD: Entry(math.prod(sides) * columns.ELEMENT_BYTES[kind], axes.where)}


def _add_defaults(kept: dict[str, Entry], where: str, has_figures: bool) -> Departures:
    defaults: dict[str, object] = {_FORMAT: "tfrecord", _RECORD: 64 << 10}
    if not has_figures:
        defaults |= {"reader.batch_size": 1, "train.computation_time": 0}
    if word_of(kept.get("workflow.checkpoint")) is True:
        defaults["model.model_size_bytes"] = 10 << 10
    added = add_defaults(kept, defaults, where)
    if columns.KEY in kept:  # The columns decide the size.
        added.pop(_RECORD, None)
    return added


def _limit_epochs(kept: dict[str, Entry]) -> Departures:
    epochs = word_of(kept.get("train.epochs"))
    if not (isinstance(epochs, int | float) and epochs > MAX_EPOCHS):
        return {}
    kept["train.epochs"] = Entry(MAX_EPOCHS, kept["train.epochs"].where)
    return {"train.epochs": f"a run has at most {MAX_EPOCHS:,}"}


def _translate(kept: dict[str, Entry]) -> Departures:
    """Put DLIO's forms of values into storebench's."""
    departures = {}
    for key in ("reader.file_shuffle", "reader.sample_shuffle"):
        if word_of(kept.get(key)) is False:  # Hydra saves a bare `off` so.
            kept[key] = Entry("off", kept[key].where)
    if word_of(kept.get("reader.read_threads")) == 0:
        del kept["reader.read_threads"]
        departures["reader.read_threads"] = "one reader works beside the steps"
    if listed := kept.get(columns.KEY):
        kept[columns.KEY] = columns.columns_entry(listed)
        each = listed.value if isinstance(listed.value, list) else ()
        if any(column.get("read") is False for column in each):
            departures[columns.KEY] = "every column is read"
    return departures


def _fit_format(kept: dict[str, Entry], entries: dict[str, Entry]) -> Departures:
    """Read the format as DLIO does, or as nearly as can be."""
    format = str(word_of(kept.get(_FORMAT)))
    if _ACCESS in kept:
        return {}
    if format in _BY_SAMPLE:
        kept[_ACCESS] = Entry(_BY_SAMPLE[format], kept[_FORMAT].where)
        kept.setdefault("reader.sample_shuffle", Entry("off", kept[_FORMAT].where))
        return {_FORMAT: "the indexes are not read, and a file is not opened anew for each sample"}
    loader = word_of(entries.get("reader.data_loader") or entries.get("framework"))
    has_several = word_of(kept.get("dataset.num_samples_per_file")) not in (None, 1)
    if format in ("npy", "npz", "hdf5") and has_several and loader in ("pytorch", "dali"):
        verb = "opens" if format == "hdf5" else "reads"
        return {_FORMAT: f"a file is read once, where DLIO {verb} it anew for each sample"}
    return {}
