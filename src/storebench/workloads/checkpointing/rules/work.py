"""Rules on the work that was done: how many checkpoints, how large, synced and read cold."""

from msgspec.structs import replace

from storebench.results.machines import machine_memory
from storebench.results.run import Verdict
from storebench.results.scoring.attempt import Attempt
from storebench.results.scoring.measures import known
from storebench.rules.evidence import worst_cache
from storebench.rules.mounts import how_to_sync, lacks
from storebench.rules.rule import Finding, failed, mendable, passed, rule, unchecked
from storebench.storage.abilities import FSYNC
from storebench.units import count_of, format_size
from storebench.workloads.checkpointing.layout import checkpoint_bytes
from storebench.workloads.checkpointing.rules.limits import limits_of
from storebench.workloads.checkpointing.scoring import finished_count, size_bytes
from storebench.workloads.checkpointing.settings import CheckpointSettings

_FRAMING_SHARE = 0.05
"""How far the real library's archives and metadata may take a checkpoint from its planned size."""


@rule(
    "checkpoint-count",
    {"2.0": "2.2.2", "3.0": "4.7.1"},
    before_io=True,
    essential=True,
    reason="In edition 2.0, reads from several commands add up, so a result with too few reads "
    "is INCOMPLETE.",
)
def checkpoint_count(attempt: Attempt) -> Finding:
    """Every rank finished 10 writes and then 10 reads.

    Only OPEN in edition 3.0 may change these counts.
    """
    limits = limits_of(attempt.spec.edition)
    needed = limits.checkpoints
    writes, reads = finished_count(attempt, "write"), finished_count(attempt, "read")
    if attempt.planned:
        settings = attempt.spec.settings(CheckpointSettings)
        writes, reads = settings.writes, settings.reads
    if writes is None or reads is None:
        unknown = unchecked("the record of the finished checkpoints is missing")
        return replace(unknown, allows="INVALID")
    message = f"{count_of(writes, 'write')}, {count_of(reads, 'read')}"
    if writes == reads == needed:
        return passed(message)
    other_half_to_come = attempt.planned or (attempt.missing and not attempt.failures)
    if other_half_to_come and {writes, reads} == {0, needed}:
        return passed(message) if attempt.planned else unchecked(f"{message} so far")
    allows: Verdict = "OPEN" if limits.open_may_change_counts else "INVALID"
    if (keep := attempt.spec.parameters.get("checkpoint.keep")) and keep < needed:
        return failed(message, f"CLOSED reads {needed}: leave out checkpoint.keep.", allows)
    if limits.any_split and reads < needed and writes in (needed, 0) and not attempt.failures:
        advice = "Read again with -k read: reads add up until the set has been read once."
        return failed(f"{message}; {needed} of each are needed", advice, "INCOMPLETE")
    advice = (
        f"CLOSED needs {needed} of each: leave checkpoint.num_checkpoints_write and _read at "
        f"{needed}" + (", or use --sb-division=open." if allows == "OPEN" else ".")
    )
    if attempt.failures:
        return failed(message, f"CLOSED needs {needed} of each.")
    return failed(message, advice, allows)


@rule("checkpoint-size", {"2.0": "2.2.1", "3.0": "4.3.3"}, essential=True)
def checkpoint_size(attempt: Attempt) -> Finding:
    """Each write and each read moved as many bytes as the model's checkpoint has."""
    moved = known(map(size_bytes, (*attempt.windows("write"), *attempt.windows("read"))))
    if not moved:
        return unchecked("no checkpoint's size is on record")
    if attempt.lead.problems and "model.num_layers" not in attempt.spec.parameters:
        return unchecked("the model's shape is not on record")
    expected = checkpoint_bytes(attempt.spec)
    is_real = attempt.spec.parameters.get("checkpoint.engine") == "torch"
    leeway = _FRAMING_SHARE * expected if is_real else 0
    if wrong := [each for each in moved if abs(each - expected) > leeway]:
        return failed(
            f"a checkpoint moved {wrong[0]} bytes, not {expected}", "Write and read the set again."
        )
    return passed(f"{format_size(moved[0])} each time")


@rule(
    "fsync",
    {"2.0": "2.2.2", "3.0": "4.3.2"},
    before_io=True,
    is_telling=True,
    reason="storebench compares the number of fsync calls with the number of files. Object "
    "storage has no fsync and is exempt.",
)
def fsync(attempt: Attempt) -> Finding | None:
    """Every file was synced as part of its timed write."""
    writer = attempt.runs[0]
    if writer.storage and writer.storage.kind not in ("posix", "null"):
        return None
    advice = how_to_sync(attempt, "Write again with checkpoint.fsync left on.")
    if writer.spec.parameters.get("checkpoint.fsync") is False:
        is_off = failed("fsync is off", advice)
        return is_off if attempt.phases("write") else mendable(is_off, attempt)
    if attempt.planned:
        has_none = lacks(attempt, FSYNC)
        return failed("the mount has no fsync", advice) if has_none else passed("fsync is on")
    writes = attempt.windows("write")
    is_dcp = writer.spec.parameters.get("checkpoint.layout") == "dcp"  # It also renames.
    files = known(w.requests.get("open") if is_dcp else w.operations for w in writes)
    if not files:
        return unchecked("no count of fsync calls is on record")
    syncs = [window.requests.get("fsync", 0) for window in writes]
    message = f"{count_of(sum(syncs), 'fsync')} for {count_of(sum(files), 'file')}"
    if any(done < needed for done, needed in zip(syncs, files, strict=True)):
        return failed(message, advice)
    return passed(message)


@rule(
    "cache-cleared",
    {"2.0": "2.2.2.1", "3.0": "4.3.1"},
    reason="Reads that are known to be cached, as on tmpfs, fail.",
)
def cache_cleared(attempt: Attempt) -> Finding:
    """The reads were cold.

    This is not required if each host's share of a checkpoint is at least 3 times its memory.
    """
    cache, hosts = worst_cache(attempt), attempt.runs[-1].hosts
    if cache is None:
        return unchecked("nothing was read")
    if cache.state == "cold":
        return passed("the reads were cold")
    multiple = limits_of(attempt.spec.edition).cache_memory_multiple
    # No limit counts: the reads were not shown to be cold, and another group may hold the pages.
    memory = known(machine_memory(hosts))
    sizes = known(map(size_bytes, attempt.windows("read")))
    if memory and sizes and min(sizes) / len(hosts) >= multiple * max(memory):
        return passed(f"each host reads at least {multiple:g} times its memory")
    if cache.state == "cached":
        return failed(
            "the reads came from the client's cache",
            "Use storage that the page cache can be cleared of, or --sb-direct.",
        )
    return unchecked(
        "nothing shows that the reads were cold", "Clear the clients' caches, or use --sb-direct."
    )
