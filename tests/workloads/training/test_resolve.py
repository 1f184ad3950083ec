import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from storebench.errors import InputError
from storebench.results.records import Host
from storebench.results.spec import Spec
from storebench.units import GIB, MIB
from storebench.workloads.draft import Request
from storebench.workloads.training.columns import row_bytes
from storebench.workloads.training.definition import WORKLOAD as TRAINING
from storebench.workloads.training.models import PRESETS, preset_parameters, trained_model
from storebench.workloads.training.settings import TrainingSettings, shape_of, steps_per_epoch
from storebench.workloads.training.trial import shrunken

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/suites/training.md").read_text()
SPEECH, X1 = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
PAIRS = [
    (model, name)
    for model in PRESETS.names
    for name in trained_model(PRESETS.find(model)).figures or [None]
]
FILES, RECORD = "dataset.num_files_train", "dataset.record_length_bytes"
FOLDER = "dataset.data_folder"
OWN = "reader: {batch_size: 2}\ntrain: {computation_time: 0.1}\n"
PARQUET = OWN + "dataset:\n  format: parquet\n  record_length: 9\n  parquet:\n    columns: "


def resolve(parameters=None, memory_gib=16, **options):
    hosts = (Host(name="a", memory_bytes=memory_gib * GIB),)
    options = {"storage": "/mnt/s", "hosts": hosts, "parameters": parameters or {}} | options
    return TRAINING.resolve(Request(**options))


@pytest.fixture
def saved(tmp_path):
    def save(text, name="mine.yaml"):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return save


def test_the_default_case_is_a_small_unet3d():
    spec = resolve()
    assert (spec.model, spec.accelerator, spec.ranks, spec.is_trial) == ("unet3d", "b200", 2, True)
    assert spec.overrides == {}
    assert spec.sources[RECORD] == spec.sources[FILES] == "derived"
    assert msgspec.json.decode(msgspec.json.encode(spec), type=Spec) == spec
    assert resolve(given=frozenset({"find_max"})).ranks == 16


@pytest.mark.parametrize(
    ("options", "is_real"),
    [
        ({"ranks": 2}, True),
        ({"model": "cosmoflow"}, True),
        ({"model": "retinanet"}, True),
        ({"model": "resnet50"}, True),
        ({"model": "flux"}, True),
        ({"model": "dlrm"}, True),
        ({}, False),
        ({"model": "resnet50", "scale": 1e-6}, False),
    ],
)
def test_a_search_keeps_real_samples_where_they_fit_and_else_says_how_to(options, is_real):
    search = {"given": frozenset({"find_max"})} | options
    spec = resolve(**search)
    assert spec.settings(TrainingSettings).dataset_bytes <= 8 * GIB
    assert (shrunken(spec) is None) == is_real
    if not is_real:
        advised = re.search(rf"{RECORD}=(\S+)", shrunken(spec))[1]
        assert resolve({RECORD: advised}, **search).parameters[RECORD] == pytest.approx(
            spec.parameters["sizing.record_bytes"]
        )


@pytest.mark.parametrize(
    ("model", "edition", "accelerator", "checkpoints"),
    [
        ("unet3d", "2.0", "h100", True),
        ("unet3d", "3.0", "b200", False),
        ("resnet50", "3.0", "h100", False),
        ("retinanet", "2.0", "mi355", False),
        ("bert", "3.0", None, True),
    ],
)
def test_the_edition_picks_the_defaults(model, edition, accelerator, checkpoints):
    spec = resolve(model=model, edition=edition)
    assert (spec.accelerator, spec.settings(TrainingSettings).checkpointing) == (
        accelerator,
        checkpoints,
    )
    assert ("Checkpoints" in TRAINING.plan(spec, ["train"]).details) == checkpoints
    assert "Checkpoints" not in TRAINING.plan(spec, ["datagen"]).details


@pytest.mark.parametrize("memory_gib", [2, 2048])
@pytest.mark.parametrize(("model", "accelerator"), PAIRS)
def test_a_trial_is_small_and_keeps_the_step(model, accelerator, memory_gib):
    case = {"model": model, "accelerator": accelerator, "memory_gib": memory_gib, "edition": "2.0"}
    trial, full = (
        resolve(**case).settings(TrainingSettings),
        resolve(scale=1, **case).settings(TrainingSettings),
    )
    steps = steps_per_epoch(trial, 2, trial.files)
    assert (trial.batch, trial.compute_s) == (full.batch, full.compute_s)
    assert steps >= 4
    assert trial.epochs >= min(2, full.epochs)
    assert trial.epochs * steps * trial.compute_s < 10
    assert trial.dataset_bytes <= 257 * MIB
    assert [c[:2] for c in trial.columns] == [c[:2] for c in full.columns]
    assert not trial.columns or row_bytes(trial.columns) == trial.record_bytes


