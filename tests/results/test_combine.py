from datetime import UTC, datetime, timedelta

import pytest

from storebench.results.files import make_stamped_folder
from storebench.results.histogram import merge, percentiles
from storebench.results.phase_log import PhaseLog
from storebench.results.records import CacheEvidence, Host, Window
from storebench.results.run import JobWindow, timed_s

NOW = datetime(2026, 1, 2, 3, 4, 59, tzinfo=UTC)
HOSTS = (Host(name="a", ranks=(0, 1), cpu_count=2), Host(name="b", ranks=(2,), cpu_count=2))


def job_window(*parts):
    log = PhaseLog("read", len(parts))
    for rank, part in enumerate(parts):
        values = {"start_monotonic_s": 0.0, "duration_s": 1.0} | part
        assert not log.windows
        log.add(rank, Window(name="read", started_at=NOW, **values), HOSTS)
    return log.windows[0]


def test_a_rank_that_waited_for_a_core_is_timed_from_its_hosts_start():
    window = job_window({}, {"start_monotonic_s": 1.0}, {"start_monotonic_s": 5000.0})
    assert (window.rank_durations_s, window.duration_s) == ((1.0, 2.0, 1.0), 2.0)


@pytest.mark.parametrize(
    ("part", "said"),
    [
        ({"cpu_s": 0.95, "streams": 4}, "95% of a's 2 cores"),
        ({"payload_s": 0.6}, "making or checking data"),
    ],
)
def test_a_busy_client_is_called_the_limit(part, said):
    assert said in job_window(part, part, {}).client_limit


def test_an_idle_client_is_not():
    assert job_window({"cpu_s": 0.5, "payload_s": 0.1}, {}, {}).client_limit is None


def test_a_job_is_only_as_cold_as_its_warmest_rank():
    parts = [{"cache": CacheEvidence(state=state)} for state in ("cold", "cached", "unknown")]
    assert job_window(*parts).cache.state == "cached"


@pytest.mark.parametrize("name", ["save", "save.v2"])
def test_time_in_several_blocks_counts_once_whatever_their_names(name):
    spans_s = [(1, 1.0), (0, 3.0), (2, 2.0), (10, 0.5)]
    windows = [
        JobWindow(name=name, started_at=NOW + timedelta(seconds=at_s), duration_s=duration_s)
        for at_s, duration_s in spans_s
    ]
    assert (timed_s(windows), timed_s([JobWindow(name=name)])) == (4.5, None)


def test_percentiles_come_from_the_pooled_samples():
    found = percentiles(merge([{20 * 32: 90}, {20 * 32: 5, 30 * 32: 5}]))
    assert (found.p50_ms, found.p95_ms) == pytest.approx((2**20 / 1e6,) * 2, rel=0.011)
    assert found.p99_ms == pytest.approx(2**30 / 1e6, rel=0.011)
    assert percentiles({}) is None


def test_two_runs_in_one_second_get_their_own_folders(tmp_path):
    names = [make_stamped_folder(tmp_path, NOW).name for _ in range(2)]
    assert names == ["20260102_030459", "20260102_030500"]
