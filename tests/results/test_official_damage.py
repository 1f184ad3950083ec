"""A record of mlpstorage or DLIO gains nothing by losing a field, and nothing in one crashes us."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from json_damage import changed, load, places
from official_runs import at, checkpoint_run, edit, split_run, training_set
from schemas import check_document
from storebench.reports.formats.json_document import render_json
from storebench.reports.formats.table import render_table
from storebench.reports.report import build_report

BEST_LAST = ("INVALID", "INCOMPLETE", "OPEN", "CLOSED")
METADATA = "*_metadata.json"


def with_probe(root):
    write, read = split_run(root, "3.0")
    for folder, is_shared in ((write, True), (read, False)):
        (folder / "fs_separation.json").write_text(json.dumps({"same_filesystem": is_shared}))
    return write, read


def with_command_times(root, gap_s):
    write, read = checkpoint_run(root, "3.0", "save", 0), checkpoint_run(root, "3.0", "load", 250)
    edit(write, METADATA, invocation_start_time=at(0), invocation_end_time=at(210))
    edit(read, METADATA, invocation_start_time=at(210 + gap_s), invocation_end_time=at(460))
    return write, read


def with_skew(root):
    return with_command_times(root, -1)


def on_three_hosts(root):
    folders = split_run(root, "3.0")
    for folder in folders:
        edit(folder, "summary.json", num_hosts=3, host_memory_GB=[9, 0, 0], host_cpu_count=[9] * 3)
    return folders


def on_large_hosts(root):
    folders = training_set(root, "3.0")
    for folder in folders:
        edit(folder, "summary.json", num_hosts=2, host_memory_GB=[512] * 2, host_cpu_count=[9] * 2)
    return folders


def checkpoints(tool, **options):
    return lambda root: split_run(root, tool, **options)


def training(tool, **options):
    return lambda root: training_set(root, tool, **options)


# Each breaks one rule, so that a loss has something to hide.
BREACHES = {
    "fsync edited": checkpoints("3.0", edited={"checkpoint.fsync": False}),
    "small dataset": training("3.0", files=27999),
    "shape edited": checkpoints("2.0", edited={"model.transformer.num_kv_heads": 4}),
    "shape edited for DLIO": checkpoints("dlio", edited={"model.parallelism.zero_stage": 1}),
    "override": checkpoints("2.0", extra={"checkpoint.time_between_checkpoints": "9"}),
    "11 checkpoints": checkpoints("3.0", count=11),
    "one file system": with_probe,
    "late read": lambda root: with_command_times(root, 31),
    "clock skew": with_skew,
    "few ranks a host": on_three_hosts,
    "much memory": on_large_hosts,
    "low AU": training("2.0", au_percent=80),
    "compute time edited": training("3.0", edited={"train.computation_time": 1}),
    "batch edited for DLIO": training("dlio", edited={"reader.batch_size": 1}),
    "checkpoint off": training("2.0", edited={"workflow.checkpoint": False}),
    "open override": training("3.0", extra={"dataset.format": "hdf5"}),
}
QUICK = ("fsync edited",)


def standing(root):
    """The worst verdict that counts, and the rules that pass in every result that has them."""
    results = [result for result in build_report([root]).results if not result.superseded]
    findings = [finding for result in results for finding in result.findings]
    unmet = {finding.rule for finding in findings if finding.outcome != "pass"}
    rank = min(BEST_LAST.index(result.verdict) for result in results)
    return rank, unmet, {finding.rule for finding in findings} - unmet


def records(folder):
    return sorted([*folder.glob("*.json"), *folder.glob(".hydra/config.yaml")])


def is_like_another(place):
    """The middle checkpoints stand for each other."""
    return len(place) > 2 and place[1][-5:] in {f"ckpt{n}" for n in range(2, 10)}


@pytest.mark.parametrize(
    "breach",
    [b if b in QUICK else pytest.param(b, marks=pytest.mark.extended) for b in BREACHES],
)
def test_no_lost_key_makes_a_rule_pass_or_a_verdict_better(tmp_path, breach):
    folders = BREACHES[breach](tmp_path)
    rank, unmet, _ = standing(tmp_path)
    assert rank < BEST_LAST.index("CLOSED") or "read-gap" in unmet
    for path in records(folders[0] if len(folders) == 2 else folders[-1]):
        for place in places(load(path)):
            if "epoch_stats" in path.name and is_like_another(place):
                continue
            with changed(path, place):
                now, _, passed = standing(tmp_path)
            assert (max(now, rank), passed & unmet) == (rank, set()), (path.name, place)


@pytest.mark.parametrize(
    ("make", "pattern", "key"),
    [
        (checkpoints("2.0"), METADATA, "params_dict"),
        (checkpoints("2.0"), METADATA, "args.results_dir"),
        (checkpoints("3.0"), METADATA, "executed_command"),
        (checkpoints("3.0"), METADATA, "parameters.checkpoint.fsync"),
        (checkpoints("dlio"), ".hydra/config.yaml", "workload.model.num_layers"),
        (checkpoints("3.0"), "summary.json", "end"),
        (checkpoints("3.0"), "summary.json", "metric.checkpoint_size_GB"),
        (checkpoints("3.0"), "0_per*", "1.load_ckpt7"),
        (checkpoints("3.0"), "0_per*", "1.load_ckpt7.duration"),
        (with_probe, "fs_separation.json", "same_filesystem"),
        (training("3.0"), "summary.json", "host_memory_GB"),
        (training("3.0"), "summary.json", "num_accelerators"),
        (training("2.0"), METADATA, "combined_params.reader.batch_size"),
    ],
)
def test_a_lost_key_is_named_and_the_run_stays_in_its_result(tmp_path, make, pattern, key):
    (path,) = make(tmp_path)[-1].glob(pattern)
    with changed(path, key.split(".")):
        (result,) = build_report([tmp_path]).results
    (finding,) = (finding for finding in result.evidence if finding.rule == "files-intact")
    assert (result.verdict, finding.outcome) == ("INVALID", "fail")
    assert f"{path} lacks " in finding.message
    assert key.rpartition(".")[2] in finding.message.partition(" lacks ")[2]


def test_a_key_that_a_workload_file_may_leave_out_is_no_damage(tmp_path):
    (path,) = training_set(tmp_path, "3.0")[2].glob(METADATA)
    with changed(path, ("parameters", "reader", "file_shuffle")):
        assert [result.verdict for result in build_report([tmp_path]).results] == ["CLOSED"]


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=9)
    | st.sampled_from([0, -1, 1e308, 10**400, "1e999", "nan", "\ud800", "datagen", "training"])
    | st.sampled_from(["0001-01-01T00:00:00", "9999-12-31T23:59:59", "2025-03-01T12:00:00Z"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=3,
)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    found = []
    for make in (with_skew, checkpoints("2.0"), checkpoints("dlio"), training("3.0")):
        root = tmp_path_factory.mktemp("official")
        found += [(root, path) for path in records(make(root)[-1])]
    return found


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(data=st.data())
def test_any_value_in_any_place_gives_a_report(samples, data):
    root, path = data.draw(st.sampled_from(samples))
    place = data.draw(st.sampled_from(list(places(load(path)))))
    with changed(path, place, data.draw(VALUES)):
        report = build_report([root])
    assert report.results
    assert render_table(report)
    check_document(json.loads(render_json(report)))
