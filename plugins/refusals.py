"""Ways of starting pytest that make no sense."""

import contextlib
import os
from collections.abc import Iterator

import pytest

from storebench.errors import InputError, StorebenchError
from storebench.plugins.choices import Choices
from storebench.plugins.options import BARE, BY_NAME
from storebench.storage.deputy.process import Deputy


def refuse_senseless_mix(choices: Choices, in_parallel: bool) -> None:
    if choices.against:
        _refuse_beside_pairs(choices)
    elif choices.gate == BARE and not choices.baseline:
        raise InputError(
            "--sb-gate has nothing to judge by. "
            "Give it a file, or add --sb-against or --sb-baseline."
        )
    is_gate = choices.baseline or choices.gate
    if (choices.allow or (choices.gate_summary and not choices.against)) and not is_gate:
        raise InputError("There is no gate to allow or summarise. Add --sb-baseline or --sb-gate.")
    if choices.resume and not choices.axes:
        raise InputError("There is no sweep to resume. Give its --sb-sweep options again.")
    if choices.resume and (choices.baseline or choices.gate):
        raise InputError(
            "A gate judges only its own command's runs, so it takes no --sb-resume. "
            "Resume without the gate, and then use `storebench compare`."
        )
    if choices.axes and (choices.division or choices.find_max):
        option = "--sb-division" if choices.division else "--sb-find-max"
        raise InputError(
            f"The points of a sweep take turns, and {option} needs its runs in a row. "
            f"Sweep first, with --sb-scale=1 for full size, then use {option} on the best point."
        )
    if not in_parallel:
        return
    if choices.plan:
        raise InputError("--sb-plan runs nothing, so it takes no -n. Leave out -n.")
    for name in ("division", "gate", "baseline", "against", "find_max", "sweep"):
        if getattr(choices, "axes" if name == "sweep" else name):
            raise InputError(
                f"-n cannot be used with --sb-{name.replace('_', '-')}: parallel cases compete for "
                "the client and the storage, so their figures cannot be judged. Leave out -n."
            )


def _refuse_beside_pairs(choices: Choices) -> None:
    reasons = {
        "baseline": "its storage is the baseline",
        "sweep": "it compares one case at a time",
        "find_max": "a search chooses its own runs",
        "division": "a division needs its runs in a row",
    }
    for name, reason in reasons.items():
        if getattr(choices, "axes" if name == "sweep" else name):
            raise InputError(
                f"--sb-against takes no {BY_NAME[name].flag}, since {reason}. Leave one out."
            )


def refuse_one_place(choices: Choices, deputy: Deputy) -> None:
    """The deputy follows the links, since a stalled mount would hold this process for good."""
    places = {
        deputy.call(place, os.path.realpath, place) if os.path.isabs(place) else place
        for place in (choices.against or "", choices.storage)
    }
    if len(places) == 1:
        raise InputError(
            f"--sb-against and --sb-storage both name {choices.storage}. "
            "To compare a storage with itself, give each side a folder of its own."
        )


def refuse_many_controllers() -> None:
    for variable in ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE"):
        size = os.environ.get(variable, "")
        if size.isdecimal() and int(size) > 1:
            raise InputError(
                f"pytest was started {size} times by an MPI launcher ({variable}={size}). "
                f"Run it once, by itself: it starts the ranks, with --sb-ranks={size}."
            )


@contextlib.contextmanager
def as_usage_error() -> Iterator[None]:
    try:
        yield
    except StorebenchError as error:
        raise pytest.UsageError(str(error)) from None
