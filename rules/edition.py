"""Each edition's limits, from editions/<edition>.yaml, and what they make of changed keys."""

from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from storebench.errors import unknown
from storebench.results.spec import EDITIONS, Spec
from storebench.rules.rule import Finding, failed, passed

LimitsT = TypeVar("LimitsT")


def published_limits(workload: str, shape: type[LimitsT]) -> Callable[[str], LimitsT]:
    @cache
    def limits_of(edition: str) -> LimitsT:
        if edition not in EDITIONS:
            raise unknown("edition", edition, EDITIONS)
        text = Path(__file__).with_name("editions").joinpath(f"{edition}.yaml").read_bytes()
        return msgspec.convert(msgspec.yaml.decode(text)[workload], shape)

    return limits_of


class UnlistedModel(Finding, frozen=True, kw_only=True):
    """No rule of the edition was written for the model, so breaking the others means little."""


def unlisted_model(spec: Spec, listed: Collection[str]) -> Finding:
    return UnlistedModel(
        outcome="fail",
        message=f"edition {spec.edition} does not list {spec.model}",
        advice=f"For a division, use --sb-model= with one of {', '.join(listed)}.",
        allows="INVALID",
    )


def changed_parameters(
    changed: Collection[str], limited: Collection[str], open_keys: Collection[str]
) -> Finding:
    """`limited` are those of the changed keys that CLOSED does not permit."""
    advice = "Take that out of --sb-param= or the file"
    if barred := ", ".join(key for key in limited if key not in open_keys):
        return failed(f"no division lets you change {barred}", f"{advice}.")
    if limited:
        message = f"CLOSED does not let you change {', '.join(limited)}"
        return failed(message, f"{advice}, or use --sb-division=open.", "OPEN")
    return passed("only permitted parameters were changed" if changed else "none was changed")
