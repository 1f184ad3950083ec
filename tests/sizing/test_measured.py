"""Sizing from real runs, edited to the sizes and speeds that a test cannot reach."""

import pytest

import edited_runs
import edited_training
from edited_runs import failing, renamed, report_of, with_spec, with_windows
from edited_training import as_probes, at_au, in_turn, with_epochs
from official_runs import SIZE_GIB, split_run
from storebench.errors import InputError
from storebench.reports.report import build_report
from storebench.results.reader import read_results
from storebench.results.records import CacheEvidence
from storebench.sizing.goodput import ClusterJob
from storebench.sizing.measured_reads import size_from_reads
from storebench.sizing.measured_writes import size_from_writes
from storebench.sizing.question import Question, spec_of

# What `at_au` has each rank do: 10 samples a second, here of 1 GiB each.
LOAD = {
    "reader.batch_size": "10",
    "train.computation_time": "1",
    "dataset.record_length_bytes": "1GiB",
}


@pytest.fixture(scope="module")
def train(training_results):
    runs = read_results([training_results]).runs
    return edited_training.at_full_size(runs, parameters=LOAD)[-1]


def moving(run):
    return with_epochs(run, read_bytes=run.spec.ranks * 1010 << 30)


def point(run, ranks, au_percent, **counters):
    return moving(at_au(with_spec(run, ranks=ranks), au_percent, **counters))


def reads(count, *runs, parameters=LOAD, **options):
    question = Question(model="unet3d", accelerators=count, parameters=parameters, **options)
    return size_from_reads(question, spec_of(question), report_of(*in_turn(runs)))


def kinds(answer):
    """`LOAD` changes parameters that the rules fix, so its runs are all invalid."""
    return [warning.kind for warning in answer.warnings if warning.kind != "invalid"]


def test_a_run_that_held_the_floor_gives_only_a_lower_bound(train):
    answer = reads(4, point(train, 8, 99))
    measured = answer.measured
    assert (measured.accelerators_fed, measured.at_least) == (8, True)
    assert (measured.headroom_percent, measured.limit) == (100, "not reached")
    assert (measured.client_hosts, measured.next_run, kinds(answer)) == (1, None, [])
    assert answer.arithmetic["Feeds"].startswith("at least 8 accelerators")


def test_a_count_beyond_the_runs_is_not_measured_rather_than_short(train):
    measured = reads(20, point(train, 8, 99)).measured
    assert (measured.headroom_percent, measured.beyond_measured_range) == (None, True)
    assert measured.client_hosts == 3
    assert "--sb-ranks=20 --sb-scale=1 --sb-storage=/data" in measured.next_run


def test_a_search_gives_a_bracket_and_the_rate_at_its_failure(train):
    probes = map(moving, as_probes(train, {1: 99, 2: 99, 4: 99, 8: 99, 16: 62.5}))
    measured = reads(12, *probes).measured
    assert (measured.accelerators_fed, measured.fell_short_at) == (8, 16)
    assert (measured.limit, measured.at_least) == ("storage", False)
    assert measured.gib_per_s == pytest.approx(16 * 1010 / 163)
    assert measured.headroom_percent == pytest.approx(100 * (16 * 101 / 163 / 12 - 1))
    assert not measured.beyond_measured_range
    assert "--sb-ranks=12" in measured.next_run


def test_a_count_does_not_hold_above_a_smaller_one_that_failed(train):
    runs = point(train, 2, 99), point(train, 4, 80), point(train, 8, 95)
    assert reads(8, *runs).measured.accelerators_fed == 2


def test_a_client_that_fell_short_says_nothing_against_the_storage(train):
    busy = with_epochs(point(train, 8, 50), client_limit="its CPU was saturated")
    answer = reads(8, point(train, 4, 99), busy)
    assert (answer.measured.limit, answer.measured.at_least) == ("client", True)
    assert (answer.measured.headroom_percent, kinds(answer)) == (None, ["client-limited"])


def test_another_load_is_converted_by_the_scarcer_of_bytes_and_opens(train):
    smaller = LOAD | {"dataset.record_length_bytes": "1MiB", "train.computation_time": "0.5"}
    answer = reads(2, point(train, 8, 100), parameters=smaller)
    assert answer.measured.accelerators_fed == int(8 * 1010 / 103 / 20) == 3
    assert kinds(answer) == ["other-settings"]
    assert "the run's settings were not your job's" in answer.arithmetic["Feeds"]


@pytest.mark.parametrize(
    ("edit", "kind"),
    [
        (lambda run: with_spec(run, scale=0.01), "trial"),
        (lambda run: with_spec(run, shared_client=True), "trial"),
        (lambda run: with_spec(run, storage="null://"), "null-storage"),
        (lambda run: with_spec(run, model="mine"), "other-model"),
        (lambda run: with_epochs(run, cache=CacheEvidence(state="cached")), "cached"),
        (
            lambda run: with_spec(
                run, parameters=run.spec.parameters | {"dataset.num_files_train": 100}
            ),
            "small-dataset",
        ),
    ],
)
def test_doubtful_evidence_is_flagged_and_loses_to_a_sound_run(train, edit, kind):
    doubtful = with_spec(edit(point(train, 16, 99)), system="other")
    assert kinds(reads(4, doubtful)) == [kind]
    answer = reads(4, point(train, 8, 99), doubtful)
    assert (answer.measured.accelerators_fed, kinds(answer)) == (8, ["several-storages"])
    assert reads(4, point(train, 8, 99), doubtful, system="other").measured.ranks == 16


def test_a_run_without_the_jobs_saves_speaks_only_of_its_reads(train):
    saves = {"workflow.checkpoint": "true", "checkpoint.steps_between_checkpoints": "10"}
    answer = reads(4, point(train, 8, 99), parameters=LOAD | saves)
    assert "other-saves" in kinds(answer)
    assert answer.measured.beyond_measured_range


