"""Where things lie in a submission folder. Each rule yields what it finds, in words."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from storebench.results.files import STAMP_FORMAT, SUMMARY
from storebench.results.official import kv_cache, vector_database
from storebench.results.run import Run
from storebench.results.spec import DIVISIONS
from storebench.rules.submission.departure import Departure, departures

PRACTICE = "practice"
"""Stands in place of a division for results that are neither CLOSED nor OPEN."""
RESULTS_FILE = "results.json"
UNCHECKED_WORKLOADS = (vector_database.NAME, kv_cache.NAME)
"""The folders of edition 3.0 whose rules storebench does not apply."""
_CHECKPOINT_MODELS = ("llama3-8b", "llama3-70b", "llama3-405b", "llama3-1t")
_TRAINING_MODELS = {"2.0": ("unet3d", "resnet50", "cosmoflow"), "3.0": ("unet3d", "retinanet")}
_PHASES = {"2.0": ("datagen", "run"), "3.0": ("datasize", "datagen", "run")}


class Tree(Struct, frozen=True):
    """A folder of a submission, and the edition that it follows."""

    folder: Path
    edition: str

    @property
    def was_hand_made(self) -> bool:
        """The 2.0 round had no validator, and its published trees take many liberties."""
        return self.edition == "2.0"


class System(Tree, frozen=True):
    """One folder under `results`."""

    runs: tuple[Run, ...]

    def models(self, workload: str) -> list[Path]:
        return folders(self.folder / workload)

    def series(self) -> list[Path]:
        """The folders that hold measured runs."""
        training = [model / "run" for model in self.models("training") if (model / "run").is_dir()]
        return training + self.models("checkpointing")

    def steps(self, name: str) -> list[Path]:
        return [stamp for model in self.models("training") for stamp in folders(model / name)]

    def measured(self) -> list[Path]:
        return [stamp for series in self.series() for stamp in folders(series)]


def entries(folder: Path) -> list[Path]:
    found = folder.iterdir() if folder.is_dir() else ()
    return sorted(path for path in found if not path.name.startswith("."))


def folders(folder: Path) -> list[Path]:
    return [path for path in entries(folder) if path.is_dir()]


def _only(paths: list[Path], allowed: tuple[str, ...]) -> Iterator[str]:
    for path in paths:
        if path.name not in allowed:
            yield f"{path} does not belong here. Allowed: {', '.join(allowed)}."


def _needed(*paths: Path) -> Iterator[str]:
    return (f"{path} is missing." for path in paths if not path.exists())


def root_entries(root: Path) -> Iterator[str]:
    """The top folder holds only `closed`, `open` and mlpstorage's folders of code.

    The names must be in lower case. A file in the top folder, or directly in a division's folder,
    only warns.
    """
    allowed = (*DIVISIONS, "code-images")
    yield from _only([path for path in folders(root) if not _is_code_pool(path)], allowed)
    for folder in (root, *(root / division for division in DIVISIONS)):
        for path in (path for path in entries(folder) if not path.is_dir()):
            yield Departure(f"{path} is a file, where the rules allow only folders.")


def _is_code_pool(folder: Path) -> bool:
    """Published 3.0 trees keep each organization's code in a top folder of its name."""
    return (folder / ".mlps-image-pool").exists() or any(folder.glob("code-*"))


def organization_folder(organization: Tree) -> Iterator[str]:
    """An organization's name is safe in a path, and its folder holds `results` and `systems`.

    A `code` folder beside them only warns in edition 3.0, and any other folder only warns in 2.0.
    """
    folder = organization.folder
    if not re.fullmatch(r"[\w.-]+", folder.name, re.ASCII):
        yield f"{folder} has blanks or unsafe characters in its name. Use dashes."
    yield from _needed(folder / "results", folder / "systems")
    others = _only(folders(folder), ("results", "systems", "code"))
    yield from departures(others, organization.was_hand_made)
    if (folder / "code").is_dir() and not organization.was_hand_made:
        yield Departure(f"{folder / 'code'} belongs to edition 2.0. Move it into the code pool.")


