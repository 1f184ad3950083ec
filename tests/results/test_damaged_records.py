import json
import random
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from damaged_records import RECORDS, check_losses, edited, paths_in, unlike
from edited_runs import finding_of
from product import CHECKOUT
from storebench.reports.formats import FORMATS
from storebench.reports.gate.compare import compare
from storebench.reports.gate.policy import Policy
from storebench.reports.report import build_report
from storebench.results.inventory import CHECKSUM, KEYS, write_record
from storebench.workloads.registry import built_in_names

ODD_VALUES = (None, -1, 0, 1e308, 10**30, "", "x", True, [], [None], {}, {"x": 1})
WINDOW = ("phases", -1, "windows", 0)


def paths_of(file):
    return unlike(paths_in(json.loads(file.read_text())))


def with_inventory(file):
    record = json.loads(file.read_text())
    write_record(file, {k: v for k, v in record.items() if k not in (KEYS, CHECKSUM)})


def some(paths, count):
    return random.Random(0).sample(paths, min(count, len(paths)))


@pytest.fixture(scope="module")
def results(checkpoint_results, tmp_path_factory):
    return shutil.copytree(checkpoint_results, tmp_path_factory.mktemp("damaged") / "results")


@pytest.mark.parametrize("record", RECORDS)
def test_each_lost_key_is_named_and_makes_nothing_better(results, record):
    file = min(results.rglob(record))
    check_losses(results, file, paths_of(file))


@pytest.mark.extended
@pytest.mark.parametrize("name", built_in_names())
def test_that_holds_for_every_workload(saved_results, name):
    results = saved_results(name)
    files = [max(results.rglob(record)) for record in RECORDS[:2]]
    for file in files:  # Those of 0.1.0 are saved as they would be today.
        with_inventory(file)
    for file in files:
        check_losses(results, file, some(paths_of(file), 25))


@pytest.mark.extended
def test_that_holds_for_what_a_users_workload_saved_of_its_rules_and_runs(product):
    for phase in ("write", "read"):
        product.pytest(CHECKOUT / "examples/test_snapshots.py", "--sb-scale=0.001", "-k", phase)
    for file in sorted(product.results.rglob("summary.json")):
        paths = [p for p in paths_of(file) if len(p) < 3 or p[2] not in ("windows", "histograms")]
        check_losses(product.results, file, paths)


def test_a_lost_counter_that_joining_needs_spoils_only_its_own_run(saved_results):
    results = saved_results("inference")
    file = min(results.rglob("summary.json"))
    record = json.loads(file.read_text())
    (load,) = (w for phase in record["phases"] for w in phase["windows"] if w["name"] == "load")
    load["values"] = {"shares_cache": [1]}
    file.write_text(json.dumps(record))
    first, second = build_report([results]).results
    assert "KeyError: 'host'" in finding_of(first, "scored").message
    assert second.metrics["load_ready_s"]


@pytest.mark.parametrize(
    ("record", "path"),
    [
        ("*_metadata.json", ("spec",)),
        ("*_metadata.json", ("spec", "scale")),
        ("*_metadata.json", ("spec", "parameters")),
        ("*_metadata.json", ("spec", "sources")),
        ("*_metadata.json", ("spec", "parameters", "checkpoint.fsync")),
        ("*_metadata.json", ("spec", "sources", "checkpoint.num_checkpoints_read")),
        ("*_metadata.json", ("hosts", 0, "memory_bytes")),
        ("summary.json", ("phases", 1, "windows", 0, "cache", "state")),
        ("1_output.json", ("phases", 0, "windows", 0, "requests", "write", "count")),
    ],
)
def test_a_record_of_the_first_release_is_held_to_the_keys_it_had(saved_results, record, path):
    results = saved_results("checkpointing")
    check_losses(results, min(results.rglob(record)), [path])


@pytest.mark.parametrize(
    ("case", "record", "paths"),
    [
        ("inference", "*36/summary.json", [(*WINDOW, "values", "backlog_s"), ("metric",)]),
        ("inference", "*42/summary.json", [("phases", 1), ("phases", 0, "facts", "shards")]),
        (
            "checkpointing",
            "summary.json",
            [
                WINDOW,
                *((*WINDOW, part, "read") for part in ("requests", "latency")),
                (*WINDOW, "rank_durations_s", 1),
                ("phases", 0, "histograms", "write", "fsync"),
            ],
        ),
        ("checkpointing", "*_metadata.json", [("hosts", 0), ("hosts", 0, "ranks", 1), ("model",)]),
        ("checkpointing", "1_output.json", [("phases", 1), WINDOW]),
        (
            "own-folder",
            "summary.json",
            [(*WINDOW, "values", "photos", 0)],
        ),
        ("own-folder", "0_output.json", [(*WINDOW, "values", "photos")]),
        ("pipeline", "summary.json", [("phases", 0, "facts", "stages", "training", "metric.au")]),
        ("borrowed", "summary.json", [("phases", 1, "facts", "origin")]),
        ("search", "*14/summary.json", [("phases", 0, "facts", "search")]),
    ],
)
def test_a_record_of_the_first_release_is_held_to_the_others(saved_results, case, record, paths):
    results = saved_results(case)
    check_losses(results, min(results.rglob(record)), paths)


