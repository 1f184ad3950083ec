"""Which earlier runs a phase may be compared with, or why there are none."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from storebench.reports.gate.checks import Check, GateOutcome
from storebench.reports.gate.observations import Observation, observe
from storebench.reports.gate.policy import Policy
from storebench.reports.report import Report
from storebench.reports.text import case_title
from storebench.results.case import deciding_settings
from storebench.results.metrics import Metric
from storebench.results.run import SHARED_AXES
from storebench.results.spec import Role, Spec
from storebench.units import shown
from storebench.workloads.registry import definition_of

SHARED = "shared the client with other cases (-n), so its figures say little. Run it without -n."


def settings(spec: Spec, search: bool = False) -> dict[str, Any]:
    """The settings that must match. A search chooses its own ranks and the sizes that follow."""
    sizes = [key for key in spec.with_roles(Role.SIZE) if spec.sources.get(key) == "derived"]
    return deciding_settings(spec) | dict.fromkeys(["ranks", *sizes] if search else ())


def differences(old: Spec, new: Spec, search: bool = False) -> dict[str, tuple[Any, Any]]:
    """A default that only one side records, as after an upgrade, is no difference."""
    if not old.digests:  # A record of 0.1.0 has only the files' paths.
        new = replace(new, digests={})
    was, now = settings(replace(old, roles=old.roles | new.roles), search), settings(new, search)
    chosen = old.overrides | new.overrides
    return {
        key: (was.get(key), now.get(key))
        for key in was | now
        if was.get(key) != now.get(key) and (key in chosen or (key in was and key in now))
    }


def problem(outcome: GateOutcome, message: str, spec: Spec, phase: str, policy: Policy) -> Check:
    return Check(
        outcome=outcome,
        failed=policy.fails(outcome),
        message=message,
        case=case_title(spec),
        workload=spec.workload,
        phase=phase,
    )


def about(
    seen: Observation, outcome: GateOutcome, message: str, policy: Policy, metric: str | None = None
) -> Check:
    return replace(problem(outcome, message, seen.spec, seen.phase, policy), metric=metric)


def is_gated(name: str, metric: Metric, workload: str, policy: Policy) -> bool:
    """Whether the metric is compared with the baseline."""
    limits = policy.limits.get(workload, {}).get(name)
    return bool(metric.better and (metric.headline or (limits and limits.tolerance is not None)))


def precheck(baseline: Report, spec: Spec, phase: str, policy: Policy) -> Check | None:
    """A problem that is certain before the phase runs."""
    workload = definition_of(spec)
    metrics = workload.metrics if workload.measure else {}  # Or some are known only afterwards.
    own = {name: metric for name, metric in metrics.items() if metric.phase in (None, phase)}
    if metrics and not any(is_gated(n, metric, spec.workload, policy) for n, metric in own.items()):
        return None
    earlier = observe(baseline.results)
    found = matching(earlier, spec, phase, policy)
    if isinstance(found, list) or isinstance(matching(earlier, spec, phase, policy, True), list):
        return None
    return found


def matching(
    earlier: Sequence[Observation], spec: Spec, phase: str, policy: Policy, search: bool = False
) -> list[Observation] | Check:
    def refuse(outcome: GateOutcome, message: str) -> Check:
        return problem(outcome, message, spec, phase, policy)

    if spec.shared_client:
        return refuse("shared-client", f"The run {SHARED}")
    kind = (spec.origin, spec.workload, spec.model, phase, search)
    alike = [
        o
        for o in earlier
        if (o.spec.origin, o.spec.workload, o.spec.model, o.phase, o.search) == kind
        if not o.is_pair_baseline
    ]
    sound = [seen for seen in alike if not seen.attempt_failed]
    if not sound:
        held = sorted({f"{o.spec.workload} {o.spec.model}".strip() for o in earlier})
        cause = f"Its other runs are of {', '.join(held[:5])}." if held else "It has no other runs."
        return refuse(
            "no-baseline",
            f"The baseline has no earlier {phase} {'search' if search else 'phase'} of this case. "
            f"{'Its attempts failed, or failed the gate.' if alike else cause} "
            "Record one, or allow no-baseline.",
        )
    apart = [_unshared(seen, differences(seen.spec, spec, search)) for seen in sound]
    if same := [seen for seen, differing in zip(sound, apart, strict=True) if not differing]:
        alone = [seen for seen in same if not seen.spec.shared_client]
        return alone or refuse("shared-client", f"The baseline {SHARED}")
    nearest = min(reversed(apart), key=len)
    listed = [f"{key} was {shown(was)} and is {shown(now)}" for key, (was, now) in nearest.items()]
    more = f", and {len(listed) - 4} more" if len(listed) > 4 else ""
    return refuse(
        "other-size"
        if nearest.keys() & {"scale", "ranks", *spec.with_roles(Role.SIZE)}
        else "other-settings",
        f"The nearest baseline differs: {'; '.join(listed[:4])}{more}. "
        "Use its settings, or record a new baseline.",
    )


def _unshared(seen: Observation, apart: dict[str, tuple[Any, Any]]) -> dict[str, tuple[Any, Any]]:
    """A phase that the points of a sweep shared stands for all of them."""
    shared = {{"direct": "direct I/O"}.get(a, a) for a in seen.record.facts.get(SHARED_AXES, ())}
    return {key: pair for key, pair in apart.items() if key not in shared}
