"""What a training run's epochs fetched from the storage, beside what their samples needed."""

from collections.abc import Sequence
from statistics import fmean

from msgspec.structs import replace

from storebench.results.machines import by_machine, usable_memory
from storebench.results.records import Host
from storebench.results.run import JobWindow, Run
from storebench.results.scoring import measures
from storebench.results.scoring.amplification import read_amplification
from storebench.results.scoring.attempt import Attempt, Measurement
from storebench.units import GIB
from storebench.workloads.training.epochs import total

NOTABLE_RATIO = 1.1
"""A streaming run's amplification gets a remark only if it is at least this."""
SATURATED_SHARE = 0.25
"""Once a host has fetched this much of a dataset, its cache has hidden an eighth of the waste."""
PAGE_EDGES_MATTER_BYTES = 64 << 10
"""Without read-ahead, a larger sample wastes too little for a cache to hide."""


def reads_by_sample(run: Run) -> bool:
    return bool(run.spec.parameters.get("reader.access", "stream") != "stream")


def measure_fetching(attempt: Attempt, runs: Sequence[Run]) -> dict[str, Measurement]:
    epochs = [epoch for run in runs for epoch in run.windows("epoch")]
    used = [_used_bytes(epoch) for epoch in epochs]
    ratio = read_amplification(attempt, epochs, used)
    used_gib = measures.mean(
        None if size_bytes is None else size_bytes / GIB for size_bytes in used
    )
    is_told = reads_by_sample(attempt.lead) or (ratio.value or 0) >= NOTABLE_RATIO
    return {
        "read_amplification": replace(
            ratio,
            remark=ratio.remark if is_told else "",
            headline=reads_by_sample(attempt.lead) and ratio.value is not None,
        ),
        "used_gib": used_gib,
    }


def saturation(run: Run, hosts: Sequence[Host], epochs: Sequence[JobWindow]) -> str | None:
    """Why bytes that were fetched for one sample went on to serve many others, if they did."""
    spec, present = run.spec, run.fact("dataset_files")
    # The hosts of one machine have one page cache.
    memory = measures.known(sum(filter(None, usable_memory(m))) or None for m in by_machine(hosts))
    fetched = measures.known(e.cache.device_read_bytes if e.cache else None for e in epochs)
    if not (memory and fetched and present and run.fact("dataset_bytes") and _may_waste(run)):
        return None
    size_bytes = run.fact("dataset_bytes") * run.fact("files") / present
    share = fmean(fetched) / len(memory) / size_bytes
    if spec.direct or share < SATURATED_SHARE or size_bytes > max(memory):
        return None
    return (
        f"the cache may hide read amplification: an epoch fetched {min(share, 1):.0%} of a "
        f"dataset that fits in memory"
    )


def _may_waste(run: Run) -> bool:
    given = run.spec.parameters
    if not reads_by_sample(run) or run.fact("samples_per_file") == 1:
        return False
    reads_around = given["reader.access"] == "mmap" and given["reader.madvise"] != "random"
    is_small = given["dataset.record_length_bytes"] < PAGE_EDGES_MATTER_BYTES
    return bool(given["reader.sample_shuffle"] != "off" and (reads_around or is_small))


def _used_bytes(epoch: JobWindow) -> float | None:
    read_bytes = epoch.read_bytes
    return None if read_bytes is None else read_bytes - (total(epoch, "spare_bytes") or 0)
