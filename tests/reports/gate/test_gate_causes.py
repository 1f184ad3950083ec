import json
import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from edited_runs import finding_of, report_of, result_of, with_spec, with_windows
from made_up_runs import made_up
from schemas import check_document
from storebench.reports.breakdown import breakdown
from storebench.reports.gate.compare import compare, compare_pairs
from storebench.reports.gate.policy import Policy
from storebench.reports.gate.render import render_comparison
from storebench.results.reader import read_results
from storebench.results.run import PAIR_BASELINE, PAIR_NUMBER


@pytest.fixture(scope="module")
def real(checkpoint_results):
    return read_results([checkpoint_results]).runs[0]


@pytest.fixture
def sides(real, tmp_path):
    def make(added, **changes):
        new = made_up(real, tmp_path / "new", added, day=1, **changes)
        return made_up(real, tmp_path / "old"), new

    return make


def gate(old, new):
    return compare(report_of(old), report_of(new).results, Policy())


def cause_of(old, new):
    comparison = gate(old, new)
    check_document(json.loads(render_comparison(comparison, "json")))
    (check,) = comparison.checks
    assert check.outcome == "regressed"
    assert check.message.endswith(check.cause.message)
    return check.cause


def everywhere(**added_s):
    return lambda rank, turn: added_s


def as_in_the_first_release(run):
    """It timed no closes, and recorded no waits."""
    for path in Path(run.path).iterdir():
        output = json.loads(path.read_text())
        for window in output["phases"][0]["windows"]:
            del window["contention"], window["barrier_s"], window["requests"]["close"]
        path.write_text(json.dumps(output))
    windows = tuple(replace(w, spent_s={}, core_wait=None) for w in run.phases[0].windows)
    return replace(run, phases=(replace(run.phases[0], windows=windows),))


def through(engine, run):
    return run.with_windows(lambda window: replace(window, io_engines=(engine,)))


def test_a_change_of_engine_is_named(sides):
    old, new = sides(everywhere(write=3.5))
    assert "engine" not in cause_of(through("aio", old), through("aio", new)).message
    unknown = old.with_windows(lambda window: replace(window, io_engines=()))
    assert "engine" not in cause_of(unknown, through("aio", new)).message
    assert not gate(unknown, through("aio", new)).differences
    old, new = through("io_uring", old), through("threads", new)
    cause = cause_of(old, new)
    assert cause.message.endswith("of the loss. The I/O engine is threads, and was io_uring.")
    assert (cause.kind, cause.evidence["baseline_io_engine"]) == ("write", "io_uring")
    assert [each.key for each in gate(old, new).differences] == ["io_engine"]


SENTENCE = r"fsync takes 5[678] ms, was 30 ms, and explains (89|90|91)% of the loss\."
FAULTS = {
    "fsync": everywhere(fsync=3.5),
    "open": everywhere(open=3.5),
    "write": everywhere(write=3.5),
    "close": everywhere(close=3.5),
    "one-rank": lambda rank, turn: {"fsync": 3.5 * (rank == 5)},
    "one-host": lambda rank, turn: {"fsync": 3.5 * (rank >= 4)},
    "client-cpu": everywhere(cpu=3.5),
    "unknown": everywhere(open=1.2, write=1.2, fsync=1.2),
}


@pytest.mark.parametrize("age", [lambda run: run, as_in_the_first_release])
@pytest.mark.parametrize("kind", FAULTS)
def test_each_fault_is_named(sides, kind, age):
    old, new = sides(FAULTS[kind])
    assert cause_of(age(old), new).kind == kind


def test_the_sentence_and_the_json_give_the_times_and_the_share(sides):
    comparison = gate(*sides(everywhere(write=0.2, fsync=2.7, other=0.1)))
    cause = json.loads(render_comparison(comparison, "json"))["checks"][0]["cause"]
    assert re.fullmatch(SENTENCE, cause["message"])
    assert cause["evidence"]["share"] == pytest.approx(0.9, abs=0.02)
    assert cause["evidence"]["baseline_call_s"] == pytest.approx(0.03, rel=0.02)
    assert cause["message"] in " ".join(render_comparison(comparison, "table").split())


