import pytest

from storebench.errors import InputError
from storebench.workloads.draft import Request
from storebench.workloads.pipeline.definition import WORKLOAD as PIPELINE
from storebench.workloads.pipeline.stages import stages_of
from storebench.workloads.training.settings import shuffle_seed


def resolved(**options):
    return PIPELINE.resolve(Request(given=frozenset(options), **options))


@pytest.mark.parametrize("model", PIPELINE.presets.names)
def test_a_division_runs_every_stage_at_full_size(model):
    spec = resolved(model=model, division="closed", ranks=8)
    stages = stages_of(spec)
    assert {getattr(stages, name).scale for name in stages.__struct_fields__} == {1}
    assert spec.overrides == {}


def test_each_key_reaches_its_stage():
    typed = {"raw.files": "64", "train.epochs": "7", "checkpoint.read_streams": "2", "kv.seed": "5"}
    stages = stages_of(resolved(parameters=typed))
    assert stages.ingestion.parameters["raw.files"] == 64
    assert stages.training.parameters["train.epochs"] == 7
    assert stages.checkpointing.parameters["checkpoint.read_streams"] == 2
    assert stages.inference.parameters["kv.seed"] == 5


@pytest.mark.parametrize(
    "text",
    ["train:\n  epochs: many", "kv:\n  sead: 1", "pipeline:\n  x: 1", "pipeline:\n  served: x"],
)
def test_a_bad_entry_is_named_with_its_file_and_line(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=r"mine\.yaml:2"):
        resolved(model=str(tmp_path / "mine.yaml"))


def test_a_key_that_the_presets_decide_is_refused_with_the_sections_that_are_taken():
    with pytest.raises(InputError, match=r"takes no dataset\.format.* pipeline, raw, .*reader"):
        resolved(parameters={"dataset.format": "tar"})


def test_a_stages_parameter_is_honoured_or_refused():
    spec = resolved(parameters={"reader.odirect": "true", "train.seed": "7"})
    assert (spec.direct, shuffle_seed(stages_of(spec).training)) == (True, 7)
    with pytest.raises(InputError, match=r"takes no checkpoint\.read_from_other_host"):
        resolved(parameters={"checkpoint.read_from_other_host": "true"})
