import pytest

from made_datasets import dataset_of, make
from storebench.errors import InputError, StorageError
from storebench.storage.areas import Area
from storebench.storage.backends import open_backend
from storebench.workloads.datasets.discovery import discover
from storebench.workloads.datasets.names import file_name
from storebench.workloads.datasets.recognition import is_dataset_file


def found_in(folder, format, told=False):
    area = Area(open_backend(str(folder)), "data", is_dataset_file)
    wanted = dataset_of(format, record_bytes=512, samples_per_file=7).shape
    return discover(area, "data", wanted, whole_folder=True, samples_told=told, passed_over=[])


@pytest.mark.parametrize(
    ("format", "data", "others", "samples"),
    [
        ("tokens", ["a.bin", "b.bin"], ["a.idx", "b.idx", "cache/order.npy"], 40),
        ("tar", ["000.tar", "001.TAR"], ["000_stats.json"], 10),
        ("arrow", ["train/0.arrow", "train/1.arrow"], ["train/state.json", "test/0.arrow"], 40),
        ("npy", ["x/0.npy", "y/0.npy"], ["README.md"], 40),
    ],
)
def test_a_users_shards_are_told_from_their_side_files(tmp_path, format, data, others, samples):
    for name, size_bytes in zip(data + others, [30_000, 11_000, 9, 9, 9], strict=False):
        (path := tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(size_bytes))
    found = found_in(tmp_path, format)
    assert (found.origin, found.names) == ("user", tuple(data))
    assert found.shape.samples_per_file == samples
    assert found_in(tmp_path, format, told=True).shape.samples_per_file == 7


def test_files_of_another_kind_are_one_sample_each(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a.wav").write_bytes(bytes(5000))
    found = found_in(tmp_path, "tar")
    assert (found.names, found.shape.samples_per_file) == (("a.wav",), 1)


def test_token_files_without_their_manifest_are_found_by_name(tmp_path):
    dataset = dataset_of("tokens", files=3, subfolders=2, record_bytes=512, samples_per_file=9)
    make(tmp_path, dataset)
    found = found_in(tmp_path, "tokens")
    assert (found.origin, found.shape) == ("official", dataset.shape)
    assert file_name(found, 1) == "train/1/img_1_of_3.bin"
    with pytest.raises(InputError, match=r"holds tokens files.*dataset\.format=tokens"):
        found_in(tmp_path, "npy")


def test_official_subfolders_may_be_links_and_a_lost_one_is_named(tmp_path):
    dataset = dataset_of("npy", files=4, subfolders=2, record_bytes=512, samples_per_file=9)
    make(tmp_path, dataset)
    (tmp_path / "data/train/1").rename(tmp_path / "far")
    (tmp_path / "data/train/1").symlink_to(tmp_path / "far")
    assert found_in(tmp_path, "npy").shape == dataset.shape
    (tmp_path / "far").rename(tmp_path / "unmounted")
    with pytest.raises(StorageError, match=r"is partial.*train/1 leads nowhere"):
        found_in(tmp_path, "npy")


@pytest.mark.parametrize("link", ["data", "data/train", "data/cats"])
def test_a_dataset_behind_a_dangling_link_is_not_taken_for_an_empty_folder(tmp_path, link):
    (tmp_path / link).parent.mkdir(exist_ok=True)
    (tmp_path / link).symlink_to("unmounted")
    with pytest.raises(StorageError, match=f"{link} leads nowhere"):
        found_in(tmp_path, "npz")