@pytest.mark.parametrize("scale", [0.5, 0.02, 0.002])
@pytest.mark.parametrize("model", PRESETS.names)
def test_the_dataset_follows_the_scale(model, scale):
    part, full = (resolve(model=model, scale=s).settings(TrainingSettings) for s in (scale, 1))
    assert part.dataset_bytes == pytest.approx(scale * full.dataset_bytes, rel=0.2)
    assert scale < 0.5 or part.epochs == full.epochs


def test_a_trial_keeps_what_the_user_set():
    asked = {FILES: 40, RECORD: 1466006, "train.epochs": 50}
    spec = resolve({key: str(value) for key, value in asked.items()}, scale=0.001)
    assert spec.overrides == asked
    assert spec.settings(TrainingSettings).record_stdev_bytes == 683417


def test_full_scale_is_the_minimum_and_the_plan_says_why():
    declared = {"client.hosts": "4", "client.memory_gib": "256"}
    spec = resolve(declared, model="cosmoflow", ranks=16, division="open")
    plan = TRAINING.plan(spec, ["datagen", "train"])
    assert (spec.scale, plan.files, plan.storage_bytes) == (1, 1943640, 1943640 * 2828486)
    assert plan.details["Decided by"].startswith("5 x the declared client memory of 1.00 TiB")
    assert plan.details["Steps per epoch"].startswith("121,477,")
    assert plan.details["Each accelerator needs"] == "0.753 GiB/s"
    assert preset_parameters("cosmoflow", "h100").items() <= spec.parameters.items()
    assert preset_parameters("cosmoflow", "b200") is None


@pytest.mark.parametrize(
    ("text", "given", "storage", "folder"),
    [
        ("sets/./a/", {"storage"}, "/mnt/s", "sets/a"),
        (".", {"storage"}, "/mnt/s", ""),
        ("/mnt/s/a", {"storage"}, "/mnt/s", "a"),
        ("/mnt/s", {"storage"}, "/mnt/s", ""),
        ("/mnt/second", set(), "/mnt/second", ""),
        ("null://", set(), "null://", ""),
    ],
)
def test_the_data_folder_is_placed_in_the_storage(text, given, storage, folder):
    spec = resolve({FOLDER: text}, given=frozenset(given))
    assert (spec.storage, spec.settings(TrainingSettings).data_folder) == (storage, folder)


def test_odirect_and_the_option_are_one_setting():
    assert resolve({"reader.odirect": "True"}).direct
    assert resolve(direct=True).parameters["reader.odirect"] is True
    assert not resolve().direct


@pytest.mark.parametrize("key", ["reader.data_loader", "framework"])
def test_a_loader_needs_its_package(monkeypatch, key):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"storebench\[pytorch\]"):
        resolve({key: "pytorch"})


@pytest.mark.parametrize(
    ("parameters", "options", "words"),
    [
        ({}, {"accelerator": "mi355"}, "a100 or --sb-accelerator=h100 or --sb-accelerator=b200"),
        ({}, {"model": "bert", "accelerator": "h100"}, "Leave out --sb-accelerator"),
        ({}, {"model": "resnet"}, "Did you mean resnet50"),
        ({FILES: "27"}, {}, "num_files_train to at least 28"),
        ({"train.total_training_steps": "1"}, {}, "at least 2"),
        ({"metric.au": "90"}, {}, "from 0 to 1"),
        ({"dataset.format": "jpeg"}, {"model": "resnet50"}, "holds one sample"),
        ({RECORD: "5000"}, {"model": "dlrm"}, "761 bytes a row"),
        ({RECORD: "9", "dataset.record_length": "8"}, {}, "set twice"),
        ({RECORD: "1"}, {"scale": 1}, "the limit is 10,000,000,000"),
        ({"workflow.checkpoint": "on"}, {"model": "flux"}, "model.model_size_bytes"),
        ({"reader.odirect": "no"}, {"direct": True}, "contradicts"),
        ({"storage.storage_root": "/a"}, {}, "--sb-storage"),
        ({"storage.storage_options.prefetch_window": "8"}, {}, "reader.read_threads"),
        ({FOLDER: "a/../../b"}, {}, "outside the storage"),
        ({FOLDER: "/mnt/second"}, {"given": frozenset({"storage"})}, "outside the storage"),
        ({FOLDER: "null://"}, {"division": "open"}, "needs real storage"),
        ({FOLDER: ""}, {}, "Name a folder"),
    ],
)
def test_a_senseless_request_is_refused(parameters, options, words):
    with pytest.raises(InputError, match=words):
        resolve(parameters, **options)


