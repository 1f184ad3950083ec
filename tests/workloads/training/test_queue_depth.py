"""Samples read at a queue depth, under each engine."""

import os
import re
import threading
from pathlib import Path

import pytest
from msgspec.structs import replace

from deep_reads import DeepReads
from edited_runs import finding_of, result_of
from forbidding import forbidding
from made_datasets import dataset_of, make
from product import wait_for
from storebench.errors import StorageError
from storebench.results import spending
from storebench.results.client_limit import client_limit
from storebench.results.reader import read_results
from storebench.storage import open_files, overlap_trial, queues
from storebench.storage.backends import open_backend
from storebench.storage.storage import Storage
from storebench.workloads.datasets.generate import FileWriter

TOKENS = {"record_bytes": 1028, "samples_per_file": 96}


def made(folder, format="tokens", files=2, **shape):
    dataset = dataset_of(format, files, **(shape or TOKENS))
    return dataset, make(folder, dataset)


@pytest.mark.parametrize("direct", [True, False], ids=["direct", "buffered"])
@pytest.mark.parametrize(("threads", "depth", "batch"), [(1, 8, 16), (3, 5, 1), (2, 256, 96)])
def test_every_sample_is_read_once_and_verified(tmp_path, io_engine, direct, threads, depth, batch):
    dataset, paths = made(tmp_path)
    reads = DeepReads(tmp_path, dataset, depth, direct=direct, batch=batch, read_threads=threads)
    ran = io_engine if direct or io_engine == queues.IO_URING else queues.THREADS
    for seen in (reads.epoch(), reads.epoch()):
        assert ran in seen.io_engines
        assert seen.verified_bytes == seen.metered("read") == 2 * paths[0].stat().st_size
        assert seen.requests["read"].count == 192
        assert seen.requests["open"].count <= 2 * threads


@pytest.mark.parametrize(
    ("format", "shape", "reader"),
    [
        ("parquet", {"record_bytes": 100, "samples_per_file": 40, "row_group_samples": 4}, {}),
        ("npy", {"record_bytes": 5001, "record_stdev_bytes": 900, "samples_per_file": 16}, {}),
        ("tokens", {"record_bytes": 20_000, "samples_per_file": 16}, {"transfer_size": 8192}),
        ("jpeg", {"record_bytes": 10_000, "files": 32}, {}),
    ],
)
def test_threads_read_what_the_compiled_loop_cannot(tmp_path, inner_loops, format, shape, reader):
    dataset, paths = made(tmp_path, format, **shape)
    seen = DeepReads(tmp_path, dataset, 4, **reader).epoch()
    assert (seen.io_engines, seen.streams) == ((queues.THREADS,), 4)
    assert seen.verified_bytes == sum(path.stat().st_size for path in paths)


@pytest.mark.parametrize(
    "format", ["npy", "tar", "arrow", "tfrecord", "hdf5", "indexed_binary", "tokens"]
)
@pytest.mark.parametrize("io_engine", [queues.LINUX_AIO], indirect=True)
def test_ragged_samples_of_every_format_are_verified(tmp_path, io_engine, format):
    dataset, paths = made(tmp_path, format, record_bytes=40_001, samples_per_file=8)
    seen = DeepReads(tmp_path, dataset, 4).epoch()
    assert (io_engine in seen.io_engines) == (format not in ("tar", "arrow"))
    assert seen.verified_bytes == 2 * paths[0].stat().st_size


@pytest.mark.extended
def test_an_object_store_is_read_by_threads(s3_prefix):
    dataset = dataset_of("tokens", 2, record_bytes=1028, samples_per_file=16)
    for index in range(2):
        FileWriter(Storage(open_backend(s3_prefix.url)), dataset).write(index)
    seen = DeepReads(s3_prefix.url, dataset, 4, direct=False).epoch()
    assert (seen.io_engines, seen.streams, seen.verified_bytes) == (("threads",), 4, 32 * 1028)


