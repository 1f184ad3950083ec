"""Which saved results a sizing may rest on, and what a reader must know about them."""

from collections.abc import Iterable, Sequence

from storebench.errors import InputError
from storebench.inputs.credentials import command_line
from storebench.reports.report import Report, Result
from storebench.reports.text import case_title
from storebench.results.records import CacheEvidence
from storebench.results.scoring.attempt import Attempt
from storebench.results.spec import BUILT_IN, NULL_STORAGE, Role, Spec
from storebench.rules.evidence import worst_cache
from storebench.sizing.answer import Caveat
from storebench.sizing.caveat_kinds import SERIOUS, CaveatKind
from storebench.sizing.question import Question
from storebench.units import plain
from storebench.workloads.draft import MAX_RANKS
from storebench.workloads.training.plan import FILES_KEY

_TUNING = (
    "_threads",
    "_streams",
    ".prefetch_size",
    ".transfer_size",
    ".request_bytes",
    ".queue_depth",
)
_NAMED_PLACES = 3
NO_COUNT = "not known, as the run was on too little data. The run below gives a count."


def usable(report: Report, question: Question, spec: Spec, ranks: int, *rates: str) -> list[Result]:
    """The workload's current results that measured one of those rates, oldest first."""
    own = [r for r in report.results if r.spec.definition[:2] == (BUILT_IN, spec.workload)]
    sound = [r for r in own if not (r.superseded or r.attempt.failures or r.attempt.fault)]
    rated = [r for r in sound if any(r.metrics.get(name) for name in rates)]
    if found := [r for r in rated if _is_at(r.spec, question)]:
        return found
    if rated:
        raise InputError(
            f"--system or --storage matches no result. There are results for {_places(rated)}."
        )
    others = ", ".join(sorted({result.spec.workload for result in report.results}))
    cause = f"it holds only {others}" if others else "it holds no results"
    if own:
        cause = "those that it holds failed, were superseded or measured no rate"
    raise InputError(
        f"--results has no {spec.workload} result to size from: {cause}. "
        f"Make one with: {command(question, spec, ranks)}"
    )


def caveats(result: Result, attempt: Attempt, spec: Spec, keys: Iterable[str]) -> list[Caveat]:
    """`attempt` is the part of the result that is used, and `keys` must be as in the spec."""
    ran = attempt.spec
    said: dict[CaveatKind, str] = {}
    if ran.storage == NULL_STORAGE:
        said["null-storage"] = "The run was on null://, which does no I/O. It measured no storage."
    if ran.scale < 1:
        said["trial"] = (
            f"The run was a TRIAL at {plain(ran.scale)} of full size. So little data fits in "
            "the storage's caches. Do not base a purchase on it."
        )
    elif ran.shared_client:
        said["trial"] = "The run was a TRIAL: other cases shared its client and its storage."
    elif ran.parameters.get(FILES_KEY, 0) < ran.parameters.get("sizing.files_by_memory", 0):
        said["small-dataset"] = "The run's dataset was too small to defeat the storage's caches."
    if attempt.windows("epoch") or attempt.windows("read"):
        said |= {} if ran.storage == NULL_STORAGE else _cache(worst_cache(attempt))
    if limited := next((window for window in attempt.windows() if window.client_limit), None):
        said["client-limited"] = (
            f"The client was the limit in a timed {limited.name} ({limited.client_limit}), "
            "so the storage may be faster."
        )
    if ran.model != spec.model:
        said["other-model"] = f"The run was of {ran.model}. Its rates may not carry over."
    elif changes := differences(ran, spec, keys):
        said["other-settings"] = f"The run had {'; '.join(changes)}. Its rates may not carry over."
    if result.verdict == "INVALID":
        said["invalid"] = f"The result is INVALID under the rules: {result.reason.rstrip('.')}."
    return [Caveat(kind, message) for kind, message in said.items()]


def differences(ran: Spec, spec: Spec, keys: Iterable[str]) -> list[str]:
    """How the run differs in those keys, and in any given with --param that shape the load."""
    typed = spec.overrides.keys() & spec.with_roles(Role.DATA, Role.SIZE, Role.LOAD)
    return [
        f"{key} {_shown(ran.parameters[key])}, not {_shown(spec.parameters[key])}"
        for key in dict.fromkeys([*keys, *sorted(typed)])
        if ran.parameters.get(key, spec.parameters[key]) != spec.parameters[key]
    ]


def trust(found: Iterable[Caveat]) -> tuple[bool, ...]:
    """A sort key that is greater for a result with milder warnings."""
    kinds = {caveat.kind for caveat in found}
    return tuple(kind not in kinds for kind in SERIOUS)


def other_places(results: Sequence[Result]) -> list[Caveat]:
    if len({(result.spec.system, result.spec.storage) for result in results}) == 1:
        return []
    message = (
        f"The results are of more than one storage: {_places(results)}. "
        "Only one was used. Choose with --system or --storage."
    )
    return [Caveat("several-storages", message)]


def provenance(result: Result, attempt: Attempt, among: int) -> str:
    lead = attempt.lead
    basis = f" Of {among:,} usable results, it is the fastest of those with the mildest warnings."
    return (
        f"{case_title(lead.spec, len(lead.hosts))}, at {_place(lead.spec)} "
        f"({lead.tool} run {lead.stamp}, {result.verdict}).{basis * (among > 1)}"
    )


def command(question: Question, spec: Spec, ranks: int, ran: Spec | None = None) -> str:
    """The run that measures what was asked, with the storage and the tuning of `ran`."""
    options = {
        "model": question.model,
        "accelerator": question.accelerator,
        "ranks": min(ranks, MAX_RANKS),
        "scale": 1,
        "storage": ran.storage if ran and ran.storage not in ("", NULL_STORAGE) else "WHERE",
    }
    words = [f"--sb-{name}={value}" for name, value in options.items() if value]
    words += ["--sb-direct"] if ran and ran.direct else []
    tuned = {k: v for k, v in (ran.overrides if ran else {}).items() if k.endswith(_TUNING)}
    words += [f"--sb-param={key}={value}" for key, value in (tuned | question.parameters).items()]
    return command_line(["pytest", "--pyargs", f"storebench.suites.{spec.workload}", *words])


def _cache(cache: CacheEvidence | None) -> dict[CaveatKind, str]:
    cache = cache or CacheEvidence(reason="the records hold no cache evidence")
    why = f" ({cache.reason})" if cache.reason else ""
    risk = "so the read rate may be that of the client's memory."
    if cache.state == "cached":
        return {"cached": f"The reads were CACHED{why}, {risk} Try --sb-direct."}
    if cache.state == "unknown":
        return {"unknown-cache": f"The reads are not known to be cold{why}, {risk}"}
    return {}


def _is_at(ran: Spec, question: Question) -> bool:
    return question.system in (None, ran.system) and (question.storage or "") in ran.storage


def _place(ran: Spec) -> str:
    return " of ".join(filter(None, (ran.storage or "an unnamed storage", ran.system)))


def _places(results: Sequence[Result]) -> str:
    places = list(dict.fromkeys(_place(result.spec) for result in reversed(results)))
    more = len(places) - _NAMED_PLACES
    return ", ".join(places[:_NAMED_PLACES]) + (f" and {more:,} more" if more > 0 else "")


def _shown(value: object) -> str:
    return plain(value, 12) if isinstance(value, float) else str(value)
