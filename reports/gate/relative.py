"""Judges a phase's figures against those of other runs: earlier ones, or those of its pairs."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from storebench.reports.differences import differences
from storebench.reports.gate.amounts import other_amount
from storebench.reports.gate.baseline import about, is_gated, matching
from storebench.reports.gate.cause import find_cause
from storebench.reports.gate.checks import Cause, Check, Comparison, Difference, Evidence
from storebench.reports.gate.decision import decide
from storebench.reports.gate.observations import Observation, engine_change, measured
from storebench.reports.gate.policy import Policy
from storebench.results.client_limit import starvation

BASELINE_RUNS = 20
"""Only this many of the newest matching runs count."""


def against_earlier(
    earlier: Sequence[Observation], new: Sequence[Observation], policy: Policy
) -> Comparison:
    lead = new[-1]
    own, commands = {one.identity for one in new}, {one.command for one in new}
    others = [one for one in earlier if one.identity not in own and one.command not in commands]
    found = matching(others, lead.spec, lead.phase, policy, lead.search)
    if isinstance(found, Check):
        if found.outcome == "no-baseline" and any(one.identity in own for one in earlier):
            found = replace(found, message=f"A run cannot be its own baseline. {found.message}")
        return Comparison((found,) if _gated(new, policy) else ())
    old = [one for one in found if not _mismatch([one], new)][-BASELINE_RUNS:]
    if not _gated([*new, *old], policy):
        return Comparison()
    if not old:
        said = f"{_mismatch(found, new)} Make both cold (--sb-direct), or record a new baseline."
        check = about(lead, "cache-mismatch", said, policy)
        return _beside(found, new, [replace(check, cause=_cache_cause(found, new))])
    if not lead.search and (message := other_amount(old, new)):
        if not (alike := [one for one in old if not other_amount([one], new)]):
            return _beside(old, new, [about(lead, "other-size", message, policy)])
        old = alike
    return _beside(old, new, list(_checks(old, new, policy))) + Comparison(notes=_starved(old, new))


def against_pairs(
    partners: Sequence[Observation], new: Sequence[Observation], policy: Policy
) -> Comparison:
    """`partners` are the same command's runs of the phase on the other storage."""
    lead = new[-1]
    if errors := [one.error for one in partners if one.error]:
        said = f"The phase failed on {partners[-1].spec.storage}: {errors[0]}"
        return Comparison((about(lead, "not-measured", said, policy),))
    by_pair = {one.pair: one for one in partners}
    if not (whole := [one for one in new if one.pair in by_pair]):
        return Comparison((about(lead, "not-measured", "No pair of runs was finished.", policy),))
    old = [by_pair[one.pair] for one in whole]
    if message := other_amount(old, whole):
        return _beside(old, whole, [about(lead, "other-size", message, policy)])
    checks = list(_checks(old, whole, policy, paired=True))
    if message := _mismatch(old, whole):
        checks = [
            replace(
                check,
                outcome="cache-mismatch",
                failed=check.failed or policy.fails("cache-mismatch"),
                message=f"{check.message} {message}",
                cause=check.cause or _cache_cause(old, whole),
            )
            if check.pairs and check.outcome != "regressed"
            else check
            for check in checks
        ]
    places = {"storage": lead.spec.storage, "baseline_storage": old[-1].spec.storage}
    return _beside(old, whole, [replace(c, **places) for c in checks]) if checks else Comparison()


def _checks(
    old: Sequence[Observation], new: Sequence[Observation], policy: Policy, paired: bool = False
) -> Iterator[Check]:
    lead, names = new[-1], _gated([*new, *old], policy)
    for name in names:
        was, now = measured(old, name), measured(new, name)
        if paired and was and now:
            both = [pair for pair in zip(old, new, strict=True) if len(measured(pair, name)) == 2]
            was, now = (measured([pair[side] for pair in both], name) for side in (0, 1))
        if not now or (was and not any(score.value for score in (*was, *now))):
            yield about(lead, "not-measured", f"This run did not measure {name}.", policy, name)
        elif not was:
            yield about(lead, "no-baseline", f"The baseline did not measure {name}.", policy, name)
        else:
            tolerance = policy.tolerance_of(lead.spec.workload, name)
            check = decide(was, now, tolerance, len(names), paired)
            if check.outcome == "regressed" or (paired and check.outcome == "improved"):
                cause = find_cause(old, new, name, is_gain=check.outcome == "improved")
                check = replace(check, cause=cause, message=f"{check.message} {cause.message}")
            place = about(lead, check.outcome, check.message, policy)
            yield replace(
                check,
                failed=check.failed and place.failed,
                metric=name,
                case=place.case,
                workload=place.workload,
                phase=place.phase,
            )


def _gated(runs: Sequence[Observation], policy: Policy) -> list[str]:
    """The metrics to compare. For a search that is only its count, on which the others depend."""
    names = (
        name
        for run in runs
        for name, score in run.scores.items()
        if is_gated(name, score.metric, run.spec.workload, policy)
        if score.value is not None or name in policy.limits.get(run.spec.workload, {})
        if not (run.search and score.samples)
    )
    return list(dict.fromkeys(names))


def _mismatch(old: Sequence[Observation], new: Sequence[Observation]) -> str | None:
    states = {one.cache for one in new}
    if not {"cold", "cached"} <= states | {old[-1].cache}:
        return None
    said = " and ".join(sorted(states))
    return f"This run's reads were {said}, and the baseline's were {old[-1].cache}."


def _cache_cause(old: Sequence[Observation], new: Sequence[Observation]) -> Cause:
    states: Evidence = {"baseline_cache": old[-1].cache, "cache": new[-1].cache}
    return Cause("cache", _mismatch(old, new) or "", states)


def _starved(old: Sequence[Observation], new: Sequence[Observation]) -> tuple[str, ...]:
    phase = f"{new[-1].phase} phase"
    return tuple(
        f"In {whose}, {said}. So these figures may not be the storage's. "
        "Gate on an idle client, or in pairs with --sb-against."
        for whose, side in ((f"the {phase}", new), (f"the baseline's {phase}", old))
        if (said := starvation(window for one in side for window in one.record.windows))
    )


def _beside(
    old: Sequence[Observation], new: Sequence[Observation], checks: Sequence[Check]
) -> Comparison:
    apart = differences(old[-1].run, new[-1].run)
    if change := engine_change(old, new):
        apart["io_engine"] = change
    listed = (Difference(case="", key=key, baseline=a, value=b) for key, (a, b) in apart.items())
    return Comparison(tuple(checks), tuple(listed))
