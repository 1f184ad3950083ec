import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from storebench.workloads.checkpointing import layout
from storebench.workloads.checkpointing.definition import WORKLOAD as CHECKPOINTING
from storebench.workloads.draft import Request


def case(model="llama3-8b", ranks=8, scale=1.0, layers=None, **parallelism):
    parameters = {f"model.parallelism.{key}": str(value) for key, value in parallelism.items()}
    if layers:
        parameters["model.num_layers"] = str(layers)
    return CHECKPOINTING.resolve(
        Request(model=model, ranks=ranks, scale=scale, parameters=parameters)
    )


def files(spec, rank):
    return [
        (f.name.removesuffix("_states.pt"), f.size_bytes) for f in layout.rank_files(spec, rank)
    ]


@pytest.mark.parametrize(
    ("model", "ranks", "model_bytes", "optimizer_bytes", "count", "gib"),
    [
        ("8b", 8, 16060522496, 96365101056, 16, 104.70452117919922),
        ("70b", 64, 139783700480, 838622871552, 128, 911.2121276855469),
        ("405b", 512, 811764809728, 4870743982080, 1544, 5292.248718261719),
        ("1t", 1024, 2366163292416, 14198010802176, 2072, 15426.589264154434),
        ("70b", 8, 17472962560, 104827858944, 16, 113.90151596069336),
        ("405b", 8, 29706158080, 76105374720, 48, 98.54466915130615),
        ("1t", 8, 43400383488, 110921959392, 32, 143.72388169169426),
    ],
)
def test_sizes_equal_the_published_ones(model, ranks, model_bytes, optimizer_bytes, count, gib):
    spec = case(f"llama3-{model}", ranks)
    every = [file for rank in range(ranks) for file in files(spec, rank)]
    assert sum(size for name, size in every if name.endswith("model")) == model_bytes
    assert sum(size for name, size in every if name.endswith("optim")) == optimizer_bytes
    assert layout.optimizer_bytes(spec) == optimizer_bytes
    assert len(every) == layout.checkpoint_files(spec) == count
    assert layout.checkpoint_bytes(spec) / 2**30 == gib


def test_zero_3_gives_every_rank_two_files():
    assert files(case("llama3-70b", 64), 19) == [
        ("zero_pp_rank_2_mp_rank_3_model", 2184120320),
        ("zero_pp_rank_2_mp_rank_3_optim", 13103482368),
    ]


def test_a_pipeline_writes_a_file_for_each_layer_from_the_first_replica():
    spec = case("llama3-405b", 512)
    assert files(spec, 255) == [
        *[(f"layer_{layer}-model_255_model", 796983296) for layer in (124, 125, 126)],
        ("layer_127-model_255_model", 525336576),
        ("layer_128-model_255_model", 32768),
        ("zero_pp_rank_0_mp_rank_255_optim", 9513171840),
    ]
    assert files(spec, 0)[0] == ("layer_0-model_0_model", 525336576)
    assert files(spec, 256) == [("zero_pp_rank_1_mp_rank_0_optim", 9513171840)]


@pytest.mark.parametrize("stage", [1, 2])
def test_zero_1_and_2_keep_the_weights_whole(stage):
    spec = case(zero_stage=stage)
    assert files(spec, 0)[0] == ("model_0_model", 16060522496)
    assert files(spec, 1) == [("zero_pp_rank_1_mp_rank_0_optim", 12045637632)]


def test_zero_0_writes_from_the_first_replica_alone():
    spec = case(zero_stage=0)
    assert files(spec, 0) == [
        ("zero_pp_rank_0_mp_rank_0_model", 16060522496),
        ("zero_pp_rank_0_mp_rank_0_optim", 12 * (8030261248 + 5 * 4096)),
    ]
    assert files(spec, 1) == []


def test_a_scale_shrinks_each_file_to_no_less_than_a_byte():
    assert [size for _, size in files(case(scale=0.001), 0)] == [2007565, 12045637]
    assert [size for _, size in files(case(scale=1e-15), 0)] == [1, 1]


def test_differences_name_only_what_defines_the_data():
    written = case()
    assert layout.layout_differences(written, case("llama_8b")) == []
    assert layout.layout_differences(written, case(ranks=16)) == [
        "--sb-ranks: written with 8, now 16"
    ]
    assert layout.layout_differences(written, case(scale=0.5, layers=2, data=16)) == [
        "--sb-scale: written with 1.0, now 0.5",
        "model.num_layers: written with 32, now 2",
        "model.parallelism.data: written with 8, now 16",
    ]


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.data())
def test_any_job_has_distinct_files_that_add_up(data):
    stage = data.draw(st.integers(0, 3))
    tensor, replicas = data.draw(st.integers(1, 4)), data.draw(st.integers(1, 3))
    pipeline = 1 if stage == 3 else data.draw(st.integers(1, 4))
    spec = case(
        ranks=data.draw(st.integers(1, tensor * pipeline * replicas)),
        scale=data.draw(st.floats(1e-12, 1)),
        layers=data.draw(st.integers(pipeline, 11)),
        zero_stage=stage,
        tensor=tensor,
        pipeline=pipeline,
        data=replicas,
    )
    every = [file for rank in range(spec.ranks) for file in layout.rank_files(spec, rank)]
    assert len({file.name for file in every}) == len(every) == layout.checkpoint_files(spec)
    assert sum(file.size_bytes for file in every) == layout.checkpoint_bytes(spec)
    assert layout.file_names(spec) == [file.name for file in every]
