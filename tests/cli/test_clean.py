"""`storebench clean` after real runs, finished and killed."""

import os
import signal

import pytest

from product import TINY, wait_for
from tiny_runs import passes

SLOW = "--sb-param=checkpoint.time_between_checkpoints=80000"
LITTER = """
    def work(rank):
        with rank.timed("churn"):
            rank.storage.write(f"deep/er/{rank.index}", b"data")
            rank.storage.remove(f"deep/er/{rank.index}")

    def test_churn(ranks, folders):
        with folders.new("nested/folder"):
            ranks.run(work)
"""


def test_a_users_file_put_where_a_killed_run_was_to_write_is_kept(product):
    write = ("--pyargs", "storebench.suites.checkpointing", "-k", "write", *TINY)
    process = product.start(*write, SLOW)
    ours = wait_for(lambda: list(product.storage.rglob("*.pt")))[0]
    product.kill_processes(signal.SIGSTOP)
    product.kill_processes()
    product.finish(process)
    mine = product.write(ours.parents[1] / "global_epoch1_step9" / ours.name, "my own weights")
    again = product.pytest(*write)
    assert again.returncode == 1
    assert f"{mine} was not made by storebench" in again.output
    cleaned = product.cli("clean")
    assert cleaned.returncode == 0, cleaned.output
    assert (
        f"Kept 1 file that storebench does not recognise as its own, such as {mine}"
        in cleaned.stdout
    )
    assert set(product.storage.rglob("*")) == {mine, *mine.parents[:2]}
    assert mine.read_text() == "my own weights"


def test_no_empty_folder_is_left_but_a_users(product):
    product.write("test_litter.py", LITTER)
    assert product.pytest().returncode == 0
    (product.storage / "mine").mkdir()
    product.write(product.storage / ".storebench-probe/0123456789abcdef-controller", "left")
    assert product.cli("clean").returncode == 0
    assert os.listdir(product.storage) == ["mine"]


@pytest.mark.extended
def test_nothing_is_left_of_any_suite(product):
    for suite in ("ingestion", "inference", "replay", "pipeline", "vector"):
        passes(product, suite)
    assert "Kept" not in product.cli("clean").stdout
    assert not os.listdir(product.storage)
