import json

import pytest
from msgspec.structs import replace

from edited_runs import failing, result_of, with_phase, with_windows
from storebench.results.reader import read_results
from storebench.results.scoring.official import job_keys
from storebench.units import GIB
from storebench.workloads.checkpointing.definition import WORKLOAD


@pytest.fixture(scope="module")
def write(checkpoint_results):
    """Two writes of 4 GiB. Rank 0 takes 1 s and 2 s; rank 1 takes 2 s and 8 s."""
    run = read_results([checkpoint_results]).runs[0]
    first = run.windows("write")[0]
    windows = tuple(
        replace(first, written_bytes=4 * GIB, duration_s=max(times), rank_durations_s=times)
        for times in ((1.0, 2.0), (2.0, 8.0))
    )
    return with_phase(run, windows=windows)


def test_the_slowest_rank_sets_the_score(write):
    result = result_of(write)
    assert result.metrics["write_gib_per_s"] == 0.8
    assert result.scores["write_gib_per_s"].samples == (2.0, 0.5)
    assert result.metrics["write_gib_per_s_rank0"] == 3.0
    assert (result.metrics["write_s"], result.metrics["checkpoint_gib"]) == (5.0, 4.0)


def test_rank_0_alone_gives_only_the_rank_0_figure(write):
    metrics = result_of(with_windows(write, duration_s=None, rank_durations_s=(2.0, None))).metrics
    assert (metrics["write_gib_per_s"], metrics["write_gib_per_s_rank0"]) == (None, 2.0)


def test_the_official_summary_holds_only_the_direction_that_ran(write):
    summary = json.loads(json.dumps(job_keys(write) | WORKLOAD.summary(write), allow_nan=False))
    assert summary["metric"] == {
        "save_checkpoint_io_mean_GB_per_second": 3.0,
        "save_checkpoint_io_stdev_GB_per_second": 1.0,
        "save_checkpoint_duration_mean_seconds": 1.5,
        "save_checkpoint_duration_stdev_seconds": 0.5,
        "checkpoint_size_GB": 4.0,
    }
    assert (summary["num_accelerators"], summary["num_hosts"]) == (8, 1)
    assert summary["start"].endswith("+00:00")


def test_a_failed_phase_has_no_official_score_but_keeps_its_entries(write):
    broken = failing(write, finished=1)
    assert WORKLOAD.summary(broken)["metric"] == {}
    assert list(WORKLOAD.epoch_stats(broken, 0)["1"]) == ["start", "save_ckpt1", "end"]


def test_each_rank_has_its_own_times_in_the_epoch_stats(write):
    entry = WORKLOAD.epoch_stats(write, 1)["1"]["save_ckpt2"]
    assert (entry["duration"], entry["throughput"]) == (8.0, 0.5)