def system_files(organization: Tree) -> Iterator[str]:
    """`systems` holds a YAML file and a PDF that are named for each system.

    Markdown files may lie beside them, and a PDF that belongs to no system only warns. In edition
    2.0, so does any other file, or one PDF for several systems.
    """
    systems, is_hand_made = organization.folder / "systems", organization.was_hand_made
    names = [system.name for system in folders(organization.folder / "results")]
    wanted = [systems / f"{name}.{kind}" for name in names for kind in ("yaml", "pdf")]
    is_pdf_shared = is_hand_made and any(systems.glob("*.pdf"))
    for path in wanted:
        yield from departures(_needed(path), is_pdf_shared and path.suffix == ".pdf")
    for path in entries(systems):
        if path not in wanted and path.suffix != ".md":
            stray = f"{path} belongs to no system under results. Remove or rename it."
            yield from departures([stray], is_hand_made or path.suffix == ".pdf")
        elif path.suffix == ".pdf" and not is_pdf(path):
            yield f"{path} is not a PDF. Export it again."


def is_pdf(path: Path) -> bool:
    with path.open("rb") as file:
        return b"%PDF-" in file.read(1024)


def one_configuration(system: System) -> Iterator[str]:
    """A host keeps its CPU, memory and operating system over all of a system's runs."""
    first: dict[str, tuple[tuple[str, str], int, str]] = {}
    for run in system.runs:
        for host in run.hosts:
            if host.cpu_model and host.memory_bytes:
                kind = (host.cpu_model, host.operating_system)
                was, memory, path = first.setdefault(host.name, (kind, host.memory_bytes, run.path))
                # What the kernel reserves differs a little from boot to boot.
                if was != kind or abs(host.memory_bytes - memory) > memory / 100:
                    yield f"{run.path}: {host.name} changed since {path}. Use two system names."


def known_folders(system: System) -> Iterator[str]:
    """Only the edition's workloads, models and phases appear, with one `datagen` run a model.

    A missing `datasize` folder only warns. In edition 2.0, so do other folders and several
    `datagen` runs.
    """
    others = () if system.was_hand_made else UNCHECKED_WORKLOADS
    strays = [
        *_only(folders(system.folder), ("training", "checkpointing", *others)),
        *_only(system.models("checkpointing"), _CHECKPOINT_MODELS),
        *_only(system.models("training"), _TRAINING_MODELS[system.edition]),
    ]
    for model in system.models("training"):
        strays += _only(folders(model), _PHASES[system.edition])
        for phase in _PHASES[system.edition]:
            yield from departures(_needed(model / phase), phase == "datasize")
        if (model / "datagen").is_dir() and (count := len(folders(model / "datagen"))) != 1:
            message = f"{model / 'datagen'} holds {count} runs. It needs exactly one."
            yield from departures([message], system.was_hand_made and count > 1)
    yield from departures(strays, system.was_hand_made)


def stamps(system: System) -> Iterator[str]:
    """A run's folder is named `YYYYMMDD_HHmmss`. In edition 2.0, another name only warns."""
    for folder in system.steps("datasize") + system.steps("datagen") + system.measured():
        try:
            sound = datetime.strptime(folder.name, STAMP_FORMAT).strftime(STAMP_FORMAT)
        except ValueError:
            sound = None
        if sound != folder.name:
            message = f"{folder} is not named YYYYMMDD_HHmmss. Rename it."
            yield from departures([message], system.was_hand_made)


def results_files(system: System) -> Iterator[str]:
    """Each training `run` folder and each checkpoint model has runs and a `results.json`.

    In edition 2.0, a missing `results.json` only warns.
    """
    for series in system.series():
        yield from departures(_needed(series / RESULTS_FILE), system.was_hand_made)
        if not folders(series):
            yield f"{series} holds no run."


def run_files(system: System) -> Iterator[str]:
    """A run has its logs, its summary and its ranks' records, and DLIO's runs have `dlio.log`.

    In edition 2.0, any missing file but the summary only warns.
    """
    ours = {run.path for run in system.runs if run.tool == "storebench"}
    measured = system.measured()
    for folder in system.steps("datagen") + measured:
        workload = folder.relative_to(system.folder).parts[0]
        command = "run" if folder in measured else "datagen"
        names = [f"{workload}_{command}.{stream}.log" for stream in ("stdout", "stderr")]
        if command == "run":
            names += [SUMMARY, "*_output.json", "*per_epoch_stats.json"]
        if str(folder.resolve()) not in ours:
            names.append("dlio.log")
        for name in names:
            if not any(folder.glob(name)):
                is_tolerated = system.was_hand_made and name != SUMMARY
                yield from departures([f"{folder / name} is missing."], is_tolerated)


ORGANIZATION_RULES = (organization_folder, system_files)
SYSTEM_RULES: tuple[Callable[[System], Iterator[str]], ...] = (
    one_configuration,
    known_folders,
    stamps,
    results_files,
    run_files,
)
