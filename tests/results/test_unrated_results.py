import csv
import json
import math
import shutil
import tempfile
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from product import SHARED
from schemas import check_document
from storebench.cli.main import main
from storebench.reports.formats import FORMATS
from storebench.reports.gate.compare import compare
from storebench.reports.gate.omissions import unreadable
from storebench.reports.gate.policy import Policy
from storebench.reports.report import build_report
from storebench.reports.runs_csv.update import update_runs
from unrated_runs import SYSTEM, edit, kv_run, save, stamp, vector_datagen, vector_run

PUBLISHED = SHARED / "cases/published"
METADATA = "*_metadata.json"
HOSTS = ["a:1", "b:1"]
needs_published = pytest.mark.skipif(not PUBLISHED.is_dir(), reason="they are not in ../shared")


def only_result(folder):
    report = build_report([folder])
    assert not report.notes
    check_document(json.loads(FORMATS["json"].render(report)))
    (result,) = report.results
    return result


def said(result, rule):
    return next(((f.outcome, f.message) for f in result.findings if f.rule == rule), None)


def cli(capsys, *words):
    code = main(list(map(str, words)))
    captured = capsys.readouterr()
    return code, captured.out + captured.err


@needs_published
@pytest.mark.parametrize("form", ["table", "json", "csv", "md", "html"])
def test_the_published_kv_cache_result_has_its_twelve_figures_in_every_format(form, capsys):
    table = [
        (5746.04, 93.34, 22.27, 461164.28),
        (10972.37, 33.73, 36.49, 10783.92),
        (1919.89, 78.54, 22.00, 343103.53),
    ]
    columns = ("tokens_per_s", "read_gib_per_s", "write_gib_per_s", "p95_ms")
    expected = {
        f"option{option}_{column}_official": f"{value:.2f}"
        for option, row in enumerate(table, start=1)
        for column, value in zip(columns, row, strict=True)
    }
    code, text = cli(capsys, "report", PUBLISHED / "kv-cache", "--format", form)
    assert code == 0
    if form in ("json", "csv"):
        rows = json.loads(text)["results"] if form == "json" else csv.DictReader(text.splitlines())
        (row,) = rows
        assert {
            name: f"{float(row.get('metrics', row)[name]):.2f}" for name in expected
        } == expected
        case = [str(row[key]) for key in ("verdict", "system", "model", "ranks", "hosts", "tool")]
        assert case == ["UNRATED", "seahorse-storage", "llama3.1-8b", "20", "4", "mlpstorage"]
    else:
        words = ["UNRATED", "seahorse-storage", "llama3.1-8b, 20 ranks on 4 hosts", "Official"]
        assert not [word for word in (*words, *expected.values()) if word not in text]
        assert "has no rules" not in text


@needs_published
def test_a_tree_of_all_four_workloads_gives_each_its_own_result(tmp_path, capsys):
    for case in ("kv-cache", "four-ranks-per-host", "prefetch-and-memory"):
        (system,) = (PUBLISHED / case).glob("closed/*/results/*")
        shutil.copytree(system, tmp_path / SYSTEM, dirs_exist_ok=True)
    shutil.rmtree(tmp_path / SYSTEM / "kv_cache")
    before, description = build_report([tmp_path]), cli(capsys, "system", tmp_path)
    kv_run(tmp_path / SYSTEM)
    vector_datagen(tmp_path / SYSTEM)
    vector_run(tmp_path / SYSTEM, hosts=HOSTS)
    report = build_report([tmp_path])
    assert [r.spec.workload for r in report.results[:2]] == ["kv_cache", "vector_database"]
    assert (report.results[2:], report.notes) == (before.results, before.notes)
    assert cli(capsys, "system", tmp_path) == description


def test_kv_settings_are_those_of_the_commands_that_ran(tmp_path):
    result = only_result(kv_run(tmp_path / SYSTEM))
    assert (result.verdict, result.spec.system, result.spec.storage) == (
        "UNRATED",
        "rack",
        "/mnt/kv",
    )
    assert {k: v for k, v in result.spec.parameters.items() if k.startswith("option3")} == {
        "option3.num_users": 200,
        "option3.model": "llama3.1-70b",
        "option3.cpu_mem_gb": 4,
        "option3.enable_rag": True,
    }
    assert result.scores["option3_tokens_per_s_official"].remark == "Option 3 ran llama3.1-70b."


def test_an_open_kv_run_of_one_option_leaves_the_others_null(tmp_path):
    result = only_result(kv_run(tmp_path, options=[2], mode="open"))
    assert (result.verdict, result.spec.system) == ("UNRATED", "typed")
    known = {name[:7] for name, value in result.metrics.items() if value is not None}
    assert (known, result.metrics["option1_tokens_per_s_official"]) == ({"option2"}, None)


