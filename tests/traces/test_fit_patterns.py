import random
import re

import pytest
import yaml

from made_up_traces import KIB, MIB, MS, US, MadeUpJob, keep_last_two
from storebench.errors import InputError
from storebench.traces.anonymise import anonymise
from storebench.traces.events import Notes
from storebench.traces.fit import find_job
from storebench.traces.mappings import note_mappings
from storebench.workloads.draft import Request
from storebench.workloads.training.definition import WORKLOAD as TRAINING
from storebench.workloads.training.fitted import fitted_yaml


@pytest.fixture
def fit(tmp_path):
    """Gives the text and its settings, once the training suite has accepted them."""

    def fit(job, mapped=None, **notes):
        notes = Notes(**notes)
        note_mappings(notes, mapped or {}, "strace")
        found = find_job(job.events, notes)
        (path := tmp_path / "job.yaml").write_text(text := fitted_yaml(found, "job"))
        model = yaml.safe_load(text)
        direct = model["reader"].get("access") != "mmap"
        TRAINING.resolve(Request(model=str(path), ranks=found.ranks, scale=1, direct=direct))
        return text, {key: value for part in model.values() for key, value in part.items()}

    return fit


def epoch(job, name="data/{:03}.npy", files=64, seed=0):
    for number in random.Random(seed).sample(range(files), files):
        job.read(name.format(number), 64 * KIB)
        job.pause(2 * MS)


@pytest.mark.parametrize("epochs", [1, 2])
@pytest.mark.parametrize(
    ("sample", "state", "shards"),
    [
        ("data/{:03}.npy", "checkpoints/step-100.pt", 1),
        ("data/{:03}.npy", "run/__{}_0.distcp", 100),
        ("data/{:03}.npy", "run/part{}.bin", 8),
        ("data/{:03}.pt", "run/last.pt", 1),
        ("data/{:03}.pt", "data/last.pt", 1),
        ("data/{:03}.npy", "run/part{}.npy", 100),
        ("checkpoints/data/{:03}.pt", "checkpoints/7.pt", 1),
    ],
)
def test_a_checkpoint_that_is_loaded_is_not_the_dataset(fit, sample, state, shards, epochs):
    job = MadeUpJob()
    for shard in range(shards):
        job.read(state.format(shard), 16 * MIB, 4 * MIB)
    for number in range(epochs):
        epoch(job, sample, seed=number)
        job.write(f"saved/{number}.out.pt", 16 * MIB)
    text, model = fit(job)
    assert (model["num_files_train"], model["num_samples_per_file"]) == (64, 1)
    assert model["record_length_bytes"] == pytest.approx(64 * KIB, rel=0.01)
    assert (model["epochs"], model["file_shuffle"]) == (epochs, "seed")
    assert (model["model_size_bytes"], model["epochs_between_checkpoints"]) == (16 * MIB, 1)
    assert model["computation_time"] == pytest.approx(0.002, rel=0.05)
    assert f"a checkpoint was loaded, from {state.format(0)} (16.00 MiB)" in text


def test_a_loaded_checkpoint_is_found_without_names_and_after_a_look_at_the_data(fit):
    job = MadeUpJob()
    job.read("data/000.npy", 64 * KIB)
    for rank in (1, 2):
        job.read("run/state", 64 * MIB, by=(rank, rank))
    epoch(job)
    job.events = list(anonymise(job.events, Notes(), Notes()))
    assert fit(job)[1]["num_files_train"] == 64


def test_files_like_the_jobs_own_saves_are_a_checkpoint_even_at_the_samples_size(fit):
    job = MadeUpJob()
    for shard in range(8):
        job.read(f"run/1/{shard}.npy", 64 * KIB)
    epoch(job)
    job.write("run/2/0.npy", 64 * KIB)
    assert fit(job)[1]["num_files_train"] == 64


@pytest.mark.parametrize("files", [4, 32])
def test_a_dataset_that_is_read_once_before_smaller_files_is_no_checkpoint(fit, files):
    job = MadeUpJob()
    for number in range(files):
        job.read(f"train/{number:02}.pt", 8 * MIB)
        job.pause(50 * MS)
    for number in range(20):
        job.read(f"held-out/{number}.txt", 100)
    text, model = fit(job)
    assert model["num_files_train"] == files
    assert "checkpoint" not in text


