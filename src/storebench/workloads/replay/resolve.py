"""Turn a request for a replay into the one spec that runs and is recorded."""

import re
from collections.abc import Collection
from functools import cache
from pathlib import Path

from msgspec import structs

from storebench.errors import InputError
from storebench.inputs.settings import parameters_of, resolve_settings, text_layer, value_layer
from storebench.results.spec import OWN_EDITION, Spec
from storebench.storage.abilities import RANDOM_WRITES, RENAME
from storebench.traces.events import Notes
from storebench.traces.sources import open_traces
from storebench.units import count_of, format_size
from storebench.workloads.options import check_options
from storebench.workloads.replay.settings import ReplaySettings, settings_of
from storebench.workloads.replay.steps import place
from storebench.workloads.replay.survey import Survey
from storebench.workloads.workload import RANK_BASE_BYTES, Plan, Request, Workload

SHIPPED = ("vision", "nlp", "recommender")
DEFAULT_RANKS = 2
MAX_RANKS = 1 << 17
MAX_STREAMS_PER_RANK = 4096

_SHIPPED_FOLDER = Path(__file__).parents[2] / "suites" / "replay" / "traces"


def surveyed(spec: Spec) -> tuple[Survey, Notes]:
    return _survey(settings_of(spec).trace, spec.scale)


@cache
def _survey(trace: str, scale: float) -> tuple[Survey, Notes]:
    notes = Notes()
    return Survey(open_traces([Path(trace)], notes), scale), notes


def _resolve(request: Request) -> Spec:
    check_options(request, MAX_RANKS, {"replay.trace": "--sb-trace=FILE"})
    if request.division:
        raise InputError("A replay is not rated, so it takes no --sb-division. Leave it out.")
    choice = request.model or SHIPPED[0]
    path = _SHIPPED_FOLDER / f"{choice}.sbtrace" if choice in SHIPPED else Path(choice).absolute()
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", path.name.partition(".")[0]).strip("-")[:64] or "trace"
    texts = {
        key: "0" if (key.lower(), text.lower()) == ("replay.speed", "max") else text
        for key, text in request.parameters.items()
    }
    trace = value_layer("derived", {"replay.trace": str(path)}, "--sb-trace")
    settings, sources = resolve_settings(ReplaySettings, [trace, text_layer(texts)], name)
    if settings.mode == "schedule" and not settings.speed:
        raise InputError("replay.mode=schedule needs a replay.speed above 0. Leave one out.")
    spec = structs.replace(request, edition=OWN_EDITION).spec(
        model=f"custom-{name}" if name in SHIPPED and choice not in SHIPPED else name,
        ranks=request.ranks or DEFAULT_RANKS,
        scale=float(request.scale or 1),
        accelerator=None,
        parameters=parameters_of(settings),
        sources=sources,
    )
    if (streams := _streams_per_rank(spec)) > MAX_STREAMS_PER_RANK:
        raise InputError(
            f"A rank would play {streams:,} streams of {name}, and the limit is "
            f"{MAX_STREAMS_PER_RANK:,}. Raise --sb-ranks, or lower replay.copies."
        )
    return spec


def _streams_per_rank(spec: Spec) -> int:
    """On the first rank, which gets the most groups."""
    groups, copies = surveyed(spec)[0].groups, settings_of(spec).copies
    if (least := len(groups) * copies // spec.ranks) > MAX_STREAMS_PER_RANK:
        return least
    return len(place(groups, copies, spec.ranks, 0))


def _plan(spec: Spec, phases: Collection[str]) -> Plan:
    (survey, notes), copies = surveyed(spec), settings_of(spec).copies
    sizes = [each.size_bytes for each in survey.inputs()]
    touched = survey.files if "replay" in phases else ()
    outputs = [file.written_end for file in touched if file.last_write >= 0]
    details = {
        "Trace": f"{count_of(survey.operations, 'call')} in "
        f"{count_of(len(survey.streams), 'stream')}, {survey.duration_s:.1f} s",
        "Inputs": f"{format_size(sum(sizes))} in {count_of(len(sizes), 'file')}",
        "Copies": str(copies),
    }
    if notes.dropped:
        details["Dropped"] = f"{count_of(notes.dropped, 'line')}, from {notes.first_bad}"
    return Plan(
        storage_bytes=copies * (sum(sizes) + sum(outputs)),
        files=copies * (len(sizes) + len(outputs)),
        memory_per_rank_bytes=RANK_BASE_BYTES + survey.largest_bytes * -(-copies // spec.ranks),
        details=details,
    )


def _needs(spec: Spec, phase: str) -> dict[str, str]:
    survey, needs = surveyed(spec)[0], {}
    if survey.renames:
        needs[RENAME] = "the trace renames files"
    if survey.writes_randomly:
        needs[RANDOM_WRITES] = "the trace writes a file out of order"
    return needs if phase == "replay" else {}


REPLAY = Workload(
    name="replay", resolve=_resolve, plan=_plan, needs=_needs, once=("prepare",), traces=SHIPPED
)
