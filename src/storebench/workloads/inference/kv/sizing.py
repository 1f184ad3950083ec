"""Turn the `kv.*` parameters into the settings that run, and say what they will need."""

import os
from typing import Any

from storebench.errors import InputError
from storebench.results.spec import Spec
from storebench.units import count_of, decimals, format_size
from storebench.workloads.draft import Draft, check_buffers
from storebench.workloads.hooks import RANK_BASE_BYTES, Plan
from storebench.workloads.inference.kv import policy, schedule
from storebench.workloads.inference.kv.settings import PAGE_BYTES, KvSettings
from storebench.workloads.inference.models import KV_KEY

FULL_PER_S = 2.0
TRIAL_PER_S = 20.0
TRIAL_REQUESTS = 40
TRIAL_SPEED = 100.0


def fit_kv(draft: Draft, kv_bytes_per_token: int) -> None:
    """Derive the `kv.*` defaults. A value from `--sb-param` or a model's file is not scaled."""
    spec = draft.spec
    asked, sources, scale = spec.settings(KvSettings), spec.sources, spec.scale
    if sources["kv.find_max"] != "default":
        raise InputError("kv.find_max cannot be set as a parameter. Use --sb-find-max.")
    is_default = sources["kv.block_tokens"] == "default"
    facts = _trace_facts(asked, is_default) if asked.trace else {}
    block_tokens = facts.get("kv.block_tokens", asked.block_tokens)
    if block_tokens != asked.block_tokens and not is_default:
        raise InputError(
            f"{asked.trace} has blocks of {block_tokens} tokens, not {asked.block_tokens}. "
            "Leave out kv.block_tokens."
        )
    if asked.trace and sources["kv.requests"] != "default":
        facts["kv.requests"] = min(facts["kv.requests"], asked.requests)
    if "find_max" in draft.request.given:
        facts["kv.find_max"] = True
    block_bytes = asked.block_bytes
    if sources["kv.block_bytes"] == "default":
        block_bytes = _whole_pages(block_tokens * kv_bytes_per_token * scale)
    sized = _sized(asked, block_bytes, block_tokens * kv_bytes_per_token, scale)
    draft.derive({k: v for k, v in sized.items() if sources[k] == "default"}, "The model")
    draft.derive(facts, "kv")
    _check(draft.settings(KvSettings), draft.ranks)


def shrunken_blocks(spec: Spec) -> str | None:
    """A remark that a trial shrank the blocks, with how to keep their size. None if it did not."""
    key, ran = "kv.block_bytes", spec.parameters
    real_bytes = _whole_pages(ran["kv.block_tokens"] * ran[KV_KEY])
    if spec.sources.get(key) != "derived" or ran[key] >= real_bytes:
        return None
    return f"the KV blocks were shrunk (--sb-param={key}={real_bytes} keeps them)"


def _whole_pages(size_bytes: float) -> int:
    return max(round(size_bytes / PAGE_BYTES), 1) * PAGE_BYTES


def _trace_facts(asked: KvSettings, is_default: bool) -> dict[str, Any]:
    path = os.path.abspath(os.path.expanduser(asked.trace))
    trace = schedule.read_trace(path, asked.block_tokens, is_default)
    return {
        "kv.trace": path,
        "kv.block_tokens": trace.block_tokens,
        "kv.requests": len(trace.items),
    }


def _sized(asked: KvSettings, block_bytes: int, full_bytes: int, scale: float) -> dict[str, Any]:
    """The defaults. The tiers shrink with the blocks and the requests, so that a trial evicts."""
    full = KvSettings()
    sized: dict[str, Any] = {"kv.block_bytes": block_bytes}
    share = 1.0
    if asked.trace:
        if scale < 1:  # Its blocks are smaller, so this asks the same rate of the storage.
            sized |= {"kv.repeats": 1, "kv.speed": min(1 / scale, TRIAL_SPEED)}
    else:
        share = max(scale, TRIAL_REQUESTS / full.requests)
        sized["kv.requests"] = round(full.requests * share)
        sized["kv.requests_per_s"] = min(FULL_PER_S / scale, TRIAL_PER_S)
    if scale < 1:
        for key, size_bytes in (("memory", full.memory_bytes), ("storage", full.storage_bytes)):
            blocks = max(int(int(size_bytes) / full_bytes * share), 1)
            sized[f"kv.{key}_bytes"] = blocks * block_bytes
    return sized


def _check(settings: KvSettings, ranks: int) -> None:
    if settings.storage_blocks == 0:
        raise InputError(
            f"kv.storage_bytes holds no block of {format_size(settings.block_bytes)}. "
            "Raise it, or set it to unbounded."
        )
    keys = "kv.request_bytes, kv.read_threads or kv.write_threads"
    check_buffers(settings.buffer_bytes(ranks), keys)
    if settings.find_max and not schedule.requests_of(settings)[-1].arrival_s:
        raise InputError(
            "The requests all arrive at once, so --sb-find-max has no rate to raise. "
            "Raise kv.requests, or use a longer trace."
        )


def plan_kv(spec: Spec) -> Plan:
    settings = spec.settings(KvSettings)
    requests = schedule.requests_of(settings)
    steps = list(policy.steps(requests, settings.memory_blocks, settings.storage_blocks))
    held = sum(victim is None for step in steps for _, victim in step.writes)
    hits, references = sum(s.hits for s in steps), sum(s.references for s in steps)
    span_s = schedule.due_times_s(settings, requests)[-1]
    return Plan(
        storage_bytes=held * settings.block_bytes,
        files=held * min(spec.ranks, settings.block_bytes // PAGE_BYTES),
        memory_per_rank_bytes=RANK_BASE_BYTES + settings.buffer_bytes(spec.ranks),
        least_s=span_s * settings.repeats,
        details={
            "KV block": f"{settings.block_tokens} tokens in {format_size(settings.block_bytes)}",
            "KV requests": f"{len(requests):,} in {decimals(span_s, 1)} s, "
            f"{count_of(settings.repeats, 'time')}",
            "KV hits": f"{hits:,} of {references:,} block references",
        },
    )
