import re

import pytest
from msgspec.structs import replace

from edited_runs import failing, finding_of, report_of, result_of, timed, with_phase, with_spec
from edited_training import as_official, as_probes, at_au, at_full_size, with_epochs, with_facts
from storebench.results.reader import read_results
from storebench.results.records import CacheEvidence, Contention
from storebench.results.run import CoreWait
from storebench.results.spec import EDITIONS
from storebench.rules.judge import barring, judge_plan
from storebench.workloads.training.models import preset_parameters
from storebench.workloads.training.rules import RULES
from storebench.workloads.training.rules.limits import limits_of

OLD = {"edition": "2.0"}
DEEP_AND_OPEN = {"reader.prefetch_size": "4", "dataset.format": "hdf5"}
BELOW_SIZING = {"parameters": {"client.memory_gib": "512", "dataset.num_files_train": "7000"}}


@pytest.fixture(scope="module")
def real(training_results):
    return read_results([training_results]).runs


def setting(key, value):
    return {"parameters": {key: str(value)}}


def each(edit):
    return lambda runs: [edit(run) for run in runs]


def last(edit):
    return lambda runs: [*runs[:-1], edit(runs[-1])]


def facts(**values):
    return each(lambda run: with_facts(run, **values))


def found_data(origin):
    return lambda runs: facts(origin=origin, dataset_bytes=None)(runs[1:])


def with_files(count):
    """512 GiB of memory needs 18,750.1 files."""
    return {"memory_gib": 512, **setting("dataset.num_files_train", count)}


def storage(**changes):
    return each(lambda run: replace(run, storage=replace(run.storage, **changes)))


def first_host(**changes):
    return each(lambda r: replace(r, hosts=(replace(r.hosts[0], **changes), *r.hosts[1:])))


def shifted(by_s):
    return last(lambda run: timed(run, run.started_at, by_s, by_s + 600))


def unsized(run):
    kept = {k: v for k, v in run.spec.parameters.items() if not k.startswith("sizing.")}
    return with_spec(run, parameters=kept)


def starved(run):
    return with_epochs(run, values=run.windows("epoch")[0].values | {"samples": (1010, 0)})


def unsaved(run):
    return with_phase(run, windows=run.windows("epoch"))


BROKEN = [
    ("full-size", {"scale": 0.5}, None, "warn", "TRIAL"),
    ("model", {"model": "resnet50"}, None, "fail", "INVALID"),
    ("model", {"accelerator": "h100"}, None, "fail", "INVALID"),
    ("model", OLD | {"accelerator": "b200"}, None, "fail", "INVALID"),
    ("parameters", setting("train.computation_time", 1), None, "fail", "INVALID"),
    ("parameters", setting("metric.au", 0.5), None, "fail", "INVALID"),
    ("parameters", setting("reader.prefetch_size", 3), None, "warn", "CLOSED"),
    ("parameters", OLD | setting("reader.prefetch_size", 3), None, "warn", "CLOSED"),
    ("parameters", {"parameters": DEEP_AND_OPEN}, None, "fail", "OPEN"),
    ("parameters", setting("dataset.format", "hdf5"), None, "fail", "OPEN"),
    ("direct-io", {"model": "retinanet", "direct": True}, None, "fail", "INVALID"),
    ("checkpoint", OLD | setting("workflow.checkpoint", "false"), None, "fail", "INVALID"),
    ("checkpoint", OLD, last(unsaved), "fail", "INVALID"),
    ("dataset-size", setting("dataset.num_files_train", 6999), None, "fail", "INVALID"),
    ("dataset-size", {}, first_host(memory_bytes=512 << 30), "fail", "INVALID"),
    ("dataset-size", {}, first_host(memory_bytes=None), "unchecked", "OPEN"),
    ("dataset-size", {}, facts(origin="user", dataset_bytes=7000), "fail", "INVALID"),
    ("dataset-size", with_files(18750), None, "warn", "CLOSED"),
    ("dataset-size", with_files(18749), None, "fail", "INVALID"),
    ("file-count", BELOW_SIZING, None, "warn", "CLOSED"),
    ("file-count", BELOW_SIZING | OLD, None, "fail", "INVALID"),
    ("sizing-recorded", {}, each(unsized), "unchecked", "CLOSED"),
    ("file-count", {}, facts(dataset_files=6999), "fail", "INVALID"),
    ("file-count", setting("dataset.num_files_train", 6999), None, "fail", "INVALID"),
    ("subfolders", {}, facts(subfolders=4), "fail", "INVALID"),
    ("generated-once", {}, storage(filesystem="tmpfs"), "fail", "INVALID"),
    ("generated-once", {}, lambda runs: runs[1:], "unchecked", "CLOSED"),
    ("generated-once", {}, found_data("official"), "unchecked", "CLOSED"),
    ("generated-once", {}, found_data("user"), "fail", "OPEN"),
    ("au-floor", {}, last(lambda run: at_au(run, 89.9)), "fail", "INVALID"),
    ("run-count", {}, lambda runs: runs[:-1], "unchecked", "INCOMPLETE"),
    ("run-gaps", {}, shifted(600), "fail", "INVALID"),
    ("run-gaps", {}, shifted(-60), "fail", "INVALID"),
    ("seeds", OLD, facts(seed=123), "fail", "INVALID"),
    ("replication", OLD, None, "unchecked", "CLOSED"),
    ("largest-count", OLD, None, "unchecked", "CLOSED"),
    ("equal-ranks", {"hosts": 2, "ranks": 3}, None, "fail", "INVALID"),
    ("host-memory", {"memory_gib": 1, "ranks": 4}, None, "warn", "CLOSED"),
    ("shared-data", {"hosts": 2}, last(starved), "fail", "INVALID"),
    ("similar-hosts", {"hosts": 2}, first_host(memory_bytes=16 << 30), "warn", "CLOSED"),
    ("folders", {"results": "/data"}, None, "fail", "INVALID"),
    ("filesystems", {}, storage(shares_results_filesystem=True), "fail", "INVALID"),
]


