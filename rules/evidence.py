"""storebench's own checks on every workload: whether its figures can be believed."""

from collections.abc import Iterable

from storebench.results.client_limit import starvation
from storebench.results.machines import limits_text, sharing_text
from storebench.results.records import CacheEvidence
from storebench.results.run import (
    ANY_RANKS,
    RESHARDED,
    RESTORED_BYTES,
    SHARED_AXES,
    JobWindow,
    io_engines,
)
from storebench.results.scoring.attempt import Attempt
from storebench.results.scoring.measures import known
from storebench.results.spec import BUILT_IN, NULL_STORAGE, Spec
from storebench.results.spending import DATA, OTHER
from storebench.rules.mounts import mount_fsync, mount_rename
from storebench.rules.passed_over import passed_over
from storebench.rules.rule import Finding, failed, passed, rule, unchecked, warned
from storebench.units import count_of, format_seconds, format_size, plain

MORE_CORES = "The storage may be faster than this. Use more cores or hosts."
IDLE_CLIENT = "Run on an idle client with no CPU quota."
SHARED_MACHINE = (
    "One host's reads may come from the page cache that another filled, and a machine's memory "
    "counts once. Give each host a machine of its own."
)


@rule("run-completed")
def run_completed(attempt: Attempt) -> Finding:
    """Every phase that started ran to its end."""
    if attempt.failures:
        first = attempt.failures[0]
        return failed(
            f"the {first.name} phase failed: {first.error or 'no cause was recorded'}",
            "Remove the cause and run that phase again.",
        )
    names = dict.fromkeys(part.phase.name for part in attempt.parts)
    return passed(f"{', '.join(names)} finished") if names else unchecked("no phase is on record")


@rule("files-intact")
def files_intact(attempt: Attempt) -> Finding:
    """Every result file is present and readable, and has all its keys."""
    problems = [problem for run in attempt.runs for problem in run.problems]
    partial = [run for run in attempt.runs if run.omissions]
    if partial and not problems:
        first, others = partial[0], sum(len(run.omissions) for run in partial) - 1
        rest = f", with {count_of(others, 'other rank record')}" if others else ""
        return warned(
            f"{first.stamp}/{first.omissions[0]} is missing{rest}",
            "Figures by the slowest rank need every rank's record.",
        )
    if not problems:
        return passed(f"the records of {count_of(len(attempt.runs), 'run')} are whole")
    more = f"; and {len(problems) - 5} more" if len(problems) > 5 else ""
    return failed("; ".join(problems[:5]) + more, "Restore the files, or run again.")


@rule(
    "bytes-counted",
    reason="Where a library opens files by itself, the bytes come from the process's I/O "
    "counters. That draws a warning, because those also count other files and unsynced "
    "writes.",
)
def bytes_counted(attempt: Attempt) -> Finding | None:
    """storebench itself counted every byte that was moved."""
    if not (windows := [window for window in attempt.windows() if window.unmetered]):
        return None
    said: dict[str, dict[str, None]] = {}
    for window in windows:
        how = "counted from the process's I/O counters"
        how = "not measured" if window.counted_by == "not measured" else how
        remark = window.unmetered and window.unmetered.remark
        said.setdefault(how + (f" ({remark})" if remark else ""), {})[window.name] = None
    message = "; ".join(
        f"the bytes of {', '.join(names)} were {how}" for how, names in said.items()
    )
    if attempt.spec.direct:
        message += "; --sb-direct does not reach files that a library opens"
    is_counted = any(w.read_bytes is not None or w.written_bytes is not None for w in windows)
    sentences = (
        "Such counts include files outside the storage, and writes that were never synced."
        * is_counted,
        "For exact figures, give the library a file from storage.open or storage.create."
        * (attempt.spec.origin != BUILT_IN),
    )
    advice = " ".join(filter(None, sentences))
    is_known = all(window.counted_by == "process" for window in windows)
    return warned(message, advice) if is_known else unchecked(message, advice)


