"""This project's rules for ingestion."""

from pathlib import Path

from storebench.results.run import JobWindow
from storebench.results.scoring.attempt import Attempt
from storebench.rules import project
from storebench.rules.rule import Finding, checked, rule
from storebench.units import count_of

limits_of = project.limits_in(Path(__file__).parent / "limits")


def files_written(window: JobWindow) -> float:
    return window.total("published_files" if window.name.endswith("pack") else "files")


def _raw_bytes(attempt: Attempt) -> float | None:
    if landed := attempt.windows("land"):
        return landed[0].written_bytes
    parameters = attempt.spec.parameters
    return float(parameters["raw.files"] * parameters["raw.mean_bytes"])


@rule(
    "file-count",
    before_io=True,
    reason="With fewer, a server could keep all of their metadata in memory.",
)
def file_count(attempt: Attempt) -> Finding:
    """At least `raw_files` files are landed."""
    landed = attempt.windows("land")
    found = (
        round(min(map(files_written, landed))) if landed else attempt.spec.parameters["raw.files"]
    )
    wanted = round(limits_of(attempt).figures["raw_files"])
    message = f"{count_of(found, 'file')}, against at least {wanted}"
    return checked(found >= wanted, message, "Raise raw.files.")


@rule(
    "atomic", essential=True, reason="This keeps training from ever seeing a partly written shard."
)
def atomic(attempt: Attempt) -> Finding | None:
    """Each shard is renamed into place once it is complete, as part of the timed packing."""
    if not (windows := attempt.windows("pack")):
        return None
    made = round(sum(map(files_written, windows)))
    renames = sum(window.requests.get("rename", 0) for window in windows)
    message = f"{count_of(renames, 'rename')} for {count_of(made, 'file')}"
    return checked(renames >= made > 0, message, "Run the pack phase again.")


RULES = project.project_rules(
    limits_of,
    file_count,
    project.larger_than_memory(limits_of, "the raw data", _raw_bytes),
    project.durable(files_written, "land", "pack"),
    atomic,
    project.cold_reads("pack"),
    project.repeated(limits_of, "land"),
    project.repeated(limits_of, "pack"),
)
