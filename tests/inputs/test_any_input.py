"""Each reader of users' text gives a result or an InputError, in bounded memory."""

import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mutations import mutations
from storebench.errors import InputError
from storebench.inputs import typed
from storebench.inputs.labels import parse_labels
from storebench.inputs.lines import read_lines
from storebench.ranks.allocation import allocated_hosts
from storebench.ranks.hosts import read_host_file
from storebench.reports.gate.policy import read_policy
from storebench.reports.runs_csv.merge import merge_files
from storebench.workloads.accelerators import find_accelerator
from storebench.workloads.checkpointing import models as checkpoint_models
from storebench.workloads.metric_file import read_metrics


def as_text(parse):
    return lambda path: parse(path.read_text(errors="surrogateescape"))


def number(parse):
    return as_text(lambda text: typed.positive_option(text, "--option", parse, 1e300, "a number"))


def slurm(text):
    nodes, _, tasks = text.partition(" ")
    return allocated_hosts({"SLURM_JOB_NODELIST": nodes, "SLURM_TASKS_PER_NODE": tasks})


READERS = {
    "runs": (
        lambda path: merge_files([path]).text(),
        "timestamp,system,config,nodes,gpus,status,wall_time_sec,loss\n"
        '21 Aug 2026 5:12:30 PM +02:00,"Zoë, 2",a/b,1,12,pass,"1,212.7",-5e-1\n',
    ),
    "gate": (
        read_policy,
        "tolerance: &t 10%\nallow: [no-baseline]\nworkloads:\n  checkpointing:\n    metrics:\n"
        "      write_gib_per_s: {tolerance: *t, floor: 2.5 GiB/s}\n",
    ),
    "model": (
        lambda path: checkpoint_models.name_and_layers(checkpoint_models.PRESETS.find(str(path))),
        "model:\n  name: mine\n  num_layers: 4\n  parallelism: {tensor: 2, zero_stage: 1}\n"
        "  transformer: {vocab_size: 3e2, hidden_size: 64, ffn_hidden_size: 128,\n"
        "    num_attention_heads: 4, num_kv_heads: 4}\n",
    ),
    "accelerator": (
        lambda path: find_accelerator(str(path)),
        "name: x1\nmemory_gb: 96\nmodels:\n  unet3d: {batch_size: 7, computation_time: 0.25}\n",
    ),
    "metrics": (read_metrics, "metrics:\n  rate: {label: Rate, unit: GiB/s, better: higher}\n"),
    "hosts": (read_host_file, "node1 slots=4 max_slots=8 # first\nnode2:4, node3\n"),
    "slurm": (as_text(slurm), "r[1-2]n[08-10,15],login 4(x8),2"),
    "lines": (lambda path: list(read_lines(path, limit_bytes=1 << 20)), "one\r\n\ntwo"),
    "label": (as_text(lambda text: parse_labels([(text, "--sb-label")])), "firmware=2.1 beta"),
    "size": (number(typed.parse_size_bytes), "1,024.5 KiB"),
    "duration": (number(typed.parse_duration_s), "1h 30.5min"),
}


def peak_bytes(read, path):
    tracemalloc.start()
    try:
        with suppress(InputError):
            read(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "given.yaml"


@pytest.mark.parametrize("name", READERS)
def test_each_sample_is_sound_before_it_is_edited(path, name):
    read, sample = READERS[name]
    path.write_bytes(sample.encode())
    assert read(path)


@pytest.mark.filterwarnings("ignore::storebench.errors.InputWarning")
@pytest.mark.parametrize("name", READERS)
@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(data=st.data())
def test_any_edit_gives_a_result_or_a_message(path, name, data):
    read, sample = READERS[name]
    path.write_bytes(data.draw(mutations(sample.encode())))
    assert peak_bytes(read, path) < 48 << 20  # A read reserves its limit: 32 MiB for a CSV.