def test_files_that_cannot_all_stay_open_are_not_shared(tmp_path, monkeypatch):
    monkeypatch.setattr(open_files, "MOST_FILES", 4)
    dataset, paths = made(tmp_path, files=12, record_bytes=1028, samples_per_file=16)
    seen = DeepReads(tmp_path, dataset, 4).epoch()
    assert seen.io_engines == (queues.THREADS,)
    assert seen.verified_bytes == 12 * paths[0].stat().st_size
    assert not held_below(tmp_path)


def held_below(folder):
    links = (os.path.realpath(link) for link in Path("/proc/self/fd").iterdir())
    return sum(link.startswith(str(folder)) for link in links)


def test_reading_stops_at_the_prefetch_limit(tmp_path, io_engine):
    reads = DeepReads(tmp_path, made(tmp_path)[0], 64, batch=4, prefetch_size=3)
    steps = iter(range(1, 49))

    def check():
        due_bytes = min(4 * (next(steps) + 3), 192) * 1028
        wait_for(lambda: reads.meter.progress()[1] >= due_bytes, every_s=0.0002)
        assert reads.meter.progress()[1] == due_bytes

    reads.epoch(check)


def test_the_kernels_workers_do_not_make_a_reader_look_busy(tmp_path, io_engine):
    seen = DeepReads(tmp_path, made(tmp_path)[0], 8).epoch()
    limit = client_limit({0: replace(seen, duration_s=100, cpu_s=95.0 * seen.streams)}, (), None)
    assert bool(limit) == (queues.THREADS in seen.io_engines)


@pytest.mark.parametrize("io_engine", [queues.IO_URING], indirect=True)
def test_threads_take_over_after_four_reads_at_any_depth(
    tmp_path, io_engine, compiled, monkeypatch
):
    """Cached reads end while they are submitted, and here they count as slow."""
    monkeypatch.setattr(overlap_trial, "_COPY_NS_PER_BYTE", -1000)
    dataset, paths = made(tmp_path, record_bytes=1028, samples_per_file=192)
    for path in paths:
        path.read_bytes()
    read_queued, answers = compiled.read_queued, []
    monkeypatch.setattr(
        compiled, "read_queued", lambda *given: answers.append(read_queued(*given)) or answers[-1]
    )
    seen = DeepReads(tmp_path, dataset, 256, direct=False, batch=128).epoch()
    *_, sent, _, _, has_overlapped, _, _ = answers[-1]
    if has_overlapped:
        pytest.skip("this file system gives cached reads to the kernel's workers")
    assert (sent, seen.io_engines) == (4, (queues.IO_URING, queues.THREADS))
    assert seen.requests["read"].count == 384
    assert 1 < seen.mean_streams < seen.streams == 256


@pytest.mark.parametrize("io_engine", [queues.LINUX_AIO], indirect=True)
def test_files_are_opened_together_and_with_no_read_in_flight(
    tmp_path, io_engine, compiled, monkeypatch
):
    dataset, _ = made(tmp_path, files=64, record_bytes=1028, samples_per_file=2)
    reads, calls = DeepReads(tmp_path, dataset, 32, batch=2, prefetch_size=64), []

    def log(owner, name, letter):
        call = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: calls.append(letter) or call(*given))

    log(compiled, "read_queued", "r")
    log(compiled, "land", "l")
    log(reads.loader._readers[0]._files, "_open", "o")
    monkeypatch.setattr(overlap_trial, "_MOST_READS", 1)
    monkeypatch.setattr(overlap_trial, "_COPY_NS_PER_BYTE", 10**9)
    assert reads.epoch().verified_bytes == 128 * 1028
    assert calls.count("o") == 64
    assert re.fullmatch("(lo+r+){2,5}l", "".join(calls))


def flip(path):
    data = bytearray(path.read_bytes())
    data[50_000] ^= 1
    path.write_bytes(data)


def message_of(folder, dataset, depth, direct, damage):
    """The damage is done once both files are open."""
    reads, threads = DeepReads(folder, dataset, depth, direct=direct), threading.active_count()
    (reader,) = reads.loader._readers
    files = [reader._files.get(index) for index in range(2)]
    damage(files[1])
    with pytest.raises(StorageError) as raised:
        reads.epoch()
    wait_for(lambda: threading.active_count() <= threads, every_s=0.001)
    reads.loader.release()
    return str(raised.value)