def test_a_job_that_reads_only_its_output_or_a_checkpoint_is_refused(fit):
    with pytest.raises(InputError, match=r"read only 2\.00 MiB of the job's own output"):
        fit(keep_last_two())
    job = MadeUpJob()
    job.read("checkpoints/step-1.pt", MIB)
    for step in range(3):
        job.write(f"out/{step}.npz", MIB)
    job.read("out/2.npz", MIB)
    with pytest.raises(InputError, match=r"own output, and .* a checkpoint, checkpoints/step-1"):
        fit(job)


def test_a_job_may_make_its_own_dataset(fit):
    job = MadeUpJob()
    for number in range(64):
        job.write(f"data/{number:03}.npy", 64 * KIB)
    epoch(job)
    text, model = fit(job)
    assert (model["num_files_train"], "checkpoint" in model) == (64, False)
    assert "wrote this dataset itself" in text


def test_a_job_may_sample_or_map_a_token_file_that_it_made(fit):
    job = MadeUpJob()
    job.write("cache/train.bin", 32 * MIB)
    with pytest.raises(InputError, match=r"reader\.access=mmap"):
        fit(job, {"cache/train.bin": 32 * MIB})
    for sample in random.Random(0).sample(range(1024), 32):
        job.call("read", "cache/train.bin", sample * 32 * KIB, 32 * KIB)
    model = fit(job)[1]
    assert (model["access"], model["record_length_bytes"]) == ("pread", 32 * KIB)
    assert "checkpoint" not in model


def test_a_header_that_is_fetched_twice_adds_no_epoch(fit):
    job = MadeUpJob()
    for number in [*range(32)] * 2:
        job.call("read", f"data/{number:02}.npy", 0, 4 * KIB)
        job.call("read", f"data/{number:02}.npy", 0, 16 * KIB)
    model = fit(job)[1]
    assert (model["epochs"], "total_training_steps" in model) == (2, False)


def test_a_dataset_whose_folder_moves_between_epochs_is_counted_once(fit):
    job = MadeUpJob()
    epoch(job)
    job.rename("data", "seen")
    epoch(job, "seen/{:03}.npy")
    model = fit(job)[1]
    assert (model["num_files_train"], model["epochs"]) == (64, 2)


def test_saves_that_are_renamed_and_removed_are_fitted(fit):
    model = fit(keep_last_two(8 * MIB, between=epoch))[1]
    assert (model["num_files_train"], model["model_size_bytes"]) == (64, 16 * MIB)
    assert (model["keep"], model["commit"], model["epochs_between_checkpoints"]) == (2, "rename", 1)
    assert not {"async", "sharded"} & set(model)


@pytest.mark.parametrize("name", ["out/step{step}/{rank}.bin", "out/rank{rank}/{step}.bin"])
def test_a_share_from_each_process_is_a_sharded_save(fit, name):
    job = MadeUpJob()
    for step in range(3):
        epoch(job)
        for rank in range(4):
            job.write(name.format(step=step, rank=rank), MIB, by=(rank + 1, rank + 1))
        job.write(f"out/{step}.index.tmp", KIB)
        job.rename(f"out/{step}.index.tmp", f"out/{step}.index")
    text, model = fit(job)
    assert (model["sharded"], model["model_size_bytes"]) == (True, 4 * MIB + KIB)
    assert "--sb-ranks=4" in text
    assert not {"async", "keep", "commit"} & set(model)


@pytest.mark.parametrize(("name", "saves"), [("out/step{}/0.pt", 2), ("out/shard{}.pt", 1)])
def test_saves_into_folders_of_their_own_stay_apart_with_no_read_between(fit, name, saves):
    epoch(job := MadeUpJob())
    for number in range(2):
        job.pause(5000 * MS)
        job.write(name.format(number), MIB)
    assert fit(job)[1]["model_size_bytes"] == 2 * MIB / saves