def test_an_early_builds_kv_summary_is_found(tmp_path):
    folder = kv_run(tmp_path)
    edit(folder, "summary.json", lambda summary: summary.pop("trial_failures"))
    (folder / "summary.json").rename(folder / f"kvcache_run_summary_{folder.name}.json")
    result = only_result(tmp_path)
    assert (result.verdict, result.metrics["option1_read_gib_per_s_official"]) == ("UNRATED", 10)


def test_lost_kv_ranks_warn_and_the_tools_zeros_for_no_figure_are_null(tmp_path):
    def lose(summary):
        first, second, third = summary["options"].values()
        first["missing_files"] = ["rank_3"]
        second |= {key: 0.0 for key in second if key.startswith("aggregated")}
        second["missing_files"] = ["rank"] * 4
        third |= {"aggregated_p95_latency_ms": math.nan, "cpu_tier_ranks": ["rank_0"]}
        summary["trial_failures"] = {"2": [0]}

    edit(kv_run(tmp_path), "summary.json", lose)
    result = only_result(tmp_path)
    rates = [result.metrics[f"option{n}_read_gib_per_s_official"] for n in (1, 2, 3)]
    assert (result.verdict, rates) == ("UNRATED", [10, None, 30])
    assert result.metrics["option3_p95_ms_official"] is None
    assert said(result, "recorded-faults") == (
        "warn",
        f"in {stamp(1)}, option 1 lacks 1 rank result of 4, option 2 lacks 4 rank results of 4, "
        "option 3 kept nothing on the storage in 1 rank result of 4, "
        "a trial's job ended with an error",
    )


@pytest.mark.parametrize(
    ("make", "name"), [(kv_run, "summary.json"), (vector_run, "statistics.json")]
)
def test_a_run_with_no_figures_is_invalid_until_a_later_one_replaces_it(tmp_path, make, name):
    (make(tmp_path, hour=1) / name).write_text("PRUNED BY STAFF")
    result = only_result(tmp_path)
    assert (result.verdict, set(result.metrics.values())) == ("INVALID", {None})
    assert f"{name} was pruned" in result.reason
    make(tmp_path, hour=2)
    report = build_report([tmp_path])
    assert ([r.superseded for r in report.results], report.invalid) == ([True, False], False)


@pytest.mark.parametrize(
    ("make", "model"), [(kv_run, "llama3.1-8b"), (vector_run, "milvus_DISKANN")]
)
def test_a_run_without_metadata_keeps_its_figures_and_one_with_nothing_is_a_note(
    tmp_path, make, model
):
    folder = make(tmp_path / "lab")
    next(folder.glob(METADATA)).unlink()
    result = only_result(tmp_path)
    assert (result.verdict, result.spec.model, result.spec.system) == ("INVALID", model, "lab")
    assert "_metadata.json is missing" in result.reason
    assert any(result.metrics.values())
    for path in folder.glob("*.json"):
        path.unlink()
    report = build_report([tmp_path])
    assert (report.results, [note.path for note in report.notes]) == ((), [str(folder)])


@pytest.mark.parametrize(
    ("make", "name", "key", "null"),
    [
        (kv_run, "summary.json", "options.2.aggregated_p95_latency_ms", "option2_p95_ms_official"),
        (kv_run, "summary.json", "options.3", "option3_tokens_per_s_official"),
        (kv_run, "summary.json", "options.1.missing_files", None),
        (kv_run, "summary.json", "total_ranks", None),
        (kv_run, METADATA, "model", None),
        (vector_run, "statistics.json", "throughput_qps", "queries_per_s_official"),
        (vector_run, "statistics.json", "recall.mean_recall", "recall_official"),
        (vector_run, "statistics.json", "failed_batches", None),
        (partial(vector_run, hosts=HOSTS), "vectordb/simple/statistics.json", "mpi", None),
        (vector_run, "result_verdict.json", "valid", None),
        (vector_run, METADATA, "args.batch_size", None),
    ],
)
def test_a_lost_field_is_named_and_spoils_no_other(tmp_path, make, name, key, null):
    def lose(record):
        *parents, last = key.split(".")
        for parent in parents:
            record = record[parent]
        del record[last]

    folder = make(tmp_path)
    whole = only_result(folder).metrics
    edit(folder, name, lose)
    result = only_result(folder)
    assert (result.verdict, result.reason.rpartition(".json ")[2]) == (
        "INVALID",
        f"lacks the key {key}",
    )
    changed = {name: value for name, value in result.metrics.items() if value != whole[name]}
    assert changed.get(null, 0) is None if null else not changed
    assert len(changed) <= (5 if key == "options.3" else 1)


