"""The training presets, the accelerators and the dataset formats."""

import inspect
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from manual.tables import listed, table
from storebench.results.spec import EDITIONS
from storebench.workloads.accelerators import known_accelerators, usual_accelerator
from storebench.workloads.datasets.dataset import Dataset, Shape
from storebench.workloads.datasets.formats import FORMATS
from storebench.workloads.datasets.names import file_name, index_names
from storebench.workloads.training import models

_SHAPE_KEYS = ("dataset.num_samples_per_file", "dataset.record_length_bytes", "train.epochs")


def page() -> Iterator[str]:
    yield "# Training models"
    yield (
        "The [training suite](../suites/training.md) has these presets, accelerators and dataset "
        "formats. Each preset is a YAML file in `src/storebench/workloads/training/presets/`, "
        "whose comments give the sources of its figures."
    )
    yield "## Presets"
    yield "Choose a preset with `--sb-model`. The figures are those of the full-size job."
    yield table(
        ["Model", "About", "Format", "Samples per file", "Sample bytes", "Epochs", "AU floor"],
        map(_preset, models.PRESETS.names),
    )
    yield "## Batch sizes and compute times"
    usual = ", ".join(f"{usual_accelerator(e).name} in edition {e}" for e in EDITIONS)
    yield (
        f"Choose an accelerator with `--sb-accelerator`. The default is the usual one ({usual}), "
        "or else the model's last in this table. A pair that is not listed is refused."
    )
    yield table(
        ["Model", "Accelerator", "Batch size", "Seconds per step"],
        (row for name in models.PRESETS.names for row in _figures(name)),
    )
    yield "## Accelerators"
    yield table(
        ["Accelerator", "Memory in GB"],
        ([f"`{name}`", f"{each.memory_gb:g}"] for name, each in known_accelerators().items()),
    )
    yield "## Dataset formats"
    yield (
        "Choose a format with the parameter `dataset.format`. The last column names the eighth of "
        "168 files in a [dataset](../suites/datasets.md), and any indexes that go with it."
    )
    yield table(["Format", "Content", "File names"], map(_format, sorted(FORMATS)))


def _accelerators(name: str) -> list[str | None]:
    return [*models.trained_model(models.PRESETS.find(name)).figures] or [None]


def _preset(name: str) -> list[str]:
    """A preset is described by the comment that opens its file."""
    text = (Path(models.__file__).with_name("presets") / f"{name}.yaml").read_text(encoding="utf-8")
    opening = takewhile(lambda line: line.startswith("# "), text.splitlines())
    values = models.preset_parameters(name, _accelerators(name)[0]) or {}
    floor = values["metric.au"]
    return [
        f"`{name}`",
        " ".join(line.removeprefix("# ") for line in opening),
        f"`{values['dataset.format']}`",
        *(f"{values[key]:,}" for key in _SHAPE_KEYS),
        "not published" if floor is None else f"{floor:.0%}",
    ]


def _figures(name: str) -> Iterator[list[str]]:
    for accelerator in _accelerators(name):
        values = models.preset_parameters(name, accelerator) or {}
        figures = (f"{values[key]:,}" for key in models.FIGURE_KEYS)
        yield [f"`{name}`", f"`{accelerator}`" if accelerator else "not named", *figures]


def _format(name: str) -> list[str]:
    """A format is described by the first paragraph of its module's docstring."""
    about = inspect.getdoc(inspect.getmodule(FORMATS[name])) or ""
    shape = Shape(format=name, files=168, record_bytes=1)
    dataset = Dataset(id="", folder="", shape=shape, size_bytes=None)
    files = (file_name(dataset, 7), *index_names(shape, 7))
    return [f"`{name}`", about.partition("\n\n")[0], listed(files)]
