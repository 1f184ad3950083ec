"""Ranks write the files that a traced job found, then repeat its calls on them."""

from functools import partial

from storebench import Folders, Ranks
from storebench.workloads.replay.definition import WORKLOAD as WORKLOAD
from storebench.workloads.replay.phases import input_bytes, misfit, prepare, replay


def test_prepare(ranks: Ranks, folders: Folders) -> None:
    with folders.new(ranks.spec.model, size_bytes=input_bytes(ranks.spec)) as folder:
        prepare(ranks.run, ranks.spec, folder)


def test_replay(ranks: Ranks, folders: Folders) -> None:
    prepared = folders.find(ranks.spec.model, misfit=partial(misfit, ranks.spec))
    replay(ranks.run, ranks.spec, prepared)
