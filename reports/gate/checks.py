"""What the gate answers."""

from typing import Any, Literal, get_args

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
    "unreadable",
]
OUTCOMES: tuple[GateOutcome, ...] = get_args(GateOutcome)
PASSING = ("unchanged", "improved", "within-limits")
Request = Literal["fsync", "open", "read", "write", "close"]
CauseKind = Literal[Request, "one-rank", "one-host", "client-cpu", "cache", "unknown"]


class Cause(Struct, frozen=True):
    kind: CauseKind
    message: str
    evidence: dict[str, Any] = {}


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
    cause: Cause | None = None
    ratio: float | None = None
    """New over old."""
    ratio_interval: tuple[float, float] | None = None
    pairs: int = 0
    """How many pairs of runs it rests on, if they ran in pairs."""
    storage: str | None = None
    baseline_storage: str | None = None
    """Like `storage`, only for pairs."""
    count: int | None = None
    baseline_count: int | None = None
    """Like `count`, how many times are behind a percentile, over all runs of the side."""


class Difference(Struct, frozen=True, kw_only=True):
    """A setting or a label that the two sides do not share. None where a side lacks it."""

    case: str
    key: str
    baseline: str | None
    value: str | None


class Comparison(Struct, frozen=True):
    checks: tuple[Check, ...] = ()
    differences: tuple[Difference, ...] = ()
    notes: tuple[str, ...] = ()
    is_gate: bool = True
    """False for pairs that are only compared, where nothing fails."""

    def __add__(self, other: "Comparison") -> "Comparison":
        return Comparison(
            self.checks + other.checks,
            tuple(dict.fromkeys(self.differences + other.differences)),
            tuple(dict.fromkeys(self.notes + other.notes)),
            self.is_gate and other.is_gate,
        )

    @property
    def failed(self) -> bool:
        return any(check.failed for check in self.checks)
