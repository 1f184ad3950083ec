"""The ranks generate a dataset; then each is an accelerator that the storage must keep busy."""

from storebench import Datasets, Trainer
from storebench.workloads.training.definition import WORKLOAD as WORKLOAD


def test_datagen(datasets: Datasets) -> None:
    datasets.generate()


def test_train(datasets: Datasets, trainer: Trainer) -> None:
    trainer.train(datasets.existing())
