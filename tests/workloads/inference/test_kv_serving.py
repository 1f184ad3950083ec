import json

import pytest
from msgspec.structs import replace

from edited_runs import finding_of, result_of, with_spec, with_windows
from storebench.errors import StorageError
from storebench.results.reader import read_results
from storebench.results.run import JobWindow, PhaseRecord, Run
from storebench.results.scoring.attempt import Attempt
from storebench.storage.posix import PosixBackend
from storebench.storage.storage import Storage
from storebench.units import GIB, MIB
from storebench.workloads.draft import Request
from storebench.workloads.inference.definition import WORKLOAD as INFERENCE
from storebench.workloads.inference.kv.policy import Step
from storebench.workloads.inference.kv.settings import KvSettings
from storebench.workloads.inference.kv.tier import Tier

PROMPT = [1, 2, 3, 4]
ARRIVALS = [(0, PROMPT), (1500, PROMPT), (1500, PROMPT), (1500, [5, 6])]


def serve(product, *options, **parameters):
    typed = [f"--sb-param=kv.{key}={value}" for key, value in ({"speed": 1} | parameters).items()]
    done = product.suite("inference", "-k", "serve", *options, *typed)
    assert done.returncode == 0, done.output
    return product.report()["results"][0]


@pytest.fixture(scope="module")
def throttled(in_memory):
    """Two ranks at 4 MiB/s each move a block of 1 MiB in 125 ms."""
    product = in_memory()
    lines = [
        {"timestamp": ms, "input_length": 512 * len(ids), "output_length": 1, "hash_ids": ids}
        for ms, ids in ARRIVALS
    ]
    trace = product.write("trace.jsonl", "\n".join(map(json.dumps, lines)))
    storage = f"--sb-storage=throttled://{product.storage}?mib_per_s=4&count={product.folder}/count"
    serve(product, storage, trace=trace, block_bytes="1MiB", memory_bytes=0, storage_bytes="4MiB")
    return product


def test_a_known_rate_gives_the_waits_worked_out_by_hand(throttled):
    metrics = throttled.report()["results"][0]["metrics"]
    counts = ("requests", "hits", "block_references", "evictions", "waiting_requests")
    assert [metrics[f"kv_{name}"] for name in counts] == [4, 8, 14, 2, 2]
    # The second reader of the prompt was due with the first, and waits for all eight reads.
    assert 495 <= metrics["kv_p50_ms"] < 950
    assert 995 <= metrics["kv_p99_ms"] < 1800
    assert 4 / 4.0 < metrics["kv_requests_per_s"] <= 4 / 2.74


def test_bytes_and_requests_equal_the_back_ends_own_count(throttled):
    (window,) = read_results([throttled.results]).runs[0].windows("serve")
    lines = [line.split() for line in (throttled.folder / "count").read_text().splitlines()]
    for kind, reported, blocks in (
        ("read", window.read_bytes, 8),
        ("write", window.written_bytes, 6),
    ):
        sizes = [int(size) for k, size, name in lines if k == kind and name.endswith(".kv")]
        assert (reported, window.requests[kind]) == (sum(sizes), len(sizes))
        assert reported == blocks * MIB
    assert window.verified_bytes == window.read_bytes
    assert sum(path.stat().st_size for path in throttled.storage.rglob("*.kv")) == 4 * MIB


def rated(product, *, repeats=3, state="cold", late_ms=1.0, parameters=None, **counters):
    (run,) = read_results([product.results]).runs
    (window,) = run.windows("serve")
    good = {"backlog_s": 0.1, "held_bytes": 1 << 60, "wait_s.1": 0.1, "wait_s.2": 0.2}
    run = with_windows(
        run,
        values=window.values | {name: (value, 0) for name, value in (good | counters).items()},
        cache=replace(window.cache, state=state),
        latency={"lateness": replace(window.latency["lateness"], p99_ms=late_ms)},
    )
    full = {"kv.requests": 2000, "kv.storage_bytes": 256 * GIB} | (parameters or {})
    run = with_spec(run, scale=1.0, sources={}, parameters=run.spec.parameters | full)
    phase = replace(run.phases[0], windows=run.phases[0].windows * repeats)
    storage = replace(run.storage, shares_results_filesystem=False)
    return result_of(replace(run, phases=(phase,), storage=storage))


def test_closed_is_reachable(throttled):
    assert rated(throttled).verdict == "CLOSED"


@pytest.mark.parametrize(
    ("rule", "change"),
    [
        ("kv-latency", {"wait_s.2": 1.1}),
        ("kv-backlog", {"backlog_s": 0.2}),
        ("kv-schedule", {"late_ms": 150.0}),
        ("kv-size", {"held_bytes": MIB}),
        ("kv-cold-reads", {"state": "cached"}),
        ("serve-count", {"repeats": 2}),
        ("kv-work", {"parameters": {"kv.requests": 100}}),
        ("kv-work", {"parameters": {"kv.storage_bytes": GIB}}),
    ],
)
def test_each_rule_can_fail(throttled, rule, change):
    result = rated(throttled, **change)
    assert finding_of(result, rule).outcome == "fail"
    assert result.verdict != "CLOSED"


def test_a_changed_block_fails_its_read(tmp_path):
    tier = Tier(Storage(PosixBackend(str(tmp_path))), KvSettings(), 4096, "seed", evicts=True)
    with tier.running():
        tier.submit(0, Step(1, 0, (), ((0, None),)))
        tier.drain()
        (tmp_path / "0/0.kv").write_bytes(bytes(4096))
        tier.submit(1, Step(1, 1, (0,), ()))
        with pytest.raises(StorageError, match=r"0\.kv"):
            tier.drain()


@pytest.mark.extended
def test_the_search_reports_its_curve_and_serves_at_the_rate_found(product):
    options = ("--sb-find-max", "--sb-ranks=3", "--sb-storage=null://")
    result = serve(product, *options, requests=10, requests_per_s=10, repeats=1, block_bytes="8KiB")
    found = result["metrics"]["kv_max_requests_per_s"]
    rates = [point["offered_per_s"] for point in result["curve"]]
    assert found in rates
    assert found < max(rates)
    assert result["metrics"]["kv_offered_per_s"] == pytest.approx(found)


@pytest.mark.extended
def test_a_search_in_which_no_rate_held_says_so(product):
    options = ("--sb-find-max", "--sb-ranks=1")
    load = {"requests": 10, "requests_per_s": 500, "repeats": 1, "block_bytes": "8KiB"}
    result = serve(product, *options, **load, memory_bytes=0, latency_target_ms=0.001)
    assert result["metrics"]["kv_max_requests_per_s"] == 0
    assert "No rate that the search tried held" in json.dumps(result)


def test_a_search_on_shrunken_blocks_says_so():
    counters = {"requests": (40,), "schedule_s": (2,), "backlog_s": (0,), "target_ms": (50,)}
    probe = JobWindow(name="probe", values=counters)

    def highest_rate(**parameters):
        spec = INFERENCE.resolve(Request(storage="/mnt/s", parameters=parameters))
        phase = PhaseRecord(name="serve", status="passed", windows=(probe,))
        run = Run(path="run", stamp="1", spec=spec, phases=(phase,))
        return INFERENCE.measured(Attempt.of([run])).scores["kv_max_requests_per_s"]

    assert (highest_rate().value, highest_rate().metric.label) == (
        20,
        "Highest rate on shrunken blocks",
    )
    assert "--sb-param=kv.block_bytes=33554432" in highest_rate().remark
    assert "shrunken" not in highest_rate(**{"kv.block_bytes": "33554432"}).metric.label
