"""Gives the trials of a sweep one dataset, where each would have shrunk it in its own way."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from storebench.inputs.settings import parameters_of
from storebench.results.spec import Role, Spec
from storebench.workloads.training.plan import FILES_KEY
from storebench.workloads.training.settings import TrainingSettings, steps_per_epoch


def one_dataset(specs: Sequence[Spec]) -> list[Spec]:
    """All get samples and files of one size, and each reads as many files as its steps need."""
    alike: dict[str, list[TrainingSettings]] = {}
    for spec in specs:
        alike.setdefault(_full_size(spec), []).append(spec.settings(TrainingSettings))
    shared = {key: _shared(group) for key, group in alike.items()}
    return [_on(shared[_full_size(spec)], spec) if spec.scale < 1 else spec for spec in specs]


def _full_size(spec: Spec) -> str:
    """What describes the dataset before a trial shrinks it."""
    shaping = spec.with_roles(Role.DATA, Role.SIZE).keys() - {FILES_KEY}
    keys = [
        *sorted(shaping & spec.overrides.keys()),
        "sizing.record_bytes",
        "sizing.samples_per_file",
    ]
    return repr([spec.parameters[key] for key in keys])


def _shared(group: Sequence[TrainingSettings]) -> tuple[TrainingSettings, int, int]:
    """The trial with the smallest samples, and the fewest and most samples in a file."""
    # Random reads need their larger samples and longer files, and a stream can read those too.
    group = [settings for settings in group if settings.reads_by_sample] or group
    smallest = min(group, key=lambda settings: settings.record_bytes)
    in_file = [settings.samples_per_file for settings in group]
    subfolders = max(settings.subfolders for settings in group)
    return replace(smallest, subfolders=subfolders), min(in_file), max(in_file)


def _on(shared: tuple[TrainingSettings, int, int], spec: Spec) -> Spec:
    (lead, fewest, most), own = shared, spec.settings(TrainingSettings)
    files, in_file = own.files, most
    if FILES_KEY not in spec.overrides:
        step = own.batch * spec.ranks
        samples = own.files * own.samples_per_file // step * step
        files, in_file = spec.ranks * math.ceil(samples / (fewest * spec.ranks)), fewest
    same = ("record_bytes", "record_stdev_bytes", "columns_text", "subfolders")
    fitted = replace(
        own, files=files, samples_per_file=in_file, **{n: getattr(lead, n) for n in same}
    )
    steps = steps_per_epoch(own, spec.ranks, own.files)
    if lead.reads_by_sample and steps_per_epoch(fitted, spec.ranks, files) > steps:
        fitted = replace(fitted, total_steps=steps)
    changed = {k: v for k, v in parameters_of(fitted).items() if v != spec.parameters[k]}
    sources = spec.sources | dict.fromkeys(changed, "derived")
    return replace(spec, parameters=spec.parameters | changed, sources=sources)
