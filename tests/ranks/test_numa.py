import json
import os
import subprocess
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from storebench.errors import InputError
from storebench.ranks import cores, numa
from storebench.ranks.cores import format_list, own_cores, parse_list
from storebench.ranks.launchers import Placement, launch_for
from storebench.results.combine import combine
from storebench.results.records import Host, NumaNode, Window
from storebench.workloads.draft import Request
from storebench.workloads.vector.definition import WORKLOAD as VECTOR

WORKLOAD = """
    import json, os, subprocess
    from concurrent.futures import ThreadPoolExecutor

    from storebench import describe_host

    def look(rank):
        with ThreadPoolExecutor(1) as pool, rank.timed("look"):
            pool.submit(int).result()
            threads = [os.sched_getaffinity(int(each)) for each in os.listdir("/proc/self/task")]
            child = subprocess.check_output(["grep", "Cpus_allowed_list", "/proc/self/status"])
        return [sorted(set().union(*threads)), child.split()[1].decode(), describe_host().cpu_list]

    def test_look(ranks):
        with open("seen.json", "w") as file:
            json.dump(ranks.run(look).returned, file)
"""
ALLOW_BOTH_NODES = """
    from storebench.ranks import numa

    numa.status_field = {"Mems_allowed_list": "0-1"}.get  # The kernel knows of no made-up node.
"""


def make_nodes(root, cpu_lists, with_memory):
    for number, cpu_list in enumerate(cpu_lists):
        (root / f"node{number}").mkdir(parents=True)
        (root / f"node{number}/cpulist").write_text(f"{cpu_list}\n")
    (root / "has_memory").write_text(f"{with_memory}\n")
    return root


@pytest.mark.parametrize("text", ["", "3", "0-1", "0-3,8,10-11"])
def test_lists_are_in_the_kernels_notation(text):
    assert format_list(parse_list(f"{text}\n")) == text


@pytest.mark.parametrize(
    ("cpu_lists", "with_memory", "allowed", "memory", "ranks", "dealt"),
    [
        (["0-7", "8-15"], "0-1", "0-15", "0-1", 4, {0: (0, 2), 1: (1, 3)}),
        (["0-7", "8-15"], "0-1", "0-15", "", 2, {0: (0,), 1: (1,)}),
        (["0-7", "8-15"], "0-1", "0-15", "0-1", 9, {0: (0, 2, 4, 6, 8), 1: (1, 3, 5, 7)}),
        (["0-7", "8-15"], "0-1", "0-11", "0-1", 3, {0: (0, 1), 1: (2,)}),
        (["0-7", "", "8-15", ""], "0-3", "0-15", "0-3", 2, {0: (0,), 2: (1,)}),
        (["0-7", "8-15", "16-23"], "0-2", "8-23", "0-2", 2, {1: (0,), 2: (1,)}),
        (["0-7", "8-15"], "0-1", "0-15", "0-1", 1, {}),
        (["0-7", "8-15"], "0-1", "0-15", "0-1", 3, {}),
        (["0-7", "8-15"], "0-1", "0-11", "0-1", 2, {}),
        (["0-7", "8-15"], "0-1", "0-7", "0-1", 4, {}),
        (["0-7", "8-15"], "0-1", "0-15", "1", 4, {}),
        (["0-3", "4-7", "8-11", "12-15"], "0-3", "0-15", "0-3", 2, {}),
        (["0-3", "4-7", "8-11", "12-15"], "0,2", "0-15", "0,2", 4, {}),
        (["0-7", ""], "0-1", "0-7", "0-1", 4, {}),
    ],
)
def test_ranks_are_dealt_to_nodes_only_if_none_loses_cores(
    tmp_path, cpu_lists, with_memory, allowed, memory, ranks, dealt
):
    root, given = make_nodes(tmp_path, cpu_lists, with_memory), parse_list(allowed)
    usable = numa.usable_nodes(given, parse_list(memory), root)
    nodes = numa.deal(tuple(range(ranks)), usable, len(given))
    assert {node.number: node.ranks for node in nodes} == dealt
    assert all(parse_list(node.cpu_list) <= given for node in nodes)


@pytest.mark.parametrize(
    ("policy", "is_set"),
    [("default", False), ("local", False), ("bind:1", True), ("interleave:0-1", True)],
)
def test_a_memory_policy_is_seen(tmp_path, policy, is_set):
    (maps := tmp_path / "numa_maps").write_text(f"55d0c8a00000 {policy} file=/bin/python N0=1\n")
    assert numa.has_memory_policy(maps) is is_set


