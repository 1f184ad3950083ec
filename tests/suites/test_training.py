"""The training suite, run as a user runs it."""

import os
import re
import shutil

import pytest

from product import QUICK_TRAINING, Product, refused
from storebench.results.reader import read_results

PRESETS = ("unet3d", "resnet50", "retinanet", "flux", "cosmoflow", "bert", "dlrm")


def parameters(**values):
    return [f"--sb-param={key.replace('__', '.')}={value}" for key, value in values.items()]


SMALL = parameters(
    dataset__num_files_train=12,
    dataset__record_length_bytes=10000,
    dataset__record_length_bytes_stdev=0,
    reader__batch_size=2,
    train__computation_time=0.001,
    train__epochs=1,
)


def test_six_runs_share_one_dataset_and_make_one_result(training_results):
    folder = training_results / "training/unet3d"
    assert [len(list((folder / name).iterdir())) for name in ("datagen", "run")] == [1, 6]
    datagen, *runs = read_results([training_results]).runs
    assert {run.phases[0].data_id for run in runs} == {datagen.phases[0].data_id}
    assert len({run.phases[0].facts["seed"] for run in runs}) == 6


@pytest.mark.extended
def test_every_preset_runs_and_verifies_what_it_reads(product):
    models = f"--sb-model={','.join(PRESETS)}"
    done = product.suite("training", models, "--sb-ranks=1", *QUICK_TRAINING)
    assert done.returncode == 0, done.output
    assert [(r["model"], r["verdict"]) for r in product.report()["results"]] == [
        (model, "TRIAL") for model in PRESETS
    ]
    for run in read_results([product.results]).runs:
        for epoch in run.windows("epoch"):
            assert epoch.verified_bytes == epoch.read_bytes > 0


@pytest.mark.parametrize(
    ("word", "tests"),
    [("datagen", ["datagen"]), ("test_train", ["train"]), ("train", ["datagen", "train"])],
)
def test_what_a_phase_name_selects(product, word, tests):
    done = product.suite("training", "--collect-only", "-q", "-k", word)
    assert re.findall(r"::test_(\w+)\[", done.stdout) == tests


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    product = Product(tmp_path_factory.mktemp("generated"))
    done = product.suite("training", "-k", "datagen", *SMALL)
    assert done.returncode == 0, done.output
    return product


@pytest.fixture
def copy(generated, product):
    shutil.copytree(generated.storage, product.storage)
    return product


def train(product, *options):
    return product.suite("training", "-k", "test_train", *SMALL, *options)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (parameters(dataset__num_files_train=13), "too small: it has 12 files"),
        (parameters(dataset__record_length_bytes=40000), "dataset.record_length_bytes: generated"),
    ],
)
def test_a_dataset_that_does_not_fit_is_refused(copy, options, said):
    assert said in refused(copy, train(copy, *options))


def test_a_run_may_use_fewer_files_than_there_are(copy):
    done = train(copy, *parameters(dataset__num_files_train=8))
    assert done.returncode == 0, done.output
    (epoch,) = read_results([copy.results]).runs[0].windows("epoch")
    assert sum(epoch.values["samples"]) == 8


def test_a_missing_file_is_named_before_the_run_and_generation_restores_it(copy):
    path = copy.storage / "unet3d/train/img_07_of_12.npz"
    path.unlink()
    assert str(path) in refused(copy, train(copy))
    assert not read_results([copy.results]).runs[0].windows("epoch")
    assert copy.suite("training", "-k", "datagen", *SMALL).returncode == 0
    assert path.exists()


def test_an_interrupted_generation_is_refused_and_then_resumed(copy, generated):
    area = copy.storage / "unet3d"
    (area / "storebench-manifest.json").unlink()
    (area / "train/img_03_of_12.npz").unlink()
    os.truncate(area / "train/img_04_of_12.npz", 100)
    assert "did not finish" in refused(copy, train(copy))
    assert copy.suite("training", "-k", "datagen", "--sb-ranks=1", *SMALL).returncode == 0
    (window,) = read_results([copy.results]).runs[-1].windows("datagen")
    assert sum(window.values["kept_files"]) == 10
    assert contents(area / "train") == contents(generated.storage / "unet3d/train")


