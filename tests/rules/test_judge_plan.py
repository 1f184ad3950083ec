import pytest

from storebench.results.records import Host, StorageFacts
from storebench.results.run import Run
from storebench.results.spec import EDITIONS
from storebench.rules.judge import barring, judge_plan, misses_division
from storebench.workloads.checkpointing.definition import WORKLOAD as CHECKPOINTING
from storebench.workloads.checkpointing.models import preset_settings
from storebench.workloads.checkpointing.rules.limits import limits_of
from storebench.workloads.draft import Request


def planned(shared=False, hosts=1, **options):
    spec = CHECKPOINTING.resolve(Request(division="closed", storage="/a", results="/b", **options))
    hosts = tuple(
        Host(name=f"h{n}", ranks=tuple(range(n, spec.ranks, hosts))) for n in range(hosts)
    )
    storage = StorageFacts(shares_results_filesystem=shared)
    return judge_plan(
        Run(path="", stamp="", spec=spec, hosts=hosts, storage=storage), CHECKPOINTING.rules
    )


@pytest.mark.parametrize("edition", EDITIONS)
@pytest.mark.parametrize(
    ("writes", "reads", "barred"), [(10, 10, False), (10, 0, False), (0, 10, False), (3, 0, True)]
)
def test_a_plan_may_be_either_half_of_the_work(edition, writes, reads, barred):
    counts = {"checkpoint.num_checkpoints_write": writes, "checkpoint.num_checkpoints_read": reads}
    findings = planned(edition=edition, parameters={k: str(v) for k, v in counts.items()})
    assert [f.rule for f in barring(findings, "closed")] == ["checkpoint-count"] * barred


def test_a_refusal_names_the_legal_values_and_the_option():
    findings = planned(model="llama3-70b", ranks=72)
    assert list(map(str, barring(findings, "closed"))) == [
        "llama3-70b needs 64 ranks in CLOSED, not 72. Use --sb-ranks=64, or --sb-division=open."
    ]
    assert barring(findings, "open") == ()


@pytest.mark.parametrize("edition", EDITIONS)
@pytest.mark.parametrize(("hosts", "outcome"), [(1, "pass"), (2, "warn"), (3, "fail")])
def test_a_plan_is_refused_only_below_four_ranks_a_host(edition, hosts, outcome):
    findings = planned(hosts=hosts, edition=edition)
    assert {f.rule: f.outcome for f in findings}["ranks-per-host"] == outcome
    assert bool(barring(findings, "closed")) == (outcome == "fail")


def test_results_on_the_storage_under_test_bar_both_divisions():
    assert [f.rule for f in barring(planned(shared=True), "open")] == ["filesystems"]


@pytest.mark.parametrize(
    ("division", "accepted"),
    [("closed", ["CLOSED", "INCOMPLETE"]), ("open", ["CLOSED", "OPEN", "INCOMPLETE"])],
)
def test_only_a_worse_verdict_misses_a_division(division, accepted):
    verdicts = ["CLOSED", "OPEN", "INCOMPLETE", "INVALID", "TRIAL", "UNRATED"]
    assert [v for v in verdicts if not misses_division(v, division)] == accepted


@pytest.mark.parametrize("edition", EDITIONS)
def test_the_editions_agree_with_the_presets(edition):
    published = limits_of(edition).closed_ranks
    assert {model: preset_settings(model).job_ranks for model in published} == published
