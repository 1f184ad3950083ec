"""What a job's checkpoints cost on a measured storage."""

import math
from bisect import bisect_left

from msgspec import Struct
from msgspec.structs import replace

from storebench.reports.report import Report, Result
from storebench.results.case import case_key
from storebench.results.spec import NULL_STORAGE, Spec
from storebench.rules.evidence import request_share
from storebench.rules.mounts import unsynced
from storebench.sizing import evidence
from storebench.sizing.answer import Answer, Caveat, Limit, Lines, Measured
from storebench.sizing.checkpointing import (
    USUAL_GOODPUT,
    job_of,
    job_ranks,
    size_checkpoints,
    whole_bytes,
)
from storebench.sizing.goodput import ClusterJob
from storebench.sizing.question import MAX_ACCELERATORS, Question
from storebench.sizing.wording import duration, percent, rate, several
from storebench.units import GIB, format_size
from storebench.workloads.checkpointing.models import DATA_KEY

_RATES = ("write_gib_per_s", "write_gib_per_s_rank0")


class _Save(Struct, frozen=True):
    result: Result
    write_gib_per_s: float
    read_gib_per_s: float | None
    caveats: list[Caveat]


def size_from_writes(question: Question, spec: Spec, report: Report) -> Answer:
    ranks, size_gib = job_ranks(spec), whole_bytes(spec) / GIB
    results = evidence.usable(report, question, spec, ranks, *_RATES)
    # A later run replaces an earlier one, so that the luckiest repeat is not chosen.
    newest = {(case_key(result.spec), result.hosts): result for result in results}
    best = max((_save(result, spec) for result in newest.values()), key=_merit)
    result, ran, gib_per_s = best.result, best.result.spec, best.write_gib_per_s
    write_s = size_gib / gib_per_s
    read_s = size_gib / best.read_gib_per_s if best.read_gib_per_s else None
    answer = size_checkpoints(question, spec, write_s, read_s)
    count, needed = answer.accelerators, answer.write_gib_per_s
    job = job_of(question, count, read_s)
    limit, why = _limit(result)
    is_part = (result.metrics.get("checkpoint_gib") or 0) < 0.99 * size_gib
    is_beyond = is_part or count > ran.ranks
    # The suite takes whole replicas only, and the model's own job is a number of them.
    to_run = ranks if DATA_KEY in spec.overrides else ranks * math.ceil(count / ranks)
    is_settled = all(evidence.trust(best.caveats)) and not is_part and to_run <= ran.ranks
    hosts = result.hosts
    measured = Measured(
        system=ran.system,
        storage=ran.storage,
        paths=[run.path for run in result.runs],
        ranks=ran.ranks,
        hosts=hosts,
        gib_per_s=gib_per_s,
        accelerators_fed=_most_accelerators(job, count, write_s, question.goodput or USUAL_GOODPUT),
        at_least=limit == "client",
        headroom_percent=100 * (gib_per_s / needed - 1) if needed else None,
        limit=limit,
        client_hosts=math.ceil(needed * hosts / gib_per_s) if needed and hosts else None,
        beyond_measured_range=is_beyond,
        next_run=None if is_settled else evidence.command(question, spec, to_run, ran),
    )
    supply = _supply(measured, question, needed)
    if ran.scale < 1:
        measured, supply = measured.without_counts(), {"Feeds": evidence.NO_COUNT}
    size = format_size(size_gib * GIB)
    lines = {
        "Result": evidence.provenance(result, result.attempt, len(results)),
        "Save time": f"{duration(write_s)} = {size} / the measured {rate(gib_per_s)}"
        + ("" if question.save_s is None else ". The goodput is for --save-time instead."),
    }
    if read_s:
        lines["Read time"] = f"{duration(read_s)} = {size} / the measured {rate(size_gib / read_s)}"
    return replace(
        answer,
        measured=measured,
        warnings=[
            *best.caveats,
            *_contradictions(answer, job, write_s, read_s),
            *evidence.other_places(results),
        ],
        arithmetic=answer.arithmetic | lines | supply | {"Limit": why},
    )


