import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from storebench.errors import InputError
from storebench.inputs.settings import parameters_of
from storebench.workloads.checkpointing.definition import WORKLOAD as CHECKPOINTING
from storebench.workloads.checkpointing.layout import checkpoint_bytes
from storebench.workloads.checkpointing.models import model_shape, preset_settings
from storebench.workloads.checkpointing.settings import CheckpointSettings
from storebench.workloads.draft import Request

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/suites/checkpointing.md").read_text()
EXAMPLE = re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1]
MODE, DATA = "checkpoint.mode", "model.parallelism.data"


def resolve(**options):
    return CHECKPOINTING.resolve(Request(**options))


def from_file(folder, text, **options):
    (folder / "mine.yaml").write_text(text)
    return resolve(model=str(folder / "mine.yaml"), **options)


def test_no_options_give_a_small_trial():
    spec = resolve()
    assert (spec.model, spec.ranks, spec.scale, spec.accelerator) == ("llama3-8b", 8, 0.001, "b200")
    assert spec.settings(CheckpointSettings).accelerator_memory_gb == 180
    assert set(spec.sources.values()) == {"default", "preset"}
    assert spec.sources["accelerator"] == spec.sources["accelerator.memory_gb"] == "default"
    assert resolve(edition="2.0").accelerator == "h100"


@pytest.mark.parametrize("name", ["llama3_8b", "llama_8b", "Llama3-8B", "llama-3-8b"])
def test_other_spellings_name_the_preset(name):
    assert resolve(model=name) == resolve()


@pytest.mark.parametrize(("size", "ranks"), [("8b", 8), ("70b", 64), ("405b", 512), ("1t", 1024)])
def test_a_division_runs_the_full_job(size, ranks):
    spec = resolve(model=f"llama3-{size}", division="closed")
    assert (spec.ranks, preset_settings(spec.model).job_ranks, spec.scale) == (ranks, ranks, 1)
    assert model_shape(parameters_of(preset_settings(spec.model))) == model_shape(spec.parameters)


@pytest.mark.parametrize(
    ("options", "ranks", "mode", "data", "derived"),
    [
        ({}, 8, "subset", 8, [MODE]),
        ({"ranks": 3}, 3, "subset", 8, [MODE]),
        ({"ranks": 128}, 128, "default", 16, [DATA]),
        ({"ranks": 16, "parameters": {MODE: "default"}}, 16, "default", 2, [DATA]),
        ({"division": "open", "parameters": {MODE: "subset", DATA: "8"}}, 8, "subset", 8, []),
    ],
)
def test_the_ranks_decide_mode_and_replicas(options, ranks, mode, data, derived):
    spec = resolve(model="llama3-70b", **options)
    assert (spec.ranks, spec.parameters[MODE], spec.parameters[DATA]) == (ranks, mode, data)
    assert [key for key, source in spec.sources.items() if source == "derived"] == derived


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "llama3-7b"}, "Did you mean llama3-70b"),
        ({"model": "absent.yaml"}, "absent.yaml does not exist"),
        ({"ranks": 0}, "--sb-ranks must be from 1"),
        ({"ranks": 10**9}, "--sb-ranks must be from 1"),
        ({"model": "llama3-70b", "ranks": 65}, "Use --sb-ranks=64 or --sb-ranks=72"),
        ({"ranks": 16, "parameters": {MODE: "subset"}}, "at most 8 ranks, not 16"),
        ({"ranks": 16, "parameters": {DATA: "4"}}, "Use --sb-ranks=4"),
        *[({"scale": s}, "--sb-scale must be above 0") for s in (0, -1, 2, float("nan"))],
        ({"division": "closed", "scale": 0.5}, "runs at full size"),
        ({"division": "open", "storage": "null://"}, "needs real storage"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        resolve(**options)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("checkpoint.checkpoint_folder=/x", "Use --sb-storage="),
        ("checkpoint.fsnyc=no", "Did you mean checkpoint.fsync"),
        ("checkpoint.num_checkpoints_write=0 checkpoint.num_checkpoints_read=0", "both 0"),
        ("checkpoint.request_bytes=5000", "in steps of 4096"),
        ("checkpoint.request_bytes=1GiB checkpoint.read_streams=5", "5.00 GiB of buffers"),
        ("model.num_layers=1e9", "from 1 to 10000"),
        ("model.parallelism.pipeline=2", "ZeRO 3 cannot be combined"),
        ("model.parallelism.pipeline=33 model.parallelism.zero_stage=1", "exceeds model.num_l"),
        ("model.parallelism.tensor=1e5", "makes 800000 ranks"),
        ("model.transformer.num_kv_heads=33", "exceeds num_attention_heads"),
    ],
)
def test_parameters_that_make_no_sense_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        resolve(parameters=dict(pair.split("=") for pair in text.split()))


def test_the_documented_model_runs_on_its_own_ranks(tmp_path):
    spec = from_file(tmp_path, EXAMPLE, parameters={"checkpoint.num_checkpoints_read": "0"})
    assert (spec.model, spec.ranks, spec.settings(CheckpointSettings).mode) == (
        "my-13b",
        16,
        "default",
    )
    assert spec.sources["model.num_layers"] == "file"
    assert spec.overrides == {"checkpoint.num_checkpoints_read": 0}
    assert preset_settings(spec.model) is None


@pytest.mark.parametrize(
    ("name", "safe"),
    [("../../x y", "x-y"), ("..", "custom"), ("LLAMA_8B", "custom-LLAMA_8B"), ("", "mine")],
)
def test_a_name_is_safe_and_cannot_pass_for_a_preset(tmp_path, name, safe):
    assert from_file(tmp_path, EXAMPLE.replace("my-13b", name)).model == safe


def test_a_file_equal_to_a_preset_is_that_preset(tmp_path):
    official = {"model.name": "llama_70b", "framework": "pytorch", "workflow": {"train": False}}
    text = json.dumps(model_shape(parameters_of(preset_settings("llama3-70b"))) | official)
    spec = from_file(tmp_path, text, division="closed")
    assert (spec.model, spec.ranks) == ("llama3-70b", 64)


def test_a_wrong_or_missing_key_in_a_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"mine.yaml:3: .*Did you mean model.num_layers"):
        from_file(tmp_path, EXAMPLE.replace("num_layers", "layers"))
    with pytest.raises(InputError, match=r"mine.yaml: No value for model.num_layers"):
        from_file(tmp_path, EXAMPLE.replace("num_layers", "#"))


def test_the_official_tools_configuration_gives_the_size_it_reported():
    run = ROOT.parent / "shared/dlio-output/checkpoint-write"
    if not run.is_dir():
        pytest.skip("the official tool's sample output is not beside the checkout")
    spec = resolve(model=str(run / ".hydra/config.yaml"), ranks=2, scale=1.0)
    reported = json.loads((run / "summary.json").read_text())["metric"]["checkpoint_size_GB"]
    assert checkpoint_bytes(spec) / 2**30 == reported


def test_the_plan_counts_every_checkpoint_that_is_kept():
    plan = CHECKPOINTING.plan(resolve(model="llama3-405b", scale=1.0), ["write", "read"])
    assert (plan.storage_bytes, plan.files) == (10 * (29706158080 + 76105374720), 480)
    assert plan.details["Mode"] == "subset: 8 of 512 ranks"


def test_the_layout_imports_nothing_heavy():
    code = "import sys, storebench.workloads.checkpointing.layout; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"yaml", "numpy", "pytest"} & set(modules)
