"""The vector suite with its default engine, run as a user would."""

import json

import pytest
from msgspec.structs import replace

from edited_runs import with_phase, with_spec
from product import Product, refused
from storebench.reports.report import report_on
from storebench.results.reader import read_results
from storebench.results.records import CacheEvidence
from storebench.results.run import Collection, Score
from storebench.workloads.vector.definition import WORKLOAD
from tiny_runs import parameters, passes, tiny

extended = pytest.mark.extended
SEARCH = ("-k", "not test_update")


def result_of(product):
    return product.report()["results"][-1]


def outcomes(result):
    return {finding["rule"]: finding["outcome"] for finding in result["findings"]}


def delayed(product, ms):
    return f"--sb-storage=throttled://{product.storage}?slow=read&ms={ms}"


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    product = Product(tmp_path_factory.mktemp("vector"))
    more = parameters("vector.shards=3", "vector.clients=2")
    return product, passes(product, "vector", "--sb-ranks=2", *more)


def test_the_figures_are_those_worked_out_by_hand(ran):
    metrics = result_of(ran[0])["metrics"]
    assert metrics["index_gib"] * 2**30 == 300 * 8192 + 3 * 4096
    assert (metrics["queries"], metrics["update_query_count"]) == (2 * 10, 2 * 10)
    assert (metrics["reads_per_query"], metrics["rounds_per_query"]) == (18, 6)
    assert metrics["device_bytes_per_query"] == 18 * 8192
    assert metrics["update_tail_ratio"] == pytest.approx(
        metrics["update_query_p99_ms"] / metrics["quiet_query_p99_ms"]
    )
    assert min(metrics["build_s"], metrics["queries_per_s"]) > 0
    assert 0 < metrics["inserts_per_s"] <= 100.001


def test_it_says_that_it_has_no_recall_and_what_it_has_proved(ran):
    product, done = ran
    assert result_of(product)["metrics"].get("recall_at_10") is None
    assert outcomes(result_of(product))["storage-served"] == "pass"
    said = " ".join(done.stdout.split())
    assert "has no recall" in said
    assert "every byte read was verified; the reads were cold" in said


def test_updates_leave_only_the_index(ran):
    left = {path.name for path in ran[0].storage.rglob("data/**/*") if path.is_file()}
    assert left == {f"shard-{number}.index" for number in range(3)}


@pytest.mark.parametrize(
    ("engine", "hits", "cache", "verdict", "reason"),
    [
        ("lancedb", 90, ("cold", 10**6), "OPEN", "query-count"),
        ("lancedb", 89, ("cold", 10**6), "INVALID", "recall: 0.8900 over 20 queries"),
        ("lancedb", 99, ("cached", 0), "INVALID", "served from memory"),
        ("lancedb", 99, ("cached", 90 * 8192), "INVALID", "served from memory"),
        ("lancedb", 99, ("cached", 91 * 8192), "OPEN", "query-count"),
        ("pgvector", 99, ("cold", 40_959), "INVALID", "less than a sector"),
        ("pgvector", 99, ("unknown", 0), "OPEN", "storage-served"),
    ],
)
def test_a_full_run_needs_recall_and_the_storages_work(ran, engine, hits, cache, verdict, reason):
    seen = CacheEvidence(state=cache[0], device_read_bytes=cache[1])
    scores = {"recall_at_10": hits / 100, "recall_queries": 20}
    reported = {name: Score(WORKLOAD.metrics[name], value) for name, value in scores.items()}
    (run,) = read_results([ran[0].results]).runs
    run = with_spec(run, scale=1.0, parameters=run.spec.parameters | {"vector.engine": engine})
    run = with_phase(
        run.with_windows(lambda w: replace(w, cache=seen) if w.name == "search" else w),
        reported=reported,
    )
    (result,) = report_on(Collection((run,))).results
    warns = any(f.rule == "cache-state" and f.outcome == "warn" for f in result.evidence)
    assert warns == (cache[0] == "cached" and verdict == "INVALID")
    assert result.verdict == verdict
    assert reason in result.reason


