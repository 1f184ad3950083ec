"""Which fields an official record has lost, of those that its tool always writes.

A field that only some builds write, or that a workload file may leave out, is never asked for.
Its loss therefore goes unseen, unless another record repeats it.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from storebench.results.official.hosts import is_whole
from storebench.results.official.phases import VERBS
from storebench.results.official.records import RankStats, TimedOperation, Totals

Record = Mapping[str, Any]

_METADATA = (
    *("run_datetime", "verification", "executed_command"),
    *("args.command", "args.model", "args.num_processes", "args.results_dir", "args.params"),
)
_METADATA_OF = {
    "2.0": ("params_dict", "yaml_params", "combined_params"),
    "3.0": (
        *("model", "command", "num_processes", "accelerator"),
        *("parameters", "override_parameters"),
    ),
}
_MAY_BE_NULL = ("verification", "accelerator", "args.params", "same_filesystem")
_SUMMARY = (
    *("start", "end", "num_accelerators", "num_hosts", "hostname", "epochs"),
    *("host_memory_GB", "host_cpu_count", "num_files_train", "num_samples_per_file"),
)
_TRAINING_FIGURES = (
    *("train_au_percentage", "train_au_mean_percentage", "train_au_meet_expectation"),
    *("train_throughput_samples_per_second", "train_throughput_mean_samples_per_second"),
    "train_io_mean_MB_per_second",
)
_PUBLISHED_MODEL = re.compile(r"llama3-(8b|70b|405b|1t)|unet3d|resnet50|cosmoflow|retinanet")
_SETTINGS = {
    "checkpointing": (
        *("model.name", "model.num_layers", "model.model_datatype", "model.optimizer_datatype"),
        *(f"model.parallelism.{way}" for way in ("tensor", "pipeline", "zero_stage")),
        *(f"model.transformer.{part}_size" for part in ("vocab", "hidden", "ffn_hidden")),
        *(f"model.transformer.num_{kind}_heads" for kind in ("attention", "kv")),
        *("checkpoint.checkpoint_folder", "checkpoint.fsync"),
        *(f"checkpoint.num_checkpoints_{phase}" for phase in VERBS),
    ),
    "training": (
        *("dataset.data_folder", "dataset.num_files_train", "dataset.num_samples_per_file"),
        *("dataset.record_length_bytes", "reader.batch_size"),
        *("train.epochs", "train.computation_time"),
    ),
}
_TIMED_ENTRY = re.compile(r"block1|(save|load)_ckpt\d+")


def absent(record: Record, keys: Iterable[str]) -> list[str]:
    """Of dotted keys. A lost block is named in place of the keys inside it."""
    lost = []
    for key in keys:
        block, _, name = key.rpartition(".")
        holder = record.get(block) if block else record
        if not isinstance(holder, dict):
            lost.append(block)
        elif name not in holder or (holder[name] is None and key not in _MAY_BE_NULL):
            lost.append(key)
    return list(dict.fromkeys(lost))


def from_metadata(record: Record, edition: str, workload: str) -> list[str]:
    accelerator = ("args.accelerator_type",) if workload == "training" else ()
    return absent(record, (*_METADATA, *_METADATA_OF[edition], *accelerator))


def from_settings(values: Record, workload: str, model: str) -> list[str]:
    """The published workload files set all of these, and the rules read them."""
    keys = _SETTINGS[workload] if _PUBLISHED_MODEL.fullmatch(model) else ()
    switch = ("workflow.checkpoint",) if model == "unet3d" else ()
    return [key for key in (*keys, *switch) if values.get(key) is None]


def from_summary(record: Record, totals: Totals, phases: Iterable[str]) -> list[str]:
    figures = (f"metric.{key}" for phase in phases for key in _figures(phase))
    lost = absent(record, (*_SUMMARY, *figures))
    lists: dict[str, Sequence[float | None]] = {
        "host_memory_GB": totals.host_memory_gib,
        "host_cpu_count": totals.host_cpu_count,
    }
    for key, slots in lists.items():
        if key not in lost and not is_whole(slots, totals.num_hosts or len(slots)):
            lost.append(f"a host's figure in {key}")
    return lost


def _figures(phase: str) -> tuple[str, ...]:
    if phase not in VERBS:
        return _TRAINING_FIGURES
    means = ("io_mean_GB_per_second", "duration_mean_seconds")
    return ("checkpoint_size_GB", *(f"{VERBS[phase]}_checkpoint_{mean}" for mean in means))


def from_rank(stats: RankStats, values: Record, workload: str) -> Iterator[str]:
    """For a run that reached its summary, and so did all that it was asked to."""
    names = set()
    for epoch, entries in stats.items():
        for name, entry in entries.items():
            if isinstance(entry, TimedOperation) and _TIMED_ENTRY.fullmatch(name):
                names.add(name)
                rate = () if workload == "training" else ("throughput",)
                fields = ("start", "end", "duration", *rate)
                yield from (f"{epoch}.{name}.{f}" for f in fields if getattr(entry, f) is None)
    for phase, verb in VERBS.items() if workload == "checkpointing" else ():
        asked = values.get(f"checkpoint.num_checkpoints_{phase}")
        # Of any more than there are entries, the first that is absent is enough.
        due = range(1, min(asked, len(names) + 1) + 1) if isinstance(asked, int) else ()
        yield from (f"{verb}_ckpt{n}" for n in due if f"{verb}_ckpt{n}" not in names)
