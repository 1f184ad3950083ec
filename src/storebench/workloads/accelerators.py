"""The accelerators that ranks emulate: the built-in ones, or a user's from YAML."""

from functools import cache
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, structs

from storebench.errors import InputError, unknown
from storebench.inputs.names import folder_name, yaml_path
from storebench.inputs.settings import Layer, resolve_settings, value_layer
from storebench.inputs.yaml_file import Entry, read_flat_yaml, read_yaml

MemoryGb = Annotated[float, Meta(gt=0, le=1_000_000)]
BatchSize = Annotated[int, Meta(ge=1, le=1 << 24)]
StepSeconds = Annotated[float, Meta(ge=0, le=3600)]

_USUAL = {"3.0": "b200", "2.0": "h100"}


class Figures(Struct, frozen=True, kw_only=True):
    """How one accelerator trains one model."""

    batch_size: BatchSize
    computation_time: StepSeconds


class _Device(Struct, frozen=True, kw_only=True):
    name: str
    memory_gb: MemoryGb


class Accelerator(_Device, frozen=True, kw_only=True):
    models: dict[str, Figures] = {}
    """Only a user's accelerator has these: each preset lists the built-in ones' figures."""


@cache
def known_accelerators() -> dict[str, Accelerator]:
    table = read_yaml(Path(__file__).with_suffix(".yaml"))
    return {n: Accelerator(name=n, memory_gb=float(row["memory_gb"])) for n, row in table.items()}


def usual_accelerator(edition: str) -> Accelerator:
    if edition not in _USUAL:
        raise unknown("edition", edition, _USUAL, "--sb-edition")
    return known_accelerators()[_USUAL[edition]]


def find_accelerator(choice: str) -> Accelerator:
    """The accelerator of that name, or the one that a YAML file describes."""
    if path := yaml_path(choice):
        return _from_file(path)
    known = known_accelerators()
    if (name := choice.strip().lower()) not in known:
        raise unknown("accelerator", choice, known, "--sb-accelerator")
    return known[name]


def take_figures(entries: dict[str, Entry], section: str) -> dict[str, Figures]:
    """Remove the `<section>.<name>.<figure>` entries, and give the figures by name."""
    groups: dict[str, dict[str, Entry]] = {}
    for key in [key for key in entries if key.lower().partition(".")[0] == section]:
        entry = entries.pop(key)
        name, _, figure = key.partition(".")[2].rpartition(".")
        if not name and not figure and entry.value is None:
            continue
        if not name:
            raise InputError(
                f"{entry.where}: Each name under {section} needs its own figures, "
                "such as `NAME: {batch_size: 8, computation_time: 0.2}`."
            )
        group = groups.setdefault(folder_name(name).lower(), {})
        if figure in group:
            raise InputError(
                f"{entry.where}: {key} is also set at {group[figure].where}. Keep one."
            )
        group[figure] = entry
    return {
        name: resolve_settings(Figures, [Layer("file", group)], next(iter(group.values())).where)
        for name, group in groups.items()
    }


def _from_file(path: Path) -> Accelerator:
    entries = {key.removeprefix("accelerator."): e for key, e in read_flat_yaml(path).items()}
    models = take_figures(entries, "models")
    layers = [value_layer("default", {"name": path.stem}, str(path)), Layer("file", entries)]
    described = resolve_settings(_Device, layers, str(path))
    name = folder_name(described.name).lower()
    accelerator = Accelerator(name=name, memory_gb=described.memory_gb, models=models)
    # The rules trust a built-in name, so a different device may not carry one.
    if known_accelerators().get(name, accelerator) != accelerator:
        return structs.replace(accelerator, name=f"custom-{name}")
    return accelerator
