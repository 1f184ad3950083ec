"""The two files of Hydra's without which mlpstorage 2.0's `reportgen` stops at a run's folder.

They follow its source code, and have not been tried with the program itself. It copies the section
`workload.storebench` into its own results, which shows who made the run. It lists a workload that
it does not know as an INVALID data generation, and checks nothing in a single checkpointing run.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from storebench._version import VERSION
from storebench.inputs.credentials import redact
from storebench.results.official.place import WORKLOADS
from storebench.results.run import Run
from storebench.results.spec import BUILT_IN, Spec

FOLDER = "dlio_config"
SCHEMA = "storebench-dlio-config/1"

_CONFIG, _OVERRIDES = "config.yaml", "overrides.yaml"
_MARK = "# Made by storebench"
_HEADING = f"{_MARK} {VERSION}, not by DLIO, for the reportgen of mlpstorage 2.0. {SCHEMA}\n"
_NO_SETTINGS = ("sizing.", "model_file.")
_NO_OVERRIDES = ("client.", "system.", "reader.verify")
"""Declarations and checks, which reportgen would take for changes to the workload."""


def nested(parameters: dict[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key, value in parameters.items():
        *sections, leaf = key.split(".")
        level = tree
        for section in sections:
            level = level.setdefault(section, {})
        level[leaf] = value
    return tree


def contents_of(run: Run) -> dict[str, Any]:
    """The content of each file, by name."""
    spec, name, doubts = run.spec, _model_name(run.spec), _doubts(run)
    maker = {"storebench.schema": SCHEMA, "storebench.version": VERSION}
    workload = {**maker, "model.name": name, **_settings(run), **doubts}
    typed = spec.overrides if _is_official(spec) else {}
    changed = {key: value for key, value in typed.items() if not key.startswith(_NO_OVERRIDES)}
    # reportgen takes what follows the first underscore for the accelerator.
    choice = "_".join(part.replace("_", "-") for part in (name, spec.accelerator or "unnamed"))
    overrides = {"workload": choice} | {f"++workload.{k}": v for k, v in (changed | doubts).items()}
    return {
        _CONFIG: {"workload": nested(workload)},
        # It also splits a line at every equals sign.
        _OVERRIDES: [f"{k}={redact(str(v)).replace('=', '%3D')}" for k, v in overrides.items()],
    }


def as_yaml(content: object) -> bytes:
    import yaml  # Here, because ranks never import it.

    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return (_HEADING + yaml.dump(content, Dumper=dumper, sort_keys=False)).encode()


def is_marked_as_ours(folder: Path) -> bool:
    """Whether storebench made the run in this folder, whatever has become of its records."""
    for path in (folder / FOLDER / name for name in (_CONFIG, _OVERRIDES)):
        with suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    if _MARK.encode() in file.read(len(_HEADING)):
                        return True
    return False


def _is_official(spec: Spec) -> bool:
    return spec.origin == BUILT_IN and spec.workload in WORKLOADS


def _model_name(spec: Spec) -> str:
    return spec.model if _is_official(spec) else f"storebench-{spec.workload}-{spec.model}"


def _settings(run: Run) -> dict[str, Any]:
    """The settings in force, but with the counts of what this run did."""
    spec = run.spec
    if not _is_official(spec):
        # reportgen knows three workflows, and stops at a folder with none. This one has no score.
        return {"workflow.generate_data": True, "workflow.train": False}
    values = {k: v for k, v in spec.parameters.items() if not k.startswith(_NO_SETTINGS)}
    if spec.workload == "checkpointing":
        counts = {f"checkpoint.num_checkpoints_{p}": len(run.windows(p)) for p in ("write", "read")}
        workflow = {"workflow.generate_data": False, "workflow.train": False}
        return values | counts | workflow | {"workflow.checkpoint": True}
    trains = any(phase.name == "train" for phase in run.phases)
    found = {
        "dataset.num_files_train": run.fact("files"),
        "dataset.num_samples_per_file": run.fact("samples_per_file"),
    }
    return values | {
        **{key: count for key, count in found.items() if count},
        "workflow.generate_data": not trains,
        "workflow.train": trains,
        "workflow.checkpoint": trains and bool(values.get("workflow.checkpoint")),
    }


def _doubts(run: Run) -> dict[str, bool]:
    """As overrides, these make reportgen call a training run INVALID. It reads no status."""
    doubts = {
        "storebench.trial": run.spec.is_trial,
        "storebench.failed": run.failed,
        "storebench.not_an_mlperf_workload": not _is_official(run.spec),
    }
    return {key: True for key, holds in doubts.items() if holds}
