import json
from pathlib import Path

import pytest

from storebench.reports.formats.table import render_table
from storebench.reports.report import build_report
from storebench.workloads.training.series import runs_in

SHARED = Path(__file__).parents[3] / "shared"
PUBLISHED = SHARED / "published"
pytestmark = pytest.mark.skipif(
    not PUBLISHED.is_dir(), reason="the published results are not in ../shared"
)

# The read began about 19 minutes after a write of 2; a gap must be shorter than the run before it.
LATE_READ = ("INVALID", ["invocation-gap"])
# The excerpts leave out the datagen folder, and CLOSED needs the generation on record.
NO_DATAGEN = ("OPEN", ["generated-once"])
VERDICTS = {
    "v2-checkpoint-8b-single": ("CLOSED", []),
    "v2-checkpoint-8b-split": LATE_READ,
    "v2-checkpoint-70b-subset": ("CLOSED", []),
    "v2-checkpoint-405b-split": LATE_READ,
    "v2-training-unet3d": NO_DATAGEN,
    "v3-checkpoint-8b-split": ("CLOSED", []),
    "v3-checkpoint-8b-split-early-build": ("CLOSED", []),
    "v3-training-unet3d": NO_DATAGEN,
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


@pytest.mark.parametrize("case", VERDICTS)
def test_a_published_case_gives_its_counts_scores_and_verdict(case):
    facts = json.loads((PUBLISHED / "expected.json").read_text())[case]
    system = facts.pop("path").split("/")[3]
    expected = {name: entry["value"] for name, entry in facts.items()}
    (result,) = build_report([PUBLISHED / case]).results
    spec = result.spec
    assert [f"v{spec.edition}", spec.workload, spec.model, spec.ranks, result.hosts] == [
        expected[name] for name in ("edition", "benchmark", "model", "processes", "hosts")
    ]
    assert spec.system == system
    for ours, theirs in METRICS[spec.workload].items():
        assert result.metrics[ours] == pytest.approx(expected[theirs], rel=1e-9), ours
    assert result.metrics["read_gib_per_s"] is None
    limiting = [finding.rule for finding in result.findings if finding.allows != "CLOSED"]
    assert (result.verdict, limiting) == VERDICTS[case]
    if spec.workload == "training":
        measured = runs_in(result.attempt, "measured")
        assert [run.stamp for run in measured] == expected["measured_runs"]
        assert sum(run.fact("saved_checkpoint") for run in measured) == expected["writes_performed"]


def test_all_the_trees_together_give_one_result_each():
    report = build_report([PUBLISHED])
    assert len(report.results) == len(VERDICTS)
    assert "Official AU 98.99 %" in render_table(report)


def test_dlio_alone_is_paired_and_scored_by_its_slowest_rank():
    checkpoints, training = build_report([SHARED / "dlio-output"]).results
    metrics = checkpoints.metrics
    assert (checkpoints.runs[0].tool, checkpoints.verdict) == ("dlio", "INVALID")
    assert (metrics["writes"], metrics["reads"]) == (3, 3)
    assert metrics["read_gib_per_s"] < metrics["read_gib_per_s_rank0"]
    assert training.metrics["samples_per_s_official"] == pytest.approx(16.813644554270418)