@pytest.mark.parametrize(("rule", "options", "edit", "outcome", "verdict"), BROKEN)
def test_a_broken_rule_decides_the_verdict(real, rule, options, edit, outcome, verdict):
    result = result_of(*(edit or list)(at_full_size(real, **options)))
    finding = finding_of(result, rule)
    assert (finding.outcome, result.verdict) == (outcome, verdict), finding
    assert not any("crashed" in finding.message for finding in result.findings)


def test_the_reason_says_only_that_the_rules_do_not_cover_an_unlisted_model(real):
    small = at_full_size(real, model="resnet50", **setting("dataset.num_files_train", 200))
    result = result_of(*small)
    assert result.verdict == "INVALID"
    assert result.reason == (
        "the published rules of edition 3.0 do not cover the model resnet50, so the result fits "
        "no division; this says nothing against its figures"
    )
    assert finding_of(result, "dataset-size").outcome == "fail"
    assert re.search(r"needs? \d+ files$", finding_of(result, "dataset-size").message)
    other_accelerator = result_of(*at_full_size(real, accelerator="h100"))
    assert other_accelerator.reason.startswith("model: ")


@pytest.mark.parametrize(("depth", "said"), [(4, None), (32, "only 8 reads in flight, not 64")])
def test_a_depth_that_the_prefetch_limit_holds_down_draws_a_warning(real, depth, said):
    reader = {"queue_depth": depth, "read_threads": 2, "batch_size": 2, "prefetch_size": 4}
    given = {f"reader.{key}": value for key, value in reader.items()}
    result = result_of(*(with_spec(run, parameters=run.spec.parameters | given) for run in real))
    found = [finding for finding in result.evidence if finding.rule == "queue-depth"]
    assert [finding.outcome for finding in found] == ["warn"] * bool(said)
    assert all(said in each.message and "reader.prefetch_size" in each.advice for each in found)


def test_every_rule_is_seen_both_met_and_not_met(real):
    results = [result_of(*at_full_size(real, edition=e, hosts=2, direct=True)) for e in EDITIONS]
    datagen, run, *_ = at_full_size(real, **OLD)
    results.append(result_of(datagen, *as_probes(run, {1: 99, 2: 50})))
    met = {f.rule for result in results for f in result.checklist if f.outcome == "pass"}
    rules = {rule.id for rule in RULES if not rule.is_evidence}
    assert met == rules - {"replication"}
    assert {case[0] for case in BROKEN} == rules


