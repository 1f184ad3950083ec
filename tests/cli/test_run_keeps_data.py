"""A command that is asked only to read never deletes what an earlier command made."""

import pytest

from storebench.results.reader import read_results

DATASET = "--model unet3d --scale 0.00002 -dd D"
QUICK = "--param train.computation_time=0.001"


def succeeds(product, line):
    done = product.cli(*line.split())
    assert done.returncode == 0, done.output


def identities(folder):
    return {p: (p.stat().st_ino, p.stat().st_mtime_ns) for p in folder.rglob("*") if p.is_file()}


def test_a_trial_trains_on_the_generated_dataset_or_says_what_does_not_fit(product):
    succeeds(product, f"training datagen {DATASET} -np 1 --param dataset.num_files_train=120")
    before = identities(product.folder / "D/unet3d")
    assert sum(path.suffix == ".npz" for path in before) == 120

    succeeds(product, f"training run {DATASET} -g h100 -na 1 -cm 1 {QUICK}")
    datagen, run = read_results([product.results]).runs
    assert run.data_id == datagen.data_id
    assert run.fact("files") == run.spec.parameters["dataset.num_files_train"] <= 120
    assert run.spec.with_roles("size") == datagen.spec.with_roles("size") | {
        "dataset.num_files_train": run.fact("files")
    }

    other_scale = "whatif training unet3d run file -na 1 --scale 0.001 -dd D"
    done = product.cli(*other_scale.split())
    assert done.returncode == 1
    assert "To train on it, use the scale 0.00002" in done.output
    assert identities(product.folder / "D/unet3d") == before


@pytest.mark.extended
@pytest.mark.parametrize(
    ("make", "read", "change"),
    [
        ("checkpointing run -ncw 1 -ncr 0", "checkpointing run -ncw 0 -ncr 1", "-np 2"),
        ("vectordb datagen --dimension 8", "vectordb run --queries 5", "--dimension 16"),
    ],
)
def test_reads_of_checkpoints_and_vectors_leave_data_that_does_not_fit(product, make, read, change):
    job = "--storage-root D --num-vectors 300"
    if make.startswith("checkpointing"):
        job = "-m llama3-8b -np 1 --scale 0.000001 -cf D"
    succeeds(product, f"{make} {job}")
    before = identities(product.folder / "D")
    assert product.cli(*f"{read} {job} {change}".split()).returncode == 1
    assert identities(product.folder / "D") == before != {}
