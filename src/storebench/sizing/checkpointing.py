"""What a job's checkpoints cost it, and the write rate that a wanted goodput needs."""

from msgspec.structs import replace

from storebench.errors import InputError
from storebench.results.spec import Spec
from storebench.sizing import goodput as model
from storebench.sizing.answer import Answer, Demand, Failures, Lines
from storebench.sizing.capacity import capacity_of
from storebench.sizing.goodput import HOURS_PER_MONTH, ClusterJob
from storebench.sizing.question import Question
from storebench.sizing.wording import amount, duration, percent, rate, several
from storebench.units import GIB, format_size
from storebench.workloads.checkpointing.layout import checkpoint_bytes
from storebench.workloads.checkpointing.settings import CheckpointSettings

USUAL_RESTART_S = 600.0
USUAL_GOODPUT = 0.9


def job_ranks(spec: Spec) -> int:
    return spec.settings(CheckpointSettings).job_ranks


def whole_bytes(spec: Spec) -> int:
    """More accelerators share out the same state, so the model's own job stands for any count."""
    return checkpoint_bytes(replace(spec, ranks=job_ranks(spec)))


def job_of(question: Question, count: int, read_s: float | None) -> ClusterJob:
    usual_restart_s = USUAL_RESTART_S + (read_s or 0)
    return ClusterJob(
        mtbf_s=question.mtbf_s or 3600 * model.USUAL_FAILURE_HOURS / count,
        restart_s=usual_restart_s if question.restart_s is None else question.restart_s,
        fixed_interval_s=question.interval_s,
    )


def size_checkpoints(
    question: Question, spec: Spec, write_s: float | None = None, read_s: float | None = None
) -> Answer:
    """The two times are those of a whole checkpoint on a storage that was measured."""
    count, size_bytes = question.accelerators or job_ranks(spec), whole_bytes(spec)
    job = job_of(question, count, read_s)
    failures, lines = _failures(question, job, count, read_s)
    wanted, about_wanted = _wanted(question, job, size_bytes)
    capacity_gib, capacity, about_capacity = capacity_of(
        question, question.dataset_bytes, "given", size_bytes
    )
    lines = {"Write rate": about_wanted, "Capacity": about_capacity} | lines
    if count < job_ranks(spec):
        lines["Job"] = (
            f"The model is laid out for {job_ranks(spec):,} accelerators. "
            f"The whole checkpoint is counted for your {count:,}."
        )
    answer = Answer(
        workload=spec.workload,
        model=spec.model,
        accelerator=spec.accelerator if question.accelerator else None,
        accelerators=count,
        capacity_gib=capacity_gib,
        write_gib_per_s=size_bytes / GIB / wanted.save_time_s if wanted else None,
        capacity=capacity,
        failures=failures,
        wanted=wanted,
        arithmetic={"Goodput": "not known without --save-time or --results"} | lines,
    )
    if (save_s := write_s if question.save_s is None else question.save_s) is None:
        return answer
    return replace(
        answer,
        save_time_s=save_s,
        checkpoint_interval_s=job.interval_s(save_s),
        goodput=job.goodput(save_s),
        lost_accelerator_hours_per_month=count * HOURS_PER_MONTH * (1 - job.goodput(save_s)),
        arithmetic=_costs(job, save_s, count, failures) | lines,
    )


def _failures(
    question: Question, job: ClusterJob, count: int, read_s: float | None
) -> tuple[Failures, Lines]:
    low_s, high_s = (3600 * hours / count for hours in model.FAILURE_HOURS_RANGE)
    mtbf, restart = duration(job.mtbf_s), duration(job.restart_s)
    if not question.mtbf_s:
        mtbf += (
            f" = {amount(model.USUAL_FAILURE_HOURS)} accelerator-hours a failure "
            f"({model.USUAL_SOURCE}) / {count:,}. Other clusters give {duration(low_s)} to "
            f"{duration(high_s)} ({model.RANGE_SOURCE}). Give your own with --mtbf."
        )
    if question.restart_s is None:
        parts = f" = an assumed {duration(USUAL_RESTART_S)} + {duration(read_s or 0)} to read"
        restart += f"{parts if read_s else ', assumed'}. Give your own with --restart."
    failures = Failures(
        mtbf_s=job.mtbf_s,
        mtbf_source="given" if question.mtbf_s else model.USUAL_SOURCE,
        mtbf_range_s=None if question.mtbf_s else (low_s, high_s),
        restart_s=job.restart_s,
        goodput_ceiling=job.goodput(0),
    )
    return failures, {"MTBF": mtbf, "Restart": restart}


def _wanted(question: Question, job: ClusterJob, size_bytes: int) -> tuple[Demand | None, str]:
    goodput = question.goodput or USUAL_GOODPUT
    if save_s := job.longest_save_s(goodput):
        interval_s = job.interval_s(save_s)
        return Demand(goodput=goodput, save_time_s=save_s, checkpoint_interval_s=interval_s), (
            f"{rate(size_bytes / GIB / save_s)} for a goodput of {percent(goodput)} = "
            f"{format_size(size_bytes)} in {duration(save_s)}, every {duration(interval_s)}"
        )
    fixed = f", an interval of {duration(job.fixed_interval_s)}" if job.fixed_interval_s else ""
    why = (
        f"No storage gives a goodput of {percent(goodput)}. With an MTBF of {duration(job.mtbf_s)}"
        f"{fixed} and a restart of {duration(job.restart_s)}, the ceiling is "
        f"{job.goodput(0):.6f} ({percent(job.goodput(0))}), even if saves take no time. "
        f"Ask for a lower --goodput, or shorten --restart{' or --interval' if fixed else ''}."
    )
    if question.goodput:
        raise InputError(why)
    return None, why


def _costs(job: ClusterJob, save_s: float, count: int, failures: Failures) -> Lines:
    goodput, hours = job.goodput(save_s), count * HOURS_PER_MONTH
    about = f"{percent(goodput)} with saves of {duration(save_s)}"
    if failures.mtbf_range_s:
        low, high = (replace(job, mtbf_s=each).goodput(save_s) for each in failures.mtbf_range_s)
        about += f" ({percent(low)} to {percent(high)} over the MTBF's range)"
    why = "the best by Daly's formula"
    if job.fixed_interval_s:
        best = replace(job, fixed_interval_s=None)
        why = f"as given; the best, {duration(best.interval_s(save_s))}, gives "
        why += percent(best.goodput(save_s))
    elif save_s >= 2 * job.mtbf_s:
        why = "the MTBF, as a save takes at least twice that and seldom finishes"
    losses = job.losses(save_s).items()
    return {
        "Goodput": f"{about}; instant saves would give {percent(job.goodput(0))}",
        "Interval": f"{duration(job.interval_s(save_s))} of compute between saves, {why}",
        "Lost a month": f"{amount(hours * (1 - goodput))} accelerator-hours = "
        f"{several(count, 'accelerator')} x {HOURS_PER_MONTH} h x {percent(1 - goodput)}: "
        + ", ".join(f"{amount(round(hours * share, 2))} {cause}" for cause, share in losses),
    }
