"""What the gate answers."""

from typing import Any, Literal, get_args

from msgspec import Struct

GateOutcome = Literal[
    # The metric is worse by more than the tolerance, and by more than the noise.
    "regressed",
    # The change is within the tolerance, and the interval rules out a loss of twice the tolerance.
    "unchanged",
    # The metric is better by more than the noise, and by more than the tolerance or 10%, whichever
    # is smaller.
    "improved",
    # The runs are too noisy to tell. The check fails only if the estimated loss is over twice the
    # tolerance (compounded, so a rate 19% lower at the default), or if a few stalled samples make
    # the score 1.5 times worse than the tolerance permits.
    "inconclusive",
    # The mean score respects its floor and its ceiling.
    "within-limits",
    # The mean score is below its floor or above its ceiling.
    "outside-limits",
    # The baseline has no earlier run of the case, or its folder does not exist.
    "no-baseline",
    # The nearest earlier run has another scale, number of ranks or size, or its timed blocks moved
    # another amount of data. The message says what differs.
    "other-size",
    # The nearest earlier run differs in another setting, which the message names.
    "other-settings",
    # One side read from the client's cache, and the other side's reads were cold.
    "cache-mismatch",
    # The run or its baseline shared the client with other cases, under `-n`.
    "shared-client",
    # Benchmarks were turned off with `--benchmark-disable` or `--benchmark-skip`.
    "disabled",
    # The phase failed or was skipped, or no metric could be compared. If a metric with a floor or
    # a ceiling was not measured, the check fails even when this outcome is allowed.
    "not-measured",
    # A run on either side is damaged or has a later format. If you allow this outcome, each
    # model's newest run must still be usable, so that the gate cannot pass on an older one.
    "unreadable",
]
OUTCOMES: tuple[GateOutcome, ...] = get_args(GateOutcome)
PASSING = ("unchanged", "improved", "within-limits")
Request = Literal[
    # Syncing took longer. Buffering moves time between `write` and `fsync`, so look at both.
    "fsync",
    # Opening files took longer. Look at the storage's metadata service.
    "open",
    # Reads took longer. Look at the storage and the path to it.
    "read",
    # Writes took longer. Look at the storage and the path to it.
    "write",
    # Closing files took longer. NFS sends buffered data when a file is closed.
    "close",
]
CauseKind = Literal[
    Request,
    # One rank slowed and the others did not. Look at that rank's files and its core.
    "one-rank",
    # The ranks of one host slowed and the others did not. Look at that host's link and mount.
    "one-host",
    # The ranks worked longer on a CPU, or waited longer for one. Look for other work on the
    # client, a CPU quota or a busy hypervisor.
    "client-cpu",
    # The reads came from the client's memory on one side only. Use `--sb-direct` on both.
    "cache",
    # No single cause stands out, and the message gives the largest shares. A slow request of
    # another kind, such as `rename`, is also `unknown`, and the message names it.
    "unknown",
]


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
