"""The usual way to group phases into results, whichever commands ran them."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from storebench.results.case import CaseKey, case_key
from storebench.results.run import PhaseRecord, Run
from storebench.results.scoring.attempt import Attempt, Part
from storebench.results.spec import USER
from storebench.workloads import searches
from storebench.workloads.hooks import Phase


def join_phases(runs: Iterable[Run], phases: Mapping[str, Phase]) -> list[Attempt]:
    """Join each run to the phases that made its data, and to its case's newest result."""
    behind_data: dict[str, list[Part]] = {}
    newest: dict[CaseKey, list[Part]] = {}
    attempts = []
    for run in runs:
        parts: list[Part] = []
        for part in Attempt.of([run]).parts:
            made, found = _data_of(part, phases)
            behind = [earlier for data_id in found for earlier in behind_data.get(data_id, ())]
            parts += [*behind, part]
            for data_id in made:
                behind_data.setdefault(data_id, [*behind, part])
        if not (run.failed or run.fact("search")):
            earlier = newest.get(key := case_key(run.spec), [])
            parts = newest[key] = [*earlier, *parts] if _completes(parts, earlier) else parts
        whole = Attempt.of_parts({_identity(part): part for part in parts}.values())
        attempts.append(replace(whole, subject=run, missing=_missing(whole, run, phases)))
    return searches.merged(outermost(attempts))


def outermost(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Leave out each attempt whose phases are all part of later attempts."""
    kept, taken = [], set[tuple[str, int]]()
    for attempt in reversed(attempts):
        own = set(map(_identity, attempt.parts))
        if not own <= taken:
            kept.append(attempt)
        taken |= own
        taken |= {
            _identity(p)
            for run in attempt.runs
            if run.path in attempt.run_roles
            for p in Attempt.of([run]).parts
        }
    return kept[::-1]


def _identity(part: Part) -> tuple[str, int]:
    return part.run.path, part.place


def _data_of(part: Part, phases: Mapping[str, Phase]) -> tuple[Sequence[str], Sequence[str]]:
    """The ids of the data that a phase made, and of the data that it found.

    A record of 0.1.0 has one id, and does not say which of the two it is.
    """
    phase = part.phase
    if phase.made or phase.found or not phase.data_id:
        return phase.made, phase.found
    finds = phase.name not in phases or phases[phase.name].after
    return [phase.data_id], [phase.data_id] if finds else []


def _completes(parts: Sequence[Part], earlier: Sequence[Part]) -> bool:
    """Whether these phases belong to the earlier result.

    They do not if one of them runs for the second time, or makes new data after that result read
    data from elsewhere.
    """
    known = set(map(_identity, earlier))
    new = [part.phase for part in parts if _identity(part) not in known]
    made = {data_id for part in earlier for data_id in part.phase.made}
    is_stale = any(set(part.phase.found) - made for part in earlier) and any(p.made for p in new)
    return not is_stale and _names(new).isdisjoint(_names([part.phase for part in earlier]))


def _names(phases: Sequence[PhaseRecord]) -> set[tuple[str, str]]:
    """Blocks of one name are pooled into one score, so they count as the same work too."""
    blocks = {("block", window.name) for phase in phases for window in phase.windows}
    return blocks | {("phase", phase.name) for phase in phases}


def _missing(attempt: Attempt, run: Run, phases: Mapping[str, Phase]) -> str | None:
    ran = {part.phase.name for part in attempt.parts}
    only_prepared = all(name in phases and phases[name].once for name in ran)
    for name, phase in phases.items():
        if name in ran or (phase.optional and not only_prepared) or phase.skips(run.spec):
            continue
        if any(phases[other].after == name for other in ran & phases.keys()):
            advice = (
                "run both with one --sb-results and one version of the workload"
                if run.spec.origin == USER
                else "give both folders to `storebench report`"
            )
            return f"the {name} phase, which made the data, is not among these results; {advice}"
        return f"the {name} phase is still to run (-k {name})"
    return None
