import pytest
from msgspec.structs import replace

from edited_runs import (
    at_full_size,
    cut_to,
    failing,
    finding_of,
    renamed,
    result_of,
    timed,
    with_phase,
    with_spec,
    with_windows,
)
from storebench.results.reader import read_results
from storebench.results.records import CacheEvidence, Unmetered
from storebench.rules import evidence
from storebench.workloads.checkpointing.rules import RULES

OLD = {"edition": "2.0"}
REMAP = {"system.simultaneous_write": "false", "system.remap_time_in_seconds": "16"}


@pytest.fixture(scope="module")
def real(checkpoint_results):
    return read_results([checkpoint_results]).runs


def on_write(edit, **changes):
    return lambda write, read: (edit(write, **changes), read)


def on_read(edit, **changes):
    return lambda write, read: (write, edit(read, **changes))


def on_both(edit, **changes):
    return lambda *runs: [edit(run, **changes) for run in runs]


def sharing_filesystem(run, shared):
    return replace(run, storage=replace(run.storage, shares_results_filesystem=shared))


def lacking(run, ability):
    return replace(run, storage=replace(run.storage, lacks=(ability,)))


def without_parameter(run, key):
    return with_spec(run, parameters=run.spec.parameters | {key: None})


def in_two_reads(write, read):
    half = cut_to(read, 5)
    return write, half, timed(renamed(half, "again"), read.ended_at, 5, 100)


def in_one_command(write, read):
    return [replace(write, phases=write.phases + read.phases)]


def setting(key, value, **options):
    return {"parameters": {key: value}, **options}


CACHED = on_read(with_windows, cache=CacheEvidence(state="cached"))

