import json

import pytest
from msgspec.structs import replace

from edited_runs import (
    at_full_size,
    cut_to,
    failing,
    finding_of,
    renamed,
    report_of,
    result_of,
    with_phase,
    with_spec,
)
from storebench.reports.formats import render
from storebench.reports.report import build_report
from storebench.reports.save import save_report
from storebench.reports.text import packed
from storebench.results.reader import read_results


@pytest.fixture(scope="module")
def real(checkpoint_results):
    return read_results([checkpoint_results]).runs


def outline(*runs):
    return [
        (r.verdict, r.metrics["writes"], r.metrics["reads"], r.superseded)
        for r in report_of(*runs).results
    ]


def test_a_write_and_a_later_read_are_one_result(checkpoint_results):
    (result,) = build_report([checkpoint_results]).results
    assert (result.verdict, len(result.runs)) == ("TRIAL", 2)
    assert finding_of(result, "checkpoint-count").message == "10 writes, 10 reads"
    assert finding_of(result, "fsync").message == "160 fsyncs for 160 files"
    assert finding_of(result, "checkpoint-size").outcome == "pass"
    assert finding_of(result, "data-verified").outcome == "pass"
    assert None not in [s.value for s in result.scores.values() if not s.metric.optional]


def test_a_write_alone_is_incomplete_and_says_it_is_a_trial(real):
    result = result_of(real[0])
    assert (result.verdict, result.metrics["read_gib_per_s"]) == ("INCOMPLETE", None)
    assert "read phase" in result.reason
    assert "trial" in result.reason


@pytest.mark.parametrize(
    ("parameters", "verdict", "cause"),
    [
        ({}, "INCOMPLETE", "read phase"),
        ({"checkpoint.fsync": "false"}, "INVALID", "fsync is off"),
        ({"system.remap_time_in_seconds": "5"}, "INCOMPLETE", "read phase"),
    ],
)
def test_a_write_alone_is_invalid_if_no_read_can_mend_it(real, parameters, verdict, cause):
    result = result_of(at_full_size(real, parameters=parameters)[0])
    assert (result.verdict, cause in result.reason) == (verdict, True)


def test_a_read_alone_says_where_its_write_is(real):
    result = result_of(real[1])
    assert result.verdict == "INCOMPLETE"
    assert "another results folder" in result.reason


def test_three_finished_writes_count_as_three_and_score_nothing(real):
    result = result_of(failing(real[0], finished=3))
    assert result.spec.parameters["checkpoint.num_checkpoints_write"] == 10
    assert (result.verdict, result.metrics["writes"]) == ("INVALID", 3)
    assert result.metrics["write_gib_per_s"] is None
    assert "No space left" in result.reason


def test_writing_twice_spoils_nothing(real):
    write, read = at_full_size(real)
    assert outline(renamed(write, "first", "old"), write, read) == [
        ("INCOMPLETE", 10, 0, True),
        ("CLOSED", 10, 10, False),
    ]


def test_a_failed_attempt_counts_until_it_is_redone(real):
    write, read = at_full_size(real)
    broken = renamed(failing(write), "broken", "old")
    assert not report_of(broken, write, read).invalid
    assert report_of(write, read, broken).invalid
    assert report_of(broken, with_spec(write, scale=0.1)).invalid


def test_another_model_is_its_own_result(real):
    write, read = at_full_size(real)
    other = renamed(at_full_size(real, model="llama3-70b", ranks=64)[0], "70b", "other")
    assert outline(write, other, read) == [("INCOMPLETE", 10, 0, False), ("CLOSED", 10, 10, False)]


def test_reads_add_up_to_one_pass_and_no_further(real):
    write, read = real
    reads = [renamed(cut_to(read, n), f"read{i}") for i, n in enumerate((4, 6, 10, 3, 10))]
    assert [row[2] for row in outline(write, *reads)] == [10, 10, 3, 10]


def test_a_retried_read_keeps_the_write_of_the_run_that_failed(real):
    write, read = real
    both = replace(write, phases=write.phases + failing(read).phases)
    assert outline(both, read) == [("INVALID", 10, 3, True), ("TRIAL", 10, 10, False)]


@pytest.mark.parametrize(("keep", "is_cleared"), [(2, True), (3, False), (None, False)])
def test_a_failed_read_is_cleared_by_reading_all_that_was_kept(real, keep, is_cleared):
    write, read = real
    write = with_spec(write, parameters=write.spec.parameters | {"checkpoint.keep": keep})
    both = replace(write, phases=write.phases + failing(read, finished=1).phases)
    assert report_of(both, cut_to(read, 2)).results[0].superseded == is_cleared


def test_a_run_that_did_no_io_is_a_note(real):
    refused = renamed(with_phase(failing(real[1], finished=0), data_id=None), "refused")
    report = report_of(*real, refused)
    assert (len(report.results), report.invalid) == (1, False)
    assert [note.path for note in report.notes] == [refused.path]


def test_about_keeps_only_what_involves_those_runs(real):
    report = report_of(renamed(real[0], "first", "old"), *real)
    assert [result.runs for result in report.about([real[1].path]).results] == [real]


def test_a_workload_with_no_rules_is_unrated_run_by_run(real):
    write, read = report_of(*(with_spec(run, workload="scan") for run in real)).results
    assert (write.verdict, read.verdict) == ("UNRATED", "UNRATED")
    assert write.metrics["write_operations"] == 160
    assert read.metrics["read_gib_per_s"] == result_of(*real).metrics["read_gib_per_s"]


def test_the_table_names_the_emulated_accelerator(training_results):
    title = render(build_report([training_results]), "table").splitlines()[0]
    assert title.endswith("2 ranks on 1 host, emulating b200")


def test_a_line_never_ends_inside_a_score():
    scores = ["Slowest replica ready 0.13 s", "Load rate from storage 1.12 GiB/s", "KV P99 348 ms"]
    assert packed(scores, "TRIAL   ") == [
        "TRIAL   Slowest replica ready 0.13 s   Load rate from storage 1.12 GiB/s",
        "        KV P99 348 ms",
    ]


def test_the_table_puts_the_verdict_beside_the_scores_within_80_columns(real):
    report = report_of(*at_full_size(real, ranks=16))
    lines = render(report, "table").splitlines()
    rate = report.results[0].metrics["write_gib_per_s"]
    assert lines[2].startswith(f"OPEN   Write rate {rate:.2f} GiB/s")
    assert lines[3].strip() == "rank-count: llama3-8b needs 8 ranks in CLOSED, not 16"
    assert max(map(len, lines)) <= 80
    assert sum("-> Use --sb-ranks=8" in line for line in lines) == 1
    assert sum("MLCommons" in line for line in lines) == 1


def test_control_codes_in_a_record_do_not_reach_the_terminal(real):
    assert "\x1b" not in render(report_of(with_spec(real[0], system="a\x1b[2Jb")), "table")


def test_the_saved_report_gives_null_for_what_was_not_measured(real, tmp_path):
    saved = save_report(report_of(real[0]), tmp_path)
    assert {tmp_path / f"report.{kind}" for kind in ("json", "txt", "html")} <= set(saved)
    (entry,) = json.loads(saved[0].read_text())["results"]
    assert entry["metrics"]["read_gib_per_s"] is None
    assert len(entry["samples"]["write_gib_per_s"]) == 10
