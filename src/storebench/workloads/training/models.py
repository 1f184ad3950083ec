"""The presets and users' models, with their figures on an accelerator."""

import re
from functools import cache, partial
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from storebench.errors import InputError
from storebench.inputs.settings import Layer, Source, parameters_of, resolve_settings, value_layer
from storebench.workloads.accelerators import (
    Figures,
    find_accelerator,
    take_figures,
    usual_accelerator,
)
from storebench.workloads.dlio_keys import Departures
from storebench.workloads.presets import Model, Presets, read_model_file
from storebench.workloads.training.official import settings_entries, usual_spelling
from storebench.workloads.training.settings import TrainingSettings

PRESETS = Presets(
    Path(__file__).with_name("presets"),
    default="unet3d",
    read=partial(read_model_file, spelling=usual_spelling),
)
FIGURE_KEYS = ("reader.batch_size", "train.computation_time")

_CHECKPOINTS_IN = {("unet3d", "2.0")}
_DEFINING = re.compile(
    r"framework|metric\.au|(model|checkpoint|dataset\.parquet)\..*"
    r"|dataset\.(format|num_samples_per_file|record_length.*)|reader\.(batch_size|.*_shuffle)"
    r"|reader\.(access|madvise)|train\.(epochs|computation_time|total_training_steps)"
)


class TrainedModel(Struct, frozen=True):
    name: str
    layer: Layer
    figures: dict[str, Figures]
    """By accelerator, oldest first. The last stands in where the edition's usual one is absent."""
    accelerator: str | None = None
    """The one that the layer's own figures were published for."""
    departures: Departures = {}

    @property
    def has_own_figures(self) -> bool:
        return all(key in self.layer.entries for key in FIGURE_KEYS)


def preset_parameters(model: str, accelerator: str | None) -> dict[str, Any] | None:
    """The full-size values that make a preset what it is; None for a pair with no figures."""
    name = PRESETS.named(model)
    if name is None:
        return None
    preset = _preset(name)
    if accelerator in preset.figures:
        return _defining([preset.layer, _figures_layer("preset", preset.figures[accelerator])])
    return _defining([preset.layer]) if accelerator is None and preset.has_own_figures else None


def model_layers(
    model: TrainedModel, choice: str | None, edition: str, *, figures_given: bool = False
) -> tuple[str | None, list[Layer]]:
    """The accelerator's name, and the model's settings on it."""
    source = model.layer.source
    layers = [model.layer]
    if (model.name, edition) in _CHECKPOINTS_IN:
        layers.insert(0, value_layer("preset", {"workflow.checkpoint": True}, model.name))
    if choice is None:
        if model.has_own_figures or not model.figures:
            return model.accelerator, layers
        usual = usual_accelerator(edition).name
        choice = usual if usual in model.figures else list(model.figures)[-1]
    name = choice.strip().lower()
    if name not in model.figures:
        accelerator = find_accelerator(choice)
        name = accelerator.name
        for known_as in (model.name.lower(), model.name.lower().removeprefix("custom-")):
            if known_as in accelerator.models:
                return name, [*layers, _figures_layer("file", accelerator.models[known_as])]
    if name in model.figures:
        return name, [*layers, _figures_layer(source, model.figures[name])]
    if figures_given or (model.has_own_figures and model.name not in PRESETS.names):
        return name, layers
    others = " or ".join(f"--sb-accelerator={other}" for other in model.figures)
    raise InputError(
        f"{model.name} has no batch size and compute time for {name}. "
        f"{f'Use {others}' if others else 'Leave out --sb-accelerator'}, "
        f"or list {model.name} under `models` in an accelerator's YAML file."
    )


def _figures_layer(source: Source, figures: Figures) -> Layer:
    values = dict(zip(FIGURE_KEYS, structs.astuple(figures), strict=True))
    return value_layer(source, values, "--sb-accelerator")


def _defining(layers: list[Layer], where: str = "Settings") -> dict[str, Any]:
    values = parameters_of(resolve_settings(TrainingSettings, layers, where))
    return {key: value for key, value in values.items() if _DEFINING.fullmatch(key)}


def _with_figures(found: Model) -> TrainedModel:
    entries = dict(found.layer.entries)
    figures = take_figures(entries, "accelerators")
    is_dataset_of_preset = found.mimics and not any(key in entries for key in FIGURE_KEYS)
    kept, departures = settings_entries(entries, has_figures=bool(figures or is_dataset_of_preset))
    return TrainedModel(found.name, Layer(found.layer.source, kept), figures, None, departures)


@cache
def _preset(name: str) -> TrainedModel:
    return _with_figures(PRESETS.find(name))


def _fills_two_batches(layer: Layer, preset: TrainedModel) -> bool:
    """Whether a file's dataset could be trained on with any of the preset's figures."""
    if "dataset.num_files_train" not in layer.entries or not preset.figures:
        return True
    least = min(preset.figures.values(), key=lambda figures: figures.batch_size)
    settings = resolve_settings(TrainingSettings, [layer, _figures_layer("preset", least)])
    return settings.files * settings.samples_per_file >= 2 * settings.batch


def trained_model(found: Model) -> TrainedModel:
    model, name = _with_figures(found), found.mimics
    # The figures may come later, from an accelerator. Until then any will do to check the rest.
    stand_in = _figures_layer("default", Figures(batch_size=1, computation_time=0))
    values = _defining([stand_in, model.layer], found.where)
    if name is None:
        return model
    preset = _preset(name)
    if not model.figures:
        # The official files for data generation hold the dataset and nothing else.
        dataset_only = not any(key in model.layer.entries for key in FIGURE_KEYS)
        layers = [preset.layer, model.layer] if dataset_only else [model.layer]
        merged = Layer("file", {k: e for layer in layers for k, e in layer.entries.items()})
        for accelerator in preset.figures or [None]:
            published = preset_parameters(name, accelerator) or {}
            if dataset_only:
                figures = {key: published[key] for key in FIGURE_KEYS}
                values = _defining([stand_in, merged]) | figures
            if values == published:
                own = None if dataset_only else accelerator
                return TrainedModel(name, merged, preset.figures, own, model.departures)
        if dataset_only and not _fills_two_batches(merged, preset):
            model = _with_figures(structs.replace(found, mimics=None))
        elif dataset_only:
            return TrainedModel(f"custom-{name}", merged, preset.figures, None, model.departures)
    # The rules trust a preset's name, so a different model may not carry one.
    return structs.replace(model, name=f"custom-{name}")