def _save(result: Result, spec: Spec) -> _Save:
    ran, metrics = result.spec, result.attempt.metrics
    shape = [key for key in spec.parameters if key.startswith("model.") and "parallel" not in key]
    caveats = evidence.caveats(result, result.attempt, spec, shape)
    if ran.parameters.get("checkpoint.fsync") is False or unsynced(result.attempt):
        message = "The writes were not synced, so their rate may be that of a cache."
        caveats.append(Caveat("unsynced", message))
    if ran.parameters.get("checkpoint.mode") == "subset":
        message = (
            f"The run was a subset: {several(ran.ranks, 'rank')} wrote their part of the "
            "checkpoint. The whole is timed at that rate, as on one shared storage. "
            "A storage on each host would be faster."
        )
        caveats.append(Caveat("subset", message))
    if _RATES[0] not in metrics:
        message = "The records time only rank 0. A save waits for the slowest, so it takes longer."
        caveats.append(Caveat("rank-0", message))
    read_gib_per_s = metrics.get("read_gib_per_s") or metrics.get("read_gib_per_s_rank0")
    return _Save(result, metrics.get(_RATES[0]) or metrics[_RATES[1]], read_gib_per_s, caveats)


def _merit(save: _Save) -> tuple[tuple[bool, ...], float, float]:
    """A sort key: milder warnings, then scale, then rate. A cached read does not taint a write."""
    doubts = (caveat for caveat in save.caveats if caveat.kind != "cached")
    return evidence.trust(doubts), save.result.spec.scale, save.write_gib_per_s


def _limit(result: Result) -> tuple[Limit, str]:
    writes = result.attempt.windows("write")
    if result.spec.storage == NULL_STORAGE:
        return "client", "the client, as null:// does no I/O"
    if limit := next((window.client_limit for window in writes if window.client_limit), None):
        return "client", f"the client: {limit}"
    if (share := request_share(writes)) is None:
        return "unknown", "the storage or the client: the records do not say where the time went"
    took = f"requests took {share:.0%} of the time"
    if share <= 0.5:
        return "unknown", f"the storage or the client: {took}"
    return "storage", (
        f"the storage, or the path to it: {took}, and the client had CPU time to spare. "
        "More streams or hosts may draw more."
    )


def _most_accelerators(job: ClusterJob, count: int, save_s: float, goodput: float) -> int:
    """The largest job that keeps the goodput, if failures grow in proportion to its size."""

    def misses(other: int) -> bool:
        return replace(job, mtbf_s=job.mtbf_s * count / other).goodput(save_s) < goodput

    return bisect_left(range(1, MAX_ACCELERATORS + 1), True, key=misses)


def _contradictions(
    answer: Answer, job: ClusterJob, write_s: float, read_s: float | None
) -> list[Caveat]:
    found = []
    if read_s and read_s > job.restart_s:
        message = "--restart must include the read, which alone takes longer. The goodput is less."
        found.append(Caveat("slow-read", message))
    if write_s > (answer.checkpoint_interval_s or 0) + (answer.save_time_s or 0):
        message = "The storage cannot finish one save before the next begins. The goodput is less."
        found.append(Caveat("slow-write", message))
    return found


def _supply(measured: Measured, question: Question, needed: float | None) -> Lines:
    bound, has = "at least " * measured.at_least, measured.gib_per_s
    lines = {
        "Feeds": f"{bound}{several(measured.accelerators_fed or 0, 'accelerator')} at a goodput of "
        f"{percent(question.goodput or USUAL_GOODPUT)}, if the rate holds and failures grow with "
        "their number"
    }
    if needed:
        lines["Headroom"] = f"{bound}{percent(has / needed - 1)} = {rate(has)} / {rate(needed)} - 1"
    if needed and measured.client_hosts and measured.hosts:
        lines["Client hosts"] = (
            f"{measured.client_hosts:,} = {rate(needed)} / the {rate(has / measured.hosts)} that "
            "a host wrote, if the storage keeps up"
        )
    return lines
