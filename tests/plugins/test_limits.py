"""Which commands size their data for a memory limit. Every host here is a pod of 8 GiB."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from storebench.plugins import limits
from storebench.results.records import Host, StorageFacts
from storebench.results.spec import FOR_LIMITS_KEY
from storebench.units import GIB
from storebench.workloads.datasets.dataset import Dataset
from storebench.workloads.draft import Request
from storebench.workloads.training.adoption import adopted, recipe_of, why_unfit
from storebench.workloads.training.definition import WORKLOAD
from storebench.workloads.training.settings import shape_of

POD = Host(name="a", ranks=(0,), machine_id="m", memory_bytes=512 * GIB, memory_limit_bytes=8 * GIB)
OLD = replace(POD, machine_id="", memory_limit_bytes=None)
XFS, GPFS = (StorageFacts(kind="posix", filesystem=name) for name in ("xfs", "gpfs"))


def resolved(*hosts, scale=1.0, **more):
    asked = Request(model="resnet50", ranks=2, scale=scale, given=frozenset({"scale"}), **more)
    return WORKLOAD.resolve(replace(asked, hosts=hosts))


def decided(storages=(XFS,), **changes):
    usual = {"scale": 1.0, "division": None, "is_from_mlpstorage": False, "baseline": None}
    return limits.sizes_for_limits(SimpleNamespace(**usual | changes), "training", storages)


@pytest.fixture(autouse=True)
def outside_a_batch_job(monkeypatch):
    for name in limits._BATCH_VARIABLES:
        monkeypatch.delenv(name, raising=False)


def test_each_condition_alone_keeps_the_machines_size(monkeypatch, tmp_path):
    assert decided()
    assert decided(baseline=str(tmp_path / "none yet"))
    assert not decided(scale=None)
    assert not decided(division="open")
    assert not decided(is_from_mlpstorage=True)
    assert not decided((XFS, GPFS))
    for name in ("SLURM_JOB_ID", "PBS_NODEFILE"):
        with monkeypatch.context() as job:
            job.setenv(name, "1")
            assert not decided()


def test_a_gate_keeps_its_baselines_size(monkeypatch):
    def against(*kinds):
        runs = [
            SimpleNamespace(spec=resolved(host, for_limits=small), hosts=[host], fact={}.get)
            for host, small in kinds
        ]
        monkeypatch.setattr(limits, "read_results", lambda paths: SimpleNamespace(runs=runs))
        return decided(baseline="earlier")

    assert against((POD, True))
    assert not against((OLD, False))
    assert not against((OLD, False), (POD, True))
    assert not against((POD, False))


def test_a_limit_changes_nothing_where_the_steps_decide():
    pod = replace(POD, memory_bytes=2 * GIB, memory_limit_bytes=GIB)
    assert resolved(pod, for_limits=True) == resolved(replace(OLD, memory_bytes=2 * GIB))


def test_otherwise_limits_and_a_shared_machine_change_no_setting():
    assert resolved(POD, replace(POD, name="b")) == resolved(OLD, replace(OLD, name="b"))


@pytest.mark.parametrize("scale", [1.0, 0.001])
def test_a_dataset_for_the_machine_serves_a_run_that_is_sized_for_the_limit(scale):
    old, new = resolved(OLD, scale=scale), resolved(POD, scale=scale, for_limits=True)
    assert shape_of(old) != shape_of(new)
    made = Dataset(id="", folder=old.model, shape=shape_of(old), size_bytes=None)
    for dataset in (made, replace(made, recipe=recipe_of(old))):
        assert why_unfit(adopted(new, dataset), dataset) is None
        assert scale < 1 or adopted(new, dataset) == old


def test_only_storebenchs_own_small_dataset_settles_that_the_run_is_a_trial():
    spec = resolved(POD, for_limits=True)
    small = Dataset(id="", folder=spec.model, shape=shape_of(spec), size_bytes=None)
    assert adopted(spec, small).is_trial
    assert FOR_LIMITS_KEY not in adopted(spec, replace(small, origin="user")).parameters


IN_A_POD = f"""
from msgspec.structs import replace
from storebench.plugins import session
from storebench.results.records import StorageFacts
from storebench.workloads.doctor import survey

def describe_host(ranks, real=survey.describe_host):
    return replace(real(ranks), memory_bytes={512 * GIB}, memory_limit_bytes={8 * GIB})

survey.describe_host = describe_host
session.Session._facts = lambda self, case: StorageFacts(kind="posix", filesystem="xfs")
"""


def test_a_plan_says_what_the_limit_did_and_mlpstorages_commands_ignore_it(product):
    product.write("in_a_pod.py", IN_A_POD)
    plan = ("-p", "in_a_pod", "--sb-plan", "--sb-scale=1", "--sb-ranks=1")
    said = " ".join(product.suite("training", *plan).stdout.split())
    assert "5 x the measured client memory limit of 8.00 GiB" in said
    assert "a trial. --sb-division sizes it for the machines" in said
    assert "Best verdict TRIAL" in said
    code = "import in_a_pod, sys; from storebench.cli.main import main; main(sys.argv[1:])"
    line = ["training", "configview", "-m", "unet3d", "-g", "h100", "-na", "1"]
    said = product.finish(product.python("-c", code, *line)).output
    assert "client memory of 512.00 GiB" in " ".join(said.split())
    assert "Sized for the limits" not in said
