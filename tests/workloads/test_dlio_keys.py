"""DLIO's workload files load, and what a run does not follow in them is named."""

from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from storebench.errors import InputError
from storebench.reports.plan import render_plan
from storebench.results.case import case_key
from storebench.results.departures import departures_of
from storebench.results.official.dlio_config import nested
from storebench.results.records import Host
from storebench.workloads.checkpointing.definition import WORKLOAD as CHECKPOINTING
from storebench.workloads.draft import Request
from storebench.workloads.training.definition import WORKLOAD as TRAINING

PLAIN = {
    "model.name": "notes",
    "workflow.train": True,
    "dataset.format": "npz",
    "dataset.num_files_train": 16,
    "dataset.record_length_bytes": 4096,
    "reader.batch_size": 4,
    "train.computation_time": 0.001,
}
TRANSFORMER = {
    "model.name": "notes",
    "model.num_layers": 2,
    "model.transformer.vocab_size": 100,
    "model.transformer.hidden_size": 64,
    "model.transformer.ffn_hidden_size": 128,
    "model.transformer.num_attention_heads": 4,
    "model.transformer.num_kv_heads": 2,
    "workflow.checkpoint": True,
}
NO_EFFECT = {
    "logging.verbosity": "info",
    "dataset.generation_buffer_size": 1024,
    "dataset.compression_level": 4,
    "dataset.eval_num_samples_per_file": 9,
    "reader.transformed_record_dims": [3, 8, 8],
    "checkpoint.ksm.await_time": 200,
    "workflow.do_eval": True,
    "storage.storage_options.secret_access_key": "hush",
}
# Each key has a value that storebench does not follow, and some have one that it does.
NOT_FOLLOWED = {
    "workflow.evaluation": (True, False),
    "workflow.train": (False, True),
    "storage.storage_type": ("s3", "local_fs"),
    "reader.data_loader": ("dali", None),
    "reader.data_loader_classname": ("a.B", None),
    "reader.reader_classname": ("a.B", None),
    "reader.read_type": ("memory", "on_demand"),
    "reader.file_access": ("collective", "multi"),
    "reader.preprocess_time": (0.1, 0.0),
    "reader.preprocess_time.mean": (0.1, 0),
    "reader.read_threads": (0, 1),
    "train.computation_time_stdev": (0.1, 0),
    "train.seed_change_epoch": (False, True),
    "train.epochs": ("311541", 10000),
    "dataset.enable_chunking": (True, False),
    "dataset.hdf5.num_dset_per_record": (2, 1),
    "dataset.record_element_type": ("float32", "uint8"),
    "dataset.parquet.columns": ([{"name": "a", "read": False}], [{"name": "a", "read": True}]),
    "model.optimization_groups": ([4096], []),
    "checkpoint.layer_parameters": ([4096], []),
    "model.parallelism.tensor": (4, None),
    "checkpoint.type": ("all_ranks", "rank_zero"),
    "checkpoint.fsync": ("no", "yes"),
    "checkpoint.checkpoint_mechanism": ("custom", "pt_save"),
    "checkpoint.num_checkpoints_read": (3, -1),
}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "mine.yaml"

    def load(values, without=(), workload=TRAINING, base=PLAIN, **typed):
        kept = {key: value for key, value in (base | values).items() if key not in without}
        path.write_text(yaml.safe_dump(nested(kept)))
        hosts = (Host(name="a", memory_bytes=1 << 34),)
        options = {"storage": "/mnt/s", "scale": 1, "ranks": 1, "hosts": hosts}
        return workload.resolve(Request(model=str(path), parameters=typed, **options))

    return load


def test_keys_with_no_effect_on_io_are_passed_over(load):
    assert load(NO_EFFECT).parameters == load({}).parameters
    assert departures_of(load({})) == ""


@pytest.mark.parametrize("key", NOT_FOLLOWED)
def test_a_key_is_named_only_if_its_value_is_not_followed(load, key):
    named, followed = (load({key: value}) for value in NOT_FOLLOWED[key])
    assert departures_of(named).startswith(f"{key} (")
    assert departures_of(followed) == ""
    assert case_key(named) == case_key(followed)


def test_the_plan_names_keys_and_never_their_values(load):
    spec = load({"reader.reader_classname": "hush.Reader", "reader.data_loader_classname": "hush"})
    plan = " ".join(render_plan(spec, TRAINING.plan(spec, ["train"]), None).split())
    assert "reader.data_loader_classname, reader.reader_classname (storebench's own code" in plan
    assert "hush" not in plan


def test_a_key_that_the_user_sets_is_not_named(load):
    assert departures_of(load({"train.epochs": 20_000}, **{"train.epochs": "2"})) == ""


@pytest.mark.parametrize(
    ("format", "access", "words"),
    [
        ("indexed_binary", "pread", "the indexes are not read"),
        ("mmap_indexed_binary", "mmap", "the indexes are not read"),
        ("npy", "stream", "DLIO reads it anew for each sample"),
        ("hdf5", "stream", "DLIO opens it anew for each sample"),
    ],
)
def test_a_format_is_read_as_in_dlio_or_the_difference_is_named(load, format, access, words):
    values = {"dataset.format": format, "dataset.num_samples_per_file": 8}
    spec = load(values | {"framework": "pytorch"})
    expected = values | {"reader.access": access, "reader.sample_shuffle": "off"}
    assert expected.items() <= spec.parameters.items()
    assert words in departures_of(spec)


