"""Rules on the job that was emulated: its model, ranks, accelerators and settings."""

from typing import Any

import msgspec
from msgspec.structs import replace

from storebench.results.scoring.attempt import Attempt
from storebench.results.spec import Spec
from storebench.rules.edition import changed_parameters, unlisted_model
from storebench.rules.rule import Finding, failed, passed, rule, tolerated, unchecked
from storebench.rules.submission.schema import CAPABILITY_KEYS, REMAP_KEY
from storebench.units import GIB, count_of, format_size
from storebench.workloads.checkpointing.layout import checkpoint_bytes
from storebench.workloads.checkpointing.models import model_shape, preset_settings
from storebench.workloads.checkpointing.rules.limits import limits_of

FREE_KEYS = (
    "checkpoint.checkpoint_folder",
    "storage.storage_type",
    "storage.storage_root",
    "storage.storage_options.storage_library",
    "storage.storage_options.uri_scheme",
    "storage.s3_force_path_style",
    "checkpoint.verify",
    "checkpoint.read_from_other_host",
    *CAPABILITY_KEYS,
    REMAP_KEY,
)
KEYS_WITH_THEIR_OWN_RULE = (
    "checkpoint.num_checkpoints_write",
    "checkpoint.num_checkpoints_read",
    "checkpoint.mode",
    "model.parallelism.data",
)
OPEN_KEYS = ("checkpoint.write_streams", "checkpoint.read_streams", "checkpoint.request_bytes")


def _changes(spec: Spec, values: dict[str, Any]) -> dict[str, Any]:
    """Setting a key to the value that the preset gives it anyway changes nothing."""
    usual = msgspec.to_builtins(preset_settings(spec.model)) or {}
    return {key: value for key, value in values.items() if key not in usual or usual[key] != value}


def _is_subset(spec: Spec) -> bool:
    return bool(spec.parameters.get("checkpoint.mode") == "subset")


@rule("model", {"2.0": "2.2.1", "3.0": "4.3.3"}, before_io=True)
def model(attempt: Attempt) -> Finding:
    """The model is one of the four published ones, with its shape unchanged."""
    spec = attempt.spec
    models = limits_of(spec.edition).closed_ranks
    if spec.model not in models:
        return unlisted_model(spec, models)
    shape = model_shape(spec.parameters)
    if not shape:
        return unchecked("the model's shape is not on record")
    if changed := _changes(spec, shape):
        return failed(
            f"{spec.model} was changed: {', '.join(changed)}",
            f"Use --sb-model={spec.model} and leave its model.* keys alone.",
        )
    return passed(f"{spec.model}, unchanged")


@rule("rank-count", {"2.0": "2.2.1, 2.2.5", "3.0": "4.6.1, 4.6.4"}, before_io=True)
def rank_count(attempt: Attempt) -> Finding | None:
    """CLOSED uses the ranks of the model's full job. OPEN may add whole copies of the model."""
    spec = attempt.spec
    limits, preset = limits_of(spec.edition), preset_settings(spec.model)
    if preset is None or spec.model not in limits.closed_ranks:
        return None
    closed, step = limits.closed_ranks[spec.model], preset.replica_ranks
    data = spec.parameters.get("model.parallelism.data", preset.data)
    if _is_subset(spec) and data != preset.data:
        return failed(
            f"a subset of {spec.model} keeps {preset.data} data-parallel copies, not {data}",
            "Leave out model.parallelism.data.",
        )
    if spec.ranks == closed:
        return passed(f"{closed} ranks, as {spec.model} needs")
    if (
        _is_subset(spec)
        and spec.model in limits.subset_models
        and spec.ranks == limits.subset_ranks
    ):
        return passed(f"{spec.ranks} ranks, as a subset needs")
    message = f"{spec.model} needs {closed} ranks in CLOSED, not {spec.ranks}"
    if spec.ranks > closed and spec.ranks % step == 0:
        return failed(message, f"Use --sb-ranks={closed}, or --sb-division=open.", "OPEN")
    more = f"a larger multiple of {step}" if step > 1 else "more"
    return failed(message, f"Use --sb-ranks={closed}, or {more} with --sb-division=open.")