def make_unreadable(file):
    descriptor = os.open(file.path, os.O_WRONLY)
    os.dup2(descriptor, file._source._descriptor)
    os.close(descriptor)


@pytest.mark.parametrize("direct", [True, False], ids=["direct", "buffered"])
@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda file: flip(Path(file.path)), "corrupted at byte offset 50000"),
        (lambda file: os.truncate(file.path, 96 * 1028 - 1), "is short"),
        (lambda file: os.truncate(file.path, 8192), "is short: it has 8192 bytes"),
        (make_unreadable, "Bad file descriptor"),
    ],
    ids=["flipped", "last-byte", "cut", "refused"],
)
def test_a_fault_reads_as_it_does_at_depth_one(tmp_path, io_engine, direct, damage, said):
    alone, deep = (message_of(tmp_path, made(tmp_path)[0], n, direct, damage) for n in (1, 8))
    assert said in alone
    assert deep == alone


def slow(mounts, limit):
    """The mount, as this process reaches it."""
    pytest.importorskip("fuse")
    return Path(f"/proc/{mounts._holder.pid}/root{mounts.limited(limit)}")


@pytest.mark.extended
@pytest.mark.parametrize(
    ("io_engine", "direct"),
    [("io_uring", True), ("io_uring", False), ("aio", True), ("threads", True), ("threads", False)],
    indirect=["io_engine"],
)
def test_the_depth_is_kept_on_a_slow_mount(mounts, io_engine, direct):
    dataset, _ = made(mounts.disk, record_bytes=4096, samples_per_file=128)
    reads = DeepReads(slow(mounts, "read=0.02"), dataset, 8, direct=direct)
    seen = reads.epoch()
    tally = seen.requests["read"]
    assert 5 < tally.busy_s / seen.duration_s <= 8
    assert tally.busy_s / tally.count < 0.04
    assert spending.threads(seen) == pytest.approx(seen.mean_streams or seen.streams, rel=0.05)
    spent_s = spending.spent_s(seen)
    assert spent_s["read"] > 0.7 * seen.duration_s


@pytest.mark.extended
def test_an_error_of_the_mount_is_named(mounts, io_engine):
    dataset, _ = made(mounts.disk)
    point = slow(mounts, "read=EIO:1_of_2.bin")
    alone, deep = (message_of(point, dataset, n, True, lambda file: None) for n in (1, 8))
    assert "Input/output error" in alone
    assert deep == alone


@pytest.mark.extended
@pytest.mark.parametrize(
    ("calls", "engine"), [(("io_uring_setup",), "aio"), (("io_uring_setup", "io_setup"), "threads")]
)
def test_a_run_in_a_sandbox_says_what_ran(product, compiled, calls, engine):
    parameters = {
        "dataset.format": "tokens",
        "dataset.record_length_bytes": 4096,
        "dataset.num_files_train": 2,
        "dataset.num_samples_per_file": 64,
        "reader.access": "pread",
        "reader.queue_depth": 8,
        "reader.read_threads": 1,
        "reader.batch_size": 16,
        "train.computation_time": 0,
        "train.epochs": 1,
    }
    named = (f"--sb-param={key}={value}" for key, value in parameters.items())
    case = ("--sb-model=resnet50", "--sb-ranks=1", "--sb-direct", *named)
    done = product.suite("training", *case, prefix=forbidding(*calls))
    assert done.returncode == 0, done.output
    result = result_of(*read_results([product.results]).runs)
    (epoch,) = result.attempt.windows("epoch")
    assert engine in epoch.io_engines
    assert "io_uring" not in epoch.io_engines
    assert epoch.total("storage_s") <= epoch.duration_s * (
        8 if "threads" in epoch.io_engines else 1
    )
    said = finding_of(result, "io-engine").message
    assert said == f"I/O engine: {' and '.join(epoch.io_engines)}"
    assert said in re.sub(r"\s+", " ", done.output)
    assert said in (product.results / "report.html").read_text()
