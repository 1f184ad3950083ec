"""How many accelerators a measured storage feeds. No figure goes beyond a rate that was seen."""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from storebench.errors import InputError
from storebench.reports.report import Report, Result
from storebench.results.run import Run
from storebench.results.scoring.attempt import MEASURED, Attempt
from storebench.results.spec import Role, Spec
from storebench.sizing import evidence
from storebench.sizing.answer import Answer, Caveat, Limit, Measured
from storebench.sizing.question import Question
from storebench.sizing.training import Need, need_of_one, size_training
from storebench.sizing.training_saves import saves_between_steps
from storebench.sizing.wording import amount, percent, rate, several
from storebench.workloads.training.definition import WORKLOAD as TRAINING
from storebench.workloads.training.epochs import floor_percent
from storebench.workloads.training.plan import FILES_KEY
from storebench.workloads.training.rules.stalls import stall_cause
from storebench.workloads.training.scoring import doubt_of
from storebench.workloads.training.series import probes, runs_in
from storebench.workloads.training.settings import TrainingSettings

_LOAD_KEYS = (
    *("dataset.format", "dataset.record_length_bytes", "dataset.num_samples_per_file"),
    *("reader.batch_size", "train.computation_time", "reader.access"),
)
_SAVE_KEYS = (
    *("workflow.checkpoint", "model.model_size_bytes", "checkpoint.steps_between_checkpoints"),
    *("checkpoint.async", "checkpoint.sharded"),
)
_SAVES_UNSEEN = Caveat(
    "other-saves",
    "The run did not save this job's checkpoints, so the figures are about its reads alone.",
)


class _Point(Struct, frozen=True, kw_only=True):
    """One count of accelerators: a series, or a probe of a search."""

    result: Result
    attempt: Attempt
    ranks: int
    hosts: int
    """0 where the records do not say."""
    au_percent: float
    gib_per_s: float
    seeks_per_s: float
    seeks: str
    """What the text calls them: opens, or random reads."""
    held: bool
    is_same_load: bool
    is_real: bool
    """Its ranks asked of the storage what accelerators would."""
    by_rate: float
    """How many of the accelerators in question both its bytes and its seeks would keep busy."""
    caveats: list[Caveat]

    @property
    def trust(self) -> tuple[bool, ...]:
        return evidence.trust(self.caveats)

    @property
    def is_proof(self) -> bool:
        return self.held and self.is_same_load

    @property
    def feeds(self) -> float:
        return self.ranks if self.is_proof else self.by_rate


