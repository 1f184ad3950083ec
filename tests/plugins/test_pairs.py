import json

import pytest

from product import TINY, counts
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
    assert "fsync takes" in done.stdout
    assert product.report()["pairs"]["checks"] == [check]
    assert "Paired runs" in (product.results / "report.html").read_text()
    order = ["/old" in run["spec"]["storage"] for run in product.records("*_metadata.json")]
    assert sorted(zip(order[::2], order[1::2], strict=True)) == [
        *[(False, True)] * 2,
        *[(True, False)] * 2,
    ]


def test_with_the_gate_a_users_slower_workload_fails(product):
    product.write(
        "test_own.py",
        """
        def look_up(rank):
            for _ in range(2):
                with rank.timed("lookup"):
                    rank.storage.read("item")

        def test_lookup(ranks, storage):
            storage.write("item", bytes(200_000))
            ranks.run(look_up)
        """,
    )
    done = product.pytest(*sides(product, "slow=open&ms=80"), "--sb-runs=3", "--sb-gate")
    assert done.returncode == 1, done.output
    assert {check["cause"]["kind"] for check in checks(product)} == {"open"}


@pytest.mark.extended
@pytest.mark.parametrize("suite", sorted(TINY_OPTIONS.keys() - {"checkpointing"}))
def test_every_suite_runs_in_pairs(product, suite):
    done = tiny(product, suite, "--sb-against=other", "--sb-runs=2")
    assert done.returncode == 0, done.output
    assert {check["pairs"] for check in checks(product) if check["ratio"]} == {2}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--sb-against=storebench-data"], "both name"),
        (["--sb-against=other", "--sb-baseline=old"], "takes no --sb-baseline"),
        (["--sb-gate"], "nothing to judge by"),
    ],
)
def test_senseless_pairs_are_refused(product, options, words):
    done = product.suite("checkpointing", *options)
    assert done.returncode == 4
    assert words in done.output