def _reads(attempt: Attempt) -> list[JobWindow]:
    return [w for w in attempt.windows() if w.read_bytes or w.cache]


@rule(
    "data-verified",
    reason="Checking less draws a warning, because damage to the rest would go unseen.",
)
def data_verified(attempt: Attempt) -> Finding | None:
    """Every byte that was read was compared with what was written."""
    reads = _reads(attempt)
    if not reads:
        return None
    origins = (part.phase.facts.get("origin") for part in attempt.parts)
    if any(origin not in (None, "storebench") for origin in origins):
        return warned(
            "the data could not be verified, because storebench did not make it",
            "Damage to its content would go unseen.",
        )
    verified, read = known(w.verified_bytes for w in reads), known(w.read_bytes for w in reads)
    if not verified or not read:
        return unchecked("the records do not say whether the data was checked")
    restored = round(sum(window.total(RESTORED_BYTES) for window in reads))
    due, verb = (restored, "restored") if restored else (sum(read), "read")
    if sum(verified) < due:
        return warned(
            f"{format_size(sum(verified))} of the {format_size(due)} {verb} was verified",
            "Damage to the rest would go unseen.",
        )
    if attempt.failures:
        return unchecked(f"only the {format_size(due)} {verb} before the failure is verified")
    return passed(f"all {format_size(due)} {verb} matched what was written")


def worst_cache(attempt: Attempt) -> CacheEvidence | None:
    """The least cold of the reads; None if nothing was read."""
    none_kept = CacheEvidence(reason="the records hold no cache evidence")
    order = ("cached", "unknown", "cold")
    evidence = (cache or none_kept for part in attempt.parts for cache in part.phase.caches)
    return min(evidence, key=lambda cache: order.index(cache.state), default=None)


@rule(
    "cache-state",
    reason="Cached reads draw a warning. Without proof either way, the rule is left unchecked.",
)
def cache_state(attempt: Attempt) -> Finding | None:
    """The reads were cold: they came from the storage, and not from the client's memory."""
    cache = worst_cache(attempt)
    if cache is None:
        return None
    message = f"{cache.state}: {cache.reason}" if cache.reason else cache.state
    if cache.state == "cached":
        return warned(message, "The read rate may be that of the client's memory.")
    return passed(message) if cache.state == "cold" else unchecked(f"the cache state is {message}")


def request_share(windows: Iterable[JobWindow]) -> float | None:
    """Of the slowest ranks' time, the part inside storage requests. None if not on record."""
    parts = [part for window in windows for part in window.spent_s.items()]
    whole_s = sum(time_s for _, time_s in parts)
    return sum(s for kind, s in parts if kind not in (DATA, OTHER)) / whole_s if whole_s else None


@rule(
    "client-cpu",
    reason="A warning says that the client was *starved* if the slowest rank waited for a core "
    "for 10% of its time, while other work took 40% of the cores, a hypervisor took 10%, "
    "or a CPU quota throttled it. This must hold for a third of the time spent on that "
    "kind of timed block.",
)
def client_cpu(attempt: Attempt) -> Finding | None:
    """The client's CPU did not limit the figures, and other work did not take it."""
    windows = attempt.windows()
    if not windows:
        return None
    if starved := starvation(w for part in attempt.counted for w in part.phase.windows):
        advice = f"These figures may not be the storage's. {IDLE_CLIENT}"
        return warned(f"the client was the limit: {starved}", advice)
    if limited := [window for window in windows if window.client_limit]:
        where = " and ".join(dict.fromkeys(window.name for window in limited))
        return warned(
            f"the client was the limit in {len(limited)} of {len(windows)} timed windows "
            f"({where}): {limited[0].client_limit}",
            "" if attempt.spec.storage == NULL_STORAGE else MORE_CORES,
        )
    if not known(window.cpu_s for window in windows):
        return unchecked("the records hold no CPU times")
    return passed("the client's CPU was not the limit")