@pytest.mark.extended
@pytest.mark.parametrize("case", ["checkpointing", "training", "ingestion", "inference", "replay"])
def test_all_that_the_first_release_measured_is_missed_when_lost(saved_results, case):
    results = saved_results(case)
    file = max(results.rglob("summary.json"))
    check_losses(results, file, some([p for p in paths_of(file) if p[2:3] == ("windows",)], 40))


def test_a_failed_status_with_no_failed_phase_is_damage(saved_results):
    results = saved_results("checkpointing")
    with edited(min(results.rglob("*_metadata.json")), ("status",), "failed"):
        (result,) = build_report([results]).results
    assert (result.verdict, finding_of(result, "run-completed").outcome) == ("INVALID", "unchecked")


@pytest.mark.parametrize(
    ("place", "counter", "rule"),
    [
        (2, "backlog_s", "kv-backlog"),
        (2, "schedule_s", "kv-backlog"),
        (2, "target_ms", "kv-latency"),
        (2, "target_ms", "kv-schedule"),
        (0, "files", "durable"),
    ],
)
def test_a_counter_that_no_record_holds_is_unknown(saved_results, place, counter, rule):
    (folder,) = saved_results("inference").rglob("*_053636")
    path = ("phases", place, "windows", 0, "values", counter)
    with edited(folder / "summary.json", path), edited(folder / "0_output.json", path):
        (result,) = build_report([folder]).results
    assert (result.runs[0].problems, finding_of(result, rule).outcome) == ((), "unchecked")


def test_a_probe_with_no_backlog_on_record_leaves_the_highest_rate_unknown(saved_results):
    (folder,) = saved_results("search").rglob("*_053619")
    path = (*WINDOW, "values", "backlog_s")
    with edited(folder / "summary.json", path):
        assert build_report([folder]).results[0].metrics["kv_max_requests_per_s"] is None


@pytest.mark.parametrize(
    ("record", "path"),
    [
        ("*14/summary.json", ("phases", 0, "facts", "search")),
        ("run/*13/summary.json", ("phases", 0, "facts")),
        ("run/*13/summary.json", ("phases",)),
        ("run/*13/*_metadata.json", ("started_at",)),
    ],
)
def test_a_damaged_probe_stays_in_its_search(saved_results, record, path):
    results = saved_results("search") / "training"
    with_inventory(file := min(results.rglob(record)))
    with edited(file, path):
        (result,) = build_report([results]).results
    assert (result.verdict, len(result.runs)) == ("INVALID", 3)
    assert "pass" not in {finding.outcome for finding in result.findings}


def test_a_search_in_which_one_rank_misses_the_floor_is_finished(saved_results):
    results = saved_results("search") / "training"
    shutil.rmtree(min(results.rglob("*_053614")))
    path = (*WINDOW, "values", "nominal_compute_s")
    with edited(min(results.rglob("run/*/summary.json")), path, [0.0]):
        (result,) = build_report([results]).results
    assert result.attempt.missing is None


def test_a_refusal_that_lost_a_key_is_still_noted(saved_results):
    results = saved_results("faults")
    (file,) = results.glob("*/refused/*/*.json")
    check_losses(results, file, [("status",), ("error",)])


def test_added_keys_and_another_layout_are_no_damage(results):
    with edited(min(results.rglob("summary.json")), ("phases", 0, "later"), 1):
        (result,) = build_report([results]).results
    assert finding_of(result, "files-intact").outcome == "pass"


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(data=st.data())
def test_a_mutated_record_gives_a_report_or_a_note(results, data):
    before = build_report([results])
    file = data.draw(st.sampled_from([f for r in RECORDS[:2] for f in sorted(results.rglob(r))]))
    path, value = (data.draw(st.sampled_from(each)) for each in (paths_of(file), ODD_VALUES))
    with edited(file, path, value):
        report = build_report([results])
        assert all(form.render(report) for form in FORMATS.values())
        assert compare(before, report.results, Policy()).checks
    named = [run.path for result in report.results for run in result.runs]
    assert str(file.parent) in (*named, *(note.path for note in report.notes))


@pytest.mark.parametrize(
    ("path", "value"),
    [(("facts", "cached_share"), "x"), (("histograms", "read", "read", "99999"), -1)],
)
def test_a_value_that_no_run_writes_is_no_crash(results, path, value):
    with edited(max(results.rglob("summary.json")), ("phases", 0, *path), value):
        report = build_report([results])
        assert FORMATS["html"].render(report)
        assert compare(None, report.results, Policy()).checks
