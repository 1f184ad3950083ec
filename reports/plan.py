"""What `--sb-plan` prints for one case."""

from collections.abc import Sequence

from storebench.reports.text import case_title, finding_lines, wrapped
from storebench.results.spec import Spec
from storebench.rules.judge import barring
from storebench.rules.rule import Finding
from storebench.units import format_size
from storebench.workloads.hooks import Plan


def render_plan(
    spec: Spec, plan: Plan, findings: Sequence[Finding] | None, free_bytes: int | None = None
) -> str:
    """`findings` is None for a workload that has no rules."""
    facts = {
        "Storage": spec.storage,
        "Space needed": f"{format_size(plan.storage_bytes)} ({plan.storage_bytes} bytes)",
        **_space(plan, free_bytes),
        "Files": str(plan.files),
        "Memory per rank": format_size(plan.memory_per_rank_bytes),
        **plan.details,
        "Best verdict": _best_verdict(spec, findings),
    }
    width = max(map(len, facts))
    lines = wrapped(f"Plan for {case_title(spec)}")
    for label, value in facts.items():
        lines += wrapped(value, f"  {label:<{width}}  ")
    lines += finding_lines(f"Rules that need no I/O, edition {spec.edition}", findings or ())
    return "\n".join(lines) + "\n"


def _space(plan: Plan, free_bytes: int | None) -> dict[str, str]:
    if free_bytes is None:
        return {}
    warning = ": NOT ENOUGH, unless the run replaces earlier data"
    return {"Space free": format_size(free_bytes) + warning * (free_bytes < plan.storage_bytes)}


def _best_verdict(spec: Spec, findings: Sequence[Finding] | None) -> str:
    if findings is None:
        return "UNRATED"
    if spec.is_trial:
        return "TRIAL"
    if barring(findings, "open"):
        return "INVALID"
    return "OPEN" if barring(findings, "closed") else "CLOSED"