@pytest.mark.parametrize(
    ("edition", "model", "accelerator"),
    [
        (edition, model, accelerator)
        for edition in EDITIONS
        for model, limits in limits_of(edition).models.items()
        for accelerator in limits.accelerators
    ],
)
def test_each_published_pair_can_be_closed(real, edition, model, accelerator):
    runs = at_full_size(real, edition=edition, model=model, accelerator=accelerator)
    result = result_of(*runs)
    assert result.verdict == "CLOSED", result.reason
    assert not barring(judge_plan(replace(runs[1], path="", phases=()), RULES), "closed")
    floor = limits_of(edition).models[model].au_floor_percent
    assert preset_parameters(model, accelerator)["metric.au"] == pytest.approx(floor / 100)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("reader.read_threads", 16),
        ("reader.prefetch_size", 0),
        ("reader.verify", "sample"),
        ("dataset.num_files_train", 8000),
        ("train.epochs", 5),
        ("client.memory_gib", 512),
    ],
)
def test_permitted_changes_stay_closed(real, key, value):
    assert result_of(*at_full_size(real, **setting(key, value))).verdict == "CLOSED"


def test_a_plan_is_refused_for_a_small_dataset(real):
    run = at_full_size(real, **setting("dataset.num_files_train", 100))[1]
    barred = barring(judge_plan(replace(run, path="", phases=()), RULES), "open")
    assert "7000 or more" in str(barred[0])


@pytest.mark.parametrize(
    ("rule", "options"),
    [
        ("parameters", setting("reader.prefetch_size", 4)),
        ("dataset-size", with_files(18750)),
        ("file-count", BELOW_SIZING),
    ],
)
def test_a_plan_warns_of_what_published_results_did_and_is_not_refused(real, rule, options):
    found = judge_plan(replace(at_full_size(real, **options)[1], path="", phases=()), RULES)
    assert {f.rule: f.outcome for f in found}[rule] == "warn"
    assert not barring(found, "closed")


def test_what_a_trial_shrinks_is_no_override(real):
    result = result_of(*at_full_size(real, scale=0.00001))
    assert finding_of(result, "parameters").message == "none was changed"


def test_the_warm_up_may_miss_the_floor(real):
    datagen, warm_up, *measured = at_full_size(real)
    result = result_of(datagen, at_au(warm_up, 10), *measured)
    assert (result.verdict, result.metrics["au_percent"]) == ("CLOSED", pytest.approx(95))


def test_a_failed_attempt_spoils_nothing(real):
    datagen, *runs = at_full_size(real)
    broken = failing(replace(runs[0], path="broken"), finished=1)
    report = report_of(datagen, broken, *runs)
    verdicts = [(result.verdict, result.superseded) for result in report.results]
    assert verdicts == [("INVALID", True), ("CLOSED", False)]
    assert report.results[0].metrics["au_percent"] is None


@pytest.mark.parametrize(("au_percent", "outcome"), [(91, "pass"), (89, "fail")])
def test_five_official_runs_are_a_whole_2_0_set(real, au_percent, outcome):
    result = result_of(*(as_official(run, au_percent) for run in at_full_size(real, **OLD)[2:]))
    assert finding_of(result, "run-count").outcome == "pass"
    assert finding_of(result, "au-floor").outcome == outcome
    assert not any("crashed" in finding.message for finding in result.findings)
    metrics = result.metrics
    assert (metrics["au_percent_official"], metrics["samples_per_s_official"]) == (au_percent, 20)
    assert metrics["au_percent"] is metrics["samples_per_s"] is metrics["read_gib_per_s"] is None


