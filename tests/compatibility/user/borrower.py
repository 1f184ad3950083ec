"""A user's workload, named by the marker, on storebench's own datasets and checkpoints."""

import pytest

import storebench

pytestmark = pytest.mark.storebench(workload=storebench.define_workload("borrower", scaled=True))

PICTURES = {
    "dataset.num_files_train": 4,
    "reader.batch_size": 1,
    "train.epochs": 1,
    "train.computation_time": 0.001,
}
ONE_OF_EACH = {f"checkpoint.num_checkpoints_{verb}": 1 for verb in ("write", "read")}


def read_own_way(rank, pictures: storebench.Dataset, saved: storebench.CheckpointSet):
    reader = storebench.DatasetReader(rank.storage, pictures)
    shard = storebench.checkpoint_files(saved, saved.count, rank.index)
    with rank.timed("own-way"):
        for index in rank.share(pictures.shape.files):
            reader.evict(index)
            reader.read_file(index)
        for name, size_bytes in shard.items():
            rank.storage.at(saved.folder).read_payload(name, size_bytes, seed=saved.id)
    return sum(shard.values())


def test_fill(ranks, datasets, checkpoints, storage):
    pictures = datasets.of("retinanet", PICTURES).generate()
    assert (pictures.shape.files, pictures.shape.samples_per_file) == (4, 1)
    assert len(storage.list(f"{pictures.folder}/train")) == 4
    assert pictures.id
    llama = checkpoints.of("llama3-8b", ONE_OF_EACH)
    with llama.new_set() as new:
        ranks.run(storebench.write_checkpoints, spec=llama.spec, checkpoints=new)


def test_use(ranks, datasets, checkpoints, trainer):
    retinanet, llama = datasets.of("retinanet", PICTURES), checkpoints.of("llama3-8b", ONE_OF_EACH)
    pictures, saved = retinanet.existing(), llama.last_set()
    assert trainer.train(pictures, retinanet.spec).read_bytes("epoch") == pictures.size_bytes
    restored = ranks.run(storebench.read_checkpoints, spec=llama.spec, checkpoints=saved)
    outcome = ranks.run(read_own_way, pictures=pictures, saved=saved)
    assert restored.read_bytes("read") == sum(outcome.returned)
    assert outcome.read_bytes("own-way") == pictures.size_bytes + sum(outcome.returned)
