"""What mlpstorage 2.0's reportgen takes from a run's folder is there, and says who made it."""

import json
import shutil
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
import yaml
from msgspec.structs import replace

from storebench.results.phase_log import PhaseLog
from storebench.results.reader import read_results
from storebench.results.records import Host
from storebench.results.spec import Spec
from storebench.results.writer import RunWriter, save_refusal
from storebench.workloads.draft import Request
from storebench.workloads.training.definition import WORKLOAD as TRAINING
from storebench.workloads.workload import define_workload

HOSTS = (Host(name="a", ranks=(0,), memory_bytes=1 << 34, cpu_count=8),)
WORKFLOWS = ("generate_data", "train", "checkpoint")


def as_reportgen_sees(results):
    """It takes each folder with one metadata file and a summary, and reads YAML 1.1."""
    found = []
    for path in sorted(results.rglob("summary.json")):
        assert len(list(path.parent.glob("*_metadata.json"))) == 1
        texts = [
            (path.parent / f"dlio_config/{n}.yaml").read_text() for n in ("config", "overrides")
        ]
        assert all(text.startswith("# Made by storebench ") for text in texts)
        summary, (config, lines) = json.loads(path.read_text()), map(yaml.safe_load, texts)
        workload = json.loads(json.dumps(config["workload"]))
        assert workload["storebench"]["schema"] == "storebench-dlio-config/1"
        assert summary["num_accelerators"] >= 1
        assert sum(summary["host_memory_GB"]) > 0 < sum(summary["host_cpu_count"])
        overrides = dict(line.removeprefix("++workload.").split("=") for line in lines)
        run = SimpleNamespace(
            workload=workload,
            model=workload["model"]["name"],
            workflow=[name for name in WORKFLOWS if workload["workflow"].get(name)],
            accelerator=overrides.pop("workload").split("_")[1],
            overrides=overrides,
            summary=summary,
        )
        found.append(run)
    return found


def saved(folder, spec, workload=TRAINING, phase="train", error=None):
    writer = RunWriter(replace(spec, results=str(folder)), workload, datetime.now(UTC))
    writer.hosts, log = HOSTS, PhaseLog(phase, 1)
    writer.phases.append(log)
    writer.save_summary()
    log.finish(error)
    writer.save()
    return writer.folder


def full_size(parameters=None, **options):
    request = {"storage": "/mnt/s", "scale": 1, "ranks": 1, "edition": "2.0", "hosts": HOSTS}
    return TRAINING.resolve(Request(parameters=parameters or {}, **request | options))


def test_a_series_is_one_generation_and_six_runs(training_results):
    generation, *runs = as_reportgen_sees(training_results)
    assert generation.workflow == ["generate_data"]
    assert [(r.model, r.accelerator, r.workflow) for r in runs] == [
        ("unet3d", "b200", ["train"])
    ] * 6
    for run in (generation, *runs):
        dataset = run.workload["dataset"]
        assert dataset["num_files_train"] == run.summary["num_files_train"]
        assert dataset["num_samples_per_file"] * dataset["record_length_bytes"] > 0
        assert (run.workload["reader"]["batch_size"], run.workload["reader"]["odirect"]) == (
            7,
            False,
        )
        assert run.overrides["storebench.trial"] == "True"


def test_each_half_of_a_checkpoint_run_counts_only_what_it_did(checkpoint_results):
    halves = as_reportgen_sees(checkpoint_results)
    assert [(half.model, half.workflow) for half in halves] == [("llama3-8b", ["checkpoint"])] * 2
    counts = [
        [half.workload["checkpoint"][f"num_checkpoints_{way}"] for way in ("write", "read")]
        for half in halves
    ]
    write, read = read_results([checkpoint_results]).runs
    assert counts == [[len(write.windows("write")), 0], [0, len(read.windows("read"))]]


def test_the_overrides_are_the_users_changes_and_no_declarations(tmp_path):
    typed = {"reader.read_threads": "8", "dataset.data_folder": "day=1", "client.hosts": "1"}
    saved(tmp_path, full_size(typed))
    (run,) = as_reportgen_sees(tmp_path)
    assert run.overrides == {"reader.read_threads": "8", "dataset.data_folder": "day%3D1"}
    assert (run.accelerator, run.workflow) == ("h100", ["train", "checkpoint"])


def test_a_failed_run_has_an_override_that_no_division_allows(tmp_path):
    saved(tmp_path, full_size(), error="the storage stalled")
    assert as_reportgen_sees(tmp_path)[0].overrides == {"storebench.failed": "True"}


@pytest.mark.parametrize("name", ["scan", "training"])
def test_another_workload_has_a_workflow_and_cannot_pass_for_mlperfs(tmp_path, name):
    spec = Spec(workload=name, model="my_data", ranks=1, origin="user")
    saved(tmp_path, spec, define_workload(name), "scan")
    save_refusal(str(tmp_path), name, datetime.now(UTC), "no such model")
    (run,) = as_reportgen_sees(tmp_path)
    assert (run.model, run.workflow) == (f"storebench-{name}-my_data", ["generate_data"])
    assert run.overrides == {"storebench.not_an_mlperf_workload": "True"}


def test_the_configuration_loads_as_the_same_model(tmp_path):
    spec = full_size(model="resnet50")
    again = full_size(model=str(saved(tmp_path, spec) / "dlio_config/config.yaml"))
    assert (again.model, again.accelerator, again.parameters) == (
        "resnet50",
        "h100",
        spec.parameters,
    )


@pytest.mark.parametrize("lost", ["neither", "config.yaml", "overrides.yaml"])
def test_a_run_with_no_record_left_is_not_taken_for_dlios(tmp_path, training_results, lost):
    folder = shutil.copytree(max(training_results.glob("*/*/run/*")), tmp_path / "20260101_000000")
    for path in (*folder.glob("*.json"), *folder.glob(f"dlio_config/{lost}")):
        path.write_text("{")
    found = read_results([tmp_path])
    assert (found.runs, [note.kind for note in found.notes]) == ((), ["unreadable"])
