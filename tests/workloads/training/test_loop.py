"""The step loop in real runs, on a back end that has a known rate and lists its requests."""

from statistics import mean

import pytest

from product import Product
from storebench.reports.report import attempts_of
from storebench.results.reader import read_results

MIB = 1 << 20
STEPS, BATCH, STEP_S, MIB_PER_S = 8, 2, 0.05, 1


def train(folder, model, parameters, rate="inf"):
    """The run, and the back end's own list of reads from the dataset."""
    product, log = Product(folder), folder / "requests"
    done = product.suite(
        "training",
        f"--sb-model={model}",
        "--sb-ranks=2",
        "--sb-scale=1",
        f"--sb-storage=throttled://{folder}/data?mib_per_s={rate}&count={log}",
        *(f"--sb-param={key}={value}" for key, value in parameters.items()),
    )
    assert done.returncode == 0, done.output
    (run,) = [run for run in read_results([product.results]).runs if run.windows("epoch")]
    requests = [line.split() for line in log.read_text().splitlines()]
    return run, [(name, int(n)) for kind, n, name in requests if kind == "read" and "img_" in name]


def checkpoints(folder):
    return {path.parent.name: path.stat().st_size for path in folder.rglob("model_states.pt")}


@pytest.fixture(scope="module")
def starved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("starved")
    parameters = {
        "dataset.num_files_train": 2 * BATCH * STEPS + 3,
        "dataset.record_length_bytes": 320 * 320,
        "dataset.record_length_bytes_stdev": 0,
        "reader.batch_size": BATCH,
        "reader.read_threads": 2,
        "train.computation_time": STEP_S,
        "train.epochs": 2,
        "workflow.checkpoint": "true",
        "model.model_size_bytes": 5000,
        "checkpoint.checkpoint_after_epoch": 2,
    }
    return folder, *train(folder, "unet3d", parameters, MIB_PER_S)


class TestStarvedRun:
    def test_utilization_is_what_the_rate_allows(self, starved):
        folder, run, _ = starved
        file_bytes = next(folder.rglob("img_*.npz")).stat().st_size
        batch_s = BATCH * file_bytes / (MIB_PER_S * MIB)
        # Batch j arrives after j of these. The clock stops a step after the last and omits step 1.
        by_hand = 100 * (STEPS - 1) * STEP_S / ((STEPS - 1) * batch_s)
        measured = [
            100 * (compute_s - first_compute_s) / (duration_s - first_step_s)
            for epoch in run.windows("epoch")
            for compute_s, first_compute_s, first_step_s, duration_s in zip(
                *(epoch.values[name] for name in ("compute_s", "first_compute_s", "first_step_s")),
                epoch.rank_durations_s,
                strict=True,
            )
        ]
        assert mean(measured) == pytest.approx(by_hand, abs=2)

    def test_the_waiting_is_put_down_to_storage(self, starved):
        for epoch in starved[1].windows("epoch"):
            assert sum(epoch.values["wait_s"]) > sum(epoch.values["compute_s"])
            assert sum(epoch.values["storage_s"]) > 3 * sum(epoch.values["client_s"])

    def test_each_epoch_reads_what_it_consumes_once_and_in_a_new_deal(self, starved):
        _, run, reads = starved
        names, per_epoch = [name for name, size in reads if size], 2 * BATCH * STEPS
        first, second = names[-2 * per_epoch : -per_epoch], names[-per_epoch:]
        assert len(set(first)) == len(set(second)) == per_epoch
        assert len(set(first[:16]) & set(second[:16])) < 15
        for epoch in run.windows("epoch"):
            assert epoch.operations == per_epoch
            assert epoch.values["samples"] == (BATCH * STEPS,) * 2

    def test_every_epoch_evicts_what_it_reads(self, starved):
        for epoch in starved[1].windows("epoch"):
            assert epoch.cache.evicted_bytes == epoch.read_bytes

    def test_a_checkpoint_after_an_epoch_is_timed_on_its_own(self, starved):
        folder, run, _ = starved
        assert checkpoints(folder) == {f"global_epoch2_step{STEPS}": 5000}
        assert [window.written_bytes for window in run.windows("checkpoint")] == [5000]


def test_two_ranks_share_one_file_until_the_last_step(tmp_path):
    parameters = {
        "dataset.num_files_train": 1,
        "dataset.num_samples_per_file": 105,
        "dataset.record_length_bytes": 128 * 128,
        "reader.batch_size": 10,
        "train.computation_time": 0,
        "train.epochs": 2,
        "train.total_training_steps": 4,
        "workflow.checkpoint": "true",
        "model.model_size_bytes": 5000,
        "checkpoint.steps_between_checkpoints": 3,
    }
    run, _ = train(tmp_path, "resnet50", parameters)
    epochs = run.windows("epoch")
    assert [epoch.values["steps"] for epoch in epochs] == [(4, 4), (4, 4)]
    # Data is verified in spans of a few samples, so a part's ends are rounded outwards.
    assert [epoch.read_bytes / 128**2 for epoch in epochs] == pytest.approx([85, 85], abs=5)
    assert checkpoints(tmp_path) == {"global_epoch1_step3": 5000, "global_epoch2_step2": 5000}
    assert [epoch.written_bytes for epoch in epochs] == [5000, 5000]
    assert all(min(epoch.values["checkpoint_s"]) > 0 for epoch in epochs)
    blocked_s = mean(max(epoch.values["checkpoint_s"]) for epoch in epochs)
    assert attempts_of([run])[0].metrics["blocked_s"] == pytest.approx(blocked_s)