def size_from_reads(question: Question, spec: Spec, report: Report) -> Answer:
    answer = size_training(question, spec)
    count, need = answer.accelerators, need_of_one(spec.settings(TrainingSettings))
    if need is None:
        raise InputError(
            f"{spec.model} has no compute time, so no rate is enough. "
            "Set one with --param train.computation_time=SECONDS."
        )
    results = evidence.usable(
        report, question, spec, count, "read_gib_per_s", "read_gib_per_s_official"
    )
    best, short = _best_bracket(point for each in results for point in _points(each, spec, need))
    # A count that fell short of the floor may still have drawn more from the storage.
    fastest = max(best, short or best, key=lambda point: point.feeds)
    limit, why = _limit(short)
    at_least, supply = limit != "storage", fastest.feeds
    is_unshown = at_least and supply < count
    per_host = int(best.feeds / best.hosts) if best.hosts else 0
    largest = (short or best).ranks
    is_beyond = is_unshown or (count > supply and count > largest) or not best.is_same_load
    used = [best, short] if short and short is not best else [best]
    warnings = list({c.kind: c for point in reversed(used) for c in point.caveats}.values())
    if best.held:  # The next count is INVALID for missing the floor, which needs no warning.
        warnings = [c for c in warnings if c.kind != "invalid" or c in best.caveats]
    is_settled = (
        all(evidence.trust(warnings))
        and best.is_real
        and not is_beyond
        and (count <= best.feeds or (limit == "storage" and count >= largest))
    )
    ran = best.attempt.spec
    measured = Measured(
        system=ran.system,
        storage=ran.storage,
        paths=list(dict.fromkeys(run.path for point in used for run in point.attempt.runs)),
        ranks=best.ranks,
        hosts=best.hosts or None,
        gib_per_s=fastest.gib_per_s,
        accelerators_fed=int(best.feeds) or (None if at_least else 0),
        at_least=at_least,
        fell_short_at=short.ranks if short and short.is_same_load else None,
        headroom_percent=None if is_unshown else 100 * (supply / count - 1),
        limit=limit,
        client_hosts=math.ceil(count / per_host) if per_host else None,
        beyond_measured_range=is_beyond,
        next_run=None if is_settled else evidence.command(question, spec, count, ran),
    )
    lines = {
        "Result": evidence.provenance(best.result, best.attempt, len(results)),
        "Measured": "; ".join(_described(point) for point in used),
        "Feeds": _feeds(measured, best, need),
        "Headroom": _headroom(measured, fastest, count),
        "Limit": why,
        "Client hosts": _hosts(measured, count, per_host),
    }
    if not best.is_real:
        measured = measured.without_counts()
        lines["Feeds"] = evidence.NO_COUNT
        del lines["Headroom"], lines["Client hosts"]
    return replace(
        answer,
        measured=measured,
        warnings=warnings + evidence.other_places(results),
        arithmetic=answer.arithmetic | lines,
    )


def _points(result: Result, spec: Spec, need: Need) -> Iterator[_Point]:
    """Each point is scored again from its measured runs, without datagen or a warm-up."""
    saves = saves_between_steps(spec.settings(TrainingSettings))
    searched: list[Sequence[Run]] = [[run] for run in probes(result.attempt)]
    for runs in searched or [runs_in(result.attempt, MEASURED)]:
        roles = {run.path: MEASURED for run in runs}
        attempt = TRAINING.measured(replace(Attempt.of(runs), run_roles=roles, subject=runs[-1]))
        metrics, ran = attempt.metrics, attempt.spec
        au_percent, samples_per_s, gib_per_s = (
            metrics.get(name, metrics.get(f"{name}_official", 0.0))
            for name in ("au_percent", "samples_per_s", "read_gib_per_s")
        )
        # The official tool's records have none of storebench's own settings.
        values = TRAINING.defaults | ran.parameters
        streams = values["reader.access"] == "stream"
        seeks_per_s = samples_per_s / ((streams and values["dataset.num_samples_per_file"]) or 1)
        saves_differ = saves and any(values[key] != spec.parameters[key] for key in _SAVE_KEYS)
        reads_differ = any(values.get(key) != spec.parameters[key] for key in _LOAD_KEYS)
        caveats = evidence.caveats(result, attempt, spec, _LOAD_KEYS)
        yield _Point(
            result=result,
            attempt=attempt,
            ranks=ran.ranks,
            hosts=len(attempt.lead.hosts),
            au_percent=au_percent,
            gib_per_s=gib_per_s,
            seeks_per_s=seeks_per_s,
            seeks="opens" if streams else "random reads",
            held=au_percent >= floor_percent(attempt.lead),
            is_same_load=not (reads_differ or saves_differ),
            is_real=not any(map(doubt_of, runs)),
            by_rate=min(gib_per_s / need.gib_per_s, seeks_per_s / need.seeks_per_s),
            caveats=[*caveats, _SAVES_UNSEEN] if saves_differ else caveats,
        )


def _best_bracket(points: Iterable[_Point]) -> tuple[_Point, _Point | None]:
    """The bracket of the curve with the mildest warnings, and then of the one that feeds most."""
    curves: dict[Hashable, dict[tuple[int, int], _Point]] = {}
    for point in points:
        curve, size = curves.setdefault(_curve_key(point), {}), (point.ranks, point.hosts)
        # Of equally sound repeats the newest counts, and not the luckiest.
        curve[size] = max(point, curve.get(size, point), key=lambda each: each.trust)
    return max(
        (_bracket(list(curve.values())) for curve in curves.values()),
        key=lambda ends: (ends[0].trust, ends[0].is_real, ends[0].feeds, ends[0].by_rate),
    )


