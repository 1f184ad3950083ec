"""Loading through mmap, with tensor-parallel ranks that each take their slices."""

import json

import numpy as np
import pytest
from safetensors import safe_open

from storebench.errors import InputError, StorageError
from storebench.results.reader import read_results
from storebench.storage.meter import Meter
from storebench.storage.posix import PosixBackend
from storebench.storage.storage import Storage
from storebench.storage.traced import traced
from storebench.workloads.draft import Request
from storebench.workloads.inference.coldstart import layout
from storebench.workloads.inference.coldstart.phases import load_shard
from storebench.workloads.inference.coldstart.settings import LoadSettings
from storebench.workloads.inference.coldstart.shard_files import write_shard
from storebench.workloads.inference.coldstart.shares import ModelShare
from storebench.workloads.inference.definition import WORKLOAD as INFERENCE

MODEL = {"vocab_size": 101, "hidden_size": 64, "ffn_hidden_size": 130, "num_attention_heads": 8}
KV_HEADS = 2


def resolve(parameters=(), **options):
    given = {"load.access": "mmap"} | dict(parameters)
    return INFERENCE.resolve(Request(parameters=given, **options))


def published(folder, parts):
    model = {"num_layers": 1, "transformer": MODEL | {"num_kv_heads": KV_HEADS}}
    (path := folder / "mine.yaml").write_text(json.dumps({"model": model}))
    parameters = {"load.tensor_parallel": str(parts), "load.request_bytes": "4096"}
    spec = resolve(parameters | {"load.fsync": "false"}, model=str(path), ranks=parts, scale=1)
    (shard,) = layout.weights_of(spec).shards
    write_shard(Storage(PosixBackend(str(folder))), shard, "seed", spec.settings(LoadSettings))
    return spec, shard


def load(folder, spec, shard, part):
    """What the meter counted, and the offset and size of every piece that was read."""
    backend, meter, calls = PosixBackend(str(folder)), Meter(), []
    storage = Storage(traced(backend, lambda *call: calls.append(call)), meter)
    load_shard(storage, shard, ModelShare(spec, part, 1), "seed", spec.settings(LoadSettings))
    return meter.finish(backend), [call[3:5] for call in calls if call[1] == "read"]


def real_slices(path, part, parts):
    with safe_open(path, "numpy") as file:
        for name in file.offset_keys():
            tensor = file.get_slice(name)
            shape, mine, count = tensor.get_shape(), part, parts
            if ("k_proj" in name or "v_proj" in name) and parts > KV_HEADS:
                mine, count = part // (parts // KV_HEADS), KV_HEADS
            side = shape[-1] if (by_column := "o_proj" in name or "down_" in name) else shape[0]
            cut = slice(side * mine // count, side * (mine + 1) // count)
            yield tensor[:] if len(shape) == 1 else tensor[:, cut] if by_column else tensor[cut]


@pytest.mark.parametrize("parts", [1, 2, 4])
def test_each_rank_verifies_exactly_the_slices_of_the_real_library(tmp_path, parts):
    spec, shard = published(tmp_path, parts)
    # numpy has no bfloat16, so the library reads a copy whose values are named integers.
    data, header = (tmp_path / shard.name).read_bytes(), shard.header
    (tmp_path / "copy").write_bytes(header.replace(b'"BF16"', b' "U16"') + data[len(header) :])
    for part in range(parts):
        reading, pieces = load(tmp_path, spec, shard, part)
        real = b"".join(map(np.ndarray.tobytes, real_slices(tmp_path / "copy", part, parts)))
        assert b"".join(data[at : at + size] for at, size in pieces) == header + real
        assert reading.verified_bytes == reading.requests["read"].size_bytes == len(header + real)
        kept = ModelShare(spec, part, 1).kept(weights := layout.weights_of(spec))
        kept_bytes = sum(size for name, size in kept.items() if name.endswith("_bytes"))
        assert kept_bytes == len(weights.index + header + real)


def test_damage_in_a_column_is_found_by_the_rank_that_owns_it(tmp_path, inner_loops):
    spec, shard = published(tmp_path, 2)
    tensor = layout.parse_header(shard.header)["model.layers.0.mlp.down_proj.weight"]
    offset = len(shard.header) + tensor.data_offsets[1] - 3
    data = bytearray((tmp_path / shard.name).read_bytes())
    data[offset] ^= 1
    (tmp_path / shard.name).write_bytes(data)
    load(tmp_path, spec, shard, 0)
    with pytest.raises(StorageError, match=f"corrupted at byte offset {offset}:"):
        load(tmp_path, spec, shard, 1)
    (tmp_path / shard.name).write_bytes(data[:-1])
    with pytest.raises(StorageError, match="is short"):
        load(tmp_path, spec, shard, 0)


def test_mmap_takes_slices_on_one_thread_unless_told_otherwise():
    settings = resolve(ranks=4).settings(LoadSettings)
    assert (settings.pattern, settings.tensor_parallel, settings.streams) == ("split", 4, 1)
    settings = resolve({"load.pattern": "lazy", "load.streams": "4"}).settings(LoadSettings)
    assert (settings.pattern, settings.tensor_parallel, settings.streams) == ("lazy", 1, 4)


@pytest.mark.parametrize(
    "options", [{"storage": "s3://b"}, {"storage": "null://"}, {"direct": True}]
)
def test_storage_that_cannot_map_is_refused_before_any_io(options):
    with pytest.raises(InputError, match=r"load\.access=mmap .* Use load\.access=read"):
        resolve(**options)


def test_two_replicas_on_a_host_fetch_the_model_once(product):
    options = ("--sb-scale=0.0009765625", "--sb-ranks=4", "--sb-param=load.tensor_parallel=2")
    done = product.suite(
        "inference", "-k", "publish or load", "--sb-param=load.access=mmap", *options
    )
    assert done.returncode == 0, done.output
    (result,) = product.report()["results"]
    (parameters,) = (each for each in result["findings"] if each["rule"] == "parameters")
    assert "load.access" in parameters["message"]
    assert result["metrics"]["load_read_ratio"] == pytest.approx(2, rel=0.02)
    windows = [w for run in read_results([product.results]).runs for w in run.windows("load")]
    assert [w.verified_bytes for w in windows] == [windows[0].read_bytes] * 3
    if all(w.cache.device_read_bytes for w in windows):  # The folder is on a disk.
        assert result["metrics"]["read_amplification"] == pytest.approx(1, rel=0.05)
    else:
        assert result["metrics"]["read_amplification"] is None
