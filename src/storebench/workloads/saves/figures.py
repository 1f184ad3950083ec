"""What saves cost a job, from their timed blocks: a write, then any commit, then any deletion."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from storebench.results.run import JobWindow
from storebench.results.scoring.attempt import Attempt, Measurement
from storebench.results.scoring.measures import known, mean
from storebench.results.spending import UPKEEP_S

COMMIT, DELETE = "commit", "delete"
WAIT_S, STAGE_S, LEAD_S = "save_wait_s", "save_stage_s", "save_lead_s"
"""A background write's counters. The lead is all the time from the request to the write."""


class _Save(Struct):
    write: JobWindow
    after_s: dict[str, float | None] = {}

    def with_write_s(self, *blocks: str) -> float | None:
        times_s = known([self.write.duration_s, *(self.after_s.get(name, 0) for name in blocks)])
        return sum(times_s) if times_s else None

    def wait_and_stage_s(self) -> tuple[float, float] | None:
        """The two times of the rank that stood still longest. None for a synchronous save."""
        each = zip(*(self.write.values.get(name, ()) for name in (WAIT_S, STAGE_S)), strict=True)
        return max(((wait_s, stage_s) for wait_s, stage_s in each), key=sum, default=None)

    def blocked_s(self) -> float | None:
        parts_s = self.wait_and_stage_s()
        return sum(parts_s) if parts_s else self.with_write_s(COMMIT, DELETE)

    def durable_s(self) -> float | None:
        time_s = self.with_write_s(COMMIT)
        return None if time_s is None else max(self.write.values.get(LEAD_S, (0,))) + time_s


def measure_saves(windows: Iterable[JobWindow], block: str = "write") -> dict[str, Measurement]:
    """Means over the checkpoints. The windows are in the order of their record."""
    saves: list[_Save] = []
    for window in windows:
        if window.name == block:
            saves.append(_Save(window))
        elif saves and window.name in (COMMIT, DELETE):
            saves[-1].after_s[window.name] = max(window.values.get(UPKEEP_S, ()), default=None)
    staged = known(save.wait_and_stage_s() for save in saves)
    return {
        "blocked_s": mean(save.blocked_s() for save in saves),
        "blocked_wait_s": mean(wait_s for wait_s, _ in staged),
        "blocked_staging_s": mean(stage_s for _, stage_s in staged),
        "durable_s": mean(save.durable_s() for save in saves),
    } | {
        f"{name}_s": mean(save.after_s[name] for save in saves if name in save.after_s)
        for name in (COMMIT, DELETE)
    }


def save_headlines(measured: Mapping[str, Measurement]) -> dict[str, Measurement]:
    """Make `blocked_s` and `durable_s` headlines, if the saves ran in the background."""
    if measured["blocked_staging_s"].value is None:
        return {}
    return {name: replace(measured[name], headline=True) for name in ("blocked_s", "durable_s")}


def kept_writes(attempt: Attempt) -> Sequence[JobWindow]:
    """The writes whose data is still there: all but those that `checkpoint.keep` deleted."""
    writes, keep = attempt.windows("write"), attempt.spec.parameters.get("checkpoint.keep")
    return writes[-keep:] if keep else writes
