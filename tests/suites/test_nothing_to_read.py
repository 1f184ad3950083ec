"""A phase that finds no data to fit it prints the command that makes it, and that command works."""

import os

import pytest

from product import counts, refused
from tiny_runs import parameters, passes, tiny

extended = pytest.mark.extended


def paste(product, error):
    """Run the lines that end the message, in a shell."""
    lines = [line for line in error.splitlines() if line.startswith(("  pytest", "  storebench"))]
    assert lines, error
    done = product.shell("\n".join(lines), env={"PYTEST_ADDOPTS": "-p no:hypothesispytest"})
    assert done.returncode == 0, done.stdout + done.stderr


def follow_advice(product, suite, *options, **how):
    paste(product, refused(product, tiny(product, suite, *options, **how)))
    passes(product, suite, *options, **how)


@extended
@pytest.mark.parametrize(
    ("suite", "phase", "change"),
    [
        ("checkpointing", "test_read", counts(0, 11)),
        ("training", "test_train", parameters("dataset.num_files_train=8")),
        ("ingestion", "test_pack", parameters("raw.files=9")),
        ("inference", "test_load", ["--sb-scale=0.00004"]),
        ("replay", "test_replay", parameters("replay.copies=2")),
        ("vector", "test_search", parameters("vector.count=400")),
        ("pipeline", "test_together", parameters("run.repeats=1")),
    ],
)
def test_every_suite_says_how_to_make_its_data_and_how_to_make_it_fit(
    product, suite, phase, change
):
    follow_advice(product, suite, "-k", phase)
    follow_advice(product, suite, "-k", phase, *change)


def test_the_command_keeps_what_variables_and_ini_keys_said(product):
    env = {"STOREBENCH_STORAGE": "the other place", "STOREBENCH_DIRECT": "false"}
    follow_advice(product, "replay", "-ktest_replay", "-o", "sb_param=replay.copies=2", env=env)
    assert not product.storage.exists()


@extended
def test_the_command_for_pairs_makes_the_data_once_on_each_storage(product):
    follow_advice(product, "checkpointing", "-ktest_read", "--sb-against=old", "--sb-runs=2")
    phases = [phase for each in product.records("summary.json") for phase in each["phases"]]
    assert [phase["name"] for phase in phases].count("write") == 2


@extended
def test_the_command_of_a_parallel_run_fills_the_same_folders(product):
    follow_advice(product, "ingestion", "-ktest_pack", "-n2")


@extended
def test_a_dataset_that_lacks_a_file_or_is_too_large_to_replace(product):
    passes(product, "training", "-kdatagen")
    area = product.storage / "unet3d"
    (area / "train/img_1_of_6.npz").unlink()
    follow_advice(product, "training", "-ktest_train")
    (area / "storebench-manifest.json").unlink()
    os.truncate(area / "train/img_1_of_6.npz", 2 << 30)
    follow_advice(product, "training", "-ktest_train", *parameters("dataset.num_files_train=8"))


@extended
@pytest.mark.parametrize(
    ("make", "find"),
    [
        ("with folders.new('tree'): pass", "folders.find('tree')"),
        ("datasets.of('unet3d').generate()", "datasets.of('unet3d').existing()"),
        (
            "with checkpoints.of('llama3-8b').new_set(): pass",
            "checkpoints.of('llama3-8b').last_set()",
        ),
    ],
)
def test_a_users_workload_is_told_to_run_its_file(product, make, find):
    source = f"""
        import storebench

        WORKLOAD = storebench.define_workload("mine", scaled=True)

        def test_make(folders, datasets, checkpoints):
            {make}

        def test_find(folders, datasets, checkpoints):
            {find}
    """
    product.write("my tests/test_mine.py", source)
    options = ("my tests/test_mine.py::test_find", "--sb-ranks=1", "--sb-scale=0.000001")
    paste(product, refused(product, product.pytest(*options)))
    assert product.pytest(*options).returncode == 0
