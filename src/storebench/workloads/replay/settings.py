"""Every replay parameter, under its dotted key."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from storebench.results.spec import Role


class ReplaySettings(Struct, frozen=True, kw_only=True):
    trace: Annotated[str, Role.FILE] = field(name="replay.trace")
    """The trace to replay. Give it with `--sb-trace`, or choose a shipped one with `--sb-model`."""
    mode: Literal["closed", "schedule"] = field(name="replay.mode", default="closed")
    """With `closed`, each thread waits for its last call to end, and then for the recorded gap.
    With `schedule`, calls start at their recorded times, and their lateness is measured."""
    copies: Annotated[int, Meta(ge=1, le=1 << 17), Role.DATA] = field(
        name="replay.copies", default=1
    )
    """The number of copies of the job that run at once, each with its own files."""
    speed: Annotated[float, Meta(ge=0, le=1e9)] = field(name="replay.speed", default=1.0)
    """The recorded pauses are divided by this number. `0` or `max` leaves them out."""
    verify: bool = field(name="replay.verify", default=True)
    """Checks the bytes of every read whose content is known. The check is done within the recorded
    pauses where they are long enough."""