@pytest.mark.parametrize("name", ["out/{}/part{}.bin", "out/{}-part{}.bin"])
@pytest.mark.parametrize(("writer", "is_async"), [((1, 9), True), ((1, 1), False)])
def test_only_writes_in_the_background_of_training_are_asynchronous(fit, name, writer, is_async):
    job = MadeUpJob()
    job.call("list", "data")
    for step in range(300):
        job.read(f"data/{step:03}.npy", 64 * KIB, by=(2, 2))
        job.pause(5 * MS)
        job.call("write", "out/loss.csv", 20 * step, 20)
        if 50 <= step % 100 < 70:
            path = name.format(step // 100, step % 100 // 60)
            job.call("write", path, step % 10 * MIB, MIB, by=writer)
    text, model = fit(job)
    assert (model.get("async", False), model["model_size_bytes"]) == (is_async, 20 * MIB)
    assert "3 bursts" in text


@pytest.mark.parametrize("reopens", [False, True])
@pytest.mark.parametrize(
    ("suffix", "format"), [("bin", "tokens"), ("npy", "npy"), ("arrow", "arrow"), ("h5", "npy")]
)
def test_random_pieces_of_large_files_are_samples_read_by_pread(fit, suffix, format, reopens):
    job, size_bytes = MadeUpJob(), 32_772
    for step, sample in enumerate(random.Random(0).sample(range(4000), 400), 1):
        path, offset = f"data/{sample % 2}.{suffix}", sample // 2 * size_bytes
        if reopens:
            job.call("open", path)
        job.call("read", path, offset, size_bytes - 4)
        job.call("read", path, offset + size_bytes - 4, 4)
        if reopens:
            job.call("close", path)
        if not step % 8:
            job.call("compute", took_ns=10 * MS)
    model = fit(job)[1]
    assert (model["access"], model["format"], model["num_files_train"]) == ("pread", format, 2)
    assert (model["record_length_bytes"], model["batch_size"]) == (size_bytes, 8)
    assert model["num_samples_per_file"] == pytest.approx(2000, rel=0.02)
    assert (model["total_training_steps"], model["computation_time"]) == (50, 0.01)


@pytest.mark.parametrize(("suffix", "format"), [("tar", "tar"), ("bin", "tokens")])
def test_shards_that_two_workers_read_in_order_are_streamed(fit, suffix, format):
    job = MadeUpJob()
    job.call("stat", "data/0.idx")
    for shard in range(4):
        for offset in range(0, MIB, 8 * KIB):
            for worker in (0, 1):
                path = f"data/{shard}.{suffix}"
                job.call("read", path, worker * MIB + offset, 8 * KIB, by=(worker, worker))
    text, model = fit(job)
    assert (model["format"], model["transfer_size"]) == (format, 8 * KIB)
    assert "access" not in model
    assert "Differs" not in text


@pytest.mark.parametrize("sizes", [(8192, 16384), (100,), (5000,), (4096, 70_001)])
def test_direct_io_takes_the_request_size(fit, sizes):
    job = MadeUpJob()
    for file in range(16):
        offset = 0
        for size_bytes in sizes * 10:
            job.call("read", f"data/{file}.rec", offset, size_bytes)
            offset += size_bytes
    request_bytes = fit(job)[1]["transfer_size"]
    assert request_bytes % 4096 == 0
    assert request_bytes == pytest.approx(sum(n * n for n in sizes) / sum(sizes), abs=4096)


TOKENS = {"tokens/train.bin": 32 * MIB}


@pytest.mark.parametrize("read", ["", "tokens/train.bin", "tokens/train.idx", "ckpt/7.pt"])
def test_a_mapped_dataset_is_named_with_the_settings_that_model_it(fit, read):
    job = MadeUpJob()
    job.call("open", "tokens/train.bin")
    if read:
        job.read(read, 64 * MIB if "ckpt" in read else 4096)
    with pytest.raises(InputError, match=r"tokens/train.bin \(32.00 MiB\).*reader.access=mmap"):
        fit(job, TOKENS)


def test_labels_beside_a_mapped_dataset_do_not_pass_for_it(fit):
    job = MadeUpJob()
    for number in range(64):
        job.read(f"labels/{number}.txt", 100)
    text, model = fit(job, TOKENS)
    assert "Mapped: the dataset is taken to be tokens/train.bin (32.00 MiB)" in text
    assert (model["access"], model["num_files_train"]) == ("mmap", 1)
    assert model["num_samples_per_file"] * model["record_length_bytes"] == 32 * MIB
    assert model["batch_size"] * model["total_training_steps"] == 64


@pytest.mark.parametrize("name", ["net.safetensors", "out/own.bin", "model.bin", "a\nb: [.pt"])
def test_mapped_weights_or_output_are_named_but_are_not_the_dataset(fit, name):
    job = MadeUpJob()
    job.call("create", "out/own.bin")
    epoch(job)
    text, model = fit(job, {name: 1024 * MIB})
    assert (model["num_files_train"], "access" in model) == (64, False)
    assert "(1.00 GiB) into memory" in text


def small_reads(stall_share, in_one_file=False):
    """2 ms of compute for each 128 reads. strace adds to every gap, and busy cores to some."""
    chance, job = random.Random(1), MadeUpJob()

    def stall_ns():
        return chance.randrange(MS, 6 * MS) * (chance.random() < stall_share)

    for file in range(32):
        path = "data/0.rec" if in_one_file else f"data/{file:02}.rec"
        for block in range(128):
            offset = (block + 128 * file * in_one_file) * 4096
            job.call("read", path, offset, 4096, took_ns=15 * US + stall_ns())
            job.pause(chance.randrange(30 * US, 70 * US) + stall_ns())
        job.pause(2 * MS)
    return job


@pytest.mark.parametrize("in_one_file", [False, True])
@pytest.mark.parametrize("stall_share", [0, 0.02])
def test_straces_own_time_is_not_compute(fit, stall_share, in_one_file):
    text, model = fit(small_reads(stall_share, in_one_file), source="strace")
    steps = model["num_files_train"] * model["num_samples_per_file"] / model["batch_size"]
    assert model["computation_time"] * steps == pytest.approx(0.064, rel=0.3)
    likely_ms = float(re.search(r"strace likely added ([\d.]+) ms", text)[1])
    assert likely_ms * steps == pytest.approx(4096 * (0.05 + 3.5 * stall_share), rel=0.2)


def test_gaps_that_busy_cores_stretch_a_little_are_not_compute(fit):
    chance, job = random.Random(1), MadeUpJob(gap_ns=30 * US)
    for number in range(32 * 128):
        path, offset = f"data/{number // 128:02}.rec", number % 128 * 4096
        job.call("read", path, offset, 4096, took_ns=(15 + 100 * (chance.random() < 0.04)) * US)
        job.pause(2 * MS if number % 128 == 127 else 150 * US * (chance.random() < 0.2))
    model = fit(job, source="strace", stop_ns=30 * US)[1]
    assert model["computation_time"] == pytest.approx(0.002, rel=0.1)


def test_frequent_pauses_at_no_fixed_place_count_less_the_waits_among_them(fit):
    chance, job, computed_ns = random.Random(1), MadeUpJob(gap_ns=40 * US), 0
    for number in range(2048):
        in_call, in_gap = (
            chance.randrange(2 * MS, 8 * MS) * (chance.random() < 0.05) for _ in "ab"
        )
        path, offset = f"data/{number // 64:02}.rec", number % 64 * 4096
        job.call("read", path, offset, 4096, took_ns=15 * US + in_call)
        computed_ns += (pause_ns := chance.randrange(MS, 3 * MS) * (chance.random() < 0.2))
        job.pause(pause_ns + in_gap)
    model = fit(job, source="strace", stop_ns=40 * US)[1]
    assert 32 * model["computation_time"] == pytest.approx(computed_ns / 1e9, rel=0.2)


def test_the_model_says_what_only_stands_in_for_the_jobs_formats(fit):
    job = MadeUpJob()
    epoch(job, "data/{:03}.pt")
    job.write("out/1/__0_0.distcp", MIB)
    text, _ = fit(job)
    assert "a stand-in: the files end in .pt" in text
    assert "checkpoint.layout=dcp" in text


def test_the_gaps_of_other_tracers_all_count_and_the_model_says_so(fit):
    text, model = fit(small_reads(0), source="dftracer")
    assert model["computation_time"] == pytest.approx(0.002 + 128 * 50e-6, rel=0.05)
    assert "cannot be told apart" in text


@pytest.mark.parametrize(("seeks", "compute_s"), [(0, 16 * 120e-6), (2, 0)])
def test_calls_that_left_no_event_are_straces_time_too(fit, seeks, compute_s):
    job = MadeUpJob(gap_ns=160 * US)
    for number in range(32 * 16):
        job.call("read", f"data/{number // 16:02}.rec", number % 16 * 4096, 4096)
    model = fit(job, source="strace", stop_ns=40 * US, unkept_calls={"read": seeks})[1]
    assert model["computation_time"] == pytest.approx(compute_s, rel=0.01)
