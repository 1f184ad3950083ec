"""Apply the rules to an attempt, and reach a verdict."""

from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from storebench.results.run import Run, Verdict
from storebench.results.scoring.attempt import Attempt
from storebench.results.spec import BUILT_IN, EDITIONS, Spec
from storebench.rules import evidence
from storebench.rules.edition import UnlistedModel
from storebench.rules.rule import Finding, Rule, failed, is_judged_when_whole, mendable, unchecked

_ACCEPTED = {"closed": ("CLOSED", "INCOMPLETE"), "open": ("CLOSED", "OPEN", "INCOMPLETE")}


class Judgement(Struct, frozen=True, kw_only=True):
    verdict: Verdict
    reason: str
    evidence: tuple[Finding, ...]
    checklist: tuple[Finding, ...]

    @property
    def awaits_more(self) -> bool:
        """Whether a rule could not yet be decided."""
        return any(f.allows == "INCOMPLETE" for f in (*self.evidence, *self.checklist))


def judge(attempt: Attempt, rules: Sequence[Rule]) -> Judgement:
    proof = findings([*evidence.RULES, *(rule for rule in rules if rule.is_evidence)], attempt)
    checklist = findings((rule for rule in rules if not rule.is_evidence), attempt)
    verdict, reason = _verdict(attempt, proof, checklist)
    return Judgement(verdict=verdict, reason=reason, evidence=proof, checklist=checklist)


def judge_plan(
    run: Run, rules: Iterable[Rule], selected: Collection[str] | None = None
) -> tuple[Finding, ...]:
    """The findings that need no I/O, for a run with no path that will do the selected phases."""
    due = (r for r in rules if selected is None or r.phase in (None, *selected))
    return findings((rule for rule in due if rule.before_io), Attempt(runs=(run,)))


def barring(found: Iterable[Finding], division: str) -> tuple[Finding, ...]:
    """The findings that rule out the division. `str(finding)` gives cause and next step."""
    return tuple(finding for finding in found if misses_division(finding.allows, division))


def misses_division(verdict: str, division: str) -> bool:
    return verdict not in _ACCEPTED[division.lower()]


def findings(rules: Iterable[Rule], attempt: Attempt) -> tuple[Finding, ...]:
    edition = attempt.spec.edition
    # What was lost may be just what broke a rule. Another tool's run is pieced together from
    # several records, so there any of them counts.
    is_damaged = any(r.lost or (r.problems and r.tool != "storebench") for r in attempt.runs)
    found = []
    for rule in rules:
        if rule.sections and edition not in rule.sections:
            continue
        has_crashed = False
        try:
            finding = rule.check(attempt)
            if not isinstance(finding, Finding | None):
                raise TypeError(f"it returned {finding!r}, not a finding or None")
        except Exception as error:
            has_crashed = True
            finding = failed(
                f"the check crashed: {type(error).__name__}: {error}",
                "See whether the run's records were edited or damaged.",
            )
        if finding is None:
            continue
        if is_damaged and finding.outcome == "pass":
            finding = unchecked(f"a record is damaged; the rest say: {finding.message}")
        elif finding.outcome == "unchecked" and rule.essential and finding.allows == "CLOSED":
            finding = replace(finding, allows="OPEN")
        if not rule.is_evidence and (has_crashed or not _is_final(rule, finding, attempt)):
            finding = mendable(finding, attempt)
        found.append(replace(finding, rule=rule.id, reference=rule.sections.get(edition, "")))
    return tuple(found)


def _is_final(rule: Rule, finding: Finding, attempt: Attempt) -> bool:
    """Whether the finding would stand if the attempt were completed."""
    if finding.outcome != "fail" or attempt.lead.fact("search") is not None:
        return False  # The runs that follow a search make a result of their own.
    is_ours = attempt.spec.origin == BUILT_IN or rule in evidence.RULES
    return is_ours or rule.before_io or rule.knows_unfinished


def _verdict(
    attempt: Attempt, proof: Sequence[Finding], checklist: Sequence[Finding]
) -> tuple[Verdict, str]:
    def why(verdict: Verdict) -> str:
        causes = [f for f in (*proof, *checklist) if f.allows == verdict]
        return "; ".join(
            f.message if f.outcome == "warn" else f"{f.rule}: {f.message}" for f in causes
        )

    if attempt.failures:
        return "INVALID", next(f.message for f in proof if f.rule == evidence.run_completed.id)
    if any(run.lost for run in attempt.runs):  # Even the record of its scale is in doubt.
        return "INVALID", why("INVALID")
    if not checklist:
        if why("INVALID"):
            return "INVALID", why("INVALID")
        return "UNRATED", f"{attempt.spec.workload} has no rules"
    trial = why("TRIAL") or ("a scaled-down run" if attempt.spec.is_trial else "")
    missing = attempt.missing or why("INCOMPLETE")
    if why("INVALID") and not trial and not (missing and is_judged_when_whole(attempt)):
        return "INVALID", _not_covered(attempt.spec, proof, checklist) or why("INVALID")
    if missing:
        return "INCOMPLETE", f"{missing}; this is a trial: {trial}" if trial else missing
    if trial:
        return "TRIAL", trial
    caveat = ""
    for outcome, label in (("warn", "with a warning"), ("unchecked", "not checked")):
        if names := ", ".join(f.rule for f in checklist if f.outcome == outcome):
            caveat += f"; {label}: {names}"
    if why("OPEN"):
        return "OPEN", why("OPEN") + caveat
    return "CLOSED", f"meets the rules of {_rule_maker(attempt.spec)}{caveat}"


def _not_covered(spec: Spec, proof: Sequence[Finding], checklist: Sequence[Finding]) -> str:
    """For a sound run of an unlisted model, where a list of broken rules would alarm its user."""
    is_sound = not any(f.outcome == "fail" or f.allows == "INVALID" for f in proof)
    if not is_sound or not any(isinstance(f, UnlistedModel) for f in checklist):
        return ""
    return (
        f"the published rules of edition {spec.edition} do not cover the model {spec.model}, so "
        "the result fits no division; this says nothing against its figures"
    )


def _rule_maker(spec: Spec) -> str:
    if spec.origin != BUILT_IN:
        return f"the workload {spec.workload} itself, which are not MLCommons'"
    if spec.edition in EDITIONS:
        return f"edition {spec.edition}"
    return f"{spec.edition}, this project's own rule set"
