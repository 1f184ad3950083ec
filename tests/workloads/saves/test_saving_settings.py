import pytest

from storebench.errors import InputError
from storebench.results.run import Run
from storebench.results.scoring.attempt import Attempt
from storebench.workloads.checkpointing.definition import WORKLOAD as CHECKPOINTING
from storebench.workloads.checkpointing.layout import checkpoint_bytes
from storebench.workloads.checkpointing.rules import job
from storebench.workloads.draft import Request
from storebench.workloads.folder import Folder
from storebench.workloads.pipeline.definition import WORKLOAD as PIPELINE
from storebench.workloads.pipeline.jobs import misfit, stage_settings


def resolve(workload=CHECKPOINTING, storage="/data", **values):
    parameters = {f"checkpoint.{key}": str(value) for key, value in values.items()}
    return workload.resolve(Request(storage=storage, parameters=parameters))


@pytest.mark.parametrize(("keep", "space", "reads"), [(1, 2, 1), (9, 10, 9), (50, 10, 10)])
def test_keeping_n_needs_space_for_one_more_and_reads_n(keep, space, reads):
    spec = resolve(keep=keep)
    assert CHECKPOINTING.plan(spec, ["write"]).storage_bytes == space * checkpoint_bytes(spec)
    assert spec.parameters["checkpoint.num_checkpoints_read"] == reads


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"keep": 2, "num_checkpoints_read": 3}, "the 2 that are kept"),
        ({"commit": "rename", "storage": "s3://bucket"}, "s3:// storage cannot"),
        ({"commit": "rename", "workload": PIPELINE}, "takes no checkpoint.commit"),
        ({"keep": 1, "workload": PIPELINE}, "takes no checkpoint.keep"),
    ],
)
def test_what_cannot_work_is_refused(options, said):
    with pytest.raises(InputError, match=said):
        resolve(**options)


@pytest.mark.parametrize(
    ("key", "value", "allows"),
    [
        ("async", True, "INVALID"),
        ("keep", 20, "INVALID"),
        ("commit", "rename", "INVALID"),
        ("async", False, "CLOSED"),
    ],
)
def test_no_division_permits_another_way_to_save(key, value, allows):
    planned = Attempt.of([Run(path="", stamp="", spec=resolve(**{key: value}))])
    assert job.parameters.check(planned).allows == allows


def test_the_pipelines_data_fits_if_it_is_older_than_a_parameter_that_is_left_alone():
    stages = stage_settings(resolve(PIPELINE))
    del stages["checkpointing"]["checkpoint.async"]
    found = Folder(id="", name="", facts={"stages": stages})
    assert misfit(resolve(PIPELINE), found) is None
    assert misfit(resolve(PIPELINE, **{"async": True}), found)
