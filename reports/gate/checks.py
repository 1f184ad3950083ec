"""What the gate answers."""

from typing import Literal, get_args

from msgspec import Struct

GateOutcome = Literal[
    "regressed",
    "unchanged",
    "improved",
    "inconclusive",
    "within-limits",
    "outside-limits",
    "no-baseline",
    "other-size",
    "other-settings",
    "cache-mismatch",
    "shared-client",
    "disabled",
    "not-measured",
]
OUTCOMES: tuple[GateOutcome, ...] = get_args(GateOutcome)
PASSING = ("unchanged", "improved", "within-limits")


class Check(Struct, frozen=True, kw_only=True):
    outcome: GateOutcome
    failed: bool
    message: str
    case: str = ""
    workload: str = ""
    phase: str | None = None
    metric: str | None = None
    unit: str = ""
    baseline: float | None = None
    value: float | None = None
    change: float | None = None
    """New over old, less one: -0.25 is a fall of a quarter."""
    interval: tuple[float, float] | None = None
    tolerance: float | None = None
    baseline_runs: int = 0
    runs: int = 0


class Comparison(Struct, frozen=True):
    checks: tuple[Check, ...] = ()

    @property
    def failed(self) -> bool:
        return any(check.failed for check in self.checks)
