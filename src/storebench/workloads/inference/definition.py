"""Inference: start replicas of a large language model, and offload its KV cache to storage."""

from collections.abc import Collection
from math import gcd
from pathlib import Path

from msgspec.structs import replace

from storebench.errors import InputError
from storebench.inputs.settings import Layer, parameters_in, parameters_of
from storebench.results.scoring.attempt import Attempt, Measurement
from storebench.results.spec import BUILT_IN, OWN_EDITION, Role, Spec
from storebench.storage.mapped import require_mappable
from storebench.units import MIB, count_of, format_size
from storebench.workloads.draft import Draft, check_buffers
from storebench.workloads.hooks import RANK_BASE_BYTES, Phase, Plan, Search
from storebench.workloads.inference.coldstart import layout
from storebench.workloads.inference.coldstart import scoring as load_scoring
from storebench.workloads.inference.coldstart.settings import LoadSettings, shape_of
from storebench.workloads.inference.kv import scoring as kv_scoring
from storebench.workloads.inference.kv.settings import KvSettings
from storebench.workloads.inference.kv.sizing import fit_kv, plan_kv, shrunken_blocks
from storebench.workloads.inference.models import KV_KEY, PRESETS, dimensions_of
from storebench.workloads.inference.rules import RULES
from storebench.workloads.join import join_phases
from storebench.workloads.trials import power_of_ten
from storebench.workloads.workload import Workload, define_workload

TRIAL_BYTES = 256 * MIB
USUAL_TENSOR_PARALLEL = 8

_PARALLEL_KEY = "load.tensor_parallel"
_WHEN_MAPPED = {"load.pattern": "split", "load.streams": 1}
"""A server's rank copies its own slices out of the mapping, on one thread."""


def _fit(draft: Draft) -> None:
    model = draft.model
    if key := next((key for key in draft.request.parameters if _section(key) == "model"), None):
        raise InputError(f"--sb-param: {key} belongs in a model's file. Use --sb-model=FILE.yaml.")
    if model.mimics:
        draft.name = f"custom-{draft.name}"
    shape, per_token = dimensions_of(model)
    own = {k: e for k, e in model.layer.entries.items() if _section(k) in ("load", "kv")}
    draft.layers[0] = Layer(model.layer.source, own)
    draft.record((parameters_of(shape) if shape else {}) | {KV_KEY: per_token}, model.layer.source)
    _fit_load(draft)
    full_bytes = layout.tensor_bytes(shape, 1) if shape else 0
    draft.scale = draft.scale or power_of_ten(full_bytes / TRIAL_BYTES, 100)
    fit_kv(draft, per_token)


def _section(key: str) -> str:
    return key.strip().lower().partition(".")[0]


def _fit_load(draft: Draft) -> None:
    if draft.settings(LoadSettings).access == "mmap":
        request = draft.request
        require_mappable(request.storage, request.direct, "load.access=mmap", "load.access=read")
        unset = {k: v for k, v in _WHEN_MAPPED.items() if draft.spec.sources[k] == "default"}
        draft.derive(unset, "load.access")
    settings = draft.settings(LoadSettings)
    draft.ranks = draft.request.ranks or max(draft.ranks, settings.tensor_parallel)
    if settings.pattern == "split" and draft.spec.sources[_PARALLEL_KEY] == "default":
        draft.derive({_PARALLEL_KEY: gcd(draft.ranks, USUAL_TENSOR_PARALLEL)}, "--sb-ranks")
    elif draft.ranks % settings.tensor_parallel:
        raise InputError(
            f"{_PARALLEL_KEY}={settings.tensor_parallel} needs a multiple of that many ranks, "
            f"not {draft.ranks}. Change it, or --sb-ranks."
        )
    check_buffers(settings.streams * settings.request_bytes, "load.request_bytes or load.streams")


def _plan(spec: Spec, phases: Collection[str]) -> Plan:
    serving = plan_kv(spec) if "serve" in phases else Plan(storage_bytes=0, files=0)
    if shape_of(spec) is None or not ("publish" in phases or "load" in phases):
        return serving
    settings, weights = spec.settings(LoadSettings), layout.weights_of(spec)
    replicas = count_of(spec.ranks // settings.tensor_parallel, "replica")
    details = {
        "Model": f"{format_size(weights.size_bytes)} ({weights.size_bytes} bytes): "
        f"{weights.tensors} tensors in {count_of(len(weights.shards), 'shard')}",
    }
    if "load" in phases:
        through = " through mmap" if settings.access == "mmap" else ""
        details["Cold starts"] = (
            f"{settings.repeats}, {settings.pattern}{through}, "
            f"by {replicas} of {count_of(settings.tensor_parallel, 'rank')}"
        )
    loading_bytes = RANK_BASE_BYTES + settings.streams * settings.request_bytes
    return Plan(
        storage_bytes=weights.size_bytes + serving.storage_bytes,
        files=len(weights.shards) + 1 + serving.files,
        memory_per_rank_bytes=max(loading_bytes, serving.memory_per_rank_bytes),
        least_s=serving.least_s,
        details=details | serving.details,
    )


def _shapeless(spec: Spec) -> str | None:
    if shape_of(spec):
        return None
    return f"{spec.model} has no tensor shapes, only its KV bytes per token"


def _measure(attempt: Attempt) -> dict[str, Measurement]:
    """The metrics of the phases that ran."""
    measured = load_scoring.measure(attempt.passed) | kv_scoring.measure(attempt.passed)
    measured["read_amplification"] = load_scoring.amplification(attempt)
    served = (part.run.spec for part in attempt.parts if part.phase.name == "serve")
    if why := next(map(shrunken_blocks, served), None):
        rate, most = "kv_requests_per_s", "kv_max_requests_per_s"
        remark = f"the request rate is not realistic, as {why}"
        measured[rate] = replace(measured[rate], remark=remark)
        if (found := measured[most].value) is not None:
            ran = replace(WORKLOAD.metrics[most], label="Highest rate on shrunken blocks")
            measured[most] = Measurement(found, remark=remark, metric=ran)
    return {n: m for n, m in measured.items() if attempt.phases(WORKLOAD.metrics[n].phase or "")}


PHASES = {
    "publish": Phase(once=True, ignores=("ranks",), optional=True, skips=_shapeless),
    "load": Phase(
        after="publish", ignores=tuple(parameters_in(KvSettings)), optional=True, skips=_shapeless
    ),
    "serve": Phase(ignores=tuple(parameters_in(LoadSettings)), optional=True),
}

WORKLOAD: Workload = define_workload(
    "inference",
    origin=BUILT_IN,
    edition=OWN_EDITION,
    settings=(LoadSettings, KvSettings),
    roles={"model.num_layers": Role.SIZE},
    presets=PRESETS,
    phases=PHASES,
    metrics=Path(__file__).with_name("benchmark.yaml"),
    rules=RULES,
    fit=_fit,
    plan=_plan,
    join=lambda runs: join_phases(map(load_scoring.judged_by_host, runs), PHASES),
    measure=_measure,
    search=Search("serve", curve=kv_scoring.curve),
    own_folder=False,
)