def test_the_slow_rank_and_host_are_identified(real, sides, tmp_path):
    old, new = sides(FAULTS["one-rank"])
    rank = cause_of(old, new).evidence
    assert (rank["ranks"], rank["host"], rank["operation"]) == ((5,), "beta", "fsync")
    host = cause_of(old, made_up(real, tmp_path / "host", FAULTS["one-host"], day=1))
    assert host.message.startswith("Host beta (4 ranks)")


def test_a_straggler_that_moves_is_the_storages_tail(sides):
    assert cause_of(*sides(lambda rank, turn: {"fsync": 3.5 * (rank == turn % 8)})).kind == "fsync"


def test_time_outside_the_storage_is_not_blamed_on_it(sides):
    assert cause_of(*sides(everywhere(other=3.5))).kind == "unknown"


def test_a_starved_client_is_named_though_its_writes_took_longer(sides):
    old, new = sides(everywhere(wait=5))
    assert cause_of(old, new).kind == "client-cpu"
    assert finding_of(result_of(new), "client-cpu").outcome == "warn"
    assert finding_of(result_of(old), "client-cpu").outcome == "pass"
    (note,) = gate(old, new).notes
    assert "starved" in note


def test_lost_records_of_ranks_give_no_guess(sides):
    old, new = sides(FAULTS["fsync"])
    Path(old.path, "3_output.json").write_text("{")
    assert cause_of(old, new).kind == "unknown"


@pytest.mark.parametrize("added_s", [{}, {"other": 7.5}, {"fsync": 7.5}])
def test_a_quarter_of_the_data_is_neither_a_gain_nor_a_loss(sides, added_s):
    whole, quarter = sides(everywhere(**added_s), size_bytes=1 << 28)
    for old, new in ((whole, quarter), (quarter, whole)):
        (check,) = gate(old, new).checks
        assert (check.outcome, check.failed) == ("other-size", True)


@pytest.mark.parametrize("age", [lambda run: run, as_in_the_first_release])
def test_a_single_run_shows_the_same_breakdown(real, tmp_path, age):
    (spent,) = breakdown(result_of(age(made_up(real, tmp_path / "run"))))
    assert spent.shares()["write"] == pytest.approx(0.6, abs=0.01)
    assert spent.shares()["fsync"] == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize(("compute_s", "share"), [(6.0, 0.6), (9.0, 0.8)])
def test_trainings_breakdown_names_the_compute_that_no_read_overlapped(
    training_results, compute_s, share
):
    run = read_results([training_results]).runs[-1]
    values = run.windows("epoch")[0].values | {"nominal_compute_s": (compute_s, compute_s)}
    run = with_windows(run, spent_s={"read": 2.0, "other": 8.0}, values=values)
    (spent,) = breakdown(result_of(run))
    expected = {"compute": share, "read": 0.2, "other": 0.8 - share}
    assert spent.shares(least=0) == pytest.approx(expected)


def test_pairs_cancel_a_drift_that_is_larger_than_the_loss(real, tmp_path):
    def side(pair, is_baseline):
        drift_s = 3 * (pair % 4)
        added = everywhere(write=drift_s, fsync=0 if is_baseline else (10 + drift_s) / 3)
        facts = {PAIR_NUMBER: pair, PAIR_BASELINE: is_baseline}
        run = made_up(real, tmp_path / f"{pair}{is_baseline}", added, pair, facts)
        return with_spec(replace(run, invoked_at=real.invoked_at), storage=f"/{is_baseline}")

    runs = [side(pair, is_baseline) for pair in range(1, 9) for is_baseline in (True, False)]
    comparison = compare_pairs(report_of(*runs).results)
    (check,) = comparison.checks
    assert (check.outcome, check.pairs, check.cause.kind) == ("regressed", 8, "fsync")
    assert 0.73 < check.ratio_interval[0] < check.ratio < check.ratio_interval[1] < 0.77
    assert not comparison.failed
