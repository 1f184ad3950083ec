"""Reading single samples, by pread and through mappings."""

import os
import resource
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from made_datasets import dataset_of, make
from storebench.errors import StorageError
from storebench.storage import open_files
from storebench.storage.backends import open_backend
from storebench.storage.meter import Meter
from storebench.storage.storage import Storage
from storebench.workloads.datasets.generate import FileWriter
from storebench.workloads.datasets.samples import SampleReader, group_samples
from storebench.workloads.datasets.sizes import layout_of

SHAPES = {
    "tokens": {"record_bytes": 1028, "samples_per_file": 20},
    "npy": {"record_bytes": 5001, "samples_per_file": 5},
    "tar": {"record_bytes": 700, "samples_per_file": 7},
    "arrow": {"record_bytes": 21, "samples_per_file": 1003},
    "tfrecord": {"record_bytes": 40_000, "samples_per_file": 3},
    "hdf5": {"record_bytes": 40_000, "samples_per_file": 3},
    "jpeg": {"record_bytes": 10_000},
    "npz": {"record_bytes": 10_000},
    "parquet": {"record_bytes": 100, "samples_per_file": 25, "row_group_samples": 10},
}
ACCESS = pytest.mark.parametrize("mapped", [None, "normal"], ids=["pread", "mmap"])


class Reading:
    def __init__(self, location, dataset, direct=False, **options):
        self.backend, self.meter = open_backend(str(location), direct=direct), Meter()
        self.reader = SampleReader(Storage(self.backend, self.meter), dataset, **options)
        self.shape = dataset.shape

    def everything(self):
        """All samples in a shuffle, as the built-in loader reads them."""
        group, total = group_samples(self.shape), self.shape.samples_per_file
        order = np.random.default_rng(1).permutation(self.shape.files * -(-total // group))
        groups, files = np.divmod(order, self.shape.files)
        if (rows := self.reader.rows_for(files, groups)) is not None:
            self.reader.read_rows(rows, groups, 0, len(rows))
        else:
            for file, first in zip(files.tolist(), (groups * group).tolist(), strict=True):
                wanted = min(group, total - first)
                assert sum(self.reader.read(file, first, wanted)) == wanted
        return self.meter.finish(self.backend)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.reader.release()


def made(folder, format, files=2, **changes):
    dataset = dataset_of(format, files, **SHAPES[format] | changes)
    return dataset, make(folder, dataset)


def flip(path, offset):
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, offset)[0] ^ 1]), offset)


def held_below(folder):
    links = (os.path.realpath(link) for link in Path("/proc/self/fd").iterdir())
    descriptors = sum(link.startswith(str(folder)) for link in links)
    return descriptors, Path("/proc/self/maps").read_text().count(str(folder))


@ACCESS
@pytest.mark.parametrize("format", SHAPES)
def test_every_byte_is_read_once_and_verified(tmp_path, inner_loops, format, mapped):
    dataset, paths = made(tmp_path, format)
    with Reading(tmp_path, dataset, mapped=mapped) as reading:
        seen = reading.everything()
        assert reading.reader.take_spare_bytes() == 0
    assert seen.verified_bytes == seen.requests["read"].size_bytes == 2 * paths[0].stat().st_size
    assert seen.requests["read"].count == layout_of(dataset.shape, 0).spans * 2
    assert seen.requests["open"].count == 2

    size_bytes = paths[1].stat().st_size
    for offset in (size_bytes // 3 - 1, size_bytes // 2, size_bytes - 1):
        flip(paths[1], offset)
        with (
            Reading(tmp_path, dataset, mapped=mapped) as reading,
            pytest.raises(
                StorageError, match=f"{paths[1].name} is corrupted at byte offset {offset}:"
            ),
        ):
            reading.everything()
        flip(paths[1], offset)


@ACCESS
@pytest.mark.parametrize("format", ["tokens", "tfrecord"])
def test_the_compiled_loop_needs_no_help(tmp_path, compiled, monkeypatch, format, mapped):
    dataset, paths = made(tmp_path, format)
    monkeypatch.setattr(SampleReader, "read", None)
    with Reading(tmp_path, dataset, mapped=mapped) as reading:
        assert reading.everything().verified_bytes == 2 * paths[0].stat().st_size


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({}, {"direct": True}),
        ({"record_bytes": 20_001}, {"direct": True, "request_bytes": 8192}),
        ({"record_stdev_bytes": 900}, {"mapped": "random", "request_bytes": 999}),
    ],
)
def test_ragged_samples_are_read_whole(tmp_path, inner_loops, changes, options):
    dataset, paths = made(tmp_path, "npy", **changes)
    with Reading(tmp_path, dataset, **options) as reading:
        seen = reading.everything()
    size_bytes = sum(path.stat().st_size for path in paths)
    assert seen.verified_bytes == seen.requests["read"].size_bytes == size_bytes


