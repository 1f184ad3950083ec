"""Cold start: how soon the replicas were ready, and how much of that the storage delivered.

Ranks on one host share its page cache, so a rank's own evidence calls a load cached when a
neighbour fetched the page first. Loads are therefore judged host by host.
"""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from storebench.results.run import JobWindow, PhaseRecord, Run
from storebench.results.scoring import measures
from storebench.results.scoring.amplification import read_amplification
from storebench.results.scoring.attempt import Attempt, Measurement
from storebench.results.shared_pages import COLD_SHARE
from storebench.units import GIB


def measure(passed: Sequence[PhaseRecord]) -> dict[str, Measurement]:
    loads = measures.windows_of(passed, "load")
    times_s = [window.duration_s for window in loads]
    sizes = [window.values["model_bytes"][0] for window in loads]
    read = [window.read_bytes or 0 for window in loads]
    fetched = [_storage_bytes(window) for window in loads]
    return {
        "publish_gib_per_s": measures.gib_per_s(measures.windows_of(passed, "publish"), "write"),
        "load_ready_s": measures.mean(times_s),
        "load_storage_gib_per_s": measures.rate((size / GIB for size in fetched), times_s),
        "load_gib_per_s": measures.rate((size / GIB for size in read), times_s),
        "load_read_ratio": measures.rate(read, sizes),
        "load_storage_ratio": measures.rate(fetched, sizes),
        "load_read_p99_ms": measures.p99_ms(passed, "load", "read"),
        "load_replicas": Measurement(loads[0].values["part"].count(0) if loads else None),
        "loads": Measurement(len(loads) or None),
        "model_gib": Measurement(sizes[0] / GIB if sizes else None),
    }


def amplification(attempt: Attempt) -> Measurement:
    """Bytes fetched over bytes kept. If unknown, only a mapped load gets a remark on why."""
    loads = measures.windows_of(attempt.passed, "load")
    found = read_amplification(attempt, loads, map(_kept_bytes, loads))
    is_mapped = any("map" in window.requests for window in loads)
    return found if is_mapped or found.value is not None else Measurement()


def judged_by_host(run: Run) -> Run:
    """The run, with the cache evidence of each load worked out for hosts instead of ranks."""
    return run.with_windows(_judged)


def _judged(window: JobWindow) -> JobWindow:
    cache, hosts = window.cache, _hosts(window)
    if cache is None or all(len(ranks) == 1 for ranks in hosts):
        return window
    share = min(_disk_bytes(window, ranks) / _needed_bytes(window, ranks) for ranks in hosts)
    evicted = (cache.resident_bytes or 0) <= (1 - COLD_SHARE) * cache.evicted_bytes
    if "map" in window.requests:  # Its read-ahead could make up for pages that were cached.
        evicted &= cache.resident_bytes is not None
    shared = "ranks on one host shared those reads through its page cache"
    if evicted and share >= COLD_SHARE:
        reason = f"the disk served each host all that it needed of the model, and {shared}"
        cache = replace(cache, state="cold", reason=reason)
    elif cache.state == "cold":
        cache = replace(cache, reason=f"{cache.reason}; {shared}")
    elif evicted and share:
        cache = replace(cache, reason=f"the disk served a host {share:.0%} of what it needed")
    return replace(window, cache=replace(cache, needed_bytes=round(_storage_bytes(window))))


def _hosts(window: JobWindow) -> list[list[int]]:
    """The ranks that share each page cache; none where reads bypass it."""
    hosts: defaultdict[float, list[int]] = defaultdict(list)
    if any(window.values.get("shares_cache", ())):
        for rank, host in enumerate(window.values["host"]):
            hosts[host].append(rank)
    return list(hosts.values())


def _needed_bytes(window: JobWindow, ranks: Sequence[int]) -> float:
    """The distinct bytes that these ranks read: what all ranks read, and each part once."""
    parts, own = window.values["part"], window.values["part_bytes"]
    common = ((window.read_bytes or 0) - sum(own)) / len(own)
    distinct = common + sum({parts[rank]: own[rank] for rank in ranks}.values())
    return min(distinct, window.values["model_bytes"][0])


def _disk_bytes(window: JobWindow, ranks: Sequence[int]) -> float:
    return sum(window.values["disk_bytes"][rank] for rank in ranks)


def _storage_bytes(window: JobWindow) -> float:
    hosts = _hosts(window)
    return sum(_needed_bytes(window, ranks) for ranks in hosts) or window.read_bytes or 0


def _kept_bytes(window: JobWindow) -> float | None:
    """Bytes that several ranks take from one page cache count once."""
    values = window.values
    if "kv_part" not in values:
        return None  # An earlier release did not record them.
    total_bytes = 0.0
    for ranks in _hosts(window) or [[rank] for rank in range(len(values["part"]))]:
        total_bytes += values["kept_common_bytes"][ranks[0]]
        for part, kept in (("part", "kept_part_bytes"), ("kv_part", "kept_kv_bytes")):
            total_bytes += sum({values[part][r]: values[kept][r] for r in ranks}.values())
    return total_bytes