@pytest.mark.parametrize(
    ("cpu_lists", "switch", "has_policy", "moves"),
    [
        (("0-3", "0-3"), "", False, [{2, 3}]),
        (("0-3", "0-3"), "off", False, []),
        (("0-3", "0-3"), "", True, []),
        (("4-7", "0-3"), "", False, []),
    ],
)
def test_a_users_choice_is_respected(monkeypatch, cpu_lists, switch, has_policy, moves):
    moved = []
    monkeypatch.setenv("STOREBENCH_NUMA", switch)
    monkeypatch.setattr(cores, "_given", parse_list("0-3"))
    monkeypatch.setattr(numa, "usable_nodes", lambda *_: {0: {0, 1}, 1: {2, 3}})
    monkeypatch.setattr(numa, "has_memory_policy", lambda: has_policy)
    monkeypatch.setattr(numa, "keep_to", moved.append)
    assert bool(numa.place(1, dict(enumerate(cpu_lists)))) == bool(moves)
    assert moved == moves


def test_a_wrong_switch_is_refused_before_the_launch(monkeypatch):
    monkeypatch.setenv("STOREBENCH_NUMA", "node1")
    with pytest.raises(InputError, match="STOREBENCH_NUMA must be on or off, not 'node1'"):
        launch_for(Placement(), 2)


@pytest.mark.parametrize(
    ("cpu_lists", "quota", "own"),
    [
        (["0-3"] * 2, None, 2),
        (["0-3"] * 8, None, 0.5),
        (["0-3", "4-7", "8-11"], None, 4),
        (["0-3"], 4, 4),
        (["0-3"], 3.5, 0),
    ],
)
def test_a_rank_shares_its_cores_with_those_that_may_use_them(monkeypatch, cpu_lists, quota, own):
    monkeypatch.setattr(cores, "_given", parse_list("0-3"))
    assert own_cores(cpu_lists, quota) == own


def test_a_full_node_is_the_limit_although_the_host_has_room():
    timing = {"started_at": datetime.now(UTC), "start_monotonic_s": 0, "duration_s": 1}
    nodes = tuple(NumaNode(number=n, cpu_list=f"{2 * n}-{2 * n + 1}", ranks=(n,)) for n in (0, 1))
    host = Host(name="a", ranks=(0, 1), cpu_count=4, numa_nodes=nodes)
    windows = {n: Window(name="read", cpu_s=s, streams=8, **timing) for n, s in enumerate((0, 1.9))}
    limit = combine(windows, [host]).client_limit
    assert limit == "the ranks used 95% of the 2 cores of NUMA node 1 of a"


def test_real_ranks_keep_their_threads_and_children_on_their_nodes(product, tmp_path):
    pair = sorted(os.sched_getaffinity(0))[:2]
    enter = ("unshare", "--map-root-user", "--mount")
    if len(pair) < 2 or subprocess.run([*enter, "true"], capture_output=True).returncode:
        pytest.skip("this needs two cores and a mount namespace")
    root, both = make_nodes(tmp_path / "nodes", pair, "0-1"), format_list(pair)
    product.write("test_own.py", WORKLOAD)
    script = f'mount --bind {root} /sys/devices/system/node && exec taskset -c {both} "$@"'
    site = {"PYTHONPATH": str(product.write("site/sitecustomize.py", ALLOW_BOTH_NODES).parent)}
    done = product.pytest("--sb-ranks=2", prefix=(*enter, "sh", "-c", script, "sh"), env=site)
    assert done.returncode == 0, done.output
    seen = json.loads((product.folder / "seen.json").read_text())
    assert seen == [[[core], str(core), both] for core in pair]
    (record,) = product.records("*_metadata.json")
    (host,) = record["hosts"]
    assert (host["cpu_count"], host["cpu_list"]) == (2, both)
    assert host["numa_nodes"] == [
        {"number": n, "cpu_list": str(core), "ranks": [n]} for n, core in enumerate(pair)
    ]


@pytest.mark.parametrize(("engine", "is_placed"), [("graph", True), ("pgvector", False)])
def test_a_workload_can_keep_its_ranks_unplaced(engine, is_placed):
    spec = VECTOR.resolve(Request())
    spec = replace(spec, parameters={**spec.parameters, "vector.engine": engine})
    launch = launch_for(Placement(), 2, VECTOR.numa(spec))
    assert numa.is_wanted(launch.environment) is is_placed
