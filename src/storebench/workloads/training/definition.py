"""Training: feed emulated accelerators from a dataset, and see how busy they stay."""

import math
import posixpath
from importlib.util import find_spec
from pathlib import Path

from msgspec import structs

from storebench.errors import InputError
from storebench.inputs.settings import Layer, parameters_of, resolve_settings, value_layer
from storebench.inputs.yaml_file import Entry
from storebench.results import departures
from storebench.results.machines import without_memory_limits
from storebench.results.records import Host
from storebench.results.spec import BUILT_IN, FOR_LIMITS_KEY, Role, Spec
from storebench.rules.clients import as_whole_machines
from storebench.storage.backends import normalise_location
from storebench.units import count_of
from storebench.workloads.dlio_keys import record_departures
from storebench.workloads.draft import Draft, Request, check_buffers
from storebench.workloads.hooks import Official, Phase, Search
from storebench.workloads.training import columns, scoring, series, summary, trial
from storebench.workloads.training.access import check_access, require_single_samples
from storebench.workloads.training.epochs import holds_floor
from storebench.workloads.training.models import FIGURE_KEYS, PRESETS, model_layers, trained_model
from storebench.workloads.training.official import REPLACED, usual_spelling
from storebench.workloads.training.plan import (
    SIZING_KEYS,
    plan_training,
    sizing_record,
    sizing_submitted,
)
from storebench.workloads.training.rules import RULES
from storebench.workloads.training.settings import (
    MAX_FILES,
    TrainingSettings,
    shape_of,
    steps_per_epoch,
)
from storebench.workloads.training.sharing import one_dataset
from storebench.workloads.training.sizing import Minimum, memory_arguments, minimum_dataset
from storebench.workloads.workload import define_workload

SEARCH_RANKS = 16

_KEYS = {field.name: field.encode_name for field in structs.fields(TrainingSettings)}
_PACKAGES = {"pytorch": "torch", "tensorflow": "tensorflow"}


def _fit(draft: Draft) -> None:
    request = draft.request
    if request.ranks is None and "find_max" in request.given:
        draft.ranks = SEARCH_RANKS
    model, typed, ranks = trained_model(draft.model), _spelled(draft.layers[-1]), draft.ranks
    figures_given = all(key in typed.entries for key in FIGURE_KEYS)
    draft.accelerator, layers = model_layers(
        model, request.accelerator, request.edition, figures_given=figures_given
    )
    draft.name, draft.layers = model.name, [*layers, typed]
    asked = draft.spec
    kept = {name for name, key in _KEYS.items() if key in asked.overrides}

    draft.request, full = _place(
        request, _fit_reader(request, asked.settings(TrainingSettings), kept)
    )
    full = _fit_samples(full, kept, layers)
    if full.reads_by_sample and asked.sources[_KEYS["sample_shuffle"]] == "default":
        full = structs.replace(full, sample_shuffle="seed")
    check_access(full, draft.request.storage)
    _check_saves(full, kept, draft.request.storage)
    minimum = _minimum(as_whole_machines(request.hosts), request.edition, ranks, full)
    is_sized = asked.sources[_KEYS["files"]] == "default"
    lowered = _lowered_by_limits(request, ranks, full, is_sized) if request.for_limits else None
    full = structs.replace(full, files=(lowered or minimum).files) if is_sized else full
    _check(model.name, ranks, full)
    shrink = trial.for_search if "find_max" in request.given and not draft.scale else trial.shrink
    draft.scale = draft.scale or trial.default_scale(full, ranks)
    settings = shrink(full, ranks, draft.scale, kept) if draft.scale < 1 else full
    if settings.files > MAX_FILES:
        raise InputError(
            f"{model.name} would need {settings.files:,} files, and the limit is {MAX_FILES:,}. "
            "Raise dataset.num_samples_per_file, or set dataset.num_files_train."
        )
    changed = {k: v for k, v in parameters_of(settings).items() if v != asked.parameters[k]}
    draft.derive(changed | ({_KEYS["files"]: settings.files} if is_sized else {}))
    draft.record(sizing_record(minimum, full))
    if lowered:
        draft.record({FOR_LIMITS_KEY: lowered.reason})
    record_departures(draft, model.departures)
    # A named folder may hold a user's files, which have no checksums. The run checks it.
    if settings.reads_by_sample and settings.data_folder is None:
        require_single_samples(shape_of(draft.spec), settings.access)


