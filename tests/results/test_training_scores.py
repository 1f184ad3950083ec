import json
import re
from statistics import fmean

import pytest

from edited_runs import failing, renamed, report_of, result_of, with_phase, with_spec
from edited_training import (
    as_probes,
    at_au,
    at_full_size,
    in_turn,
    with_epochs,
    with_facts,
    with_real_samples,
)
from storebench.reports.formats import render
from storebench.results.reader import read_results
from storebench.workloads.saves.figures import measure_saves
from storebench.workloads.training.definition import WORKLOAD
from storebench.workloads.training.scoring import holds_floor


@pytest.fixture(scope="module")
def real(training_results):
    return read_results([training_results]).runs


def roles(result):
    return [result.attempt.run_roles[run.path] for run in result.runs]


def test_a_real_series_is_one_trial_scored_without_its_warm_up(real):
    result = result_of(*real)
    assert (result.verdict, roles(result)) == ("TRIAL", ["datagen", "warm-up", *["measured"] * 5])
    assert "(warm-up)" in render(report_of(*real), "table")
    for name in ("au_percent", "samples_per_s", "read_gib_per_s"):
        each = [result_of(run).metrics[name] for run in real[2:]]
        assert result.metrics[name] == pytest.approx(fmean(each))
        assert len(result.scores[name].samples) == 10
    unknown = {name for name, value in result.metrics.items() if value is None}
    assert unknown == {"max_accelerators", "checkpoint_s", *measure_saves([])}


@pytest.mark.parametrize(("edition", "counted_steps"), [("3.0", 100), ("2.0", 99)])
def test_figures_match_those_worked_out_by_hand(real, edition, counted_steps):
    run = at_au(with_spec(real[1], edition=edition), 50, compute_s=111)
    run = with_facts(with_epochs(run, read_bytes=404 << 30), files=2025, samples_per_file=1)
    expected = {
        "au_percent": 50,
        "au_percent_official": 55,
        "samples_per_s": 2020 / 203,
        "samples_per_s_official": 2 * counted_steps * 10 / 200,
        "read_gib_per_s": 404 / 203,
        "needed_gib_per_s": 2,
        "steps_per_epoch": 101,
        "samples_per_epoch": 2020,
        "samples_left_over": 5,
    }
    metrics = result_of(run).metrics
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)
    official = WORKLOAD.summary(run)["metric"]
    assert official["train_au_percentage"] == pytest.approx([55, 55])
    assert official["train_au_meet_expectation"] == "fail"
    mib = counted_steps / 10 * run.spec.parameters["dataset.record_length_bytes"] / 2**20
    assert official["train_io_mean_MB_per_second"] == pytest.approx(mib)
    assert WORKLOAD.epoch_stats(run, 1)["2"]["block1"]["duration"] == "203.00"


def test_oversleeping_does_not_hold_the_floor(real):
    assert holds_floor(at_au(real[1], 90.1))
    assert not holds_floor(at_au(real[1], 85, compute_s=115))


def test_a_datagen_alone_is_incomplete_and_a_reused_one_is_nothing(real):
    again = with_phase(with_facts(renamed(real[0], "again"), reused=True), windows=())
    alone = result_of(real[0], again)
    assert (alone.verdict, len(alone.runs)) == ("INCOMPLETE", 1)
    assert alone.metrics["datagen_gib_per_s"] > 0
    assert roles(result_of(*real[:3], again, *real[3:])) == roles(result_of(*real))


def test_a_resumed_datagen_replaces_the_failed_one_whatever_its_ranks(real):
    datagen = with_spec(real[0], ranks=8)
    report = report_of(failing(renamed(datagen, "cut")), datagen, real[1])
    assert [(r.verdict, r.spec.ranks) for r in report.results] == [("INVALID", 8), ("TRIAL", 2)]
    assert not report.invalid


def test_a_short_series_at_full_size_says_what_is_left(real):
    result = result_of(*at_full_size(real)[:3])
    assert result.verdict == "INCOMPLETE"
    assert "--sb-runs=4" in result.reason


@pytest.mark.parametrize(
    ("au_percents", "verdict"),
    [
        ((50,), "INCOMPLETE"),
        ((50, 95, 95), "INCOMPLETE"),
        ((95, 50), "INVALID"),
        ((40, 50, 95), "INVALID"),
    ],
)
def test_a_short_series_is_invalid_once_a_run_to_be_scored_is_too_slow(real, au_percents, verdict):
    datagen, *runs = at_full_size(real)
    report = report_of(datagen, *map(at_au, runs, au_percents))
    (result,) = report.results
    assert (result.verdict, report.invalid) == (verdict, verdict == "INVALID")
    assert ("AU of 50.00%" in result.reason) == (verdict == "INVALID")


