"""Inference models, and the shards that they make."""

import pytest

from storebench.errors import InputError
from storebench.workloads.draft import Request
from storebench.workloads.inference.coldstart import layout
from storebench.workloads.inference.definition import WORKLOAD as INFERENCE
from storebench.workloads.inference.models import PRESETS, dimensions_of

MINE = """\
model:
  num_layers: 2
  transformer:
    vocab_size: 100
    hidden_size: 64
    ffn_hidden_size: 128
    num_attention_heads: 8
    num_kv_heads: 2
load:
  pattern: whole
"""


def resolve(**options):
    return INFERENCE.resolve(Request(**options))


@pytest.mark.parametrize(
    ("name", "parameters", "tensors", "kv_bytes"),
    [
        ("llama3.1-8b", 8_030_261_248, 291, 131_072),
        ("Llama3.1-70B-Instruct", 70_553_706_496, 723, 327_680),
        ("llama3-405b", 405_853_388_800, 1137, 516_096),
    ],
)
def test_presets_have_the_published_sizes(name, parameters, tensors, kv_bytes):
    shape, per_token = dimensions_of(PRESETS.find(name))
    weights = layout.weights_of(resolve(model=name, scale=1))
    assert layout.tensor_bytes(shape, 1) == 2 * parameters
    assert (weights.tensors, per_token) == (tensors, kv_bytes)
    assert 4.5e9 < max(s.size_bytes - len(s.header) for s in weights.shards) <= 5e9
    assert layout.weights_of(resolve(model=name)).tensors == tensors


def test_a_model_without_shapes_is_only_served():
    spec = resolve(model="deepseek-v3")
    assert spec.parameters["model.kv_bytes_per_token"] == 70_272
    assert "no tensor shapes" in INFERENCE.phase("load").skips(spec)
    assert INFERENCE.phase("serve").skips(spec) is None


def test_a_users_file_sets_shapes_and_parameters(tmp_path):
    (tmp_path / "llama3-8b.yaml").write_text(MINE)
    spec = resolve(model=str(tmp_path / "llama3-8b.yaml"))
    assert (spec.model, spec.parameters["load.pattern"]) == ("custom-llama3-8b", "whole")
    assert spec.parameters["model.kv_bytes_per_token"] == 2 * 2 * 8 * 2 * 2


@pytest.mark.parametrize(
    ("good", "bad", "line"),
    [("layers: 2", "layers: two", 2), ("heads: 2", "heads: 3", 8), ("whole", "eager", 10)],
)
def test_a_malformed_file_is_refused_with_its_line(tmp_path, good, bad, line):
    (tmp_path / "mine.yaml").write_text(MINE.replace(good, bad))
    with pytest.raises(InputError, match=rf"mine\.yaml:{line}\b"):
        resolve(model=str(tmp_path / "mine.yaml"))


def test_ranks_must_make_whole_replicas():
    with pytest.raises(InputError, match="multiple"):
        resolve(ranks=3, parameters={"load.tensor_parallel": "2"})


def test_rows_are_split_heads_are_copied_and_columns_are_strided():
    tensor = layout.Tensor("BF16", (8, 5), (100, 180))
    assert layout.slice_of("q_proj.weight", tensor, 1, 4, 2) == layout.TensorSlice(120, 20)
    assert layout.slice_of("k_proj.weight", tensor, 1, 4, 2) == layout.TensorSlice(100, 40)
    assert layout.slice_of("o_proj.weight", tensor, 1, 4, 2) == layout.TensorSlice(102, 2, 8, 10)
