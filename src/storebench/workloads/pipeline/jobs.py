"""The calls that each stage makes on its ranks, with the folders that it reads and writes."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import asdict

from storebench.results.spec import Spec
from storebench.workloads.checkpointing.manifest import CheckpointSet
from storebench.workloads.checkpointing.phases import (
    confirm_checkpoints,
    read_checkpoints,
    write_unconfirmed,
)
from storebench.workloads.datasets.check import confirm_dataset
from storebench.workloads.datasets.dataset import Dataset
from storebench.workloads.folder import SEEDED_SCHEMA, Folder
from storebench.workloads.inference.coldstart.phases import confirm_model, load, publish
from storebench.workloads.inference.kv.phases import serve
from storebench.workloads.ingestion.phases import announce, land, pack
from storebench.workloads.ingestion.shards import shards_of
from storebench.workloads.pipeline.stages import stages_of
from storebench.workloads.seeds import new_seed, seeds_ending_in
from storebench.workloads.training.loop import train
from storebench.workloads.training.settings import shuffle_seed

Calls = list[partial[Any]]


def stage_settings(spec: Spec) -> dict[str, dict[str, Any]]:
    """Each stage's settings, in the form in which the data's manifest stores them."""
    stages = asdict(stages_of(spec)).items()
    settings = {n: {"model": s.model, "scale": s.scale, **s.parameters} for n, s in stages}
    return msgspec.json.decode(msgspec.json.encode(settings), type=dict[str, dict[str, Any]])


def misfit(spec: Spec, found: Folder) -> str | None:
    stages = asdict(stages_of(spec)).items()
    unset = {
        (n, key) for n, s in stages for key, source in s.sources.items() if source == "default"
    }
    then, now = _deciding(found.facts["stages"]), _deciding(stage_settings(spec))
    # A parameter that is newer than the data had its default then.
    is_same = then == {key: value for key, value in now.items() if key in then or key not in unset}
    return None if is_same else "was made with other settings"


class Jobs:
    """Data that a stage reads is written once, alone. A competing writer has a scratch copy."""

    def __init__(self, spec: Spec, kept: Folder, scratch: Folder) -> None:
        self._stages, self._kept, self._scratch = stages_of(spec), kept, scratch

    def of(self, *stages: str) -> dict[str, Callable[[], Calls]]:
        """What `ranks.together` takes."""
        written = self._scratch if len(stages) > 1 else self._kept
        return {stage: partial(self._steps, stage, written) for stage in stages}

    def confirmations(self) -> Calls:
        """Calls that check that the files are there. They run last, so no stage pays for them."""
        return [
            partial(confirm_dataset, dataset=self._kept_shards()),
            partial(confirm_checkpoints, **self._checkpoints(self._kept, self._kept.id)),
            partial(confirm_model, **self._model()),
        ]

    def _steps(self, stage: str, written: Folder) -> Calls:
        """One pass of a stage. Nothing later reads a scratch copy, so each pass has other data."""
        stages = self._stages
        seed = written.id if written is self._kept else new_seed()
        match stage:
            case "ingest":
                seeds = seeds_ending_in(seed, stages.ingestion.parameters["run.repeats"])
                first = partial(announce, spec=stages.ingestion, blocks=["land", "pack"])
                return [first, *(step for each in seeds for step in self._ingest(written, each))]
            case "train":
                shards = self._kept_shards()
                arguments: dict[str, Any] = {
                    "spec": stages.training,
                    "dataset": shards,
                    "files": shards.shape.files,
                    "seed": shuffle_seed(stages.training),
                    "checkpoint_folder": f"{self._scratch.name}/training",
                }
                return [partial(train, **arguments)]
            case "checkpoint":
                return [partial(write_unconfirmed, **self._checkpoints(written, seed))]
            case "restore":
                return [partial(read_checkpoints, **self._checkpoints(self._kept, self._kept.id))]
            case "serve":
                cache = f"{self._scratch.name}/kv"
                return [partial(serve, spec=stages.inference, folder=cache)]
        model: dict[str, Any] = self._model() | {"seed": self._kept.id}
        return [partial({"publish": publish, "load": load}[stage], **model)]

    def _model(self) -> dict[str, Any]:
        return {"spec": self._stages.inference, "folder": f"{self._kept.name}/model"}

    def _ingest(self, folder: Folder, seed: str) -> Calls:
        shards = self._shards(folder, seed)
        raw: dict[str, Any] = {
            "spec": self._stages.ingestion,
            "folder": shards.folder,
            "seed": seed,
        }
        return [partial(land, **raw), partial(pack, **raw, shards=shards)]

    def _kept_shards(self) -> Dataset:
        return self._shards(self._kept, self._kept.id if self._kept.schema == SEEDED_SCHEMA else "")

    def _shards(self, folder: Folder, seed: str) -> Dataset:
        return shards_of(self._stages.ingestion, f"{folder.name}/ingestion", seed)

    def _checkpoints(self, folder: Folder, seed: str) -> dict[str, Any]:
        spec = self._stages.checkpointing
        found = CheckpointSet(
            id=seed,
            folder=f"{folder.name}/checkpoints",
            count=spec.parameters["checkpoint.num_checkpoints_write"],
            spec=spec,
            started_at=datetime.now(UTC),
        )
        return {"spec": spec, "checkpoints": found}


def _deciding(stages: dict[str, dict[str, Any]]) -> dict[tuple[str, str], object]:
    """The settings that shape the data. `sizing.*` only follows from the hosts' memory."""
    settings = ((stage, *item) for stage, own in stages.items() for item in own.items())
    return {(stage, key): value for stage, key, value in settings if not key.startswith("sizing.")}