# The rule, its outcome, the verdict, the options of the run, and an edit to its records.
BY_PROCESS = on_write(with_windows, counted_by="process", unmetered=Unmetered(0, 1))
BREACHES = [
    ("run-completed", "fail", "INVALID", {}, on_read(failing)),
    ("files-intact", "fail", "INVALID", {}, on_read(replace, problems=("3_output.json is gone",))),
    ("bytes-counted", "warn", "CLOSED", {}, BY_PROCESS),
    ("data-verified", "warn", "CLOSED", {}, on_read(with_windows, verified_bytes=1)),
    ("data-verified", "unchecked", "CLOSED", {}, on_read(with_windows, verified_bytes=None)),
    ("cache-state", "warn", "INVALID", {}, CACHED),
    ("cache-state", "unchecked", "CLOSED", {}, on_read(with_windows, cache=None)),
    ("client-cpu", "warn", "CLOSED", {}, on_write(with_windows, client_limit="2 cores were busy")),
    ("client-cpu", "unchecked", "CLOSED", {}, on_write(with_windows, cpu_s=None)),
    ("mount-fsync", "warn", "INVALID", {}, on_write(with_windows, requests={"unsynced": 16})),
    ("mount-rename", "warn", "CLOSED", {}, on_both(lacking, ability="rename")),
    ("retries", "warn", "CLOSED", {}, on_read(with_windows, requests={"retry": 2})),
    ("shared-client", "warn", "TRIAL", {}, on_both(with_spec, shared_client=True)),
    ("full-size", "warn", "TRIAL", {"scale": 0.5}, None),
    ("full-size", "warn", "TRIAL", {"storage": "null://"}, None),
    ("model", "fail", "INVALID", setting("model.num_layers", "31"), None),
    ("model", "fail", "INVALID", {}, on_both(with_spec, model="mine")),
    ("rank-count", "fail", "OPEN", {"ranks": 16}, None),
    ("rank-count", "fail", "OPEN", {"ranks": 72, "model": "llama3-70b", **OLD}, None),
    ("rank-count", "fail", "INVALID", {"ranks": 24, "model": "llama3-70b"}, None),
    ("subset", "fail", "INVALID", {"ranks": 8, "model": "llama3-70b"}, None),
    ("subset", "fail", "INVALID", {"ranks": 6}, None),
    ("subset", "fail", "INVALID", setting("checkpoint.mode", "subset", **OLD), None),
    ("subset", "fail", "INVALID", {"ranks": 8, "model": "llama3-70b", "hosts": 2, **OLD}, None),
    ("ranks-per-host", "warn", "CLOSED", {"hosts": 2}, None),
    ("ranks-per-host", "warn", "CLOSED", {"hosts": 2, **OLD}, None),
    ("ranks-per-host", "fail", "INVALID", {"hosts": 3}, None),
    ("ranks-per-host", "unchecked", "OPEN", {}, on_both(replace, hosts=())),
    ("accelerator-memory", "fail", "INVALID", {"accelerator": "h100"}, None),
    ("accelerator-memory", "fail", "INVALID", {}, on_both(with_spec, accelerator=None)),
    ("accelerator-memory", "fail", "INVALID", setting("accelerator.memory_gb", "13", **OLD), None),
    ("parameters", "fail", "OPEN", setting("checkpoint.write_streams", "8"), None),
    ("parameters", "fail", "INVALID", setting("checkpoint.time_between_checkpoints", "9"), None),
    ("checkpoint-count", "fail", "OPEN", {}, on_both(cut_to, count=3)),
    ("checkpoint-count", "fail", "INVALID", OLD, on_both(cut_to, count=3)),
    ("checkpoint-count", "fail", "INCOMPLETE", OLD, on_read(cut_to, count=5)),
    ("checkpoint-count", "unchecked", "INVALID", {}, on_read(cut_to, count=0)),
    ("checkpoint-size", "fail", "INVALID", {}, on_write(with_windows, written_bytes=4096)),
    ("fsync", "fail", "INVALID", setting("checkpoint.fsync", "false"), None),
    ("fsync", "fail", "INVALID", {}, on_write(with_windows, requests={"fsync": 15})),
    ("fsync", "unchecked", "CLOSED", {}, on_write(with_windows, operations=None)),
    ("cache-cleared", "fail", "INVALID", {}, CACHED),
    ("cache-cleared", "unchecked", "CLOSED", {}, on_read(with_windows, cache=CacheEvidence())),
    ("invocations", "fail", "OPEN", {}, in_two_reads),
    ("invocations", "fail", "INVALID", {"gap_s": -5, **OLD}, None),
    ("invocations", "fail", "INVALID", {}, on_read(with_spec, edition="2.0")),
    ("read-gap", "fail", "INVALID", {"gap_s": 30.5}, None),
    ("read-gap", "warn", "INVALID", {"gap_s": -5}, None),
    ("read-gap", "unchecked", "OPEN", {}, on_write(replace, ended_at=None)),
    ("invocation-gap", "warn", "INVALID", {"gap_s": 900}, None),
    ("invocation-gap", "warn", "CLOSED", {"gap_s": 900, **OLD}, None),
    ("total-duration", "warn", "INVALID", {"gap_s": -900}, None),
    ("total-duration", "unchecked", "CLOSED", {}, on_read(with_phase, ended_at=None)),
    ("remap-time", "fail", "INVALID", {"gap_s": 7, "parameters": REMAP}, None),
    ("remap-time", "warn", "CLOSED", {"gap_s": 7, "parameters": REMAP}, in_one_command),
    (
        "remap-time",
        "unchecked",
        "CLOSED",
        {},
        on_both(without_parameter, key="system.remap_time_in_seconds"),
    ),
    ("capabilities", "fail", "INVALID", setting("system.simultaneous_read", "false"), None),
    (
        "capabilities",
        "unchecked",
        "CLOSED",
        {},
        on_both(without_parameter, key="system.multi_host"),
    ),
    ("folders", "fail", "INVALID", {"results": "/data/"}, None),
    ("filesystems", "fail", "INVALID", {}, on_read(sharing_filesystem, shared=True)),
    ("filesystems", "unchecked", "CLOSED", {}, on_read(sharing_filesystem, shared=None)),
]

CLOSED_CASES = {
    "3.0": ({}, None),
    "2.0": (OLD, None),
    "405b": ({"model": "llama3-405b", "ranks": 512, "hosts": 64}, None),
    "3.0 subset": (setting("checkpoint.mode", "subset"), None),
    "2.0 subset": ({"model": "llama3-1t", "ranks": 8, **OLD}, None),
    "longest gap": ({"gap_s": 30}, None),
    "2.0 long gap": ({"gap_s": 200, **OLD}, None),
    "gap within the read's length": ({"gap_s": 20, "write_s": 20}, None),
    "2.0 split reads": (OLD, in_two_reads),
    "2.0 one file system": (OLD, on_both(sharing_filesystem, shared=True)),
    "remap observed": ({"gap_s": 8, "parameters": REMAP}, None),
    "default restated": (setting("checkpoint.read_streams", "4"), None),
    "sampled verification": (setting("checkpoint.verify", "sample"), None),
    "one invocation": ({}, in_one_command),
}