@pytest.mark.parametrize(
    ("au_percent", "counters", "limit", "outcome", "words"),
    [
        (99.9, {}, None, "pass", "no stalls"),
        (95, {}, None, "pass", "the storage caused"),
        (17, {}, None, "warn", "the storage caused"),
        (50, {"wait_s": 50, "barrier_s": 50}, None, "warn", "90% on storage requests"),
        (17, {"wait_s": 0}, None, "warn", "the cause of the stalls is unknown"),
        (17, {"wait_s": 0, "checkpoint_s": 488}, None, "warn", "saving checkpoints caused"),
        (50, {"wait_s": 0, "compute_s": 201}, None, "warn", "100% on waking late"),
        (50, {"storage_s": 10, "client_s": 90}, None, "warn", "90% on the loader's own work"),
        (50, {"wait_s": 1, "barrier_s": 99}, None, "warn", "98% on the barrier"),
        (50, {}, "all cores were busy", "warn", "the client caused the stalls (all cores"),
        (50, {"client_s": None}, None, "unchecked", "does not show"),
    ],
)
def test_the_cause_of_stalls_is_named(real, au_percent, counters, limit, outcome, words):
    run = with_epochs(at_au(real[1], au_percent, **counters), client_limit=limit)
    finding = finding_of(result_of(run), "stalls")
    assert finding.outcome == outcome
    assert words in finding.message


def stalls_of(run, **changes):
    return finding_of(result_of(with_epochs(run, **changes)), "stalls").message


def test_a_wait_for_another_ranks_first_batch_is_no_step_wait(real):
    run = at_au(real[1], 17)
    values = run.windows("epoch")[0].values | {"first_step_s": (3, 491), "wait_s": (488, 0)}
    assert stalls_of(run, values=values).startswith("the stalls were mostly waits for other ranks")


def test_taking_ready_batches_does_not_explain_the_barrier_of_many_ranks(real):
    run = at_au(with_spec(real[1], ranks=2000), 95, wait_s=0.004, barrier_s=5.26)
    assert stalls_of(run).startswith("the stalls were mostly waits for other ranks")


def test_cached_reads_and_a_starved_client_clear_the_storage(real):
    run = at_au(real[1], 50)
    assert "client's memory" in stalls_of(run, cache=CacheEvidence(state="cached"))
    wait = CoreWait(host="a", share=0.5, others_s=1.8, contention=Contention(cores_s=2))
    assert stalls_of(run, core_wait=wait).startswith("a starved client")


def test_foreign_data_is_said_to_be_unverified(real):
    finding = finding_of(result_of(with_facts(real[1], origin="official")), "data-verified")
    assert finding.outcome == "warn"
    assert "could not be verified" in finding.message


POD = {"memory_gib": 512, "limit_gib": 256}
FOR_LIMITS, BETWEEN = {"for_limits": True}, setting("dataset.num_files_train", 10000)


@pytest.mark.parametrize(
    ("options", "edit", "files", "verdict", "words"),
    [
        (FOR_LIMITS, list, 9376, "TRIAL", "it is sized for the memory limit"),
        ({}, list, 18751, "CLOSED", "client memory of 512.00 GiB"),
        (BETWEEN, list, 10000, "TRIAL", "it is sized for the memory limit"),
        (BETWEEN, storage(filesystem="fuse.gcsfuse"), 10000, "INVALID", "the minimum is 18751"),
        (
            FOR_LIMITS,
            each(lambda r: with_epochs(r, cache=CacheEvidence(state="cached"))),
            9376,
            "TRIAL",
            "came from a cache",
        ),
        (setting("dataset.num_files_train", 9375), list, 9375, "INVALID", "the minimum is 18751"),
        ({"division": "closed"}, list, 18751, "CLOSED", "client memory of 512.00 GiB"),
        ({"division": "open"}, facts(files=9376), 18751, "INVALID", "the minimum is 18751"),
    ],
)
def test_a_dataset_that_is_sized_for_a_memory_limit_is_a_trial(
    real, options, edit, files, verdict, words
):
    runs = edit(at_full_size(real, **POD, **options))
    assert runs[-1].spec.parameters["dataset.num_files_train"] == files
    result = result_of(*runs)
    assert result.verdict == verdict
    assert words in finding_of(result, "dataset-size").message
    assert verdict == "INVALID" or finding_of(result, "file-count").outcome == "pass"
    assert "host0 is limited to 256.00 GiB" in finding_of(result, "host-limits").message


def test_hosts_that_share_a_machine_draw_a_warning(real):
    def on_one(run):
        return replace(run, hosts=tuple(replace(host, machine_id="m") for host in run.hosts))

    result = result_of(*map(on_one, at_full_size(real, hosts=2)))
    finding = finding_of(result, "host-limits")
    assert (finding.outcome, finding.message) == ("warn", "host0 and host1 share a machine")
    assert "client memory of 64.00 GiB" in finding_of(result, "dataset-size").message
