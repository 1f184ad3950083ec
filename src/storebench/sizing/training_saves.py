"""The write rate that a training job's checkpoints need, where they come between its steps."""

from msgspec.structs import replace

from storebench.sizing.answer import Answer
from storebench.sizing.wording import duration, percent, rate, several
from storebench.units import GIB, format_size
from storebench.workloads.training.epochs import DEFAULT_FLOOR
from storebench.workloads.training.settings import TrainingSettings


def saves_between_steps(settings: TrainingSettings) -> bool:
    return settings.checkpointing and bool(settings.steps_between_checkpoints)


def with_saves(answer: Answer, settings: TrainingSettings) -> Answer:
    if not (saves_between_steps(settings) and answer.read_gib_per_s):
        return answer
    steps = settings.steps_between_checkpoints or 0
    interval_s, floor = steps * settings.compute_s, settings.au_floor or DEFAULT_FLOOR
    every = f"{several(steps, 'step')} ({duration(interval_s)})"
    if settings.saves_async:
        allowed_s = interval_s
        why = f"so that each background save ends before the next, which comes after {every}"
    else:
        allowed_s = interval_s * (1 / floor - 1)
        why = f"so that a blocking save after each {every} leaves {percent(floor)} utilization"
    if not allowed_s:
        gib_per_s, line = None, f"none is enough: a blocking save cannot leave {percent(floor)}"
    else:
        gib_per_s = settings.checkpoint_bytes / GIB / allowed_s
        size = format_size(settings.checkpoint_bytes)
        line = f"{rate(gib_per_s)} = {size} / {duration(allowed_s)}, {why}"
    return replace(
        answer,
        write_gib_per_s=gib_per_s,
        checkpoint_interval_s=interval_s,
        arithmetic={"Read rate": answer.arithmetic["Read rate"], "Write rate": line}
        | answer.arithmetic,
    )