def test_a_new_series_supersedes_one_that_was_given_up(real):
    datagen, *runs = at_full_size(real)
    later = in_turn(runs, start_s=9000, label="new")
    report = report_of(datagen, runs[0], at_au(runs[1], 50), *later)
    found = [(result.verdict, result.superseded) for result in report.results]
    assert (found, report.invalid) == ([("INVALID", True), ("CLOSED", False)], False)


def test_too_few_files_doom_a_series_but_not_its_generation(real):
    datagen, run, *_ = at_full_size(real, parameters={"dataset.num_files_train": "100"})
    assert result_of(datagen).verdict == "INCOMPLETE"
    assert result_of(datagen, run).verdict == "INVALID"


@pytest.mark.parametrize(
    ("old", "pause_s", "new", "verdicts"),
    [
        (3, 9000, 6, ["INCOMPLETE", "CLOSED"]),
        (6, 9000, 1, ["CLOSED", "INCOMPLETE"]),
        (3, 90000, 3, ["INCOMPLETE", "INCOMPLETE"]),
        (6, 0, 6, ["CLOSED", "CLOSED"]),
        (2, 0, 6, ["CLOSED"]),
    ],
)
def test_an_older_series_spoils_nothing(real, old, pause_s, new, verdicts):
    datagen, *runs = at_full_size(real)
    later = in_turn(runs[:new], start_s=old * 605 + pause_s, label="new")
    results = report_of(datagen, *runs[:old], *later).results
    assert [result.verdict for result in results] == verdicts
    assert results[-1].metrics["measured_runs"] == min(new, 5)


def test_other_settings_or_other_data_make_another_result(real):
    changed = with_spec(real[2], parameters=real[2].spec.parameters | {"reader.read_threads": 9})
    results = report_of(*real[:2], changed, renamed(real[3], "other", data_id="other")).results
    assert [len(result.runs) for result in results] == [2, 2, 1]


@pytest.mark.parametrize(
    ("au_by_ranks", "most", "words"),
    [
        ({1: 99, 2: 98, 4: 70, 3: 92}, 3, "and 4 did not"),
        ({1: 99, 2: 98}, 2, "reached its limit"),
        ({1: 40}, None, "no count held"),
    ],
)
def test_a_search_is_one_result_with_a_curve(real, au_by_ranks, most, words):
    report = report_of(real[0], *as_probes(with_real_samples(real[1]), au_by_ranks))
    (entry,) = json.loads(render(report, "json"))["results"]
    assert (entry["metrics"]["max_accelerators"], entry["ranks"]) == (most, most or 1)
    assert entry["metrics"]["au_percent"] == pytest.approx(au_by_ranks[most or 1])
    assert words in entry["remarks"]["max_accelerators"]
    curve = {point["accelerators"]: point["au_percent"] for point in entry["curve"]}
    assert curve == pytest.approx(au_by_ranks)
    table = render(report, "table")
    assert "Holds floor" in table
    assert max(len(line) for line in table.splitlines() if real[1].spec.storage not in line) <= 80


@pytest.mark.parametrize("form", ["table", "md", "html", "csv", "json"])
def test_a_search_on_shrunken_samples_states_no_count(real, form):
    report = report_of(*as_probes(real[1], {1: 99, 2: 98, 4: 70, 3: 92}))
    score = report.results[0].scores["max_accelerators"]
    assert (score.value, report.results[0].metrics["max_trial_ranks"]) == (None, 3)
    assert "--sb-param=dataset.record_length_bytes=146600628" in score.remark
    assert not re.search(r"\d accelerators? (held|idled|fell)|Accelerators", render(report, form))


def test_a_single_run_on_shrunken_samples_says_so_of_its_au(real):
    assert "not for real accelerators" in result_of(real[1]).scores["au_percent"].remark
    assert not result_of(with_real_samples(real[1])).scores["au_percent"].remark


def test_a_search_that_read_its_epochs_in_step_1_states_no_count(real):
    (probe,) = as_probes(with_real_samples(real[1]), {1: 99})
    values = probe.windows("epoch")[0].values | {"first_step_s": (300,)}
    score = result_of(with_epochs(probe, rank_durations_s=(401,), values=values)).scores
    assert (score["au_percent"].value > 99, score["max_accelerators"].value) == (True, None)


def test_an_interrupted_search_claims_no_maximum(real):
    result = result_of(*as_probes(real[1], {1: 99, 2: 98, 4: 70})[:2])
    assert (result.verdict, result.metrics["max_accelerators"]) == ("INCOMPLETE", None)