@pytest.mark.parametrize(
    ("values", "key", "expected"),
    [
        ({"dataset.record_dims": [3, 5]}, "dataset.record_length_bytes", 15),
        (
            {"dataset.record_dims": [3, 5], "dataset.record_element_type": "float32"},
            "dataset.record_length_bytes",
            60,
        ),
        ({"data_reader.read_threads": 3}, "reader.read_threads", 3),
        ({"reader.file_shuffle": False}, "reader.file_shuffle", "off"),
        ({"dataset.num_samples_per_file": 2**32}, "dataset.num_samples_per_file", 2**32),
    ],
)
def test_dlios_other_forms_are_followed(load, values, key, expected):
    spec = load(values)
    assert (spec.parameters[key], departures_of(spec)) == (expected, "")


def test_only_dlios_files_get_dlios_defaults(load):
    defaults = {
        "dataset.format": "tfrecord",
        "dataset.record_length_bytes": 65536,
        "reader.batch_size": 1,
        "train.computation_time": 0,
        "model.model_size_bytes": 10240,
    }
    spec = load({"workflow.checkpoint": True}, without=defaults)
    assert defaults.items() <= spec.parameters.items()
    assert all(f"{key} (not set" in departures_of(spec) for key in defaults)
    with pytest.raises(InputError, match=r"No value for dataset\.format"):
        load({}, without=[*defaults, "workflow.train"])


@pytest.mark.parametrize(("files", "batch"), [(14, 7), (13, 1)])
def test_a_generation_borrows_the_presets_batch_if_it_has_the_files(load, files, batch):
    values = {"model.name": "unet3d", "dataset.num_files_train": files}
    spec = load(values, without=["reader.batch_size", "train.computation_time"])
    assert (spec.model, spec.parameters["reader.batch_size"]) == ("custom-unet3d", batch)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"logging.verbosty": "info"}, "Unknown parameter"),
        ({"model.optimisation_groups": [1]}, "Unknown parameter"),
        ({"model.transformer.hiden_size": 1}, "Unknown parameter"),
        ({"reader.preprocess_time.maen": 1}, "Unknown parameter"),
        ({"dataset.format": "csv"}, "no CSV datasets"),
        ({"dataset.format": "synthetic"}, "--sb-storage=null://"),
        ({"dataset.record_dims": [3, 0]}, "whole numbers above 0"),
        ({"model.num_layers": 2, "workflow.train": False}, "storebench.suites.checkpointing"),
    ],
)
def test_a_misspelt_key_or_a_lacking_feature_is_refused_at_its_line(load, values, words):
    with pytest.raises(InputError, match=rf"mine\.yaml:\d+: .*{words}"):
        load(values)


def test_a_distribution_without_a_mean_is_refused(load):
    with pytest.raises(InputError, match="does not draw compute times"):
        load({"train.computation_time.type": "uniform"}, without=["train.computation_time"])


def test_checkpointing_takes_dlios_keys_too(load):
    how = {"workload": CHECKPOINTING, "base": TRANSFORMER}
    older = {"checkpoint.num_checkpoints": 3, "checkpoint.model_datatype": "fp32"}
    spec = load(NO_EFFECT | older | {"model.optimization_groups": [8]}, **how)
    assert spec.parameters["checkpoint.num_checkpoints_write"] == 3
    assert spec.parameters["model.model_datatype"] == "fp32"
    assert departures_of(spec).partition(" (")[0] == "model.optimization_groups"
    with pytest.raises(InputError, match="Unknown parameter"):
        load({"checkpoint.recovery_rank_shfit": True}, **how)


SAVES_ONLY = {
    "workflow.train": False,
    "workflow.checkpoint": True,
    "checkpoint.num_layers": 4,
    "checkpoint.layer_parameters": [4096, 64],
    "checkpoint.tensor_parallelism": 2,
    "checkpoint.pipeline_parallelism": 4,
}


def test_a_file_of_dlio_2_that_only_saves_needs_a_transformers_sizes(load):
    how = {"workload": CHECKPOINTING, "base": SAVES_ONLY}
    with pytest.raises(InputError, match=r"yaml:\d+: .* by checkpoint\.layer_parameters, only"):
        load({}, **how)
    spec = load({key: value for key, value in TRANSFORMER.items() if "transformer" in key}, **how)
    keys = ("num_layers", "parallelism.tensor", "parallelism.pipeline")
    assert [spec.parameters[f"model.{key}"] for key in keys] == [4, 2, 4]


def test_training_invents_no_dataset_for_a_file_that_only_saves(load):
    for values, without in (({}, []), ({}, ["checkpoint.num_layers"]), (PLAIN | SAVES_ONLY, [])):
        with pytest.raises(InputError, match="does not train on a dataset"):
            load(values, without, base=SAVES_ONLY)
    assert load(SAVES_ONLY | {"workflow.generate_data": True}).parameters["dataset.format"] == "npz"


KEYS = {*PLAIN, *NO_EFFECT, *NOT_FOLLOWED, "dataset.record_dims", "dataset.compression"}
SCALARS = st.sampled_from([None, True, False, 0, -1, 2, 10**30, 0.5, "", "parquet", "off", "int8"])
VALUES = SCALARS | st.lists(SCALARS | st.dictionaries(st.just("read"), SCALARS), max_size=3)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.dictionaries(st.sampled_from(sorted(KEYS - {"reader.preprocess_time"})), VALUES, max_size=3)
)
def test_any_values_give_a_spec_or_an_input_error(load, values):
    for how in ({}, {"workload": CHECKPOINTING, "base": TRANSFORMER}):
        with suppress(InputError):
            assert load(values, **how).ranks == 1
