"""What the reader of a KV-cache or vector database run hands back."""

from typing import Any

from msgspec import Struct

from storebench.results.metrics import Metric

DATAGEN, RUN = "datagen", "run"
"""The commands that measure something. Each is the one phase of its run."""


class UnratedRecord(Struct, frozen=True, kw_only=True):
    ranks: int | None
    hosts: int | None
    storage: str | None = None
    parameters: dict[str, Any] = {}
    figures: dict[str, float | None] = {}
    remarks: dict[str, str] = {}
    """By metric, like the figures."""
    doubts: list[str] = []
    """Faults that the tool recorded, and that leave its figures standing."""
    error: str | None = None
    """Why no figure of the run counts."""


def official_metric(label: str, unit: str = "", **rest: Any) -> Metric:
    return Metric(label=f"Official {label}", unit=unit, **{"phase": RUN, **rest})
