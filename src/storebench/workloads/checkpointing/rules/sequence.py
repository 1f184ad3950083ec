"""Rules on how the write and the read follow each other."""

from datetime import datetime
from itertools import pairwise

from msgspec.structs import replace

from storebench.results.official.records import TIMED_BY
from storebench.results.run import Run
from storebench.results.scoring.attempt import Attempt
from storebench.results.scoring.measures import known
from storebench.rules.rule import (
    Finding,
    failed,
    mendable,
    passed,
    rule,
    tolerated,
    unchecked,
    warned,
)
from storebench.rules.submission.schema import CAPABILITY_KEYS, REMAP_KEY
from storebench.units import count_of, decimals, format_rate, plain
from storebench.workloads.checkpointing.layout import SAVE_RANKS_KEY, saving_ranks
from storebench.workloads.checkpointing.rules.limits import limits_of
from storebench.workloads.checkpointing.scoring import size_bytes

_NO_TIMES = "the records do not say when the invocations began and ended"
_ONE_COMMAND = "Run both phases in one command, or the read at once after the write."


def _seconds(start: datetime | None, end: datetime | None) -> float | None:
    return (end - start).total_seconds() if start and end else None


def _began(run: Run) -> datetime | None:
    return run.invoked_at or run.started_at


def _ended(run: Run) -> datetime | None:
    return run.exited_at or run.ended_at


def _commands(attempt: Attempt) -> list[Run]:
    """A read on another number of ranks is a run of its own, even in the write's command."""
    first, *later = attempt.runs
    apart = (
        r for r in later if SAVE_RANKS_KEY not in r.spec.parameters or _began(r) != _began(first)
    )
    return [first, *apart]


def _declared(attempt: Attempt, key: str) -> float | None:
    values = (run.spec.parameters.get(key) for run in reversed(attempt.runs))
    return next((value for value in values if value is not None), None)


@rule("invocations", {"2.0": "2.2.5", "3.0": "4.7.1"}, essential=True)
def invocations(attempt: Attempt) -> Finding:
    """The commands that make up a result have the same settings, and do not overlap in time.

    CLOSED in edition 3.0 takes either one command, or one that writes and one that reads.
    """
    runs = _commands(attempt)
    if len(runs) == 1:
        return passed("one invocation")
    specs = [replace(run.spec, ranks=saving_ranks(run.spec)) for run in runs]
    for field in ("model", "accelerator", "ranks", "scale", "edition", "direct"):
        if len(values := dict.fromkeys(str(getattr(spec, field)) for spec in specs)) > 1:
            return failed(
                f"the invocations differ in {field}: {' and '.join(values)}",
                f"Give each the same --sb-{field}.",
            )
    gaps_s = known(_seconds(a.ended_at, b.started_at) for a, b in pairwise(runs))
    if gaps_s and min(gaps_s) < 0:
        return failed("the invocations overlap, or their clocks differ", _ONE_COMMAND)
    shape = [[phase.name for phase in run.phases] for run in runs]
    if not limits_of(attempt.spec.edition).any_split and shape != [["write"], ["read"]]:
        story = ", then ".join(" and ".join(names) for names in shape)
        return failed(
            f"{count_of(len(runs), 'invocation')}: {story}",
            "CLOSED takes one command for both phases, or one for each.",
            "OPEN",
        )
    return passed(f"{len(runs)} invocations, in turn") if gaps_s else unchecked(_NO_TIMES)


@rule(
    "read-gap",
    {"3.0": "4.7.1"},
    essential=True,
    reason="A negative gap, which suggests clock skew, only warns.",
)
def read_gap(attempt: Attempt) -> Finding | None:
    """A separate read command starts at most 30 s after the write command ends."""
    limit_s = limits_of(attempt.spec.edition).read_gap_s
    if len(_commands(attempt)) == 1 or limit_s is None:
        return None
    write, read = attempt.runs[:2]
    gap_s = _seconds(_ended(write), _began(read))
    if gap_s is None:
        return unchecked(_NO_TIMES)
    if gap_s < 0:
        return tolerated(
            f"the read began {decimals(-gap_s, 1)} s before the write ended, "
            "which suggests clock skew",
            "Start both commands on one host, or synchronize the clocks.",
        )
    message = f"the read began {decimals(gap_s, 1)} s after the write"
    if gap_s > limit_s:
        return failed(f"{message}; the limit is {plain(limit_s)} s", _ONE_COMMAND)
    if uneven := set(write.fact(TIMED_BY) or ()) ^ set(read.fact(TIMED_BY) or ()):
        return warned(f"{message} at most: only one half is timed by {min(uneven, key=len)}")
    return passed(message)