def judged(real, options, edit):
    runs = at_full_size(real, **options)
    return result_of(*(edit(*runs) if edit else runs))


@pytest.mark.parametrize(("rule", "outcome", "verdict", "options", "edit"), BREACHES)
def test_a_breach_is_found_and_limits_the_verdict(real, rule, outcome, verdict, options, edit):
    result = judged(real, options, edit)
    finding = finding_of(result, rule)
    assert (finding.outcome, result.verdict) == (outcome, verdict), finding
    assert finding.advice or outcome != "fail"
    assert not [f for f in result.findings if "crashed" in f.message]


@pytest.mark.parametrize("case", CLOSED_CASES)
def test_a_run_within_the_rules_is_closed(real, case):
    result = judged(real, *CLOSED_CASES[case])
    assert [f for f in result.findings if f.outcome != "pass"] == []
    assert result.verdict == "CLOSED"


TESTED_ELSEWHERE = {"scored", "same-job", "passed-over", "host-limits", "io-engine"}


def test_every_rule_is_seen_both_to_pass_and_not_to(real):
    rules = {rule.id for rule in evidence.RULES + RULES} - TESTED_ELSEWHERE
    assert {case[0] for case in BREACHES if case[1] in ("fail", "warn")} == rules
    silent_when_met = {"mount-fsync", "mount-rename", "retries", "shared-client", "bytes-counted"}
    passing = {f.rule for f in judged(real, *CLOSED_CASES["3.0 subset"]).findings}
    assert passing == rules - silent_when_met


def test_the_reason_names_what_was_not_checked(real):
    result = judged(real, {}, on_both(without_parameter, key="system.multi_host"))
    assert result.reason == "meets the rules of edition 3.0; not checked: capabilities"


def test_a_checkpoint_three_times_the_memory_needs_no_cold_evidence(real):
    write, read = at_full_size(real)
    read = with_windows(read, cache=CacheEvidence())
    for memory_gib, outcome in ((34, "pass"), (35, "unchecked")):
        small = replace(read, hosts=(replace(read.hosts[0], memory_bytes=memory_gib << 30),))
        assert finding_of(result_of(write, small), "cache-cleared").outcome == outcome
    limited = replace(read, hosts=(replace(read.hosts[0], memory_limit_bytes=1 << 30),))
    assert finding_of(result_of(write, limited), "cache-cleared").outcome == "unchecked"


def test_edition_2_gives_the_rate_with_remap_time_added(real):
    write, read = at_full_size(real, parameters=REMAP, **OLD)
    result = result_of(write, with_windows(read, duration_s=4.0))
    assert finding_of(result, "remap-time").message.endswith("the rate is 5.24 GiB/s")
    assert result.metrics["read_gib_per_s"] == pytest.approx(104.7045 / 4)


def test_a_model_file_is_held_to_the_same_parameters(real):
    write, read = at_full_size(real, parameters={"checkpoint.time_between_checkpoints": "9"})
    sources = write.spec.sources | {"checkpoint.time_between_checkpoints": "file"}
    result = result_of(with_spec(write, sources=sources), with_spec(read, sources=sources))
    assert finding_of(result, "parameters").allows == "INVALID"


def test_a_check_that_crashes_fails(real):
    result = judged(real, {}, on_both(with_spec, parameters={}))
    assert "crashed" in finding_of(result, "checkpoint-size").message
    assert result.verdict == "INVALID"


def test_an_unlisted_models_figures_are_spoken_for_only_if_their_evidence_holds(real):
    write, read = (with_spec(run, model="mine") for run in at_full_size(real))
    sound = result_of(write, read)
    assert sound.verdict == "INVALID"
    assert sound.reason.startswith("the published rules of edition 3.0 do not cover the model mine")
    damaged = result_of(write, replace(read, problems=("3_output.json is gone",)))
    assert damaged.reason.startswith("files-intact: ")
    assert "nothing against" not in damaged.reason
