"""What a figure means."""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType


class Metric(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a figure means. A `benchmark.yaml` has the same keys under `metrics.NAME`."""

    label: str
    """The words that reports use for it."""
    unit: str = ""
    """Its unit, such as `GiB/s`."""
    better: Literal["higher", "lower"] | None = None
    """Which direction is better. Leave it out for a figure that only describes the run."""
    headline: bool = False
    """Whether a run prints the figure, and the gate watches it by default."""
    phase: str | None = None
    """The phase that measures it, by default the last. If that phase fails, it has no score."""
    optional: bool = False
    """Only some settings call for it. A submission lists it only where it is a headline."""
    against: str | UnsetType = UNSET  # UNSET keeps the key out of saved records.
    """A metric that is traded for this one, so that a sweep charts one against the other.

    Both need `better` and the same phase, and only one of them may have `against`.
    """
