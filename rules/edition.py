"""Each edition's limits, from editions/<edition>.yaml."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from storebench.errors import unknown
from storebench.results.spec import EDITIONS

LimitsT = TypeVar("LimitsT")


def published_limits(workload: str, shape: type[LimitsT]) -> Callable[[str], LimitsT]:
    @cache
    def limits_of(edition: str) -> LimitsT:
        if edition not in EDITIONS:
            raise unknown("edition", edition, EDITIONS)
        text = Path(__file__).with_name("editions").joinpath(f"{edition}.yaml").read_bytes()
        return msgspec.convert(msgspec.yaml.decode(text)[workload], shape)

    return limits_of
