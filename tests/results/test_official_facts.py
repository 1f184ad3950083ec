"""What real records of mlpstorage hold, and how each is to be read."""

import pytest
import yaml

from official_runs import at, checkpoint_run, edit, split_run, training_set, training_step
from storebench.reports.report import build_report
from storebench.results.reader import read_results
from storebench.units import GIB

HOUR_S = 3600
METADATA = "*_metadata.json"


def judged(root):
    (result,) = build_report([root]).results
    return result, {finding.rule: finding for finding in result.findings}


def late_read(root):
    """DLIO's write ends at 200 s, and its read begins at 400 s."""
    return checkpoint_run(root, "3.0", "save", 0), checkpoint_run(root, "3.0", "load", 400)


def invoked(folder, start_s, end_s):
    start, end = at(start_s), at(end_s)
    stamp = start[:19].replace("-", "").replace(":", "").replace("T", "_")
    times = {"invocation_start_time": start, "invocation_end_time": end}
    edit(folder, METADATA, run_datetime=stamp, **times)


@pytest.mark.parametrize(
    ("write_s", "read_s", "dlio_reads_at_s", "verdict"),
    [(-30, 252, 1600, "CLOSED"), (-1300, 852, 900, "INVALID")],
)
def test_a_slow_start_is_no_other_time_zone(tmp_path, write_s, read_s, dlio_reads_at_s, verdict):
    invoked(checkpoint_run(tmp_path, "3.0", "save", 0), write_s, 250)
    invoked(checkpoint_run(tmp_path, "3.0", "load", dlio_reads_at_s), read_s, dlio_reads_at_s + 250)
    result, found = judged(tmp_path)
    assert result.verdict == verdict
    assert f"began {read_s - 250}.0 s after" in found["read-gap"].message


@pytest.mark.parametrize("zone_s", [0, -7 * HOUR_S, 5.5 * HOUR_S])
@pytest.mark.parametrize(
    ("gap_s", "outcome", "verdict"),
    [(8.5, "pass", "CLOSED"), (30.5, "fail", "INVALID"), (-4.0, "warn", "CLOSED")],
)
def test_the_read_gap_lies_between_the_commands(tmp_path, zone_s, gap_s, outcome, verdict):
    for folder, start_s, end_s in zip(
        late_read(tmp_path), (-30, 250 + gap_s), (250, 650), strict=True
    ):
        invoked(folder, start_s + zone_s, end_s + zone_s)
    result, found = judged(tmp_path)
    assert (found["read-gap"].outcome, result.verdict) == (outcome, verdict)
    assert f"began {abs(gap_s)} s" in found["read-gap"].message


@pytest.mark.parametrize("zone_s", [0, 8 * HOUR_S])
def test_an_early_builds_write_ends_with_its_last_look_at_the_hosts(tmp_path, zone_s):
    for folder, end_s in zip(late_read(tmp_path), (380, 610), strict=True):
        first, last = ({"collection_timestamp": f"{at(s - zone_s)}Z"} for s in (end_s - 9, end_s))
        edit(folder, METADATA, cluster_snapshots={"end": first | {"hosts": [last, first]}})
    result, found = judged(tmp_path)
    assert (result.verdict, found["read-gap"].outcome) == ("CLOSED", "pass")
    assert "began 20.0 s after" in found["read-gap"].message


def test_with_no_times_of_the_commands_a_long_gap_still_fails(tmp_path):
    late_read(tmp_path)
    assert judged(tmp_path)[1]["read-gap"].outcome == "fail"


def test_hosts_that_dlio_added_into_one_slot_get_the_mean(tmp_path):
    pooled = {
        "num_hosts": 4,
        "host_memory_GB": [700.0, 0, 100.0, 0],
        "host_cpu_count": [96, 0, 32, 0],
    }
    for folder in training_set(tmp_path, "3.0", files=29297):
        edit(folder, "summary.json", **pooled)
    result, found = judged(tmp_path)
    assert [(h.memory_bytes, h.cpu_count) for h in result.runs[0].hosts] == [(200 * GIB, 32)] * 4
    assert "the minimum is 29298" in found["dataset-size"].message
    assert (found["similar-hosts"].outcome, result.verdict) == ("unchecked", "CLOSED")


@pytest.mark.parametrize("tool", ["2.0", "3.0"])
def test_a_set_is_closed_with_or_without_its_generation(tmp_path, tool):
    training_set(tmp_path, tool)
    result, found = judged(tmp_path)
    assert (result.verdict, found["generated-once"].outcome) == ("CLOSED", "unchecked")
    assert "generated-once" in result.reason.partition("not checked")[2]
    training_step(tmp_path, tool, "datagen")
    result, found = judged(tmp_path)
    assert (result.verdict, found["generated-once"].outcome) == ("CLOSED", "pass")


def test_a_count_that_was_saved_with_a_point_is_still_a_count(tmp_path):
    split_run(tmp_path, "3.0", edited={"model.num_layers": 32.0})
    assert judged(tmp_path)[0].verdict == "CLOSED"


def test_where_the_checkpoints_go_is_no_changed_parameter(tmp_path):
    split_run(tmp_path, "dlio", extra={"storage.storage_type": "s3", "storage.storage_root": "b"})
    assert judged(tmp_path)[0].verdict == "CLOSED"


def test_the_names_and_the_one_rank_file_of_dlio_2_0_0_are_read(tmp_path):
    folder, *_ = training_set(tmp_path, "dlio", extra={"dataset.record_length": "9"})
    config = yaml.safe_load((folder / ".hydra/config.yaml").read_text())
    del config["workload"]["dataset"]["record_length_bytes"]
    config["workload"]["model"] = "unet3d"
    (folder / ".hydra/config.yaml").write_text(yaml.safe_dump(config))
    (folder / "per_epoch_stats.json").write_text("{}")
    (run,) = read_results([folder.rename(tmp_path / "2026-01-01-10-00-00")]).runs
    assert (run.spec.model, run.problems, run.omissions) == ("unet3d", (), ())
    assert run.spec.overrides["dataset.record_length_bytes"] == 9


@pytest.mark.parametrize(
    ("size", "verdict"), [(4, "CLOSED"), (-1, "INVALID"), ("abc", "INVALID"), (2.5, "INVALID")]
)
def test_only_a_whole_prefetch_size_is_tolerated(tmp_path, size, verdict):
    training_set(tmp_path, "3.0", extra={"reader.prefetch_size": str(size)})
    result, found = judged(tmp_path)
    assert result.verdict == verdict
    assert f"reader.prefetch_size is {size}" in found["parameters"].message


@pytest.mark.parametrize(("name", "kind"), [("tape", "refused"), ("checkpointing", "unreadable")])
def test_a_workload_that_is_not_read_is_no_damage(tmp_path, name, kind):
    (tmp_path / f"{name}_20260701_010000_metadata.json").write_text('{"benchmark_type": "tape"}')
    assert [note.kind for note in read_results([tmp_path]).notes] == [kind]
