import csv
import json
import re

import pytest
from msgspec.structs import replace

from storebench import Metric, Phase, define_workload
from storebench.reports.formats import render
from storebench.reports.gate.compare import compare
from storebench.reports.gate.policy import Bounds, Policy
from storebench.reports.gate.render import render_comparison
from storebench.reports.report import build_report
from storebench.reports.runs_csv.rows import run_rows
from storebench.results.reader import read_results
from storebench.results.scoring.attempt import Attempt
from storebench.workloads.registry import built_in_names

POINT = re.compile(r"p\d+_ms")


def four_of(name):
    return [POINT.sub(part, name) for part in ("p50_ms", "p95_ms", "p99_ms", "count")]


@pytest.mark.parametrize("name", [*built_in_names(), "own-folder"])
def test_every_latency_has_three_percentiles_and_a_count(saved_results, name):
    results = saved_results(name)
    report = build_report([results])
    metrics = json.loads(render(report, "json"))["results"][0]["metrics"]
    row = next(csv.DictReader(render(report, "csv").splitlines()))
    cells = [run.cells for run in run_rows(report, results)]
    scores = report.results[0].scores
    times = [key for key, s in scores.items() if s.metric.unit == "ms" and s.value is not None]
    assert times
    for key in times:
        p50, p95, p99, count = (metrics[each] for each in four_of(key))
        assert p50 <= p95 <= p99
        assert count == scores[key].count > 0
        assert [float(row[each]) for each in four_of(key)] == [p50, p95, p99, count]
        assert any(all(run.get(each) for each in four_of(key)) for run in cells)


def test_the_counts_are_those_of_the_requests_in_every_form(saved_results):
    report = build_report([saved_results("ingestion")])
    metrics = report.results[0].metrics
    assert [metrics[f"{kind}_count"] for kind in ("create", "fsync", "stat")] == [8, 8, 8]
    for form in ("table", "md", "html"):
        words = " ".join(re.sub(r"<[^>]*>|\|", " ", render(report, form)).split())
        assert re.search(r"Latency P50 P95 P99 Count (\S+ )*?create (\S+ \S?s ){3}8 ", words)


def test_a_headline_and_a_check_give_the_count_beside_the_percentile(saved_results):
    report = build_report([saved_results("inference")])
    count = report.results[0].metrics["kv_count"]
    assert re.search(rf"KV wait P99 \S+ \S?s \(n={count}\)", render(report, "table"))
    policy = Policy(limits={"inference": {"kv_p95_ms": Bounds(where="gate", ceiling=1e9)}})
    checked = compare(None, report.results, policy)
    assert f"kv_p95_ms has n={count}." in render_comparison(checked, "table")


def test_a_users_measure_hook_gets_the_rest_from_one_percentile(checkpoint_results):
    workload = define_workload(
        "own",
        phases={"write": Phase()},
        metrics={"put_p99_ms": Metric(label="Put P99", unit="ms", better="lower", headline=True)},
        measure=lambda attempt: {"put_p99_ms": attempt.percentile("write", "write", 99)},
    )
    attempt = Attempt.of(read_results([checkpoint_results]).runs[:1])
    scores, timed = workload.measured(attempt).scores, attempt.latency("write", "write")
    assert [(name, s.metric.label, s.metric.headline, s.value) for name, s in scores.items()] == [
        ("put_p50_ms", "Put P50", False, timed.p50_ms),
        ("put_p95_ms", "Put P95", False, timed.p95_ms),
        ("put_p99_ms", "Put P99", True, timed.p99_ms),
        ("put_count", "Put count", False, timed.count),
    ]
    assert not workload.measured(replace(attempt, parts=())).metrics