def _spelled(typed: Layer) -> Layer:
    entries: dict[str, Entry] = {}
    for typed_key, entry in typed.entries.items():
        key = usual_spelling(typed_key).strip().lower()
        if key in entries:
            raise InputError(f"--sb-param: {key} is set twice, once as {typed_key}. Keep one.")
        entries[key] = columns.columns_entry(entry) if key == columns.KEY else entry
    return Layer("user", entries)


def _fit_reader(request: Request, settings: TrainingSettings, kept: set[str]) -> TrainingSettings:
    if request.direct and "direct" in kept and not settings.direct:
        raise InputError("--sb-direct contradicts reader.odirect=false. Leave one out.")
    loader = settings.loader
    if "framework" in kept and "loader" not in kept:
        loader = settings.framework or loader
    if loader in _PACKAGES and find_spec(_PACKAGES[loader]) is None:
        raise InputError(
            f"The {loader} loader needs the package {_PACKAGES[loader]}, which is not installed. "
            f"Install storebench[{loader}], or use reader.data_loader=builtin."
        )
    return structs.replace(settings, loader=loader, direct=settings.direct or request.direct)


def _place(request: Request, settings: TrainingSettings) -> tuple[Request, TrainingSettings]:
    """Make the data folder relative to the storage, which it sets if no option did."""
    if settings.direct:
        request = structs.replace(request, direct=True, given=request.given | {"direct"})
    if settings.data_folder is None:
        return request, settings
    text = settings.data_folder.strip()
    if not text or "\0" in text:
        raise InputError(f"dataset.data_folder is {text!r}. Name a folder, or leave it out.")
    if text.startswith(("/", "~")) or ":/" in text:
        location, inside = normalise_location(text), request.storage.removesuffix("/") + "/"
        if request.storage and f"{location}/".startswith(inside):
            folder = location[len(inside) :]
        elif "storage" not in request.given:
            request = structs.replace(request, storage=location, given=request.given | {"storage"})
            folder = ""
        else:
            folder = ".."
    else:
        folder = text
    folder = posixpath.normpath(folder).strip("/")
    if folder.partition("/")[0] == "..":
        raise InputError(
            f"dataset.data_folder={text} is outside the storage, {request.storage}. "
            "Name a folder inside it, or give the full path and leave out --sb-storage."
        )
    return request, structs.replace(settings, data_folder="" if folder == "." else folder)


def _fit_samples(
    settings: TrainingSettings, kept: set[str], layers: list[Layer]
) -> TrainingSettings:
    """Make the spread and the columns agree with the sample size."""
    size_bytes = settings.record_bytes
    if settings.format == "parquet" and not settings.columns:
        one_column = columns.format_columns((("data", "uint8", int(size_bytes)),))
        return structs.replace(settings, columns_text=one_column, record_stdev_bytes=0)
    if settings.columns:
        row_bytes = columns.row_bytes(settings.columns)
        if "record_bytes" not in kept or size_bytes == row_bytes:
            return structs.replace(settings, record_bytes=row_bytes)
        fitted = trial.with_record_bytes(settings, size_bytes)
        if "columns_text" in kept or not math.isclose(
            fitted["record_bytes"], size_bytes, rel_tol=0.02
        ):
            raise InputError(
                f"dataset.record_length_bytes={size_bytes} does not fit the Parquet columns, "
                f"which hold {row_bytes} bytes a row. Leave it out, and set {columns.KEY}."
            )
        return structs.replace(settings, columns_text=fitted["columns_text"])
    if "record_bytes" in kept and "record_stdev_bytes" not in kept:
        figures = dict(zip(FIGURE_KEYS, (settings.batch, 0), strict=True))
        model = resolve_settings(TrainingSettings, [*layers, value_layer("user", figures, "")])
        spread = int(model.record_stdev_bytes * size_bytes / model.record_bytes)
        return structs.replace(settings, record_stdev_bytes=spread)
    return settings


def _check_saves(settings: TrainingSettings, kept: set[str], storage: str) -> None:
    settings.policy.check_storage(storage)
    is_off_unasked = not settings.checkpointing and "checkpointing" not in kept
    for name in ("sharded", "saves_async", "keep", "commit"):
        if is_off_unasked and name in kept:
            raise InputError(
                f"{_KEYS[name]} has no effect, as this model saves no checkpoints. "
                "Set workflow.checkpoint=true, or leave it out."
            )


