import shutil
from xml.etree import ElementTree

import pytest

from product import QUICK_TRAINING, TINY, counts


def run(product, mib_per_s, *arguments):
    storage = f"--sb-storage=throttled://{product.storage}?mib_per_s={mib_per_s}"
    return product.suite(
        "checkpointing", *TINY, *counts(4, 4), storage, "--junitxml=junit.xml", *arguments
    )


def failures(product):
    """Each test's failure in the JUnit file, or None."""
    cases = ElementTree.parse(product.folder / "junit.xml").iter("testcase")
    return [case.findtext("failure") for case in cases]


@pytest.fixture
def product(in_memory):
    return in_memory()


@pytest.fixture(scope="module")
def baseline(in_memory):
    product = in_memory()
    done = run(product, 12)
    assert done.returncode == 0, done.output
    return product.results


def test_a_third_of_the_rate_fails_each_phase_and_spoils_no_record(product, baseline):
    shutil.copytree(baseline, product.results)
    summary = product.write("summary.md", "An earlier step's line")
    done = run(product, 4, "--sb-baseline=storebench-results", "--sb-gate-summary=summary.md")
    assert done.returncode == 1, done.output
    write, read = failures(product)
    assert "regressed" in write
    assert "regressed" in read
    assert "Traceback" not in done.output
    assert "regressed" in done.output.partition("= storebench gate =")[2]
    assert {record["status"] for record in product.records("*_metadata.json")} == {"passed"}
    saved = (product.results / "gate.md").read_text()
    assert "regressed" in saved
    assert summary.read_text() == f"An earlier step's line\n{saved}"
    # The slow run is now in the baseline's folder, and must not excuse the next one.
    assert run(product, 4, "--sb-baseline=storebench-results", "-k", "write").returncode == 1


def test_a_run_within_the_tolerance_passes(product, baseline):
    product.write("gate.yaml", "tolerance: 95%")  # The tests share the machine.
    done = run(product, 12, f"--sb-baseline={baseline}", "--sb-gate=gate.yaml")
    assert (done.returncode, failures(product)) == (0, [None, None]), done.output
    assert "0 of 2 checks failed" in (product.results / "gate.md").read_text()


def test_repeats_are_judged_together_on_the_last_against_floors_alone(product):
    product.write("gate.yaml", "workloads.checkpointing.metrics.write_gib_per_s.floor: 1")
    done = run(product, 12, "-k", "write", "--sb-runs=2", "--sb-gate=gate.yaml")
    assert done.returncode == 1, done.output
    first, last = failures(product)
    assert first is None
    assert "outside-limits" in last


@pytest.mark.parametrize(
    ("option", "outcome"),
    [
        ("--sb-baseline=nowhere", "no-baseline"),
        ("--sb-scale=0.00004", "other-size"),
        ("--benchmark-disable", "disabled"),
    ],
)
def test_a_certain_failure_is_refused_before_any_io(product, baseline, option, outcome):
    done = run(product, 12, f"--sb-baseline={baseline}", "--sb-gate-summary=summary.md", option)
    assert done.returncode == 4, done.output
    assert f"--sb-allow={outcome}" in done.stderr
    assert outcome in (product.folder / "summary.md").read_text()
    assert not product.storage.exists()


def test_an_unreadable_run_in_the_baseline_is_named_before_any_io(product, baseline):
    copy = shutil.copytree(baseline, product.folder / "baseline")
    (lost := copy / "checkpointing/other/20200101_000000").mkdir(parents=True)
    (lost / "summary.json").touch()
    done = run(product, 12, f"--sb-baseline={copy}")
    assert done.returncode == 4, done.output
    assert str(lost) in done.stderr
    assert "--sb-allow=unreadable" in done.stderr
    assert not product.storage.exists()


def test_a_gate_that_judged_nothing_fails_unless_allowed(product):
    datagen = ("training", "-k", "datagen", *QUICK_TRAINING, "--sb-baseline=nowhere")
    done = product.suite(*datagen, "--sb-allow=not-measured")
    assert done.returncode == 0, done.output
    assert "nothing was gated" not in done.output

    # This time the dataset is reused, which is no fault of that phase.
    done = product.suite(*datagen, "--junitxml=junit.xml")
    assert done.returncode == 1, done.output
    assert "The gate judged nothing" in failures(product)[1]


def test_a_gate_with_no_phase_selected_is_refused(product):
    product.write("test_plain.py", "def test_plain(tmp_path): assert tmp_path.is_dir()")
    done = product.pytest("--sb-baseline=earlier")
    assert done.returncode == 4
    assert "would judge nothing" in done.stderr


@pytest.mark.parametrize(
    ("options", "env", "origin"),
    [
        ((), {"STOREBENCH_BASELINE": "earlier"}, "STOREBENCH_BASELINE"),
        (("-n1", "-o", "sb_gate=gate.yaml"), {}, "sb_gate"),
    ],
)
def test_an_unrelated_run_passes_and_says_that_nothing_was_gated(product, options, env, origin):
    product.write("test_plain.py", "def test_plain(): pass")
    done = product.pytest(*options, env=env)
    assert done.returncode == 0, done.output
    assert done.output.count(f"nothing was gated. {origin} is set, but no phase ran.") == 1


def test_a_bad_gate_file_is_refused_with_its_place(product):
    product.write("gate.yaml", "tolerence: 5%")
    done = run(product, 12, "--sb-gate=gate.yaml")
    assert done.returncode == 4, done.output
    assert "Did you mean tolerance?" in done.stderr
