"""A training job's saves: sharded, in the background, renamed and pruned."""

import pytest

from storebench.errors import InputError
from storebench.reports.report import build_report
from storebench.workloads.draft import Request
from storebench.workloads.training.definition import WORKLOAD

MIB = 1 << 20
SIZE_BYTES, MIB_PER_S, STEP_S = 2 * MIB + 1, 10, 0.05
WRITE_S = 1 / MIB_PER_S
JOB = {
    "dataset.num_files_train": 2,
    "dataset.num_samples_per_file": 64,
    "model.model_size_bytes": SIZE_BYTES,
    "reader.access": "pread",
    "train.computation_time": STEP_S,
    "train.total_training_steps": 6,
    "train.epochs": 2,
    "checkpoint.steps_between_checkpoints": 4,
    "checkpoint.keep": 2,
}


def resolve(model="llama3-pretrain", storage="/data", **parameters):
    named = {key.replace("_", ".", 1): str(value) for key, value in parameters.items()}
    request = Request(model=model, ranks=8, scale=1.0, storage=storage, parameters=named)
    return WORKLOAD.resolve(request)


def train(product, *options, **changes):
    parameters = JOB | {f"checkpoint.{key}": value for key, value in changes.items()}
    done = product.suite(
        "training",
        *("--sb-model=llama3-pretrain", "--sb-ranks=2", "--sb-scale=1", *options),
        *(f"--sb-param={key}={value}" for key, value in parameters.items()),
    )
    assert done.returncode == 0, done.output
    return build_report([product.results]).results[-1]


def test_steps_go_on_while_a_save_is_written(in_memory):
    product = in_memory()
    result = train(product, f"--sb-storage=throttled://{product.storage}?mib_per_s={MIB_PER_S}")
    saves, epochs = (result.attempt.windows(name) for name in ("save", "epoch"))
    assert [save.written_bytes for save in saves] == [SIZE_BYTES] * 3
    assert not any(epoch.written_bytes for epoch in epochs)
    metrics = result.metrics
    assert metrics["durable_s"] >= metrics["blocked_s"] + 0.9 * WRITE_S
    assert metrics["delete_s"] > 0


@pytest.mark.parametrize("is_async", [pytest.param(True, marks=pytest.mark.extended), False])
def test_each_rank_leaves_its_share_of_the_kept_checkpoints(product, is_async):
    result = train(product, commit="rename", **{"async": is_async})
    folder = product.storage / ".storebench-checkpoints/llama3-pretrain"
    left = {str(path.relative_to(folder)): path.stat().st_size for path in folder.glob("*/*")}
    assert left == {
        f"global_epoch2_step{step}/model_states_{rank}.pt": MIB + 1 - rank
        for step in (2, 6)
        for rank in (0, 1)
    }
    assert result.metrics["commit_s"] > 0
    assert (result.metrics["blocked_staging_s"] is not None) == is_async


def test_the_plan_has_room_for_one_more_than_is_kept():
    spec = resolve(dataset_num_files_train=1, checkpoint_steps_between_checkpoints=100)
    plan = WORKLOAD.plan(spec, ["train"])
    assert plan.storage_bytes == 32_768 * 32_772 + 11 * 112_425_623_552
    assert plan.files == 1 + 11 * 8


def test_the_presets_trial_keeps_its_samples_and_saves_while_it_reads():
    trial = WORKLOAD.resolve(Request(model="llama3-pretrain", storage="/data")).parameters
    assert trial["dataset.record_length_bytes"] == 8193 * 4
    assert trial["checkpoint.steps_between_checkpoints"] < trial["train.total_training_steps"]


def test_a_way_to_save_is_refused_where_it_cannot_apply():
    with pytest.raises(InputError, match=r"checkpoint\.async has no effect.*workflow\.checkpoint"):
        resolve("resnet50", checkpoint_async="true")
    with pytest.raises(InputError, match="s3:// storage cannot"):
        resolve(storage="s3://bucket/x", reader_access="pread", checkpoint_commit="rename")
