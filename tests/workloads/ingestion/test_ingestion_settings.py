"""Ingestion's presets, users' files, raw layout and page of the manual."""

import re
from math import log
from statistics import fmean, pstdev

import pytest

from storebench.errors import InputError
from storebench.workloads.datasets.sizes import estimated_bytes
from storebench.workloads.draft import Request
from storebench.workloads.ingestion.definition import WORKLOAD as INGESTION
from storebench.workloads.ingestion.raw import PATTERN, PLACE, RawFiles
from storebench.workloads.ingestion.settings import IngestionSettings
from storebench.workloads.ingestion.shards import shape_of, training_parameters
from storebench.workloads.training import settings as training
from storebench.workloads.training.definition import WORKLOAD as TRAINING


def spec_of(model=None, **options):
    return INGESTION.resolve(Request(model=model, **options))


@pytest.mark.parametrize("scale", [None, 1e-9, 1])
@pytest.mark.parametrize("preset", INGESTION.presets.names)
def test_training_asks_for_the_very_shards_that_are_packed(preset, scale):
    spec = spec_of(preset, scale=scale)
    model, parameters = training_parameters(spec)
    request = Request(model=model, scale=scale, parameters=parameters)
    assert training.shape_of(TRAINING.resolve(request)) == shape_of(spec)


@pytest.mark.parametrize(("preset", "ratio"), [("images", 1), ("text", 0.5), ("clicks", 0.25)])
def test_sizes_have_the_presets_mean_spread_and_ratio(preset, ratio):
    spec = spec_of(preset, scale=1)
    settings = spec.settings(IngestionSettings)
    files = RawFiles(settings)
    sizes = [files.size_bytes(index) for index in range(5000)]
    assert fmean(sizes) == pytest.approx(settings.mean_bytes, rel=0.01)
    assert pstdev(map(log, sizes)) == pytest.approx(settings.spread, rel=0.01)
    assert files.total_bytes(range(7, 5000)) == sum(sizes[7:])
    assert estimated_bytes(shape_of(spec)) / files.total_bytes() == pytest.approx(ratio, rel=0.04)


@pytest.mark.parametrize(("count", "each"), [(1, 1), (5, 9), (33, 9), (100, 7), (64, 8)])
def test_each_raw_file_is_in_the_folder_of_one_shard(count, each):
    parameters = {"raw.files": str(count), "shards.raw_files": str(each)}
    files = RawFiles(spec_of(parameters=parameters).settings(IngestionSettings))
    shards = [files.of_shard(shard) for shard in range(files.shards)]
    assert [index for indexes in shards for index in indexes] == list(range(count))
    for shard, indexes in enumerate(shards):
        assert 0 < len(indexes) <= each
        for name in map(files.name, indexes):
            assert name.startswith(f"{files.folder(shard)}/")
            assert re.fullmatch(f"{PLACE}/{PATTERN}", name)


@pytest.mark.parametrize("line", ["files: many", "filez: 3", "files: 0"])
def test_a_malformed_preset_is_refused_with_file_and_line(tmp_path, line):
    path = tmp_path / "mine.yaml"
    path.write_text(f"raw:\n  mean_bytes: 4KiB\n  {line}\nshards:\n  record_bytes: 100\n")
    with pytest.raises(InputError, match=r"mine\.yaml:3"):
        spec_of(str(path))


def test_a_preset_with_few_files_is_a_trial_unless_full_size_is_asked_for():
    few = {"raw.files": "33"}
    assert spec_of(parameters=few).is_trial
    assert training_parameters(spec_of(parameters=few, scale=1))[1]["reader.batch_size"] == "2"
    assert "reader.batch_size" not in training_parameters(spec_of(scale=1))[1]


def test_a_users_file_cannot_take_a_presets_name(tmp_path):
    path = tmp_path / "images.yaml"
    path.write_text("raw: {files: 9, mean_bytes: 4KiB}\nshards: {record_bytes: 100}\n")
    assert spec_of(str(path)).model == "custom-images"