def test_shrunken_samples_give_no_count(train):
    parameters = train.spec.parameters | {"dataset.record_length_bytes": 4096}
    answer = reads(4, point(with_spec(train, scale=0.01, parameters=parameters), 8, 99))
    measured = answer.measured
    assert measured.accelerators_fed is measured.headroom_percent is measured.client_hosts is None
    assert answer.arithmetic["Feeds"].startswith("not known")
    assert "--sb-scale=1" in measured.next_run


def test_a_wait_at_the_barrier_says_nothing_against_the_storage(train):
    measured = reads(8, point(train, 4, 99), point(train, 8, 50, wait_s=0, barrier_s=100)).measured
    assert (measured.limit, measured.at_least) == ("unknown", True)


def test_an_unknown_cache_state_is_flagged(train):
    assert kinds(reads(4, with_epochs(point(train, 8, 99), cache=None))) == ["unknown-cache"]


def test_the_best_tuning_is_used_and_carried_to_the_next_run(train):
    key, spec = "reader.read_threads", train.spec
    tuned = with_spec(
        train, parameters=spec.parameters | {key: 32}, sources=spec.sources | {key: "user"}
    )
    answer = reads(64, point(tuned, 8, 99), point(train, 4, 99))
    assert f"--sb-param={key}=32" in answer.measured.next_run
    assert "Of 2 usable results" in answer.arithmetic["Result"]


def test_a_failed_run_never_counts(train):
    with pytest.raises(InputError, match="failed, were superseded"):
        reads(4, failing(point(train, 8, 99)))


@pytest.fixture(scope="module")
def saves(checkpoint_results):
    real = read_results([checkpoint_results]).runs

    def at(write_s, read_s=5, name="set", **options):
        write, read = edited_runs.at_full_size(real, **options)
        timed = with_windows(write, duration_s=write_s), with_windows(read, duration_s=read_s)
        return [renamed(run, name, name) for run in timed]

    return at


def writes(report, model="llama3-8b", **options):
    question = Question(model=model, **{"mtbf_s": 11_135, "restart_s": 600} | options)
    return size_from_writes(question, spec_of(question), report)


def test_a_measured_save_gives_the_goodput_headroom_and_hours_lost(saves):
    answer = writes(report_of(*saves(60, hosts=2)), accelerators=1000)
    measured = answer.measured
    assert answer.goodput == pytest.approx(0.8525501, abs=1e-6)
    assert answer.lost_accelerator_hours_per_month == pytest.approx(730_000 * 0.1474499)
    assert measured.headroom_percent == pytest.approx(100 * (14.503 / 60 - 1), abs=0.01)
    assert (measured.client_hosts, measured.limit, kinds(answer)) == (9, "storage", [])
    assert measured.beyond_measured_range
    fed = measured.accelerators_fed
    most, more = (
        ClusterJob(mtbf_s=11_135_000 / n, restart_s=600).goodput(60) for n in (fed, fed + 1)
    )
    assert most >= 0.9 > more


def test_a_trials_save_gives_no_count(saves):
    measured = writes(report_of(*(with_spec(run, scale=0.01) for run in saves(60)))).measured
    assert measured.accelerators_fed is measured.headroom_percent is measured.client_hosts is None


def test_a_save_that_spent_its_time_outside_requests_does_not_blame_the_storage(saves):
    runs = (with_windows(run, spent_s={"write": 1.0, "other": 9.0}) for run in saves(60))
    assert writes(report_of(*runs)).measured.limit == "unknown"


def test_the_newest_repeat_counts_and_not_the_fastest(saves):
    answer = writes(report_of(*saves(10), *saves(60, name="later")))
    assert answer.save_time_s == pytest.approx(60)
    assert (answer.measured.beyond_measured_range, answer.measured.next_run) == (False, None)


def test_a_subset_is_timed_as_the_whole_checkpoint_at_its_rate(saves):
    answer = writes(report_of(*saves(10, model="llama3-70b", ranks=8)), "llama3-70b")
    assert answer.save_time_s == pytest.approx(80)
    assert "subset" in kinds(answer)
    assert "--sb-ranks=64" in answer.measured.next_run


def test_unsynced_writes_lose_to_slower_synced_ones(saves):
    unsynced = saves(1, name="fast", parameters={"checkpoint.fsync": "false"})
    assert "unsynced" in kinds(writes(report_of(*unsynced)))
    assert writes(report_of(*saves(60), *unsynced)).save_time_s == pytest.approx(60)


def test_the_measured_read_joins_only_an_assumed_restart(saves):
    report = report_of(*saves(60, read_s=900))
    assert writes(report, restart_s=None).failures.restart_s == pytest.approx(1500)
    assert (writes(report).failures.restart_s, kinds(writes(report))) == (600, ["slow-read"])


def test_a_given_save_time_wins_but_the_write_must_drain(saves):
    answer = writes(report_of(*saves(600)), save_s=10)
    assert answer.goodput == pytest.approx(0.9079495, abs=1e-6)
    assert kinds(answer) == ["slow-write"]


def test_another_tools_result_is_used_with_what_its_records_lack(tmp_path):
    split_run(tmp_path, "3.0")
    answer = writes(build_report([tmp_path]))
    assert answer.measured.gib_per_s == pytest.approx(SIZE_GIB / 10)
    assert {"rank-0", "unknown-cache"} <= set(kinds(answer))
    assert answer.measured.limit == "unknown"


def test_results_of_another_workload_are_named(saves):
    with pytest.raises(InputError, match="holds only checkpointing"):
        reads(8, *saves(60))
