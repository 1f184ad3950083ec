"""Ranks write the files that a traced job found, then repeat its calls on them."""

from functools import partial

import pytest

from storebench import Folders, Ranks
from storebench.workloads.replay.phases import input_bytes, misfit, prepare, replay
from storebench.workloads.replay.resolve import REPLAY

pytestmark = pytest.mark.storebench(workload=REPLAY)


def test_prepare(ranks: Ranks, folders: Folders) -> None:
    with folders.new(ranks.spec.model, size_bytes=input_bytes(ranks.spec)) as folder:
        prepare(ranks.run, ranks.spec, folder)


def test_replay(ranks: Ranks, folders: Folders) -> None:
    prepared = folders._find_fitting(ranks.spec.model, "prepare", partial(misfit, ranks.spec))
    replay(ranks.run, ranks.spec, prepared)