@pytest.mark.parametrize(("verify", "samples"), [("sample", 3), ("none", 0)])
def test_fewer_samples_are_verified_on_request(tmp_path, inner_loops, verify, samples):
    dataset, _ = made(tmp_path, "tokens")
    with Reading(tmp_path, dataset, verify=verify) as reading:
        assert reading.everything().verified_bytes == samples * 1028


@pytest.mark.parametrize("verify", ["all", "none"])
@pytest.mark.parametrize("lost_bytes", [10, 15_000])
@pytest.mark.parametrize(("mapped", "said"), [(None, "is short"), ("normal", "was cut short")])
def test_a_file_that_is_cut_while_open_is_named(
    tmp_path, inner_loops, mapped, said, lost_bytes, verify
):
    dataset, paths = made(tmp_path, "tokens")
    with Reading(tmp_path, dataset, mapped=mapped, verify=verify) as reading:
        reading.everything()
        os.truncate(paths[1], left_bytes := 20 * 1028 - lost_bytes)
        with pytest.raises(StorageError, match=f"{paths[1].name} {said}.* has {left_bytes} bytes"):
            reading.everything()


@ACCESS
def test_files_stay_open_within_the_bound_until_released(
    tmp_path, inner_loops, monkeypatch, mapped
):
    monkeypatch.setattr(open_files, "MOST_FILES", 6)
    dataset, _ = made(tmp_path, "tokens", files=7)
    with Reading(tmp_path, dataset, mapped=mapped, readers=2) as reading:
        assert reading.everything().verified_bytes == 7 * 20 * 1028
        assert held_below(tmp_path) == (3, 3 if mapped else 0)
    assert held_below(tmp_path) == (0, 0)


def test_the_bound_follows_the_limits_of_the_process(monkeypatch):
    limits = {resource.RLIMIT_NOFILE: (100, 100), resource.RLIMIT_AS: (1 << 34, -1)}
    monkeypatch.setattr(resource, "getrlimit", limits.get)
    assert (open_files.files_allowed(), open_files.files_allowed(1 << 30)) == (50, 8)


def test_a_survey_verifies_each_batch_and_uses_none_of_it(tmp_path):
    dataset, paths = made(tmp_path, "arrow")
    ranges = list(layout_of(dataset.shape, 0).opening_ranges())
    with Reading(tmp_path, dataset, mapped="normal") as reading:
        assert list(reading.reader.survey([0])) == [0, 0]
        verified_bytes = reading.meter.finish(reading.backend).verified_bytes
        assert reading.reader.take_spare_bytes() == verified_bytes == sum(b - a for a, b in ranges)
        flip(paths[1], offset := ranges[1][0] + 9)
        with pytest.raises(StorageError, match=f"corrupted at byte offset {offset}:"):
            list(reading.reader.survey([1]))


def test_the_unused_rows_of_a_group_are_spare(tmp_path):
    dataset, _ = made(tmp_path, "parquet")
    with Reading(tmp_path, dataset) as reading:
        assert sum(reading.reader.read(0, 10, 4)) == 4
        group_bytes = layout_of(dataset.shape, 0).span_bytes
        assert reading.reader.take_spare_bytes() == group_bytes * 6 // 10


@ACCESS
def test_a_users_files_are_split_evenly(tmp_path, mapped):
    (tmp_path / "data").mkdir()
    for name, size_bytes in (("a.bin", 1001), ("b.bin", 77_777)):
        (tmp_path / "data" / name).write_bytes(b"x" * size_bytes)
    dataset = replace(
        dataset_of("tokens", **SHAPES["tokens"]), origin="user", names=("a.bin", "b.bin")
    )
    with Reading(tmp_path, dataset, mapped=mapped) as reading:
        seen = reading.everything()
    assert (seen.requests["read"].count, seen.requests["read"].size_bytes) == (40, 78_778)
    assert seen.verified_bytes == 0


def test_null_storage_is_read_and_not_called_verified():
    with Reading("null://", dataset_of("tokens", **SHAPES["tokens"])) as reading:
        seen = reading.everything()
    assert (seen.requests["read"].size_bytes, seen.verified_bytes) == (40 * 1028, 0)


@pytest.mark.extended
def test_each_sample_is_one_ranged_request_on_s3(s3_prefix):
    dataset = dataset_of("tokens", **SHAPES["tokens"])
    writer = FileWriter(Storage(open_backend(s3_prefix.url)), dataset)
    for index in range(2):
        writer.write(index)
    with Reading(s3_prefix.url, dataset) as reading:
        seen = reading.everything()
    assert {kind: tally.count for kind, tally in seen.requests.items()} == {"read": 40}
    assert seen.verified_bytes == seen.requests["read"].size_bytes == 40 * 1028