def test_vector_runs_of_one_case_join_each_other_and_their_datagen(tmp_path):
    vector_datagen(tmp_path, 0, "datasize")
    vector_datagen(tmp_path, 1, num_vectors=10)
    vector_datagen(tmp_path, 2)
    for hour, rate in ((3, 100.0), (4, 300.0)):
        vector_run(tmp_path, hour, rate=rate)
    vector_run(tmp_path, 5, search_ef=50)
    vector_run(tmp_path, 6, collection="other")
    report = build_report([tmp_path])
    hours = [[int(run.stamp[9:11]) for run in result.runs] for result in report.results]
    assert (hours, report.notes) == ([[1], [2, 3, 4], [2, 5], [6]], ())
    assert report.results[0].reason == "no run here searched the data of this datagen"
    result = report.results[1]
    assert (result.verdict, result.spec.ranks, result.hosts) == ("UNRATED", 8, 1)
    assert {finding.outcome for finding in result.findings} == {"pass"}
    assert result.spec.parameters["num_vectors"] == 5000
    assert result.scores["queries_per_s_official"].samples == (100, 300)
    assert {name.removesuffix("_official"): value for name, value in result.metrics.items()} == {
        "queries_per_s": 200,
        "mean_ms": 5,
        "p50_ms": 4,
        "p95_ms": 8,
        "p99_ms": 9,
        "p999_ms": 20,
        "recall": 0.5,
        "queries": 12000,
        "count": 24000,
        "batch_mean_ms": 5,
        "disk_read_gib_per_s": 0.5,
        "datagen_s": 900,
    }


def test_a_collection_that_only_the_command_names_still_finds_its_datagen(tmp_path):
    vector_datagen(tmp_path)
    command = {"executed_command": "uv run vdbbench --collection-name c --processes 8"}
    edit(vector_run(tmp_path, collection=None), METADATA, lambda record: record.update(command))
    assert len(only_result(tmp_path).runs) == 2


def test_a_distributed_vector_run_counts_all_processes_and_no_ranks_folder(tmp_path):
    vector_datagen(tmp_path, hosts=HOSTS)
    folder = vector_run(tmp_path, hosts=HOSTS, batch_size=100)
    edit(folder, "vectordb/simple/statistics.json", lambda s: s["mpi"].update(partial_failure=True))
    result = only_result(tmp_path)
    assert (result.verdict, result.spec.ranks, result.hosts) == ("UNRATED", 16, 2)
    assert result.metrics["disk_read_gib_per_s_official"] is None
    assert "waited 100 times as long" in result.scores["mean_ms_official"].remark
    assert said(result, "recorded-faults")[0] == "warn"


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        (
            "result_verdict.json",
            {"valid": False, "result": "degraded"},
            "verdict on it is degraded",
        ),
        ("statistics.json", {"successful_batches": 0}, "no batch of queries succeeded"),
        ("statistics.json", {"error": "No CSV files"}, "No CSV files"),
    ],
)
def test_a_vector_run_that_the_tool_saw_fail_has_no_score(tmp_path, name, change, cause):
    edit(vector_run(tmp_path), name, lambda record: record.update(change))
    result = only_result(tmp_path)
    assert (result.verdict, result.metrics["queries_per_s_official"]) == ("INVALID", None)
    assert cause in result.reason


def test_a_distributed_vector_sweep_is_a_note_and_no_damage(tmp_path, capsys):
    kv_run(tmp_path / "old")
    kv_run(tmp_path := tmp_path / "new", 5)
    folder = vector_run(tmp_path)
    (folder / "statistics.json").unlink()
    save(folder, {"vectordb/enhanced/enhanced_statistics.json": {"results": [{}, {}]}})
    (note,) = build_report([tmp_path]).notes
    assert "sweep" in note.message
    assert cli(capsys, "compare", tmp_path.with_name("old"), tmp_path)[0] == 0
    edit(folder, METADATA, lambda metadata: metadata.pop("command"))
    assert [note.kind for note in build_report([tmp_path]).notes] == ["unreadable"]


@pytest.mark.parametrize("side", ["old", "new"])
@pytest.mark.parametrize("key", ["partial_failure", "trial_failures"])
def test_a_damaged_run_on_either_side_fails_the_gate(tmp_path, capsys, side, key):
    folders = {"old": kv_run(tmp_path / "old"), "new": kv_run(tmp_path / "new", 5)}
    edit(folders[side], "summary.json", lambda summary: summary.pop(key))
    assert f"lacks the key {key}" in said(only_result(folders[side]), "files-intact")[1]
    code, text = cli(capsys, "compare", *folders.values(), "--format=json")
    failed = [check["outcome"] for check in json.loads(text)["checks"] if check["failed"]]
    assert (code, failed) == (1, ["unreadable"])


