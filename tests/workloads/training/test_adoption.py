"""A run takes the dataset that is there, or is told the settings with which it can."""

import itertools
import re
import shlex

import pytest
from msgspec.structs import replace

from storebench.workloads.datasets.dataset import Dataset
from storebench.workloads.draft import Request
from storebench.workloads.training.adoption import adopted, recipe_of, why_unfit
from storebench.workloads.training.definition import WORKLOAD
from storebench.workloads.training.settings import shape_of
from storebench.workloads.training.trial import shrunken

FILES, SIZE = "dataset.num_files_train", "dataset.record_length_bytes"
SCALE = 0.00002


def request(model="unet3d", ranks=2, scale=SCALE, parameters=None):
    given = frozenset({"scale"} if scale else ())
    return Request(model=model, ranks=ranks, scale=scale, parameters=parameters or {}, given=given)


def generated(asked):
    spec = WORKLOAD.resolve(asked)
    shape, recipe = shape_of(spec), recipe_of(spec)
    return Dataset(id="", folder=spec.model, shape=shape, size_bytes=None, recipe=recipe)


def refusal(asked, dataset):
    return why_unfit(adopted(WORKLOAD.resolve(asked), dataset), dataset)


def advised(asked, text):
    def named(pattern, otherwise):
        found = re.search(pattern, text.splitlines()[-1])
        return found[1] if found else otherwise

    pairs = shlex.split(named(r"the parameters (.*)\.$", ""))
    return request(
        asked.model,
        int(named(r"at most (\d+) rank", asked.ranks)),
        float(named(r"the scale (\d+(\.\d+)?)", asked.scale)),
        asked.parameters | dict(pair.split("=", 1) for pair in pairs),
    )


@pytest.mark.parametrize("scale", [SCALE, None])
@pytest.mark.parametrize("model", ["unet3d", "resnet50", "cosmoflow", "flux", "dlrm", "bert"])
def test_a_trial_takes_the_sizes_of_a_dataset_for_other_ranks(model, scale):
    for made in (request(model, 2, scale), request(model, 2, scale, {FILES: "120"})):
        dataset = generated(made)
        for ranks in (1, 3):
            spec = adopted(WORKLOAD.resolve(request(model, ranks, scale)), dataset)
            if scale or not made.parameters:
                assert why_unfit(spec, dataset) is None
                assert replace(shape_of(spec), files=dataset.shape.files) == dataset.shape
            assert not spec.overrides


def test_samples_that_datagen_shrank_still_count_as_shrunken():
    dataset = generated(request(ranks=1, scale=0.001))
    spec = adopted(WORKLOAD.resolve(request(scale=0.001)), dataset)
    assert spec.parameters[SIZE] == dataset.shape.record_bytes
    assert "the samples were shrunk" in shrunken(spec)


def test_a_trial_with_no_scale_records_that_of_its_dataset():
    assert adopted(WORKLOAD.resolve(request(scale=None)), generated(request())).scale == SCALE


@pytest.mark.parametrize("model", ["unet3d", "resnet50", "cosmoflow", "flux", "dlrm", "bert"])
def test_a_dataset_of_0_1_0_is_taken_only_at_a_scale_that_gives_its_sizes(model):
    for scale in (SCALE, 0.01):
        old = replace(generated(request(model, 3, scale)), recipe=None)
        assert refusal(request(model, 1, scale), old) is None
        text = refusal(request(model, 1, 0.5), old)
        assert "scale: not recorded, and its sizes do not point to 0.5" in text


def test_a_dataset_of_0_1_0_is_taken_only_from_the_models_own_folder():
    old = replace(generated(request(parameters={FILES: "120"})), recipe=None)
    assert refusal(request(), old) is None
    text = refusal(request(), replace(old, folder="shared"))
    assert refusal(advised(request(), text), replace(old, folder="shared")) is None


@pytest.mark.parametrize(
    ("made", "asked", "said"),
    [
        (request(), request(ranks=5), "too few samples: 56, and two steps on 5 ranks take 70"),
        (request(), request(parameters={FILES: "57"}), "it has 56 files, and the run needs 57"),
        (request(), request(scale=0.001), "scale: generated at 0.00002, now 0.001"),
        (request(), request(scale=1), "scale: generated at 0.00002, now 1"),
        (request(scale=1), request(scale=None), "scale: generated at 1, now"),
        (request(ranks=1, scale=1), request(scale=1), "it has 3500 files, and the run needs 7000"),
        (request(), request(parameters={"dataset.format": "hdf5"}), "generated with npz, now hdf5"),
        (request(), request(parameters={SIZE: "9000"}), "now 9000"),
        (request("cosmoflow"), request("resnet50"), "model: generated for cosmoflow, now resnet50"),
    ],
)
def test_what_does_not_fit_is_named(made, asked, said):
    assert said in refusal(asked, generated(made))


def test_no_settings_are_offered_for_sizes_of_another_seed():
    dataset = generated(request())
    dataset = replace(dataset, shape=replace(dataset.shape, seed=11))
    assert refusal(request(), dataset) == "  seed: generated with 11, now 10\n"


@pytest.mark.parametrize("model", ["unet3d", "resnet50", "flux"])
def test_the_settings_that_a_refusal_offers_do_fit(model):
    jobs = [
        request(model),
        request(model, 16, 0.001),
        request(model, 1, 1),
        request(model, 8, 1, {"dataset.num_subfolders_train": "4"}),
        request(model, parameters={FILES: "400", "dataset.num_samples_per_file": "5"}),
    ]
    for made, asked in itertools.permutations(jobs, 2):
        dataset = generated(made)
        if text := refusal(asked, dataset):
            assert refusal(advised(asked, text), dataset) is None, text


def test_a_sweep_or_search_which_keeps_its_own_sizes_is_told_the_datasets():
    dataset, asked = generated(request(parameters={FILES: "120"})), request()
    text = why_unfit(WORKLOAD.resolve(asked), dataset)
    assert "at most" not in text
    assert why_unfit(WORKLOAD.resolve(advised(asked, text)), dataset) is None