def test_the_manuals_model_and_accelerator_work(saved):
    speech, x1 = saved(SPEECH), saved(X1, "x1.yaml")
    specs = [resolve(model=speech), resolve(model=speech, accelerator=x1), resolve(accelerator=x1)]
    assert [(s.model, s.accelerator, s.settings(TrainingSettings).compute_s) for s in specs] == [
        ("speech", "b200", 0.17),
        ("speech", "x1", 0.3),
        ("unet3d", "x1", 0.25),
    ]


def test_a_file_keeps_a_presets_name_only_for_the_same_workload(saved):
    text = """
        model: retinanet
        framework: pytorch
        workflow: {generate_data: False, train: True}
        dataset: {format: jpeg, record_length: 322957, num_files_train: 900, data_folder: /x}
        reader: {data_loader: pytorch, batch_size: 36, file_shuffle: seed, sample_shuffle: seed}
        train: {epochs: 8, computation_time: 0.071325, total_training_steps: -1}
        metric: {au: 0.85}
    """
    spec = resolve(model=saved(text), scale=1)
    settings = spec.settings(TrainingSettings)
    assert (spec.model, spec.accelerator, spec.storage) == ("retinanet", "mi355", "/mnt/s")
    assert (settings.files, settings.loader, settings.framework) == (900, "builtin", "pytorch")
    other = resolve(model=saved(text.replace("36", "32")))
    assert (other.model, other.accelerator) == ("custom-retinanet", None)
    generation = "model: {name: retinanet}\ndataset: {format: jpeg, record_length: 322957}"
    assert resolve(model=saved(generation)).model == "retinanet"


def test_a_configuration_that_the_official_tool_saved_loads():
    path = ROOT.parent / "shared/dlio-output/training-unet3d/.hydra/config.yaml"
    if not path.exists():
        pytest.skip("The official tool's output is not beside this checkout.")
    settings = resolve(model=str(path), scale=1).settings(TrainingSettings)
    assert (settings.files, settings.compute_s, settings.checkpoint_bytes) == (28, 0, 499153191)


def test_listed_columns_decide_the_row(saved):
    listed = "[{name: 'a: é', size: 10}, {name: b, dtype: int8, read: false}]"
    shape = shape_of(resolve({FILES: "8"}, model=saved(PARQUET + listed)))
    assert shape.columns == (("a: é", "float32", 10), ("b", "int8", 1))
    assert shape.record_bytes == 41


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SPEECH.replace("read_threads", "read_thread"), ":6: .*Did you mean reader.read_threads"),
        (SPEECH.replace("500", "many"), ":4: dataset.num_samples_per_file must be a whole"),
        (SPEECH.replace("tfrecord", "dcm"), ":3: dataset.format must be one of"),
        (SPEECH.replace("batch_size: 64, ", ""), ":10: No value for batch_size"),
        (SPEECH + "  a100: 3", ":12: Each name under accelerators"),
        (SPEECH + "dataset.compression: gzip", ":12: dataset.compression must be none"),
        (SPEECH.partition("accelerators")[0], ": No value for reader.batch_size"),
        (OWN, ": No value for dataset.format"),
        (PARQUET + "[{name: a, dtype: flaot32}]", ":7: column 1: .*Did you mean float32"),
        (PARQUET + "[{name: a, size: 0}]", ":7: .*a length from 1"),
        (PARQUET + "[{name: a}, {name: a}]", ":7: Two columns"),
        (PARQUET + "[a]", ":7: column 1 has no name"),
    ],
)
def test_a_bad_file_is_refused_at_its_line(saved, text, words):
    with pytest.raises(InputError, match=rf"mine\.yaml{words}"):
        resolve(model=saved(text))


def test_the_settings_import_nothing_heavy():
    code = "import sys, storebench.workloads.training.settings; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"yaml", "numpy", "pytest"} & set(modules)
