"""What a rule is, and what it finds."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from storebench.results.run import Mark, Verdict
from storebench.results.scoring.attempt import Attempt


class Finding(Struct, frozen=True, kw_only=True):
    """What a rule found.

    Make one with `checked`, `warned` or `unchecked`.
    """

    rule: str = ""
    """The id of the rule."""
    outcome: Mark
    """Whether the rule was met. It is `unchecked` if the records lack the evidence."""
    message: str
    """What was seen."""
    advice: str = ""
    """What to do about it, if anything."""
    reference: str = ""
    """The section of the edition's published rules; empty for storebench's own checks."""
    allows: Verdict = "CLOSED"
    """The best verdict that is still possible."""

    def __str__(self) -> str:
        return f"{self.message.rstrip('.')}. {self.advice}".rstrip()


def passed(message: str) -> Finding:
    return Finding(outcome="pass", message=message)


def warned(message: str, advice: str = "", allows: Verdict = "CLOSED") -> Finding:
    """A finding that only warns. `message` says what was seen, and `advice` what to do."""
    return Finding(outcome="warn", message=message, advice=advice, allows=allows)


def tolerated(message: str, advice: str = "") -> Finding:
    """For a departure from a written rule that did not cost a published result its division."""
    return warned(message, f"MLCommons has accepted such results. {advice}".rstrip())


def failed(message: str, advice: str = "", allows: Verdict = "INVALID") -> Finding:
    return Finding(outcome="fail", message=message, advice=advice, allows=allows)


def checked(holds: bool, message: str, advice: str = "", allows: Verdict = "INVALID") -> Finding:
    """A finding that passes if `holds` is true. `message` says what was seen.

    If it fails, the report shows `advice`, and the best verdict left is `allows`, which is
    `INVALID` or `OPEN`.
    """
    return passed(message) if holds else failed(message, advice, allows)


def unchecked(message: str, advice: str = "") -> Finding:
    """A finding that lacks its evidence. `message` says why, and `advice` what to do."""
    return Finding(outcome="unchecked", message=message, advice=advice)


def is_judged_when_whole(attempt: Attempt) -> bool:
    """Release 0.1.0 headed every unfinished result INCOMPLETE, and its results keep that."""
    return all((run.tool, run.tool_version) == ("storebench", "0.1.0") for run in attempt.runs)


def mendable(finding: Finding, attempt: Attempt) -> Finding:
    """For a failure that the phases or runs still to come may undo."""
    is_open = finding.allows == "INVALID" and attempt.missing and not attempt.failures
    if is_open and not is_judged_when_whole(attempt):
        return replace(finding, allows="INCOMPLETE")
    return finding


RuleFunction = Callable[[Attempt], Finding | None]
"""Returns None where the rule does not apply."""


class Rule(Struct, frozen=True, kw_only=True):
    id: str
    summary: str = ""
    check: RuleFunction
    sections: dict[str, str] = {}
    """Its published section in each edition that has it. Empty: it holds in all of them."""
    before_io: bool = False
    """It can be decided from a plan."""
    essential: bool = False
    """CLOSED needs it checked, not merely unbroken."""
    is_evidence: bool = False
    """It says whether the figures can be believed, and so does not rate a workload by itself."""
    is_telling: bool = False
    """Its failure matters even to someone who wants no rating, as that of any user's rule does."""
    reason: str = ""
    """Why the rule is there, for those that are this project's own."""
    phase: str | None = None
    """The phase that it concerns, if a result is whole without that phase."""
    knows_unfinished: bool = False
    """It says itself which failures are `mendable`, as a built-in workload's rules all do."""


def rule(
    id: str,
    sections: dict[str, str] | None = None,
    *,
    before_io: bool = False,
    essential: bool = False,
    is_evidence: bool = False,
    is_telling: bool = False,
    reason: str = "",
) -> Callable[[RuleFunction], Rule]:
    """Make a rule of a function from an `Attempt` to a `Finding`, or None where it does not apply.

    A rule that raises has failed. While a phase is missing, a failure leaves the result INCOMPLETE,
    unless the rule has `before_io` or `is_evidence`.

    Args:
        id: The rule's name in reports.
        before_io: The rule needs only the settings. `--sb-plan` then shows its finding, and
            `--sb-division` refuses a case that fails it.
        essential: The result is at best OPEN if the rule returns `unchecked`.
        is_evidence: The rule says whether the figures can be trusted. It is listed under Evidence,
            and does not make the workload rated.
        is_telling: A built-in suite shows the rule's failure even in a trial. Your own workload
            always does.
        reason: Why the rule exists. For a built-in suite, the manual gives it after the function's
            docstring.
    """
    return lambda check: Rule(
        id=id,
        summary=check.__doc__ or "",
        check=check,
        sections=sections or {},
        before_io=before_io,
        essential=essential,
        is_evidence=is_evidence,
        is_telling=is_telling,
        reason=reason,
    )
