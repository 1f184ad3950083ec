"""What a mount's limits mean for the figures."""

from storebench.results.scoring.attempt import Attempt
from storebench.rules.rule import Finding, rule, warned
from storebench.storage.abilities import FSYNC, RENAME
from storebench.units import count_of


def lacks(attempt: Attempt, ability: str) -> bool:
    return any(ability in (run.storage.lacks or ()) for run in attempt.runs if run.storage)


def unsynced(attempt: Attempt) -> int:
    return sum(window.requests.get("unsynced", 0) for window in attempt.windows())


def how_to_sync(attempt: Attempt, setting: str) -> str:
    """The advice for files that were not synced. `setting` applies if the mount has fsync."""
    has_none = lacks(attempt, FSYNC) or unsynced(attempt)
    return "Use a mount that has fsync." if has_none else setting


@rule("mount-fsync")
def mount_fsync(attempt: Attempt) -> Finding | None:
    """Warns if the mount has no fsync, because a write there may have reached only a cache."""
    count = unsynced(attempt)
    if not count and not lacks(attempt, FSYNC):
        return None
    if not any(window.written_bytes for window in attempt.windows()):
        return warned("the mount has no fsync", "No write was timed, so no figure is affected.")
    refused = f" ({count_of(count, 'call')} refused)" if count else ""
    some = any(window.requests.get("fsync") for window in attempt.windows())
    return warned(
        f"the mount has no fsync{refused}, so {'not everything' if some else 'nothing'} was synced",
        "A write was timed until its file was closed, so its rate may be that of a cache.",
    )


@rule("mount-rename")
def mount_rename(attempt: Attempt) -> Finding | None:
    """Warns if the mount has no rename, because many jobs rename each file that they finish."""
    if not lacks(attempt, RENAME):
        return None
    return warned(
        "the mount has no rename",
        "No rename was timed, so the figures stand. A job that renames its files would fail.",
    )
