"""The few lines that end a run: the scores, what limits them, what to doubt, and what next."""

from collections.abc import Iterator, Sequence
from statistics import fmean, stdev

from msgspec.structs import replace

from storebench.reports import tables
from storebench.reports.breakdown import breakdown
from storebench.reports.figures import bare_figure, counted, headline, total_count
from storebench.reports.formats.table import curve_lines
from storebench.reports.report import NOTICE, Report, Result
from storebench.reports.sweeps.gather import sweeps_of
from storebench.reports.sweeps.terminal import sweep_lines
from storebench.reports.text import packed, wrapped
from storebench.results.case import case_key
from storebench.results.departures import departures_of
from storebench.results.run import RESTORED_BYTES
from storebench.results.spec import NULL_STORAGE
from storebench.rules.evidence import request_share
from storebench.rules.rule import Finding
from storebench.units import count_of

CASE_LINES = 16
"""For one case, which leaves room for its progress and the closing lines. A search's curve may go
beyond it."""
SCORE_LINES = 5
_ABOUT_LIMITS = ("stalls", "client-cpu")
_PROOFS = {"data-verified": "every byte read was verified", "cache-state": "the reads were cold"}


def render_brief(report: Report) -> str:
    cases: dict[object, list[Result]] = {}
    for result in report.results:
        if not (result.superseded or result.settings.sweep):
            cases.setdefault((case_key(result.spec), result.verdict), []).append(result)
    places = {repeats[-1].spec.storage for repeats in cases.values()}
    blocks = [_case_lines(repeats, len(places) > 1) for repeats in cases.values()]
    blocks += [sweep_lines(sweep, whole=False) for sweep in sweeps_of(report)]
    shown = [repeats[-1] for repeats in cases.values()]
    closing = [x for text in tables.unlike_scales(shown) for x in wrapped(text, "Mind:   ")]
    if any(result.verdict in ("CLOSED", "OPEN") for result in shown):
        closing += wrapped(NOTICE)
    elif any(map(tables.is_paired, shown)):
        pass  # Their comparison follows.
    elif all(result.verdict == "TRIAL" for result in shown) and shown:
        closing += wrapped(_after_a_trial(shown), "Next:   ")
    return "\n".join(["\n\n".join(map("\n".join, blocks)), *closing])


def _after_a_trial(results: Sequence[Result]) -> str:
    if any(result.spec.storage == NULL_STORAGE for result in results):
        return "--sb-storage=FOLDER measures real storage, and -v lists the checks."
    if all(result.spec.scale == 1 and not result.spec.shared_client for result in results):
        return "--sb-division=closed runs at the rules' size, and -v lists the checks."
    return "--sb-sweep=KEY=V1,V2 tunes, --sb-scale=1 is full size, -v lists checks."


def _case_lines(repeats: Sequence[Result], names_storage: bool) -> list[str]:
    result = repeats[-1]
    lead = f"{result.verdict}   "
    indent, runs = " " * len(lead), f", {len(repeats)} runs" * (len(repeats) > 1)
    scores = packed(list(_scores(repeats)) or ["No score"], lead)
    if len(scores) > SCORE_LINES:
        scores[SCORE_LINES - 1 :] = [f"{indent}and more scores in the report"]
    lines = [
        *wrapped(tables.title(result) + runs + f", {result.spec.storage}" * names_storage),
        *scores,
        *wrapped("; ".join([*tables.score_remarks(result), result.reason]), indent, 3),
    ]
    findings = {f.rule: f for each in repeats for f in each.evidence}
    findings |= {f.rule: f for each in repeats for f in each.evidence if f.outcome != "pass"}
    if not result.attempt.failures:
        flaws = (flaw for each in repeats for flaw in tables.flaws(each))
        findings |= {flaw.rule: flaw for flaw in flaws if flaw.message not in result.reason}
        lines += wrapped(_limit(result, findings), "  Limit  ", 5)
    doubts = [
        _said(finding)
        for finding in sorted(findings.values(), key=lambda f: tables.URGENCY.index(f.outcome))
        if finding.outcome != "pass" and finding.rule not in (*_ABOUT_LIMITS, "run-completed")
    ]
    for number, text in enumerate(doubts):
        more = wrapped(text, "  Mind   ", 3)
        if len(lines) + len(more) >= CASE_LINES:
            lines.append(f"  Mind   {count_of(len(doubts) - number, 'more warning')} in the report")
            break
        lines += more
    proofs = [
        text
        for rule, text in _PROOFS.items()
        if rule in findings and findings[rule].outcome == "pass"
    ]
    if any(window.total(RESTORED_BYTES) for window in result.attempt.windows()):
        proofs = [text.replace("byte read", "byte restored") for text in proofs]
    proofs += [findings["io-engine"].message] if "io-engine" in findings else []
    times = wrapped("; ".join(spent.sentence(0.1) for spent in breakdown(result)), "  Time   ", 2)
    proof = wrapped("; ".join(proofs), "  Proof  ")
    lines += proof if len(lines) + len(proof) <= CASE_LINES else []
    lines += curve_lines(result)[2:]  # The answer of a search, so it is never left out.
    lines += times if len(lines) + len(times) <= CASE_LINES else []
    if departures := departures_of(result.spec):
        lines += wrapped(f"not followed: {departures}", "  File   ")
    return lines


def _scores(repeats: Sequence[Result]) -> Iterator[str]:
    for name, score in repeats[-1].scores.items():
        if score in headline(repeats[-1]):
            values = [v for result in repeats if (v := result.metrics.get(name)) is not None]
            mean = fmean(values) if len(values) > 1 else values[0]
            spread = f" ±{stdev(values) / abs(mean):.0%}" if len(values) > 1 and mean else ""
            count = counted(total_count(r.scores[name] for r in repeats if name in r.scores))
            yield f"{score.metric.label} {bare_figure(replace(score, value=mean))}{spread}{count}"


def _limit(result: Result, findings: dict[str, Finding]) -> str:
    found = [findings[rule] for rule in _ABOUT_LIMITS if rule in findings]
    telling = next((f for f in found if f.outcome == "warn"), found[0] if found else None)
    if telling is None:
        return ""
    if telling.rule != "client-cpu" or telling.outcome != "pass":
        return _said(telling)
    if (cache := findings.get("cache-state")) and cache.outcome == "warn":
        return "not the client's CPU; cached reads may hide the storage's own limit"
    if result.spec.storage == NULL_STORAGE:
        return "the client, or the load that it offers, as null:// does no I/O"
    if not (share := request_share(result.attempt.windows())):
        return "unknown: not the client's CPU, and no request was timed"
    if share <= 0.5:
        return f"unknown: not the client's CPU, and requests took {share:.0%} of the time"
    return "the storage, or the load offered to it; not the client's CPU"


def _said(finding: Finding) -> str:
    named = f"{finding.rule}: " * (finding.outcome == "fail")
    return named + (str(finding) if finding.advice else finding.message)
