"""Rules on the job that was emulated: its model, accelerator and settings."""

from typing import Any

from msgspec import NODEFAULT, structs

from storebench.results.scoring.attempt import MEASURED, Attempt
from storebench.results.spec import Spec
from storebench.rules.edition import changed_parameters, unlisted_model
from storebench.rules.rule import Finding, failed, passed, rule, tolerated, unchecked
from storebench.workloads.training.models import FIGURE_KEYS, preset_parameters
from storebench.workloads.training.rules.limits import limits_of
from storebench.workloads.training.series import runs_in
from storebench.workloads.training.settings import TrainingSettings

FREE_KEYS = ("reader.verify", "client.", "system.", "workflow.")
"""Keys, or their beginnings: checks, declarations, and what has a rule of its own."""


@rule("model", {"2.0": "2.1, 4", "3.0": "2.1.11"}, before_io=True)
def model(attempt: Attempt) -> Finding:
    """The model and the accelerator are a pair that the edition lists."""
    spec = attempt.spec
    models = limits_of(spec.edition).models
    if spec.model not in models:
        return unlisted_model(spec, models)
    accepted = models[spec.model].accelerators
    if spec.accelerator not in accepted:
        return failed(
            f"edition {spec.edition} does not list {spec.model} on {spec.accelerator}"
            if spec.accelerator
            else "no accelerator is on record",
            f"Use --sb-accelerator={' or '.join(accepted)}.",
        )
    return passed(f"{spec.model} on {spec.accelerator}")


def _changes(spec: Spec) -> dict[str, Any]:
    """What the user set, by name or in a file, to another value than it has anyway."""
    preset = preset_parameters(spec.model, spec.accelerator)
    fields = structs.fields(TrainingSettings)
    usual = {f.encode_name: f.default for f in fields if f.default is not NODEFAULT}
    usual |= preset or {}
    # An unknown model's file changes no preset: the model rule deals with it.
    origins = ("user", "file") if preset else ("user",)
    changed = {
        key: value
        for key, value in spec.parameters.items()
        if spec.sources.get(key) in origins and (key not in usual or usual[key] != value)
    }
    # The official tools do not record that a workload file was edited; only its values show it.
    changed |= {
        key: spec.parameters[key]
        for key in FIGURE_KEYS
        if preset and spec.sources.get(key) == "preset" and spec.parameters[key] != usual[key]
    }
    if changed.get("reader.data_loader") == usual["framework"]:
        changed.pop("reader.data_loader", None)
    return changed


@rule("parameters", {"2.0": "10", "3.0": "3.6.2, 3.6.3"}, before_io=True)
def parameters(attempt: Attempt) -> Finding:
    """You changed only parameters that the edition permits, whether with `--sb-param` or in a model
    file. A value that the preset has anyway is no change."""
    limits, changed = limits_of(attempt.spec.edition), _changes(attempt.spec)
    limited = [k for k in changed if not k.startswith(FREE_KEYS) and k not in limits.closed_keys]
    found = changed_parameters(changed, limited, limits.open_keys)
    prefetch = changed.get("reader.prefetch_size")
    if found.allows == "INVALID" or prefetch is None:
        return found
    sizes = ", ".join(map(str, limits.prefetch_sizes))
    if type(prefetch) not in (int, float) or prefetch < 0 or prefetch % 1:
        return failed(f"reader.prefetch_size is {prefetch}", f"Use one of {sizes}.")
    if found.outcome != "pass" or prefetch in limits.prefetch_sizes:
        return found
    return tolerated(f"reader.prefetch_size is {prefetch}, and the rules name only {sizes}")


@rule("direct-io", {"2.0": "10.1", "3.0": "3.6.2"}, before_io=True)
def direct_io(attempt: Attempt) -> Finding | None:
    """Only unet3d may use direct I/O."""
    spec = attempt.spec
    if not spec.direct:
        return None
    models = limits_of(spec.edition).direct_models
    if spec.model not in models:
        return failed(
            f"direct I/O is for {', '.join(models)} only, not {spec.model}",
            "Leave out --sb-direct and reader.odirect.",
        )
    return passed(f"{spec.model} may use direct I/O")


@rule("checkpoint", {"2.0": "code"}, before_io=True)
def checkpoint(attempt: Attempt) -> Finding | None:
    """unet3d saves its checkpoint in every measured run."""
    spec = attempt.spec
    if spec.model not in limits_of(spec.edition).checkpointing_models:
        return None
    switch = spec.parameters.get("workflow.checkpoint")
    if switch is None:
        return unchecked("the records do not say whether the checkpoint was on")
    if not switch:
        return failed("the checkpoint is off", "Leave workflow.checkpoint on.")
    runs = [run for run in runs_in(attempt, MEASURED) if run.tool == "storebench"]
    if unsaved := [run for run in runs if not run.windows("checkpoint")]:
        return failed(
            f"run {unsaved[0].stamp} saved no checkpoint at the end of an epoch",
            "Leave train.epochs and checkpoint.* alone, and let the run finish.",
        )
    return passed("each run saved its checkpoint" if runs else "the checkpoint is on")
