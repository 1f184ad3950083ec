"""The values that a workload's definition is made of, besides its presets and metrics."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from storebench.results.run import Curve, Run
from storebench.results.scoring.attempt import Attempt
from storebench.results.scoring.official import window_stats
from storebench.results.spec import Spec
from storebench.units import MIB

RANK_BASE_BYTES = 64 * MIB
"""An allowance for the interpreter, MPI, numpy and the payload's pool."""


class Phase(Struct, frozen=True, kw_only=True):
    """How one test of a workload relates to the others.

    Phases make one result whether one command runs them or several, if they use one results folder.
    A phase joins the phase that made the data which it found, whatever their other settings are. It
    also completes the newest result with the same settings, unless that result already has the
    phase, or a timed block of the same name.

    A sweep runs every phase at every point, except where `once` or `ignores` lets points share
    data.
    """

    after: str | None = None
    """The phase that makes this one's data. An error about missing data gives its command."""
    once: bool = False
    """The phase only prepares data, so `--sb-runs` does not repeat it.

    If any setting has the role `DATA` or `SIZE`, points of a sweep also share the phase when they
    differ only in direct I/O, or in settings with the role `LOAD` or `REPEATS`.
    """
    ignores: tuple[str, ...] = ()
    """The parameters, or `ranks`, that neither the phase nor its data depends on.

    Points of a sweep that differ only in these share the phase, if it has `once` or another phase
    names it in `after`. Otherwise it runs at each point, but gives no advice about them.
    """
    optional: bool = False
    """A result is complete without this phase."""
    cached_share: float = 0.0
    """The share of its reads, from 0 to 1, that the phase may itself have brought into the cache.

    Up to that share, a cached read counts as unknown. At 1, the phase's reads are not judged.
    """
    open_ended: bool = False
    """Its blocks move more on faster storage, as when they run for a set time.

    The gate then compares them although their sizes differ.
    """
    skips: Callable[[Spec], str | None] = lambda spec: None
    """Returns the reason why a case's settings leave the phase out, or None to run it."""
    needs: Callable[[Spec], Mapping[str, str]] = lambda spec: {}
    """Returns what the phase needs of the mount, so that a run which would fail is refused early.

    The keys are `fsync`, `rename` and `random writes`. Each value is a reason, as in
    `{"rename": "it publishes each file by renaming it"}`.
    """
    folder: str | None = None
    """The folder that its runs go in, if they are kept apart from other phases'."""
    sample: str = "Window"
    """What a chart calls one repeat of the phase's block."""
    _runs_as: Callable[[Spec], Spec] = lambda spec: spec
    """Its settings, given the case's. On another number of ranks it is a run of its own."""


class Plan(Struct, frozen=True, kw_only=True):
    """What a case will need, worked out with no I/O. `--sb-plan` shows it."""

    storage_bytes: int
    """The space that the case needs on the storage."""
    files: int
    """How many files it makes."""
    memory_per_rank_bytes: int = RANK_BASE_BYTES
    """The memory that each rank needs."""
    least_s: float = 0.0
    """The time that no storage can shorten, such as compute.

    A sweep's time is estimated from it.
    """
    details: dict[str, str] = {}
    """Further lines for `--sb-plan`, by label."""


class Search(Struct, frozen=True):
    """What `--sb-find-max` does.

    With `holds`, storebench runs the phase on 1, 2, 4 and more ranks, up to `--sb-ranks`, and then
    bisects. The result is scored at the largest count that held, which is its `max_ranks`. To raise
    another load, leave out `holds`, loop in the test when `ranks.searches` is true, and give
    `curve`.
    """

    phase: str
    """The phase that is repeated."""
    holds: Callable[[Attempt], bool] | None = None
    """Says whether the attempt at one count of ranks met your target."""
    probe: Callable[[Spec, int], Spec] = lambda limit, ranks: replace(limit, ranks=ranks)
    """The settings for one count of ranks, given those for the upper limit."""
    curve: Callable[[Attempt], Curve | None] | None = None
    """Returns the points that your own search tried, for the report."""


class Official(Struct, frozen=True, kw_only=True):
    """How a workload appears in the files and rules of MLPerf Storage."""

    summary: Callable[[Run], dict[str, Any]] | None = None
    """Its top-level keys of summary.json, `metric` among them."""
    epoch_stats: Callable[[Run, int], dict[str, Any]] = window_stats
    sizing: Callable[[Run], dict[str, Any] | None] = lambda run: None
    """What a submission records of how the data was sized."""
    replaced: Mapping[str, str] = {}
    """Parameters that are refused, each with what does its job."""
    runs: int = 1
    """How many runs a division requires."""
    emulates: bool = True
    """False where the accelerator is only declared."""