def unverified(product, done):
    assert done.returncode == 0, done.output
    (result,) = product.report()["results"]
    (finding,) = [f for f in result["findings"] if f["rule"] == "data-verified"]
    assert finding["outcome"] != "pass"
    return read_results([product.results]).runs[-1].windows("epoch")[0]


def test_the_official_tools_dataset_is_read_unverified_and_left_alone(product):
    for index in range(12):
        product.write(f"storebench-data/unet3d/train/{index % 2}/img_{index:02}_of_12.npz", "x" * 9)
    before = contents(product.storage)
    assert unverified(product, product.suite("training", *SMALL)).read_bytes == 12 * 9
    product.cli("clean")
    assert contents(product.storage) == before
    (product.storage / "unet3d/train/1/img_05_of_12.npz").unlink()
    assert "img_05_of_12.npz" in refused(product, product.suite("training", *SMALL))


def test_a_users_own_folder_is_read_whole(product):
    for index in range(16):
        product.write(f"photos/class {index % 3}/é{index}.png", "x" * (100 + index))
    product.write("photos/.DS_Store", "not a sample")
    own = parameters(dataset__data_folder=product.folder / "photos")
    epoch = unverified(product, product.suite("training", *SMALL[1:], *own))
    assert epoch.read_bytes == sum(range(100, 116))
    facts = read_results([product.results]).runs[-1].phases[0].facts
    assert (facts["dataset_bytes"], facts["samples_per_file"]) == (epoch.read_bytes, 1)
    empty = product.write("photos/empty.png", "")
    assert f"{empty} is empty" in refused(product, product.suite("training", *SMALL[1:], *own))


def test_linked_class_folders_are_read_whole_and_a_loop_is_named(product):
    photos = product.storage / "photos"
    for folder in (photos / "cats", "pool/dogs", "pool/owls"):
        for index in range(40):
            product.write(f"{folder}/{index}.jpeg", "x" * 100)
    for name, target in {"dogs": "../../pool/dogs", "owls": "../../pool/owls", "up": ".."}.items():
        (photos / name).symlink_to(target)
    own = parameters(dataset__data_folder="photos")
    done = product.suite("training", "-k", "test_train", *SMALL[1:], *own)
    epoch = unverified(product, done)
    assert (sum(epoch.values["samples"]), epoch.read_bytes) == (120, 120 * 100)
    assert "up leads back to a parent folder" in " ".join(done.stdout.split())


@pytest.mark.extended
def test_too_few_files_are_put_down_to_the_links_that_gave_none(product):
    photo = product.write(f"{product.storage}/photos/a.jpeg", "x" * 100)
    for index in range(39):
        photo.with_name(f"{index}.jpeg").symlink_to(photo)
    own = parameters(dataset__data_folder="photos")
    said = refused(product, product.suite("training", "-k", "test_train", *SMALL[1:], *own))
    assert "has 1 file, too few for two steps. 39 of its links and folders gave no files" in said


def test_a_trial_does_not_replace_a_large_unfinished_dataset(copy):
    (copy.storage / "unet3d/storebench-manifest.json").unlink()
    large = copy.storage / "unet3d/train/img_00_of_12.npz"
    os.truncate(large, 2 << 30)
    assert "2.00 GiB of a dataset" in refused(copy, copy.suite("training", "-k", "datagen"))
    assert large.exists()


def test_find_max_reports_the_curve_up_to_the_limit(product):
    options = (
        *SMALL[1:],
        *parameters(train__computation_time=0.02, metric__au=0.01, dataset__num_files_train=24),
    )
    done = product.suite("training", "--sb-find-max", "--sb-ranks=3", *options)
    assert done.returncode == 0, done.output
    assert [run.spec.ranks for run in read_results([product.results]).runs[1:]] == [1, 2, 3]
    (result,) = product.report()["results"]
    assert result["metrics"]["max_accelerators"] == 3
