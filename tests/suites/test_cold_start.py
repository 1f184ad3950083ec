"""The inference suite's publish and load, run as a user runs them."""

import json

import pytest
from msgspec.structs import replace
from safetensors import safe_open

from edited_runs import cut_to, finding_of, report_of, result_of, with_spec, with_windows
from product import Product, refused
from storebench.results.reader import read_results
from storebench.results.records import CacheEvidence
from storebench.units import GIB, MIB
from storebench.workloads.draft import Request
from storebench.workloads.inference.coldstart.scoring import measure
from storebench.workloads.inference.definition import WORKLOAD as INFERENCE

SMALL, BOTH = "--sb-scale=0.0009765625", ("-k", "publish or load")  # Each dimension over 32.


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    """A publish, then a load by a second command, on a back end that counts for itself."""
    product = Product(tmp_path_factory.mktemp("cold-start"))
    for phase in ("publish", "load"):
        storage = f"--sb-storage=throttled://{product.storage}?count={product.folder / phase}"
        done = product.suite("inference", SMALL, storage, "-k", phase)
        assert done.returncode == 0, done.output
    return product


@pytest.fixture(scope="module")
def runs(started):
    return read_results([started.results]).runs


def files_of(product):
    return sorted(product.storage.rglob("model*.safetensors*"))


def size_of(product):
    return sum(path.stat().st_size for path in files_of(product))


def test_the_safetensors_library_opens_every_shard(started):
    *shards, index = files_of(started)
    shapes, places = {}, {}
    for path in shards:
        with safe_open(path, "numpy") as file:
            for name in file.keys():  # noqa: SIM118
                assert file.get_slice(name).get_dtype() == "BF16"
                shapes[name], places[name] = file.get_slice(name).get_shape(), path.name
    assert (len(shards), len(shapes)) == (4, 291)
    assert json.loads(index.read_text())["weight_map"] == places
    assert shapes["lm_head.weight"] == [128256 // 32, 4096 // 32]
    assert shapes["model.layers.31.self_attn.k_proj.weight"] == [1024 // 32, 4096 // 32]
    assert shapes["model.layers.0.mlp.down_proj.weight"] == [4096 // 32, 14336 // 32]


def test_a_later_load_joins_its_publish(started):
    (result,) = started.report()["results"]
    metrics = result["metrics"]
    assert (len(result["runs"]), metrics["loads"], metrics["load_replicas"]) == (2, 3, 2)
    assert metrics["model_gib"] == size_of(started) / GIB
    assert metrics["load_read_ratio"] == 2


def test_bytes_and_requests_equal_the_back_ends_count(started, runs):
    for run, name, kind in zip(runs, ("publish", "load"), ("write", "read"), strict=True):
        lines = [line.split() for line in (started.folder / name).read_text().splitlines()]
        sizes = [int(line[1]) for line in lines if line[0] == kind and "safetensors" in line[2]]
        windows = run.windows(name)
        assert sum(w.read_bytes + w.written_bytes for w in windows) == sum(sizes)
        assert sum(w.requests[kind] for w in windows) == len(sizes)
        assert all(w.verified_bytes == w.read_bytes for w in windows)


def with_counters(run, **counters):
    return with_windows(run, values=run.windows("load")[0].values | counters)


def rated(runs, disk_shares=(0.6, 0.4), **parameters):
    """As if at full size, with two ranks that each found part of the model in the page cache."""
    spec = INFERENCE.resolve(Request(scale=1, parameters=parameters))
    publish, load = (
        replace(run, spec=spec, storage=replace(run.storage, shares_results_filesystem=False))
        for run in runs
    )
    size_bytes = load.windows("load")[0].values["model_bytes"][0]
    load = with_counters(
        load, shares_cache=(1, 1), disk_bytes=tuple(share * size_bytes for share in disk_shares)
    )
    cache = CacheEvidence(state="cached", evicted_bytes=2 * int(size_bytes), resident_bytes=0)
    return publish, with_windows(load, cache=cache)


def test_closed_is_reached_when_the_host_read_the_model_once(runs):
    publish, load = rated(runs)
    assert result_of(publish, load).verdict == "CLOSED"
    assert measure(load.phases)["load_storage_ratio"].value == 1


def test_each_host_and_each_direct_reader_counts_as_a_read_from_storage(runs):
    for counters in ({"host": (1, 2), "shares_cache": (1, 1)}, {"shares_cache": (0, 0)}):
        publish, load = rated(runs)
        load = with_counters(load, **counters)
        assert measure(load.phases)["load_storage_ratio"].value == 2
        assert finding_of(result_of(publish, load), "cold-reads").outcome == "fail"


def test_each_rule_can_fail(runs):
    publish, load = rated(runs)
    for rule, edited in {
        "cold-reads": rated(runs, disk_shares=(0.5, 0.4)),
        "parameters": rated(runs, **{"load.fsync": "false"}),
        "published": (load,),
        "durable": (with_windows(publish, requests={"fsync": 4}), load),
        "load-count": (publish, cut_to(load, 2)),
        "verified": (publish, with_windows(load, verified_bytes=1)),
        "model": (with_spec(publish, model="mine"), with_spec(load, model="mine")),
    }.items():
        result = result_of(*edited)
        assert finding_of(result, rule).outcome == "fail", rule
        assert result.verdict != "CLOSED", rule


def test_serving_completes_its_cases_result_once(runs):
    phase = replace(runs[1].phases[0], name="serve", windows=(), data_id=None, found=())
    later = [replace(runs[1], path=name, stamp=name, phases=(phase,)) for name in ("a", "b")]
    assert [len(result.runs) for result in report_of(*runs, *later).results] == [3, 1]


@pytest.mark.extended
def test_a_split_load_at_a_known_rate_takes_the_time_worked_out_by_hand(in_memory):
    product = in_memory()
    storage = f"--sb-storage=throttled://{product.storage}?mib_per_s=8"
    options = ("--sb-param=load.pattern=split", "--sb-param=load.repeats=1")
    assert product.suite("inference", SMALL, storage, *options, *BOTH).returncode == 0
    halved_bytes = 2 * 128 * (2 * 4008 + 32 * (128 + 2 * 32 + 2 * 448))
    rank_bytes = size_of(product) - halved_bytes / 2
    metrics = product.report()["results"][0]["metrics"]
    assert metrics["load_read_ratio"] == pytest.approx(2 * rank_bytes / size_of(product))
    assert 0.95 < metrics["load_ready_s"] / (rank_bytes / (8 * MIB)) < 2


@pytest.mark.extended
def test_a_load_refuses_other_data_than_was_published(tmp_path):
    product = Product(tmp_path)
    assert product.suite("inference", SMALL, "-k", "publish").returncode == 0
    assert "--sb-scale" in refused(product, product.suite("inference", "-k", "load"))
    for offset in (1_000_000, 20):  # In a tensor, and in the header.
        with files_of(product)[1].open("r+b") as file:
            file.seek(offset)
            byte = file.read(1)[0]
            file.seek(offset)
            file.write(bytes([byte ^ 1]))
        done = product.suite("inference", SMALL, "-k", "load")
        assert f" {offset}" in refused(product, done).replace(",", "")
