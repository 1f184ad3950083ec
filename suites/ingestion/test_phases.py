"""Ranks land small raw files, then list, verify and transform them into training shards."""

import pytest

from storebench import Ranks
from storebench.fixtures.ingestion import Ingestion
from storebench.workloads.ingestion.phases import land, pack
from storebench.workloads.ingestion.resolve import INGESTION

pytestmark = pytest.mark.storebench(workload=INGESTION)


def test_land(ranks: Ranks, ingestion: Ingestion) -> None:
    with ingestion.new_raw() as raw:
        for seed in ingestion.each_landing(raw):
            ranks.run(land, spec=ranks.spec, folder=raw.name, seed=seed)


def test_pack(ranks: Ranks, ingestion: Ingestion) -> None:
    raw = ingestion.last_raw()
    with ingestion.new_shards() as shards:
        for packed in ingestion.each_packing(shards):
            ranks.run(pack, spec=ranks.spec, folder=raw.name, shards=packed, seed=raw.id)