@needs_published
@pytest.mark.parametrize("case", ["four-ranks-per-host", "prefetch-and-memory", "read-gap"])
def test_an_excerpt_that_only_lacks_rank_files_passes_the_gate(case):
    report = build_report([PUBLISHED / case])
    assert any(run.omissions for result in report.results for run in result.runs)
    assert not unreadable(report, "NEW", Policy()).failed


def test_a_vector_percentile_has_the_count_of_all_its_runs(tmp_path, capsys):
    for side, hour in (("old", 2), ("old", 3), ("new", 4)):
        vector_run(tmp_path / side, hour)
    assert "9.00 ms (n=24000)" in cli(capsys, "report", tmp_path / "old")[1]
    text = cli(capsys, "compare", tmp_path / "old", tmp_path / "new", "--format=json")[1]
    assert (12000, 24000) in {(c["count"], c["baseline_count"]) for c in json.loads(text)["checks"]}


def test_compare_finds_a_loss_and_refuses_other_settings(tmp_path, capsys):
    def outcomes(name, **changes):
        new = tmp_path / name
        kv_run(new, 5, speed=changes.get("speed", 1), users=changes.get("users", 200))
        vector_datagen(new, 6, num_vectors=changes.get("vectors", 5000))
        vector_run(new, 7, rate=200.0 * changes.get("speed", 1))
        code, text = cli(capsys, "compare", tmp_path / "old", new, "--format=json")
        checks = json.loads(text)["checks"]
        return code, {(c["workload"], c["outcome"]) for c in checks if c["failed"]}

    for make in (kv_run, vector_datagen, vector_run):
        make(tmp_path / "old")
    both = ("kv_cache", "vector_database")
    assert outcomes("same") == (0, set())
    assert outcomes("slow", speed=0.3) == (1, {(name, "regressed") for name in both})
    refused = {("kv_cache", "other-settings"), ("vector_database", "other-size")}
    assert outcomes("other", users=10, vectors=10) == (1, refused)


def test_they_give_no_rows_and_no_sizing(tmp_path, capsys):
    kv_run(tmp_path)
    vector_run(tmp_path)
    assert update_runs(build_report([tmp_path]), tmp_path) == []
    code, text = cli(capsys, "size", "--model=llama3-8b", "--results", tmp_path)
    assert (code, "it holds only kv_cache, vector_database" in text) == (2, True), text


def test_storebenchs_own_run_in_such_a_folder_stays_its_own(tmp_path, checkpoint_results):
    for run in build_report([checkpoint_results]).results[0].runs:
        shutil.copytree(run.path, tmp_path / "kv_cache/llama3.1-8b/run" / run.stamp)
    kv_run(tmp_path)
    kinds = {result.spec.definition[:2] for result in build_report([tmp_path]).results}
    assert kinds == {("storebench", "checkpointing"), ("mlpstorage", "kv_cache")}


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


ODD = st.sampled_from(
    [
        None,
        True,
        0,
        -1,
        1e308,
        10**400,
        math.nan,
        math.inf,
        "",
        "7",
        "\ud800",
        [],
        {},
        [[]],
        {"": 1},
    ]
)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.data())
def test_any_mutated_record_gives_a_result_or_a_note(data):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        make = data.draw(st.sampled_from([kv_run, vector_run, vector_datagen]))
        folder = make(
            root, **{} if make is kv_run else {"hosts": data.draw(st.sampled_from([None, HOSTS]))}
        )
        paths = sorted(path for path in folder.rglob("*.json") if "rank_0" not in path.parts)
        for path in data.draw(st.lists(st.sampled_from(paths), min_size=1, unique=True)):
            record = json.loads(path.read_text())
            every = list(places(record))
            parent, key = every[data.draw(st.integers(0, len(every) - 1))]
            how = data.draw(st.sampled_from(["set", "set", "set", "lose", "cut"]))
            if how == "set":
                parent[key] = data.draw(ODD | st.text(max_size=8) | st.floats() | st.integers())
            elif how == "lose":
                del parent[key]
            text = json.dumps(record)
            path.write_text(text[: data.draw(st.integers(0, len(text)))] if how == "cut" else text)
        report = build_report([root])
    assert len(report.results) + len(report.notes) == 1
    assert all(folder.name in note.message for note in report.notes)
    for result in report.results:
        assert result.verdict in ("UNRATED", "INVALID")
        assert not result.attempt.fault
        assert not [finding for finding in result.findings if "crashed" in finding.message]
        assert all(0 <= value < math.inf for value in result.attempt.metrics.values())
    compare(report, report.results, Policy())
    for form in FORMATS.values():
        assert form.render(report)
