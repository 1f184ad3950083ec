import re
import statistics
import subprocess
import sys

import pytest

from made_datasets import dataset_of
from storebench.workloads.datasets.names import claim_of, file_name, index_names
from storebench.workloads.datasets.sizes import estimated_bytes, sides, total_bytes

UNET3D = {"record_bytes": 146600628, "record_stdev_bytes": 68341808}


def test_sides_are_independent_normal_draws():
    shape = dataset_of("npz", **UNET3D).shape
    heights, widths = zip(*(sides(shape, index) for index in range(10_000)), strict=True)
    for drawn in (heights, widths):
        assert statistics.fmean(drawn) == pytest.approx(12107, rel=0.01)
        assert statistics.pstdev(drawn) == pytest.approx(2822, rel=0.03)
        assert sum(abs(side - 12107) < 2822 for side in drawn) == pytest.approx(6827, rel=0.03)
    assert abs(statistics.correlation(heights, widths)) < 0.04


def test_the_estimate_is_exact_for_few_files_and_close_for_many():
    few, many = (dataset_of("npz", files=files, **UNET3D).shape for files in (168, 10**7))
    assert estimated_bytes(few) == total_bytes(few, range(168))
    assert estimated_bytes(many) == pytest.approx(10**7 * 12107**2, rel=0.02)


def test_planning_does_not_load_numpy():
    code = (
        "import sys; from storebench.workloads.datasets import check, generate, reading, sizes;"
        "assert 'numpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("subfolders", "name"),
    [
        (0, "train/img_017_of_168.tfrecord"),
        (1, "train/img_017_of_168.tfrecord"),
        (10, "train/07/img_017_of_168.tfrecord"),
    ],
)
def test_names_are_the_official_ones_and_are_claimed(subfolders, name):
    dataset = dataset_of("tfrecord", files=168, subfolders=subfolders, record_bytes=4)
    assert file_name(dataset, 17) == name
    assert index_names(dataset.shape, 17) == ("index/train/img_017_of_168.tfrecord.idx",)
    places, pattern = claim_of(dataset.shape)
    for made in (name, *index_names(dataset.shape, 17)):
        place, rest = made.split("/", 1)
        assert place in places
        assert re.fullmatch(pattern, rest)
        assert not re.fullmatch(pattern, rest.replace("168", "169"))
        assert not re.fullmatch(pattern, rest + ".bak")
