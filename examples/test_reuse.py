"""Reads the built-in suites' dataset and checkpoints in a way of its own.

Try: pytest test_reuse.py
"""

import storebench

WORKLOAD = storebench.define_workload("reuse", scaled=True)


def read_all(rank, dataset: storebench.Dataset):
    reader = storebench.DatasetReader(rank.storage, dataset)
    mine = rank.share(dataset.shape.files)
    for index in mine:
        reader.evict(index)
    with rank.timed("samples"):
        for index in mine:
            reader.read_file(index)


def restore(rank, saved: storebench.CheckpointSet):
    storage = rank.storage.at(saved.folder)
    files = storebench.checkpoint_files(saved, 1, rank.index)
    for name in files:
        storage.evict(name)
    with rank.timed("restore"):
        for name, size_bytes in files.items():
            storage.read_payload(name, size_bytes, seed=saved.id)


def test_samples(ranks, datasets):
    ranks.run(read_all, dataset=datasets.of("cosmoflow").generate())


def test_restore(ranks, checkpoints):
    counts = {"checkpoint.num_checkpoints_write": 1, "checkpoint.num_checkpoints_read": 1}
    llama = checkpoints.of("llama3-8b", counts)
    with llama.new_set() as new:
        ranks.run(storebench.write_checkpoints, spec=llama.spec, checkpoints=new)
    ranks.run(restore, saved=llama.last_set())