def _minimum(
    hosts: tuple[Host, ...], edition: str, ranks: int, settings: TrainingSettings
) -> Minimum:
    return minimum_dataset(
        edition=edition,
        ranks=ranks,
        batch=settings.batch,
        samples_per_file=settings.samples_per_file,
        record_bytes=settings.record_bytes,
        **memory_arguments(hosts, parameters_of(settings)),
    )


def _lowered_by_limits(
    request: Request, ranks: int, settings: TrainingSettings, is_sized: bool
) -> Minimum | None:
    """The limits' minimum, if the dataset is to meet that and not the machines'."""
    limits, machines = (
        _minimum(hosts, request.edition, ranks, settings)
        for hosts in (request.hosts, without_memory_limits(request.hosts))
    )
    files = limits.files if is_sized else settings.files
    return limits if limits.files <= files < machines.files else None


def _check(name: str, ranks: int, settings: TrainingSettings) -> None:
    if settings.format == "jpeg" and settings.samples_per_file > 1:
        raise InputError(
            f"{name}: A JPEG file holds one sample, not {settings.samples_per_file}. "
            "Set dataset.num_samples_per_file to 1, or choose another dataset.format."
        )
    if settings.total_steps == 1:
        raise InputError(
            f"{name}: train.total_training_steps must be at least 2, "
            "because utilization leaves out the first step."
        )
    if steps_per_epoch(settings, ranks, settings.files) < 2:
        needed = math.ceil(2 * settings.batch * ranks / settings.samples_per_file)
        raise InputError(
            f"{name}: A dataset of {count_of(settings.files, 'file')} is too small for 2 steps of "
            f"{count_of(settings.batch, 'sample')} on {count_of(ranks, 'rank')}. "
            f"Set dataset.num_files_train to at least {needed}, or lower --sb-ranks."
        )
    if settings.checkpointing and not settings.checkpoint_bytes:
        raise InputError(
            f"{name}: workflow.checkpoint is on, but the model has no size. "
            "Set model.model_size_bytes, or turn it off."
        )
    if settings.direct and settings.request_bytes % 4096:
        raise InputError(
            f"{name}: Direct I/O cannot read {settings.request_bytes} bytes at a time. "
            "Set reader.transfer_size to a multiple of 4096."
        )
    keys = "reader.queue_depth, " * (settings.queue_depth > 1)
    check_buffers(settings.buffer_bytes, f"{keys}reader.transfer_size or reader.read_threads")


def _probe(limit: Spec, ranks: int) -> Spec:
    """Fewer ranks on the same dataset. They read fewer of its files, where the rules allow."""
    key, settings = _KEYS["files"], limit.settings(TrainingSettings)
    files = math.ceil(settings.files * ranks / limit.ranks)
    if limit.sources[key] != "derived":
        files = settings.files
    elif limit.scale == 1:
        files = min(settings.files, max(files, limit.parameters["sizing.files_by_memory"]))
    return structs.replace(limit, ranks=ranks, parameters=limit.parameters | {key: files})


WORKLOAD = define_workload(
    "training",
    origin=BUILT_IN,
    settings=TrainingSettings,
    roles=dict.fromkeys((*SIZING_KEYS, FOR_LIMITS_KEY, departures.KEY), Role.INCIDENTAL),
    presets=PRESETS,
    phases={
        "datagen": Phase(once=True, ignores=("ranks",), folder="datagen"),
        "train": Phase(
            after="datagen",
            folder="run",
            sample="Epoch",
            needs=lambda spec: spec.settings(TrainingSettings).policy.needs,
        ),
    },
    metrics=Path(__file__).with_name("benchmark.yaml"),
    rules=RULES,
    fit=_fit,
    plan=plan_training,
    join=series.join,
    align=one_dataset,
    measure=scoring.measure,
    search=Search("train", lambda probe: holds_floor(probe.lead), _probe, scoring.curve),
    official=Official(
        summary=summary.summary_keys,
        epoch_stats=summary.epoch_stats,
        sizing=sizing_submitted,
        replaced=REPLACED,
        runs=series.SERIES_RUNS,
    ),
    own_folder=False,
)
