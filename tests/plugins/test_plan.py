"""A plan, and a division's refusal, concern only the phases that were selected."""

import pytest

from storebench.workloads.checkpointing.definition import WORKLOAD as CHECKPOINTING
from storebench.workloads.draft import Request
from storebench.workloads.inference.definition import WORKLOAD as INFERENCE
from storebench.workloads.ingestion.definition import WORKLOAD as INGESTION


def plan_of(workload, *phases):
    return workload.plan(workload.resolve(Request()), phases)


@pytest.mark.parametrize(
    ("phase", "counts"), [("write", "10 writes, 0 reads"), ("read", "0 writes, 10 reads")]
)
def test_a_deselected_checkpoint_phase_is_not_counted(phase, counts):
    plan = plan_of(CHECKPOINTING, phase)
    assert (plan.details["Checkpoints"], plan.files) == (counts, 160)


def test_landing_alone_makes_no_shards():
    assert plan_of(INGESTION, "land", "pack").files - plan_of(INGESTION, "land").files == 2 * 16


def test_the_weights_and_the_kv_cache_are_counted_apart():
    loading, serving = plan_of(INFERENCE, "publish", "load"), plan_of(INFERENCE, "serve")
    whole = plan_of(INFERENCE, "publish", "load", "serve")
    assert (loading.files, "Model" in serving.details) == (5, False)
    assert loading.storage_bytes + serving.storage_bytes == whole.storage_bytes


@pytest.mark.parametrize("look", ["--sb-plan", "--collect-only"])
@pytest.mark.parametrize(("selection", "barred"), [("load", False), ("serve", True)])
def test_the_kv_rules_bar_only_a_run_that_serves(product, look, selection, barred):
    small_tier = ("--sb-param=kv.storage_bytes=1GiB", "--sb-param=kv.requests=50")
    done = product.suite("inference", "--sb-division=closed", *small_tier, look, "-k", selection)
    assert ("the KV storage tier" in done.output) == barred, done.output
