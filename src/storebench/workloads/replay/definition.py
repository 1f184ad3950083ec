"""Replay: repeat the calls of a traced job, and say how faithful that was."""

import re
from collections.abc import Collection
from functools import cache
from pathlib import Path

from storebench.errors import InputError
from storebench.inputs.settings import Layer
from storebench.inputs.yaml_file import Entry
from storebench.results.spec import BUILT_IN, OWN_EDITION, Spec
from storebench.storage.abilities import RANDOM_WRITES, RENAME
from storebench.traces.events import Notes
from storebench.traces.sources import open_traces
from storebench.units import count_of, decimals, format_size
from storebench.workloads.draft import Draft
from storebench.workloads.hooks import RANK_BASE_BYTES, Official, Phase, Plan
from storebench.workloads.presets import Presets
from storebench.workloads.replay.scoring import measure, trace_whole
from storebench.workloads.replay.settings import ReplaySettings
from storebench.workloads.replay.steps import place
from storebench.workloads.replay.survey import TraceSurvey
from storebench.workloads.workload import define_workload

MAX_STREAMS_PER_RANK = 4096


def surveyed(spec: Spec) -> tuple[TraceSurvey, Notes]:
    return _survey(spec.settings(ReplaySettings).trace, spec.scale)


@cache
def _survey(trace: str, scale: float) -> tuple[TraceSurvey, Notes]:
    notes = Notes()
    return TraceSurvey(open_traces([Path(trace)], notes), scale), notes


def _as_model(path: Path) -> tuple[str, dict[str, Entry]]:
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", path.name.partition(".")[0]).strip("-")[:64] or "trace"
    return name, {"replay.trace": Entry(str(path), "--sb-trace")}


def _fit(draft: Draft) -> None:
    if draft.model.mimics == draft.name:
        draft.name = f"custom-{draft.name}"
    typed = {
        key: Entry(0, e.where) if f"{key}={e.text}".lower() == "replay.speed=max" else e
        for key, e in draft.layers[-1].entries.items()
    }
    draft.layers[-1] = Layer("user", typed)
    settings, name = draft.settings(ReplaySettings), draft.name
    if settings.mode == "schedule" and not settings.speed:
        raise InputError("replay.mode=schedule needs a replay.speed above 0. Leave one out.")
    if (streams := _streams_per_rank(draft.spec)) > MAX_STREAMS_PER_RANK:
        raise InputError(
            f"A rank would play {streams:,} streams of {name}, and the limit is "
            f"{MAX_STREAMS_PER_RANK:,}. Raise --sb-ranks, or lower replay.copies."
        )


def _streams_per_rank(spec: Spec) -> int:
    """On the first rank, which gets the most groups."""
    groups, copies = surveyed(spec)[0].groups, spec.settings(ReplaySettings).copies
    if (least := len(groups) * copies // spec.ranks) > MAX_STREAMS_PER_RANK:
        return least
    return len(place(groups, copies, spec.ranks, 0))


def _plan(spec: Spec, phases: Collection[str]) -> Plan:
    (survey, notes), settings = surveyed(spec), spec.settings(ReplaySettings)
    copies, speed = settings.copies, settings.speed
    sizes = [each.size_bytes for each in survey.inputs()]
    touched = survey.files if "replay" in phases else ()
    outputs = [file.written_end for file in touched if file.last_write >= 0]
    details = {
        "Trace": f"{count_of(survey.operations, 'call')} in "
        f"{count_of(len(survey.streams), 'stream')}, {decimals(survey.duration_s, 1)} s",
        "Inputs": f"{format_size(sum(sizes))} in {count_of(len(sizes), 'file')}",
        "Copies": str(copies),
    }
    if notes.dropped:
        details["Dropped"] = f"{count_of(notes.dropped, 'line')}, from {notes.first_bad}"
    return Plan(
        storage_bytes=copies * (sum(sizes) + sum(outputs)),
        files=copies * (len(sizes) + len(outputs)),
        memory_per_rank_bytes=RANK_BASE_BYTES + survey.largest_bytes * -(-copies // spec.ranks),
        least_s=survey.duration_s / speed if speed and "replay" in phases else 0,
        details=details,
    )


def _needs(spec: Spec) -> dict[str, str]:
    survey, needs = surveyed(spec)[0], {}
    if survey.renames:
        needs[RENAME] = "the trace renames files"
    if survey.writes_randomly:
        needs[RANDOM_WRITES] = "the trace writes a file out of order"
    return needs


_SHIPPED = Path(__file__).parents[2] / "suites" / "replay" / "traces"

WORKLOAD = define_workload(
    "replay",
    origin=BUILT_IN,
    edition=OWN_EDITION,
    settings=ReplaySettings,
    presets=Presets(_SHIPPED, default="vision", read=_as_model, traces=True),
    phases={
        "prepare": Phase(once=True, ignores=("ranks",)),
        "replay": Phase(after="prepare", needs=_needs, sample="Replay"),
    },
    metrics=Path(__file__).with_name("benchmark.yaml"),
    rules=[trace_whole],
    fit=_fit,
    plan=_plan,
    measure=measure,
    official=Official(replaced={"replay.trace": "--sb-trace=FILE"}),
    own_folder=False,
)
