"""What the controller does to prepare a trace's files, and to replay it."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from hashlib import blake2b
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from storebench.results.spec import Spec
from storebench.traces.events import Notes
from storebench.traces.sources import open_traces
from storebench.units import count_of
from storebench.workloads.folder import Folder
from storebench.workloads.replay import on_ranks
from storebench.workloads.replay.definition import surveyed
from storebench.workloads.replay.program import SIDE, Compiler
from storebench.workloads.replay.settings import ReplaySettings
from storebench.workloads.replay.steps import Abilities, Seeds, name_of
from storebench.workloads.seeds import new_seed

T = TypeVar("T")
RunOnRanks = Callable[..., Any]
"""`Ranks.run`."""

_BATCH_NAMES = 20_000
_BATCH_PIECES = 64


def input_bytes(spec: Spec) -> int:
    return spec.settings(ReplaySettings).copies * sum(
        each.size_bytes for each in surveyed(spec)[0].inputs()
    )


def prepare(call: RunOnRanks, spec: Spec, folder: Folder) -> None:
    """Write every file that was there before the trace began."""
    copies = spec.settings(ReplaySettings).copies
    write = partial(call, on_ranks.write_inputs, folder=folder, copies=copies)
    call(on_ranks.announce, block="prepare", size_bytes=input_bytes(spec))
    for some in _batches(surveyed(spec)[0].inputs(), _BATCH_NAMES):
        write(seeds=Seeds(folder.id), inputs=some, window="prepare")
    for some in _batches(surveyed(spec)[0].inputs(), _BATCH_NAMES):
        call(on_ranks.confirm_inputs, folder=folder, inputs=some, copies=copies)
    folder.facts["inputs_digest"] = _digest(spec)
    notes = surveyed(spec)[1]
    dropped = f"{count_of(notes.dropped, 'line')} could not be read, first {notes.first_bad}"
    folder.facts["trace_warnings"] = [dropped] * bool(notes.dropped) + notes.warnings


def misfit(spec: Spec, found: Folder) -> str | None:
    if found.facts.get("inputs_digest") == _digest(spec):
        return None
    return "was prepared for another trace, scale or number of copies"


def replay(call: RunOnRanks, spec: Spec, folder: Folder) -> None:
    """Undo what an earlier replay changed, hand out the programs, evict, play, and check."""
    (survey, notes), settings = surveyed(spec), spec.settings(ReplaySettings)
    copies, seeds = settings.copies, Seeds(folder.id, new_seed(), survey.renewed())
    outputs = (name_of(path) + end for path in survey.changed for end in ("", SIDE))
    for names in _batches(outputs, _BATCH_NAMES):
        call(on_ranks.remove_outputs, folder=folder, names=names, copies=copies)
    write = partial(call, on_ranks.write_inputs, folder=folder, copies=copies)
    for some in _batches(survey.inputs(only_changed=True), _BATCH_NAMES):
        write(seeds=seeds, inputs=some, window="restore")

    answer = call(on_ranks.take_share, groups=survey.groups, copies=copies).returned[0]
    compiler = Compiler(survey, settings, msgspec.convert(answer, Abilities))
    events = open_traces([Path(settings.trace)], Notes())
    for pieces in _batches(compiler.pieces(events, spec.scale), _BATCH_PIECES):
        call(on_ranks.keep_pieces, pieces=pieces)
    for names in _batches((each.name for each in survey.inputs()), _BATCH_NAMES):
        call(on_ranks.evict_inputs, folder=folder, names=names, copies=copies)

    each_copy = {
        "source_operations": survey.operations,
        "source_read_bytes": survey.read_bytes,
        "source_written_bytes": survey.written_bytes,
        **compiler.remarks,
    }
    totals = {str(name): float(count * copies) for name, count in each_copy.items()}
    totals |= {"source_s": survey.duration_s, "dropped_lines": notes.dropped}
    on_schedule = settings.mode == "schedule"
    size_bytes = copies * (survey.read_bytes + survey.written_bytes)
    duration_s = survey.duration_s / settings.speed if settings.speed else None
    call(on_ranks.announce, block="replay", size_bytes=size_bytes, duration_s=duration_s)
    call(on_ranks.play, folder=folder, seeds=seeds, on_schedule=on_schedule, totals=totals)
    for outcomes in _batches(survey.outcomes(), _BATCH_NAMES):
        call(on_ranks.confirm_outcomes, folder=folder, outcomes=outcomes)


def _digest(spec: Spec) -> str:
    digest = blake2b(b"%d" % spec.settings(ReplaySettings).copies, digest_size=12)
    for each in surveyed(spec)[0].inputs():
        digest.update(msgspec.json.encode(each))
    return digest.hexdigest()


def _batches(items: Iterable[T], count: int) -> Iterator[list[T]]:
    rest = iter(items)
    while some := list(islice(rest, count)):
        yield some