def _curve_key(point: _Point) -> Hashable:
    """Points of one curve differ only in their ranks, their hosts and how many files they read."""
    ran = point.attempt.spec
    settings = ran.with_roles(Role.DATA, Role.SIZE, Role.LOAD) | {FILES_KEY: 0}
    return ran.system, ran.storage, ran.model, ran.direct, ran.is_trial, repr(settings)


def _bracket(curve: Sequence[_Point]) -> tuple[_Point, _Point | None]:
    """The largest count that held the floor, or else the smallest tried; and the next failure.

    A count does not hold if a smaller one fell short, unless it had more hosts than that one.
    """
    short = sorted((p for p in curve if not p.held), key=lambda p: (p.ranks, -p.hosts))
    held = [
        point
        for point in curve
        if point.held and not any(p.ranks < point.ranks and p.hosts >= point.hosts for p in short)
    ]
    if not held:
        return short[0], short[0]
    best = max(held, key=lambda point: (point.ranks, -point.hosts))
    return best, next((point for point in short if point.ranks > best.ranks), None)


def _limit(short: _Point | None) -> tuple[Limit, str]:
    if short is None:
        return "not reached", (
            "not reached. The emulated compute capped the rate, so it is only a lower bound."
        )
    cause = stall_cause(short.attempt)
    lead = {"storage": "the storage, or the path to it: ", "unknown": "the storage or the client: "}
    return cause.culprit, f"{lead.get(cause.culprit, '')}{cause.finding}"


def _described(point: _Point) -> str:
    floor = percent(floor_percent(point.attempt.lead) / 100)
    return (
        f"{several(point.ranks, 'accelerator')}{' on too little data' * (not point.is_real)} "
        f"{'held' if point.held else 'missed'} the floor of {floor} at "
        f"{point.au_percent:.1f}% AU, with {rate(point.gib_per_s)} and "
        f"{amount(point.seeks_per_s)} {point.seeks} a second"
    )


def _feeds(measured: Measured, best: _Point, need: Need) -> str:
    fed, short = measured.accelerators_fed, measured.fell_short_at
    figure = several(fed or 0, "accelerator")
    if best.is_proof:
        untried = short and short > best.ranks + 1
        gap = f"; counts between that and {short:,} were not tried" if untried else ""
        return f"{'at least ' * measured.at_least}{figure}, as measured{gap}"
    lead = f"{'at least' if measured.at_least else 'about'} {figure}"
    if best.held:
        lead += ", going by the rates, since the run's settings were not your job's"
    return (
        f"{'not known' if fed is None else lead}. The rates keep {amount(best.by_rate)} busy, "
        f"the lesser of {rate(best.gib_per_s)} / {rate(need.gib_per_s)} and "
        f"{amount(best.seeks_per_s)} / {amount(need.seeks_per_s)} {best.seeks} a second"
    )


def _headroom(measured: Measured, fastest: _Point, count: int) -> str:
    if measured.headroom_percent is None:
        return f"not measured: no run drew what {several(count, 'accelerator')} would"
    source = "fed" if fastest.is_proof else f"that {rate(fastest.gib_per_s)} keeps busy"
    return (
        f"{'at least ' * measured.at_least}{percent(measured.headroom_percent / 100)} = "
        f"{amount(fastest.feeds)} {source} / {count:,} wanted - 1"
    )


def _hosts(measured: Measured, count: int, per_host: int) -> str:
    if measured.client_hosts is None:
        return "not known: no host was seen to feed a whole accelerator"
    return (
        f"{measured.client_hosts:,} = {several(count, 'accelerator')} / the {per_host:,} that a "
        "host fed, if the storage keeps up. A host may feed more."
    )
