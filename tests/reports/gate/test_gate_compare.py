import json
import shutil
from datetime import timedelta

import pytest
from msgspec.structs import replace

from edited_runs import failing, renamed, report_of, with_spec, with_windows
from schemas import check_document
from storebench.cli.main import main
from storebench.reports.gate.baseline import precheck
from storebench.reports.gate.compare import compare
from storebench.reports.gate.policy import Bounds, Policy
from storebench.reports.gate.render import render_comparison
from storebench.reports.report import build_report
from storebench.results.reader import read_results
from storebench.results.records import CacheEvidence


@pytest.fixture(scope="module")
def old(checkpoint_results):
    cold = CacheEvidence(state="cold")
    write, read = read_results([checkpoint_results]).runs
    return [with_windows(write, duration_s=1.0), with_windows(read, duration_s=1.0, cache=cold)]


def later(runs, duration_s=1.0, **spec):
    moved = [replace(run, invoked_at=run.invoked_at + timedelta(days=1)) for run in runs]
    moved = [renamed(run, f"later{n}", "later") for n, run in enumerate(moved)]
    return [with_spec(with_windows(run, duration_s=duration_s), **spec) for run in moved]


def gate(old, new, **policy):
    return compare(report_of(*old), report_of(*new).results, Policy(**policy))


def outcomes(comparison):
    return [check.outcome for check in comparison.checks]


def test_a_slowdown_fails_even_when_the_baseline_holds_it(old):
    new = later(old, 1.5)
    comparison = gate([*old, *new], new)
    assert outcomes(comparison) == ["regressed"] * 2
    assert comparison.checks[0].change == pytest.approx(-1 / 3)
    assert comparison.checks[0].baseline_runs == 1


def test_cases_with_one_title_are_told_apart(old):
    direct = [renamed(run, f"direct{n}", "direct") for n, run in enumerate(later(old, direct=True))]
    assert {check.case for check in gate(old, later(old)).checks} == {
        "checkpointing llama3-8b, 8 ranks"
    }
    assert {check.case for check in gate(old, [*later(old), *direct]).checks} == {
        "checkpointing llama3-8b, 8 ranks (direct I/O False)",
        "checkpointing llama3-8b, 8 ranks (direct I/O True)",
    }


def test_place_name_and_counts_do_not_matter(old):
    parameters = old[0].spec.parameters | {"checkpoint.num_checkpoints_read": 3}
    comparison = gate(old, later(old, storage="/elsewhere", system="b", parameters=parameters))
    assert (outcomes(comparison), comparison.failed) == (["unchanged"] * 2, False)


@pytest.mark.parametrize(
    ("spec", "outcome", "words"),
    [
        ({"ranks": 4}, "other-size", "ranks was 8 and is 4"),
        ({"direct": True}, "other-settings", "direct I/O was False"),
        ({"model": "llama3-70b"}, "no-baseline", "llama3-8b"),
        ({"shared_client": True}, "shared-client", "-n"),
    ],
)
def test_a_mismatch_is_explained_early_and_fails_unless_allowed(old, spec, outcome, words):
    new = later(old, **spec)
    check = gate(old, new).checks[0]
    assert (check.outcome, check.failed) == (outcome, True)
    assert words in check.message
    assert precheck(report_of(*old), new[0].spec, "write", Policy()) == check
    assert not gate(old, new, allowed=frozenset([outcome])).failed


def test_unfit_runs_are_not_compared(old):
    write, read = new = later(old)
    cached = with_windows(read, cache=CacheEvidence(state="cached"))
    assert outcomes(gate(old, [write, cached])) == ["unchanged", "cache-mismatch"]
    check_document(json.loads(render_comparison(gate(old, [write, cached]), "json")))
    assert outcomes(gate([failing(old[0])], [write])) == ["no-baseline"]
    assert outcomes(gate(old, [failing(write)])) == ["not-measured"]
    assert outcomes(gate(old, [])) == ["not-measured"]
    assert outcomes(gate(later(old, shared_client=True), old)) == ["shared-client"] * 2
    assert compare(None, report_of(*new).results, Policy()).failed


def test_limits_hold_and_never_pass_unmeasured(old):
    limits = {"write_s": Bounds(where="g:1", ceiling=0.5), "read_s": Bounds(where="g:2", floor=0.5)}
    policy = Policy(limits={"checkpointing": limits}, allowed=frozenset(["not-measured"]))
    both = report_of(*old).results
    assert outcomes(compare(None, both, policy)) == ["outside-limits", "within-limits"]
    assert outcomes(compare(None, both, policy, "read")) == ["within-limits"]
    unread = compare(None, report_of(old[0]).results, policy).checks[-1]
    assert (unread.outcome, unread.failed) == ("not-measured", True)


def test_each_run_of_a_series_counts(training_results):
    runs = read_results([training_results]).runs
    new = [replace(renamed(runs[-1], "later"), invoked_at=None)]
    comparison = compare(build_report([training_results]), report_of(*new).results, Policy())
    counts = {check.metric: check.baseline_runs for check in comparison.checks}
    assert counts == {"au_percent": 5, "samples_per_s": 5, "read_gib_per_s": 5}


def test_names_stay_text_in_markdown(old):
    text = render_comparison(gate(old, later(old, model="<b>|[a](b)\n# c")), "md")
    assert r"\<b\>\|\[a\](b) \# c" in text


def test_the_command_never_compares_a_run_with_itself(checkpoint_results, capsys):
    command = ["compare", str(checkpoint_results), str(checkpoint_results), "--format=json"]
    assert main(command) == 1
    checks = json.loads(capsys.readouterr().out)["checks"]
    assert [check["outcome"] for check in checks] == ["no-baseline"] * 2
    assert main([*command, "--allow=no-baseline"]) == 0


def _later_format(path):
    path.write_text(path.read_text().replace("storebench-metadata/1", "storebench-metadata/2"))


DAMAGE = {
    "broken": lambda path: path.write_text("{"),
    "emptied": lambda path: [each.write_text("") for each in path.parent.glob("*.json")],
    "deleted": lambda path: [each.unlink() for each in path.parent.glob("*.json")],
    "later": _later_format,
    "lost key": lambda path: path.write_text(path.read_text().replace('"labels"', '"lapels"')),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("pick", [min, max])
@pytest.mark.parametrize("side", ["OLD", "NEW"])
def test_the_command_names_a_run_that_it_cannot_read_and_fails(
    checkpoint_results, tmp_path, capsys, side, pick, damage
):
    folders = {"OLD": checkpoint_results, "NEW": checkpoint_results, side: tmp_path / "copy"}
    shutil.copytree(checkpoint_results, folders[side])
    DAMAGE[damage](broken := pick(folders[side].rglob("*_metadata.json")))
    command = ["compare", *map(str, folders.values()), "--format=json", "--allow=no-baseline"]
    assert main(command) == 1
    found = json.loads(capsys.readouterr().out)
    assert any(f"In {side}, {broken.parent} is left out" in note for note in found["notes"])
    assert [check["outcome"] for check in found["checks"] if check["failed"]] == ["unreadable"]
    # Even so, an older run never stands in for the newest.
    assert main([*command, "--allow=unreadable"]) == ((side, pick) == ("NEW", max))