@rule("subset", {"2.0": "2.2.2", "3.0": "4.3.5"}, before_io=True, essential=True)
def subset(attempt: Attempt) -> Finding | None:
    """A subset, which runs only the first ranks of a job, has exactly 8 ranks.

    Edition 3.0 allows a subset only of llama3-8b. Edition 2.0 allows one of a larger model, on one
    host.
    """
    spec, hosts = attempt.spec, len(attempt.runs[0].hosts)
    if not _is_subset(spec):
        return None
    limits = limits_of(spec.edition)
    if spec.model not in limits.subset_models:
        return failed(
            f"edition {spec.edition} allows subsets of {', '.join(limits.subset_models)} only",
            f"Run every rank of {spec.model}, or choose another --sb-model=.",
        )
    if spec.ranks != limits.subset_ranks:
        return failed(
            f"a subset needs {limits.subset_ranks} ranks, not {spec.ranks}",
            f"Use --sb-ranks={limits.subset_ranks}.",
        )
    if limits.subset_on_one_host and not hosts:
        return unchecked("the records do not name the hosts")
    if limits.subset_on_one_host and hosts > 1:
        return failed(f"a subset runs on one host, not {hosts}", "Name one host in --sb-hosts=.")
    return passed(f"a subset of {spec.model} with {spec.ranks} ranks")


@rule("ranks-per-host", {"2.0": "2.2.1", "3.0": "4.6.2"}, before_io=True, essential=True)
def ranks_per_host(attempt: Attempt) -> Finding:
    """Each host runs at least 4 ranks.

    Exactly 4 draws a warning, because the published table allows that and the published text does
    not.
    """
    if not all(run.hosts for run in attempt.runs):
        return unchecked("the records do not name the hosts")
    limits = limits_of(attempt.spec.edition)
    fewest = min(
        run.spec.ranks // len(run.hosts) if host.ranks is None else len(host.ranks)
        for run in attempt.runs
        for host in run.hosts
    )
    if fewest >= limits.written_ranks_per_host:
        return passed(f"no host has fewer than {fewest} ranks")
    message = f"a host has {count_of(fewest, 'rank')}"
    advice = "Name fewer hosts in --sb-hosts=, or raise --sb-ranks=."
    if fewest < limits.ranks_per_host:
        return failed(f"{message}; each needs at least {limits.ranks_per_host}", advice)
    return tolerated(f"{message}, which the rules' table allows in CLOSED and their text does not")


@rule(
    "accelerator-memory",
    {"2.0": "2.2.1", "3.0": "4.3.4"},
    before_io=True,
    reason="storebench reads the published GB as GiB. Edition 2.0 gives no figures, so the "
    "memory that the run recorded is used.",
)
def accelerator_memory(attempt: Attempt) -> Finding:
    """The job's accelerators have enough memory to hold a full-size checkpoint.

    Edition 3.0 accepts only b200, which is its default, and mi355. The default of 2.0 is h100.
    """
    spec = attempt.spec
    accepted = limits_of(spec.edition).accelerator_memory_gb
    if spec.accelerator is None and (attempt.lead.tool != "storebench" or attempt.lead.problems):
        return unchecked("the records name no accelerator")
    if accepted is not None and spec.accelerator not in accepted:
        return failed(
            f"edition {spec.edition} does not accept {spec.accelerator}"
            if spec.accelerator
            else "no accelerator is on record",
            f"Use --sb-accelerator= with one of {', '.join(accepted)}.",
        )
    each_gb = (accepted or {}).get(spec.accelerator or "") or spec.parameters.get(
        "accelerator.memory_gb"
    )
    if each_gb is None:
        return unchecked("the accelerator's memory is not on record")
    size_bytes = checkpoint_bytes(replace(spec, scale=1.0))
    memory = f"{spec.ranks} x {each_gb:g} GB ({spec.accelerator})"
    if spec.ranks * each_gb * GIB < size_bytes:
        return failed(
            f"{memory} cannot hold {format_size(size_bytes)}",
            "Raise --sb-ranks=, or choose a larger --sb-accelerator=.",
        )
    return passed(f"{memory} holds {format_size(size_bytes)}")


@rule("parameters", {"2.0": "10.1", "3.0": "4.6.3"}, before_io=True)
def parameters(attempt: Attempt) -> Finding:
    """Only the permitted parameters were changed, by `--sb-param` or in a model file.

    OPEN may also change the streams and the request size.
    """
    changed: dict[str, Any] = {}
    for spec in (run.spec for run in attempt.runs):
        from_model_file = {
            key: value
            for key, value in spec.parameters.items()
            if spec.sources.get(key) == "file" and not key.startswith(("model.", "accelerator."))
        }
        changed |= _changes(spec, from_model_file | spec.overrides)
    limited = [key for key in changed if key not in FREE_KEYS + KEYS_WITH_THEIR_OWN_RULE]
    return changed_parameters(changed, limited, OPEN_KEYS)
