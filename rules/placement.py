"""Rules on a run's scale and folders, which any workload's rule set can use."""

from storebench.results.scoring.attempt import Attempt
from storebench.results.spec import NULL_STORAGE
from storebench.rules.rule import Finding, failed, passed, rule, unchecked, warned
from storebench.units import plain


@rule("full-size", before_io=True)
def full_size(attempt: Attempt) -> Finding:
    """The run is at full size on real storage. Any smaller run is a trial."""
    for spec in (run.spec for run in attempt.runs):
        if spec.storage == NULL_STORAGE:
            return warned("null:// stores nothing", "Give --sb-storage= real storage.", "TRIAL")
        if spec.scale < 1:
            advice = "Use --sb-scale=1 for a rated result."
            return warned(f"scaled to {plain(spec.scale)} of full size", advice, "TRIAL")
        if spec.scale > 1:
            return failed(f"scaled to {plain(spec.scale)} times full size", "Use --sb-scale=1.")
    return passed("full size, on real storage")


def folders_differ(attempt: Attempt) -> Finding:
    """The storage folder and the results folder are both set, and differ."""
    for spec in (run.spec for run in attempt.runs):
        if not spec.storage or not spec.results:
            return unchecked("the records do not name both folders")
        if spec.storage.rstrip("/") == spec.results.rstrip("/"):
            return failed(
                f"data and results share the folder {spec.storage}",
                "Give --sb-results= another folder.",
            )
    return passed("data and results have their own folders")


def separate_filesystems(attempt: Attempt) -> Finding | None:
    """The results are not on the file system under test. Object storage is exempt."""
    facts = [run.storage for run in attempt.runs]
    if all(fact and fact.kind != "posix" for fact in facts):
        return None
    shared = [fact.shares_results_filesystem if fact else None for fact in facts]
    if any(shared):
        return failed(
            "data and results are on one file system",
            "Give --sb-results= a folder on another file system.",
        )
    if None in shared:
        return unchecked("the records do not say which file systems were used")
    return passed("data and results are on different file systems")
