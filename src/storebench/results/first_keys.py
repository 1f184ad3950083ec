"""Finds what a record with no inventory has lost, by the keys that release 0.1.0 always wrote.

Keys are never removed, and newer records list their own, so this file needs no upkeep.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import Any

import msgspec

from storebench.results.documents import METADATA_SCHEMA, RANK_SCHEMA, SUMMARY_SCHEMA
from storebench.results.inventory import KeyPath
from storebench.results.run import PhaseRecord

_OPTIONS = (
    "model ranks accelerator scale edition division system storage results direct shared_client"
)
_JOB_KEYS = (
    "start end num_accelerators num_hosts hostname "
    "host_processor_name host_cpu_count host_memory_GB host_meminfo"
)
_REQUEST_KEYS = (
    "benchmark_type model command run_datetime runtime num_processes accelerator "
    "parameters override_parameters"
)
"""The official tool's keys in the summary, and in the metadata of all but a refusal."""
_DATASET = ("files", "dataset_files", "subfolders", "samples_per_file", "dataset_bytes", "origin")
_SEARCH = ("search", "search_limit")
_FACTS: dict[str, dict[str, tuple[str, ...]]] = {
    "training": {"datagen": _DATASET, "train": (*_DATASET, "seed")},
    "pipeline": dict.fromkeys(("sequence", "together"), ("stages", "elapsed_s")),
    "inference": dict.fromkeys(("publish", "load"), ("model_bytes", "shards", "scale")),
    "replay": dict.fromkeys(("prepare", "replay"), ("inputs_digest", "trace_warnings")),
}
_MISSING = re.compile(r"Object missing required field `(\w+)`(?: - at `\$(.*)`)?")


def lost_first_keys(data: bytes, schema: str) -> list[KeyPath]:
    try:
        if kind := _kinds().get(schema):
            record = msgspec.json.decode(data, type=kind)
            return list(_lost_settings(record)) if schema == METADATA_SCHEMA else []
    except msgspec.ValidationError as error:
        if missing := _MISSING.fullmatch(str(error)):
            steps = re.findall(r"\w+|(?<=\[)\.\.\.", missing[2] or "")
            above = (int(step) if step.isdigit() else step.replace("...", "*") for step in steps)
            return [(*above, missing[1])]
    return []  # Any other fault is named when the record is decoded.


def lost_facts(workload: str | None, phases: Sequence[PhaseRecord]) -> Iterator[KeyPath]:
    for place, phase in enumerate(phases):
        due = _FACTS.get(workload or "", {}).get(phase.name, ()) if phase.windows else ()
        if workload == "training" and phase.facts.keys() & _SEARCH:
            due += _SEARCH
        elif len(phase.facts.keys() & _DATASET) == len(_DATASET) - 1:
            due += _DATASET  # Any workload may borrow a dataset.
        for name in due if phase.status == "passed" else ():
            if name not in phase.facts:
                yield "phases", place, "facts", name
    if workload == "pipeline":
        yield from _lost_stage_settings(phases)


def _lost_stage_settings(phases: Sequence[PhaseRecord]) -> Iterator[KeyPath]:
    """Each phase of a pipeline holds the same settings, by stage."""
    held = {n: s for n, p in enumerate(phases) if isinstance(s := p.facts.get("stages"), dict)}
    for (place, own), other in product(held.items(), held.values()):
        for stage, settings in other.items():
            path = ("phases", place, "facts", "stages", stage)
            if stage not in own:
                yield path
            elif isinstance(settings, dict) and isinstance(own[stage], dict):
                yield from ((*path, key) for key in settings if key not in own[stage])


def _lost_settings(metadata: Any) -> Iterator[KeyPath]:
    """The official tool's keys repeat the parameters, and each setting has a source."""
    if spec := metadata.spec:
        yield from ((k,) for k in _REQUEST_KEYS.split() if getattr(metadata, k) is msgspec.UNSET)
        for key in _unknown_leaves(metadata.parameters or {}, spec.parameters):
            yield "spec", "parameters", key
        for key in (*_OPTIONS.split(), *spec.parameters):
            if key not in spec.sources:
                yield "spec", "sources", key


def _unknown_leaves(nested: Any, known: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in nested.items():
        if (key := prefix + name) not in known:
            is_section = value and isinstance(value, dict)
            yield from _unknown_leaves(value, known, f"{key}.") if is_section else [key]


def _having(names: str, **nested: Any) -> Any:
    fields = [*((name, msgspec.Raw) for name in names.split()), *nested.items()]
    return msgspec.defstruct("Having", fields)


def _each(container: Any, *arguments: Any) -> Any:
    return container[arguments]


@cache
def _kinds() -> dict[str, Any]:
    timed = "name started_at duration_s operations values verified_bytes cpu_s payload_s"
    evidence = _having("state reason evicted_bytes resident_bytes device_read_bytes") | None
    tallies = _each(dict, str, _having("count size_bytes busy_s latency"))
    rank_window = _having(
        f"{timed} start_monotonic_s streams", requests=tallies, timings=tallies, cache=evidence
    )
    rank_phase = _having("name status peak_memory_bytes", windows=_each(list, rank_window))
    window = _having(
        f"{timed} rank_durations_s read_bytes written_bytes requests client_limit",
        latency=_each(dict, str, _having("count p50_ms p95_ms p99_ms p999_ms max_ms")),
        cache=evidence,
    )
    score = _having("value samples", metric=_having("label unit better headline phase"))
    phase = _having(
        "name status error started_at ended_at data_id facts histograms peak_memory_bytes",
        windows=_each(list, window),
        reported=_each(dict, str, score),
        rulings=_each(list, _having("rule outcome message")),
    )
    spec = _having(f"workload {_OPTIONS}", parameters=dict, sources=dict)
    host = _having("name ranks memory_bytes cpu_count cpu_model operating_system compiled_loops")
    metadata = _having(
        "tool_version status error invoked_at started_at ended_at",
        spec=spec | None,
        hosts=_each(list, host),
        storage=_having("kind filesystem free_bytes shares_results_filesystem") | None,
    )
    request = [
        (key, dict if key == "parameters" else Any, msgspec.UNSET) for key in _REQUEST_KEYS.split()
    ]
    return {
        METADATA_SCHEMA: msgspec.defstruct("Having", request, bases=(metadata,)),
        SUMMARY_SCHEMA: _having(f"status metric {_JOB_KEYS}", phases=_each(list, phase)),
        RANK_SCHEMA: _having("rank hostname", phases=_each(list, rank_phase)),
    }
