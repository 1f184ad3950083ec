"""What the gate answers."""

from typing import Literal, TypedDict, get_args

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