@rule(
    "io-engine",
    reason="It does not prove that requests overlapped.",
)
def io_engine(attempt: Attempt) -> Finding | None:
    """The finding names the I/O engine that ran: io_uring, Linux AIO or threads."""
    engines = io_engines(attempt.windows())
    return passed(f"I/O engine: {' and '.join(engines)}") if engines else None


@rule(
    "host-limits",
    reason="Hosts that share a machine draw a warning, because they also share its page cache.",
)
def host_limits(attempt: Attempt) -> Finding | None:
    """The finding names any CPU or memory limit on the hosts."""
    limits, sharing = limits_text(attempt.lead.hosts), sharing_text(attempt.lead.hosts)
    if sharing:
        return warned("; ".join(filter(None, (sharing, limits))), SHARED_MACHINE)
    return passed(limits) if limits else None


@rule(
    "retries",
    reason="A retry draws a warning, because rates include the time that it lost.",
)
def retries(attempt: Attempt) -> Finding | None:
    """No request to an object store failed and had to be sent again."""
    count = sum(window.requests.get("retry", 0) for window in attempt.windows())
    if not count:
        return None
    losses = [window.latency["retry"] for window in attempt.windows() if "retry" in window.latency]
    longest_ms = max((loss.max_ms for loss in losses), default=0)
    cost = f", which lost up to {format_seconds(longest_ms / 1000)} each" if longest_ms else ""
    return warned(
        f"{count_of(count, 'request')} failed and had to be retried{cost}",
        "Rates include that time, and the latencies of single requests do not. "
        "Check the server for throttling and faults.",
    )


@rule("scored")
def scored(attempt: Attempt) -> Finding | None:
    """The workload's code worked out the result's metrics without an error."""
    return failed(attempt.fault, "Correct it, and run again.") if attempt.fault else None


@rule(
    "same-job",
    reason="A difference draws a warning, because the figures then describe different jobs.",
)
def same_job(attempt: Attempt) -> Finding | None:
    """All phases of the result ran with the same number of ranks, scale and I/O mode."""
    said, is_trial, lead = [], False, _job(attempt.spec)
    for part in attempt.parts:
        own = _job(part.run.spec)
        if RESHARDED in part.phase.facts or ANY_RANKS in part.phase.facts:
            own = (lead[0], *own[1:])
        is_shared = SHARED_AXES in part.phase.facts and attempt.spec.sweep
        if own != lead and part.run.path not in attempt.run_roles and not is_shared:
            other = ", ".join(this for this, that in zip(own, lead, strict=True) if this != that)
            said.append(f"the {part.phase.name} phase ran with {other}")
            is_trial |= part.run.spec.is_trial
    if not said:
        return None
    advice = "Run every phase with the same options."
    return warned("; ".join(dict.fromkeys(said)), advice, "TRIAL" if is_trial else "CLOSED")


def _job(spec: Spec) -> tuple[str, ...]:
    mode = "direct" if spec.direct else "buffered"
    client = "a shared client" if spec.shared_client else "the client to itself"
    return count_of(spec.ranks, "rank"), f"scale {plain(spec.scale)}", f"{mode} I/O", client


@rule(
    "shared-client",
    reason="Cases that run side by side under `-n` compete for it, so they are only trials.",
)
def shared_client(attempt: Attempt) -> Finding | None:
    """The run had the client to itself."""
    if not any(run.spec.shared_client for run in attempt.runs):
        return None
    return warned("other cases shared the client and the storage", "Run without -n.", "TRIAL")


RULES = (
    run_completed,
    files_intact,
    bytes_counted,
    data_verified,
    cache_state,
    client_cpu,
    io_engine,
    host_limits,
    mount_fsync,
    mount_rename,
    retries,
    passed_over,
    scored,
    same_job,
    shared_client,
)
