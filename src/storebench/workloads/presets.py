"""Finds what `--sb-model` names: one of a workload's presets, or a user's file."""

import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import Struct

from storebench.errors import InputError, unknown
from storebench.inputs.names import folder_name, yaml_path
from storebench.inputs.settings import Layer, value_layer
from storebench.inputs.yaml_file import Entry, read_flat_yaml


class Model(Struct, frozen=True):
    name: str
    layer: Layer
    where: str
    mimics: str | None = None
    """The preset that has the same name as a user's file, if there is one."""


def read_model_file(
    path: Path, spelling: Callable[[str], str] = str
) -> tuple[str, dict[str, Entry]]:
    """The model's name, made safe for a folder, and its other entries in their usual spelling."""
    entries: dict[str, Entry] = {}
    for typed_key, entry in read_flat_yaml(path).items():
        # A configuration that the official tool saved has everything under `workload`.
        key = spelling(typed_key.lower().removeprefix("workload."))
        if key in entries:
            raise InputError(f"{entry.where}: {key} is also set at {entries[key].where}. Keep one.")
        entries[key] = entry
    named = entries.pop("model.name", None)
    name = named.text if named and named.value is not None else None
    return folder_name(name or path.stem), entries


@dataclass(frozen=True)
class Presets:
    source: Mapping[str, Mapping[str, Any]] | Path | str
    """Values by name, or a folder with a file for each preset."""
    _: KW_ONLY
    default: str = ""
    spelling: Callable[[str], str] = str
    """Corrects a lower-case name. Hyphens, underscores and spaces never matter."""
    read: Callable[[Path], tuple[str, dict[str, Entry]]] = read_model_file
    traces: bool = False
    """The presets are I/O traces. `--sb-trace` takes them too, and by default all of them run."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The default comes first."""
        source = self.source
        found = source if isinstance(source, Mapping) else self._files(source)
        if self.default and self.default not in found:
            raise unknown("preset", self.default, found, "Presets(default=)")
        return tuple(sorted(found, key=lambda name: name != self.default))

    def named(self, choice: str) -> str | None:
        """The preset that a spelling such as `UNet-3D` means."""
        wanted = _plain(self.spelling(choice.strip().lower()))
        alike = (name for name in self.names if _plain(name) == wanted)
        return choice if choice in self.names else next(alike, None)

    def find(self, choice: str | None) -> Model:
        choice = self.names[0] if choice is None else choice
        if name := self.named(choice):
            if isinstance(self.source, Mapping):
                layer = value_layer("preset", self.source[name], f"The preset {name}")
            else:
                layer = Layer("preset", self.read(self._files(self.source)[name])[1])
            return Model(folder_name(name), layer, name)
        if path := (Path(choice).absolute() if self.traces else yaml_path(choice)):
            name, entries = self.read(path)
            return Model(name, Layer("file", entries), str(path), self.named(name))
        error = unknown("model", choice, self.names, "--sb-model")
        raise InputError(f"{error} Or give the path of a .yaml file.")

    def _files(self, folder: Path | str) -> dict[str, Path]:
        if paths := sorted(Path(folder).glob("*.sbtrace" if self.traces else "*.yaml")):
            return {path.stem: path for path in paths}
        raise InputError(f"presets= names {folder}, which holds no preset. Put a .yaml file there.")


def _plain(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())
