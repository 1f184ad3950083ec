import json
import signal

import pytest

from product import TINY, counts, wait_for
from schemas import check_folder
from tiny_runs import TINY_OPTIONS, tiny


@pytest.fixture
def product(in_memory):
    return in_memory()


def sides(product, fault):
    new, old = (f"throttled://{product.folder}/{side}?mib_per_s=40" for side in ("new", "old"))
    return f"--sb-storage={new}&{fault}", f"--sb-against={old}"


def checks(product):
    return json.loads((product.results / "gate.json").read_text())["checks"]


def test_pairs_report_the_ratio_and_its_cause_and_exit_0(product):
    options = (*TINY, *counts(2, 2), *sides(product, "slow=fsync&ms=60"), "--sb-runs=4")
    done = product.suite("checkpointing", *options, "-k", "write")
    assert done.returncode == 0, done.output
    (check,) = checks(product)
    assert (check["outcome"], check["failed"], check["pairs"]) == ("regressed", False, 4)
    assert check["ratio_interval"][0] < check["ratio"] < 0.5
    assert check["cause"]["kind"] == "fsync"
    assert "/old?" in check["baseline_storage"]
    assert "fsync takes" in " ".join(done.stdout.split())
    assert product.report()["pairs"]["checks"] == [check]
    assert {"comparison", "report"} <= check_folder(product.results)
    assert "Paired runs" in (product.results / "report.html").read_text()
    order = ["/old" in run["spec"]["storage"] for run in product.records("*_metadata.json")]
    assert sorted(zip(order[::2], order[1::2], strict=True)) == [
        *[(False, True)] * 2,
        *[(True, False)] * 2,
    ]


def test_with_the_gate_a_block_that_does_less_in_its_set_time_fails(product):
    product.write(
        "test_own.py",
        """
        import time

        def look_up(rank):
            for _ in range(2):
                with rank.timed("lookup"):
                    until_s = time.monotonic() + 0.15
                    while time.monotonic() < until_s:
                        rank.storage.read("item")

        def test_lookup(ranks, storage):
            storage.write("item", bytes(200_000))
            ranks.run(look_up)
        """,
    )
    done = product.pytest(*sides(product, "slow=open&ms=50"), "--sb-runs=3", "--sb-gate")
    assert done.returncode == 1, done.output
    assert {check["cause"]["kind"] for check in checks(product) if check["cause"]} == {"open"}


@pytest.mark.extended
@pytest.mark.parametrize("suite", ["training", "ingestion"])
def test_a_suite_that_makes_its_data_once_runs_in_pairs(product, suite):
    done = tiny(product, suite, "--sb-against=other", "--sb-runs=2")
    assert done.returncode == 0, done.output
    assert {check["pairs"] for check in checks(product) if check["ratio"]} == {2}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--sb-against=storebench-data"], "both name"),
        (["--sb-gate=true"], "nothing to judge by"),
        (["--sb-against=other", "--sb-gate", "test_own.py"], "put the tests' path before it"),
    ],
)
def test_senseless_pairs_are_refused(product, options, words):
    done = product.suite("checkpointing", *options)
    assert done.returncode == 4
    assert words in done.output


@pytest.mark.extended
def test_a_stopped_command_compares_the_finished_pairs(product):
    options = (*TINY_OPTIONS["checkpointing"], "-k", "write", "--sb-against=other")
    process = product.start("--pyargs", "storebench.suites.checkpointing", *options)
    wait_for(lambda: len(list(product.results.rglob("*_metadata.json"))) > 4)
    process.send_signal(signal.SIGINT)
    assert product.finish(process).returncode == 2
    compared, stopped = checks(product)
    assert 2 <= compared["pairs"] < 40
    assert "stopped" in stopped["message"]
