"""The space that a dataset and a job's checkpoints take."""

from typing import Literal

from storebench.sizing.answer import Capacity
from storebench.sizing.question import Question
from storebench.sizing.wording import percent
from storebench.units import GIB, format_size

USUAL_KEPT = 2


def capacity_of(
    question: Question,
    dataset_bytes: int | None,
    dataset_source: Literal["given", "model", "benchmark minimum"],
    checkpoint_bytes: int | None,
) -> tuple[float, Capacity, str]:
    """The capacity in GiB, its parts, and its arithmetic."""
    kept = USUAL_KEPT if question.checkpoints_kept is None else question.checkpoints_kept
    total_bytes = ((dataset_bytes or 0) + (kept + 1) * (checkpoint_bytes or 0)) * (
        1 + question.headroom
    )
    terms = []
    if dataset_bytes:
        terms.append(f"a dataset of {format_size(dataset_bytes)}")
    if checkpoint_bytes:
        each = format_size(checkpoint_bytes)
        terms.append(f"({kept:,} kept + 1 being written) x {each} a checkpoint")
    spare = f"{percent(question.headroom)} of" if question.headroom else "no"
    capacity = Capacity(
        dataset_gib=dataset_bytes / GIB if dataset_bytes else None,
        dataset_source=dataset_source if dataset_bytes else None,
        checkpoint_gib=checkpoint_bytes / GIB if checkpoint_bytes else None,
        checkpoints_kept=kept if checkpoint_bytes else None,
        headroom_percent=100 * question.headroom,
    )
    arithmetic = f"{format_size(total_bytes)} = {' + '.join(terms)}, with {spare} headroom"
    return total_bytes / GIB, capacity, arithmetic