@rule("invocation-gap", {"2.0": "6.8", "3.0": "2.1.24"})
def invocation_gap(attempt: Attempt) -> Finding | None:
    """The gap between two commands is shorter than the longer of the two.

    A longer gap draws only a warning.
    """
    pairs = list(pairwise(_commands(attempt)))
    if not pairs:
        return None
    gaps_s = known(_seconds(_ended(a), _began(b)) for a, b in pairs)
    lengths_s = known(_seconds(_began(run), _ended(run)) for run in _commands(attempt))
    if not gaps_s or not lengths_s:
        return unchecked(_NO_TIMES)
    beside = zip(gaps_s, map(max, pairwise(lengths_s)), strict=True)
    gap_s, length_s = max(beside, key=lambda pair: pair[0] - pair[1])
    message = f"a gap of {decimals(gap_s, 1)} s beside an invocation of {decimals(length_s, 1)} s"
    if gap_s < length_s:
        return passed(message)
    return tolerated(f"{message}; the rules ask for a shorter gap", _ONE_COMMAND)


@rule(
    "remap-time",
    {"2.0": "2.2.4", "3.0": "4.7.3"},
    before_io=True,
    reason="Within one command, a shorter wait only warns, because the official validator does "
    "not look there. The wait is never added to a score.",
)
def remap_time(attempt: Attempt) -> Finding:
    """The wait until another host can read a checkpoint is declared.

    At least half of that time must pass between the write and the read.
    """
    declared_s = _declared(attempt, REMAP_KEY)
    if declared_s is None:
        return unchecked("not declared", f"Set {REMAP_KEY} with --sb-param; 0 means no wait.")
    message = f"{plain(declared_s)} s declared"
    if not declared_s or attempt.planned:
        return passed(message)
    writes, reads = attempt.phases("write"), attempt.phases("read")
    observed_s = _seconds(writes[-1].ended_at, reads[0].started_at) if writes and reads else None
    if observed_s is None:
        return unchecked(f"{message}, but no gap between write and read is on record")
    message += f", {decimals(observed_s, 1)} s observed"
    if observed_s < declared_s / 2:
        advice = "Remap between a -k write and a -k read, or declare the true time."
        # The official validator looks for the wait only between two invocations.
        return failed(message, advice) if _commands(attempt)[1:] else warned(message, advice)
    return passed(message + _rate_with_remap(attempt, declared_s))


def _rate_with_remap(attempt: Attempt, remap_s: float) -> str:
    reads = attempt.windows("read")
    sizes, times_s = known(map(size_bytes, reads)), known(w.duration_s for w in reads)
    if not (limits_of(attempt.spec.edition).remap_adds_to_read_time and sizes and times_s):
        return ""
    bytes_per_s = sum(sizes) / (sum(times_s) + remap_s * len(reads))
    return f"; with it added to each read, the rate is {format_rate(bytes_per_s)}"


@rule("total-duration", {"3.0": "4.7.2"})
def total_duration(attempt: Attempt) -> Finding:
    """The time from the first write to the last read is recorded. It is not scored."""
    writes, reads = attempt.phases("write"), attempt.phases("read")
    if not (writes and reads):
        return unchecked("needs both phases")
    total_s = _seconds(writes[0].started_at, reads[-1].ended_at)
    if total_s is None:
        return unchecked(_NO_TIMES)
    if total_s < 0:
        return warned("the last read ended before the first write", "Synchronize the clocks.")
    return passed(f"{decimals(total_s, 1)} s from first write to last read")


@rule("capabilities", {"2.0": "2.2.4", "3.0": "4.7.4"}, before_io=True)
def capabilities(attempt: Attempt) -> Finding:
    """It is declared whether several hosts can use the storage, and write and read at once.

    In edition 3.0, these declarations must agree with the declared remap time.
    """
    declared = {key: _declared(attempt, key) for key in CAPABILITY_KEYS}
    if missing := [key for key, value in declared.items() if value is None]:
        return unchecked("not declared", f"Set true or false in --sb-param: {', '.join(missing)}.")
    simultaneous = all(declared[key] for key in CAPABILITY_KEYS[1:])
    remap_s = _declared(attempt, REMAP_KEY)
    must_agree = limits_of(attempt.spec.edition).remap_follows_capabilities
    if must_agree and remap_s is not None and simultaneous != (remap_s == 0):
        contradiction = failed(
            f"a remap time of {plain(remap_s)} s contradicts the declared simultaneous access",
            f"{REMAP_KEY} is 0 exactly when hosts can both write and read simultaneously.",
        )
        return mendable(contradiction, attempt)  # The latest declaration counts.
    names = (key.removeprefix("system.") for key in declared)
    answers = ("yes" if value else "no" for value in declared.values())
    return passed(", ".join(map(" ".join, zip(names, answers, strict=True))))
