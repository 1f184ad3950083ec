"""A dataset has the empty folders that DLIO lists, and `clean` takes them away again."""

import os

from tiny_runs import passes

MODEL = """
model: notes
dataset: {format: mmap_indexed_binary, num_samples_per_file: 2, record_length: 9}
model.optimization_groups: [4096]
"""


def test_a_dataset_new_or_found_has_dlios_folders_until_it_is_cleaned(product):
    model = product.write("notes.yaml", MODEL)
    options = (f"--sb-model={model}", "--sb-param=dataset.num_subfolders_train=8")
    dataset = product.storage / "notes"

    done = passes(product, "training", *options)
    assert "not followed: model.optimization_groups (" in done.stdout
    assert (os.listdir(dataset / "valid"), len(os.listdir(dataset / "train"))) == ([], 8)

    (dataset / "valid").rmdir()  # As an earlier release left it.
    before = {path: path.stat().st_mtime_ns for path in dataset.rglob("img_*")}
    passes(product, "training", *options, "-k", "test_datagen")
    assert os.listdir(dataset / "valid") == []
    assert {path: path.stat().st_mtime_ns for path in before} == before

    assert product.cli("clean", str(product.storage)).returncode == 0
    assert not dataset.exists()
