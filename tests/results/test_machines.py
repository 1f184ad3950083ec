from datetime import UTC, datetime

import pytest
import yaml
from msgspec.structs import replace

from storebench.errors import InputError
from storebench.reports.submission.draft import draft
from storebench.results.combine import combine
from storebench.results.machines import has_memory_limit, machine_memory, usable_memory
from storebench.results.records import Contention, Host, StorageFacts, Window
from storebench.results.run import Run
from storebench.results.scoring.official import job_keys
from storebench.rules.judge import judge_plan
from storebench.units import GIB
from storebench.workloads.checkpointing.dcp import limits
from storebench.workloads.draft import Request
from storebench.workloads.registry import built_in

TIMING = {"started_at": datetime.now(UTC), "start_monotonic_s": 0, "duration_s": 1}


def pods(*placed, **common):
    """Each is a machine of 64 GiB, and a limit in GiB or None."""
    return tuple(
        Host(
            name=f"pod{n}",
            ranks=(n,),
            machine_id=machine,
            memory_bytes=64 * GIB,
            memory_limit_bytes=limit_gib and limit_gib * GIB,
            **common,
        )
        for n, (machine, limit_gib) in enumerate(placed)
    )


@pytest.mark.parametrize(
    ("placed", "usable_gib", "machine_gib"),
    [
        ([("", None), ("", None)], [64, 64], [64, 64]),
        ([("a", 8), ("b", None)], [8, 64], [64, 64]),
        ([("a", None), ("b", None), ("a", None)], [32, 64, 32], [32, 64, 32]),
        ([("a", 8), ("a", 16)], [8, 16], [32, 32]),
        ([("a", 48), ("a", 48)], [32, 32], [32, 32]),
    ],
)
def test_a_machine_counts_once(placed, usable_gib, machine_gib):
    hosts = pods(*placed)
    assert usable_memory(hosts) == [gib * GIB for gib in usable_gib]
    assert has_memory_limit(hosts) == (usable_gib != machine_gib)
    run = Run(path="", stamp="", spec=built_in("training").resolve(Request()), hosts=hosts)
    assert job_keys(run)["host_memory_GB"] == machine_gib


def test_uneven_shares_lose_no_byte():
    assert sum(machine_memory(pods(*[("a", None)] * 3))) == 64 * GIB


@pytest.mark.parametrize(
    ("second", "limit", "others_s"),
    [
        ({}, "the ranks used 100% of the 3 cores that pod0 and pod1 share", 0),
        ({"cpu_list": "2-4"}, None, 1.5),
        ({"machine_id": "b"}, None, 1.5),
    ],
)
def test_pods_on_the_same_cores_fill_them_together(second, limit, others_s):
    first, other = pods(("a", None), ("a", None), cpu_count=3, cpu_list="0-1,8")
    seen = Contention(run_queue_s=0.01, process_s=1.5, cores_s=3, busy_s=3)
    window = Window(name="read", cpu_s=1.5, streams=4, contention=seen, **TIMING)
    whole = combine({0: window, 1: window}, [first, replace(other, **second)])
    assert (whole.client_limit, whole.core_wait.others_s) == (limit, others_s)


@pytest.mark.parametrize(
    ("storage", "outcome", "words"),
    [
        ({"filesystem": "nfs4"}, "pass", "1.00 GiB of measured client memory, under its limit"),
        ({"kind": "s3"}, "pass", "under its limit"),
        ({"filesystem": "zfs"}, "fail", "does not count, as zfs may cache outside"),
    ],
)
def test_a_limit_counts_only_where_the_client_caches_inside_it(storage, outcome, words):
    workload = built_in("ingestion")
    hosts = (replace(pods(("a", 1))[0], memory_bytes=1 << 50),)
    spec = workload.resolve(Request(scale=1.0, ranks=1))
    run = Run(path="", stamp="", spec=spec, hosts=hosts, storage=StorageFacts(**storage))
    (finding,) = (f for f in judge_plan(run, workload.rules) if f.rule == "data-size")
    assert finding.outcome == outcome
    assert words in finding.message


@pytest.mark.parametrize(
    ("placed", "words"),
    [
        ([("a", None), ("b", 32)], "1 rank on pod1, whose memory limit is 32.00 GiB"),
        ([("a", 48), ("a", 48)], "2 ranks on pod0, pod1, which share a machine with 64.00 GiB"),
    ],
)
def test_tensors_must_fit_the_limit_and_the_machine(monkeypatch, placed, words):
    spec = built_in("checkpointing").resolve(Request(ranks=2))
    spec = replace(spec, parameters=spec.parameters | {"checkpoint.engine": "torch"})
    monkeypatch.setattr(limits, "memory_bytes", lambda *_: 40 * GIB)
    limits.check_memory(spec, None, pods(("a", 48), ("b", None)))
    with pytest.raises(InputError, match=words):
        limits.check_memory(spec, None, pods(*placed))


def test_a_system_description_counts_machines_and_names_the_limits():
    text = draft("3.0", pods(("a", 8), ("a", 8), ("b", 8)), "", {})
    (client,) = yaml.safe_load(text)["system_under_test"]["clients"]
    assert (client["quantity"], client["chassis"]["memory_capacity"]) == (2, 64)
    assert "pod0 and pod1 share a machine; pod0, pod1 and pod2 are each limited to 8.00" in text