def test_a_search_answered_from_memory_says_so_beside_its_score(product):
    cached = parameters("vector.cache=true", "vector.p99_target_ms=0.000001")
    done = passes(product, "vector", *SEARCH, *cached)
    assert "ANSWERED FROM MEMORY" in " ".join(done.stdout.split())
    result = result_of(product)
    assert outcomes(result)["storage-served"] == outcomes(result)["p99-target"] == "fail"
    assert result["metrics"]["device_bytes_per_query"] == 0


@extended
def test_a_later_format_or_a_damaged_sector_fails_the_search(product):
    passes(product, "vector", "-k", "test_build")
    (manifest,) = product.storage.rglob("storebench-manifest.json")
    text = manifest.read_text()
    manifest.write_text(text.replace("storebench-vector/1", "storebench-vector/2"))
    assert "format storebench-vector/2" in refused(product, tiny(product, "vector", "-k", "search"))
    manifest.write_text(text)
    (index,) = product.storage.rglob("*.index")
    data = bytearray(index.read_bytes())
    data[4096 + 8191 :: 8192] = bytes(byte ^ 1 for byte in data[4096 + 8191 :: 8192])
    index.write_bytes(data)
    assert "is corrupted at byte offset" in refused(
        product, tiny(product, "vector", "-k", "search")
    )


@extended
def test_a_known_delay_gives_a_latency_of_rounds_times_that_delay(in_memory):
    product = in_memory()
    passes(product, "vector", *SEARCH, delayed(product, 25), *parameters("vector.queries=5"))
    assert result_of(product)["metrics"]["query_p50_ms"] == pytest.approx(6 * 25, rel=0.1)


@extended
def test_a_known_delay_limits_the_rate_that_find_max_finds(in_memory):
    """One client and 3 rounds of 10 ms serve 33 a second, and a queue soon passes the target."""
    product = in_memory()
    load = parameters("vector.beam_width=32", "vector.count=65", "vector.p99_target_ms=70")
    passes(product, "vector", *SEARCH, delayed(product, 10), "--sb-find-max", *load)
    metrics = result_of(product)["metrics"]
    assert 15 < metrics["max_queries_per_s"] < 33.4
    assert metrics["offered_per_s"] == pytest.approx(metrics["max_queries_per_s"])


@extended
def test_the_gate_blames_the_reads_of_slower_storage(in_memory):
    """The blocks run for a set time, so slower storage moves less in them."""
    product = in_memory()
    short = parameters("vector.count=300", "vector.search_list=10", "vector.duration_s=0.2")
    before = product.suite("vector", *short, delayed(product, 1), "--sb-results=before")
    assert before.returncode == 0, before.output
    done = product.suite("vector", *short, delayed(product, 20), "--sb-baseline=before")
    assert done.returncode == 1, done.output
    checks = json.loads((product.results / "gate.json").read_text())["checks"]
    causes = {c["metric"]: c["cause"] and c["cause"]["kind"] for c in checks if c["failed"]}
    assert causes.pop("update_query_p99_ms")
    assert causes == {"queries_per_s": "read", "query_p99_ms": "read"}


@extended
def test_a_known_delay_on_a_mount_that_cannot_queue_reads_still_overlaps_them(mounts):
    storage = f"--sb-storage={mounts.limited('read=0.04:.index')}"
    passes(mounts.product, "vector", *SEARCH, storage, *parameters("vector.queries=2"))
    assert result_of(mounts.product)["metrics"]["query_p50_ms"] == pytest.approx(6 * 40, rel=0.15)


@extended
def test_a_mount_without_direct_io_gets_advice_that_works(mounts):
    (point := mounts.folder / "ramfs").mkdir()
    mounts.run("mount", "-t", "ramfs", "none", point)
    options = (f"--sb-storage={point}", *SEARCH)
    assert "Add `-o sb_direct=false`" in tiny(mounts.product, "vector", *options).output
    passes(mounts.product, "vector", *options, "-o", "sb_direct=false")
