"""What a training job asks of its storage, with every accelerator busy and nothing cached."""

import math
from typing import Literal, NamedTuple

from msgspec.structs import replace

from storebench.errors import InputError
from storebench.results.spec import Spec
from storebench.sizing.answer import Answer, Lines
from storebench.sizing.capacity import capacity_of
from storebench.sizing.question import Question
from storebench.sizing.training_saves import saves_between_steps, with_saves
from storebench.sizing.wording import amount, rate, several
from storebench.units import GIB, MIB, format_size, plain
from storebench.workloads.training.plan import FILES_KEY
from storebench.workloads.training.settings import TrainingSettings
from storebench.workloads.training.sizing import minimum_dataset

USUAL_PER_HOST = 8
_SHORTEST_STEP_S = 1e-9


class Need(NamedTuple):
    """What one accelerator needs."""

    gib_per_s: float
    seeks_per_s: float
    """How often it starts to read at a new place: a file's opens, or else random reads."""


def need_of_one(settings: TrainingSettings) -> Need | None:
    """None for a model with no compute time, which reads as fast as the storage allows."""
    if settings.compute_s < _SHORTEST_STEP_S:
        return None
    samples_per_s = settings.batch / settings.compute_s
    in_a_row = settings.samples_per_file if settings.access == "stream" else 1
    return Need(samples_per_s * settings.record_bytes / GIB, samples_per_s / in_a_row)


def size_training(question: Question, spec: Spec) -> Answer:
    if (count := question.accelerators) is None:
        raise InputError(f"{spec.model} is a training model. Say how many --accelerators read it.")
    settings = spec.settings(TrainingSettings)
    hosts = settings.client_hosts or math.ceil(count / USUAL_PER_HOST)
    if question.accelerators_per_host:
        hosts = math.ceil(count / question.accelerators_per_host)
    saves = settings.checkpointing or question.checkpoints_kept is not None
    if saves and not settings.checkpoint_bytes:
        raise InputError(
            f"{spec.model} has no checkpoint size for --checkpoints-kept. "
            "Give it with --param model.model_size_bytes=SIZE."
        )
    dataset_bytes, source, about_dataset = _dataset(question, spec, count, hosts)
    checkpoint_bytes = settings.checkpoint_bytes if saves else None
    if question.checkpoints_kept is None:
        question = replace(question, checkpoints_kept=settings.keep)
    capacity_gib, capacity, about_capacity = capacity_of(
        question, dataset_bytes, source, checkpoint_bytes
    )
    need = need_of_one(settings)
    streams = settings.access == "stream"
    answer = Answer(
        workload=spec.workload,
        model=spec.model,
        accelerator=spec.accelerator,
        accelerators=count,
        read_gib_per_s=count * need.gib_per_s if need else None,
        opens_per_s=count * need.seeks_per_s if need and streams else None,
        random_reads_per_s=count * need.seeks_per_s if need and not streams else None,
        capacity_gib=capacity_gib,
        capacity=capacity,
        arithmetic=_rates(settings, count, hosts)
        | {"Capacity": about_capacity, "Dataset": about_dataset},
    )
    return with_saves(answer, settings)


def _rates(settings: TrainingSettings, count: int, hosts: int) -> Lines:
    if not (need := need_of_one(settings)):
        return {"Read rate": "all it can get: the model has no compute time"}
    gib_per_s = need.gib_per_s
    samples = f"{count:,} x {several(settings.batch, 'sample')}"
    step = f"{plain(settings.compute_s)} s"
    per_host = math.ceil(count / hosts)
    apart = ", apart from the saves" if saves_between_steps(settings) else ""
    return {
        "Read rate": f"{rate(count * gib_per_s)} = {samples} x "
        f"{format_size(settings.record_bytes)} / {step}, for full utilization with no cache hits",
        **_seeks(settings, count * need.seeks_per_s, f"{samples} / {step}"),
        "Each host": f"{rate(per_host * gib_per_s)}, or "
        f"{amount(per_host * gib_per_s * GIB * 8 / 1e9)} Gbit/s of its link, for "
        f"{several(per_host, 'accelerator')}{apart}",
    }


def _seeks(settings: TrainingSettings, per_s: float, samples: str) -> Lines:
    figure = f"{amount(per_s)} a second = {samples}"
    if settings.access == "stream":
        return {"Opens": f"{figure} / {several(settings.samples_per_file, 'sample')} a file"}
    if settings.access == "pread":
        return {"Random reads": figure}
    return {
        "Random reads": figure,
        "Read-ahead": f"up to {rate(per_s * MIB / GIB)} more for each MiB of the mount's "
        "read-ahead, which a page fault fetches around its sample",
    }


def _dataset(
    question: Question, spec: Spec, count: int, hosts: int
) -> tuple[int, Literal["given", "model", "benchmark minimum"], str]:
    settings = spec.settings(TrainingSettings)
    if question.dataset_bytes:
        return question.dataset_bytes, "given", "yours, as --dataset-size gave it"
    if spec.sources[FILES_KEY] != "derived":
        files = several(settings.files, "file")
        return settings.dataset_bytes, "model", f"the {files} of {FILES_KEY}"
    each_bytes = question.client_memory_bytes or (settings.client_memory_gib or 0) * GIB
    minimum = minimum_dataset(
        edition=spec.edition,
        ranks=count,
        batch=settings.batch,
        samples_per_file=settings.samples_per_file,
        record_bytes=settings.record_bytes,
        declared_memory_bytes=int(each_bytes * hosts),
    )
    about = (
        f"the benchmark's minimum of {several(minimum.files, 'file')} on {several(hosts, 'host')} "
        f"({minimum.reason}). Give your own with --dataset-size."
    )
    return minimum.size_bytes, "benchmark minimum", about
