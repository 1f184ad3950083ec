"""What the gate answers."""

from typing import Literal, TypedDict, get_args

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


class Evidence(TypedDict, total=False):
    """The figures behind a cause. A key that does not apply is absent, and a figure that was not
    recorded is None."""

    window: str
    """The name of the timed block that was examined."""
    share: float
    """The part of the added time that the cause explains, from 0 to 1."""
    time_s: float
    """The slowest rank's time in one block."""
    baseline_time_s: float
    """The baseline's `time_s`."""
    spent_s: dict[str, float]
    """The parts of that time: each kind of request, then `data` and `other`."""
    baseline_spent_s: dict[str, float]
    """The baseline's `spent_s`."""
    cpu_s: float
    """That rank's time on a CPU, summed over its threads."""
    baseline_cpu_s: float
    """The baseline's `cpu_s`."""
    core_wait_s: float | None
    """That rank's wait for a CPU core, summed over its threads."""
    baseline_core_wait_s: float | None
    """The baseline's `core_wait_s`."""
    operation: str
    """The kind of request in which the time was added."""
    call_s: float | None
    """The mean time of one such request."""
    baseline_call_s: float | None
    """The baseline's `call_s`."""
    calls: float | None
    """The mean number of such requests in one block."""
    baseline_calls: float | None
    """The baseline's `calls`."""
    ranks: tuple[int, ...]
    """The ranks that slowed, for `one-rank` and `one-host`."""
    host: str
    """The host of those ranks."""
    peers_ratio: float
    """The other ranks' new time divided by their old time."""
    device_share: float | None
    """For `cache`, the part of the bytes that came from a block device."""
    baseline_device_share: float | None
    """The baseline's `device_share`."""
    cache: str
    """For a `cache-mismatch`, whether the new reads were `cold` or `cached`."""
    baseline_cache: str
    """The baseline's `cache`."""
    io_engine: str
    """The I/O engine, if both sides have one on record and they differ."""
    baseline_io_engine: str
    """The baseline's `io_engine`."""


class Cause(Struct, frozen=True):
    """Where the time went, when a figure has moved."""

    kind: CauseKind
    """The kind of request that holds most of the added time, or another cause. A slow request of a
    kind that is not listed is named in the message, and its kind is `unknown`."""
    message: str
    """The cause, in a sentence."""
    evidence: Evidence = {}
    """The figures behind the message."""


class Check(Struct, frozen=True, kw_only=True):
    """One metric of one case, judged against its baseline or against fixed limits."""

    outcome: GateOutcome
    """What the check found."""
    failed: bool
    """Whether this check fails the gate."""
    message: str
    """The outcome in words, with the next step if there is one."""
    case: str = ""
    """The title of the case. It is empty for a check that concerns no single case."""
    workload: str = ""
    """The name of the suite, or of your own workload."""
    phase: str | None = None
    """The phase that measures the metric."""
    metric: str | None = None
    """The name of the metric. It is None if the check concerns a whole phase or folder."""
    unit: str = ""
    """The unit of `baseline` and `value`."""
    baseline: float | None = None
    """The old figure, as the gate estimates it from the baseline's runs."""
    value: float | None = None
    """The new figure. Against a baseline it is estimated in the same way, and against fixed limits
    it is the mean of the runs."""
    change: float | None = None
    """The new figure divided by the old, less one. A change of -0.25 is a fall of a quarter."""
    interval: tuple[float, float] | None = None
    """The lower and upper bounds of `change`, given the noise."""
    tolerance: float | None = None
    """How much worse the metric may get, as a share of the old figure."""
    baseline_runs: int = 0
    """The number of old runs."""
    runs: int = 0
    """The number of new runs."""
    cause: Cause | None = None
    """Where the time went. It is given for a regression, and in paired runs for a gain too."""
    ratio: float | None = None
    """The new figure divided by the old, which is how paired runs are shown."""
    ratio_interval: tuple[float, float] | None = None
    """The lower and upper bounds of `ratio`."""
    pairs: int = 0
    """The number of pairs of runs, or 0 if the runs were not paired."""
    storage: str | None = None
    """For paired runs, the storage of the new side."""
    baseline_storage: str | None = None
    """For paired runs, the storage that `--sb-against` named."""
    count: int | None = None
    """For a percentile, the number of requests behind it in all the new runs."""
    baseline_count: int | None = None
    """The same number for the old runs."""


class Difference(Struct, frozen=True, kw_only=True):
    """A setting or a label in which the two sides differ."""

    case: str
    """The title of the case."""
    key: str
    """The name of the setting or label."""
    baseline: str | None
    """Its old value, or None if the old side lacks it."""
    value: str | None
    """Its new value, or None if the new side lacks it."""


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
