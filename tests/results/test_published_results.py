import json
from pathlib import Path

import pytest

from schemas import check_document
from storebench.reports.formats.json_document import render_json
from storebench.reports.formats.table import render_table
from storebench.reports.report import build_report
from storebench.reports.submission.validation import validate
from storebench.workloads.training.series import runs_in

SHARED = Path(__file__).parents[3] / "shared"
PUBLISHED, CASES = SHARED / "published", SHARED / "cases" / "published"
pytestmark = pytest.mark.skipif(
    not (PUBLISHED.is_dir() and CASES.is_dir()), reason="the published results are not in ../shared"
)

LATE_READ = ["invocation-gap"]
WARNINGS = {
    "v2-checkpoint-8b-single": [],
    "v2-checkpoint-8b-split": LATE_READ,
    "v2-checkpoint-70b-subset": [],
    "v2-checkpoint-405b-split": LATE_READ,
    "v2-training-unet3d": [],
    "v3-checkpoint-8b-split": [],
    "v3-checkpoint-8b-split-early-build": [],
    "v3-training-unet3d": [],
}
METRICS = {
    "checkpointing": {
        "writes": "writes_performed",
        "reads": "reads_performed",
        "checkpoint_gib": "checkpoint_size_gib",
        "write_gib_per_s_rank0": "write_throughput_gib_per_s",
        "read_gib_per_s_rank0": "read_throughput_gib_per_s",
        "write_s_rank0": "write_duration_s",
        "read_s_rank0": "read_duration_s",
    },
    "training": {
        "au_percent_official": "au_percent",
        "samples_per_s_official": "throughput_samples_per_s",
        "read_gib_per_s_official": "throughput_gib_per_s",
    },
}


@pytest.mark.parametrize("case", WARNINGS)
def test_a_published_case_gives_its_counts_scores_and_verdict(case):
    facts = json.loads((PUBLISHED / "expected.json").read_text())[case]
    system = facts.pop("path").split("/")[3]
    expected = {name: entry["value"] for name, entry in facts.items()}
    report = build_report([PUBLISHED / case])
    check_document(json.loads(render_json(report)))
    (result,) = report.results
    spec = result.spec
    assert [f"v{spec.edition}", spec.workload, spec.model, spec.ranks, result.hosts] == [
        expected[name] for name in ("edition", "benchmark", "model", "processes", "hosts")
    ]
    assert spec.system == system
    for ours, theirs in METRICS[spec.workload].items():
        assert result.metrics[ours] == pytest.approx(expected[theirs], rel=1e-9), ours
    assert result.metrics["read_gib_per_s"] is None
    assert result.verdict.lower() == expected["published_category"]
    assert [f.rule for f in result.checklist if f.outcome == "warn"] == WARNINGS[case]
    if spec.workload == "training":
        measured = runs_in(result.attempt, "measured")
        assert [run.stamp for run in measured] == expected["measured_runs"]
        assert sum(run.fact("saved_checkpoint") for run in measured) == expected["writes_performed"]


@pytest.mark.parametrize(
    ("case", "rule", "outcome", "words"),
    [
        ("read-gap", "read-gap", "pass", "8.5 s after"),
        ("four-ranks-per-host", "ranks-per-host", "warn", "4 ranks"),
        ("prefetch-and-memory", "parameters", "warn", "reader.prefetch_size is 4"),
        ("prefetch-and-memory", "dataset-size", "pass", "360000 files; the minimum is 346500"),
        ("prefetch-and-memory", "generated-once", "unchecked", "not among these results"),
    ],
)
def test_an_accepted_result_is_closed_and_says_where_it_departs(case, rule, outcome, words):
    (result,) = build_report([CASES / case]).results
    (finding,) = (finding for finding in result.checklist if finding.rule == rule)
    assert (result.verdict, finding.outcome) == ("CLOSED", outcome)
    assert words in finding.message


@pytest.mark.parametrize(
    ("case", "hosts", "memory_gib", "cores"),
    [("prefetch-and-memory", 9, 503.5, 128), ("read-gap", 128, 661.4, 104)],
)
def test_each_host_gets_its_share_of_the_pooled_lists(case, hosts, memory_gib, cores):
    found = build_report([CASES / case]).results[0].attempt.lead.hosts
    each = [(round(host.memory_bytes / 2**30, 1), host.cpu_count) for host in found]
    assert each == [(memory_gib, cores)] * hosts


def test_the_published_description_lacks_only_its_runs_and_its_pdf():
    found = validate(CASES / "validate")
    assert [each.rule for each in found.violations] == ["system-files", "verdict"]
    assert [each.rule for each in found.warnings] == ["root-entries"]


def test_all_the_trees_together_give_one_result_each():
    report = build_report([PUBLISHED])
    assert len(report.results) == len(WARNINGS)
    assert "Official AU 98.99 %" in render_table(report)


def test_dlio_alone_is_paired_and_scored_by_its_slowest_rank():
    checkpoints, training = build_report([SHARED / "dlio-output"]).results
    metrics = checkpoints.metrics
    assert (checkpoints.runs[0].tool, checkpoints.verdict) == ("dlio", "INVALID")
    assert (metrics["writes"], metrics["reads"]) == (3, 3)
    assert metrics["read_gib_per_s"] < metrics["read_gib_per_s_rank0"]
    assert training.metrics["samples_per_s_official"] == pytest.approx(16.813644554270418)
