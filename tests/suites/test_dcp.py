"""DCP's layout, emulated and with the library, run as a user runs it."""

from importlib.util import find_spec

import pytest

from product import counts, refused
from storebench.reports.report import build_report
from storebench.workloads.checkpointing.dcp import requests
from storebench.workloads.checkpointing.layout import dcp_layout


def run(product, *assignments, phase=""):
    given = (f"--sb-param=checkpoint.{each}" for each in ("layout=dcp", *assignments))
    small = ("--sb-ranks=2", "--sb-scale=0.002", "--sb-param=model.num_layers=1", counts(2, 0)[0])
    return product.suite("checkpointing", *small, *given, "-k", phase)


def result_of(product):
    result = build_report([product.results]).results[-1]
    return result, {finding.rule: finding for finding in result.findings}


def files_of(product):
    found = product.storage.glob("*/global_epoch1_step2/*")
    return {path.name: path.stat().st_size for path in found}


def test_a_later_command_restores_on_more_ranks(product):
    saving = ("async=true", "commit=rename", "write_streams=2")
    for phase, assignments in (("write", saving), ("read", ("load_ranks=3",))):
        done = run(product, "keep=1", *assignments, phase=phase)
        assert done.returncode == 0, done.output
    files = files_of(product)
    assert sorted(files) == [".metadata", *(f"__{r}_{n}.distcp" for r in (0, 1) for n in (0, 1))]
    result, findings = result_of(product)
    (read,), metrics = result.attempt.windows("read"), result.metrics
    assert (len(read.rank_durations_s), read.verified_bytes) == (3, read.read_bytes)
    assert metrics["read_amplification"] == read.read_bytes / sum(files.values()) > 2
    assert metrics["read_gib_per_s"] == pytest.approx(metrics["checkpoint_gib"] / read.duration_s)
    assert "same-job" not in findings
    for rule in ("checkpoint-size", "fsync", "invocations", "data-verified", "files-intact"):
        assert findings[rule].outcome == "pass"
    assert findings["parameters"].allows == "INVALID"
    assert "checkpoint.layout" in findings["parameters"].message
    if result.runs[0].storage.filesystem in ("ext4", "xfs"):
        assert read.cache.state == "cold"


@pytest.mark.extended
def test_the_library_makes_the_files_and_requests_that_are_emulated(product):
    if not find_spec("torch"):
        pytest.skip("PyTorch is not installed")
    done = run(product, "engine=torch", "load_ranks=1", "async=true", "commit=rename", "keep=1")
    assert done.returncode == 0, done.output
    result, findings = result_of(product)
    dcp, files = dcp_layout(result.spec), files_of(product)
    planned = dcp.sizes(0) | dcp.sizes(1)
    assert files.pop(".metadata") == pytest.approx(planned.pop(".metadata"), rel=0.1)
    assert files == planned
    block = requests.buffer_bytes(str(product.storage))
    shards = [[s.data_bytes for s in file] for n in (0, 1) for file in dcp.shards(n).values()]
    writes = sum(len(list(requests.archive_writes(each, block))) for each in shards)
    loads = (requests.archive_reads(s.shards, s.size_bytes, block) for s in dcp.sources(0, 1, ()))
    write, read = (result.attempt.windows(name)[-1] for name in ("write", "read"))
    assert (write.requests["write"], write.requests["fsync"]) == (writes + 1, 3)
    assert read.requests["read"] == pytest.approx(sum(len(list(each)) for each in loads), rel=0.01)
    assert findings["data-verified"].outcome == findings["checkpoint-size"].outcome == "pass"
    assert findings["invocations"].message == "one invocation"
    assert "every byte read was verified" not in done.output

    with next(product.storage.glob("*/*/__1_0.distcp")).open("r+b") as file:
        file.seek(5000)
        file.write(bytes(8))
    done = run(product, "engine=torch", "load_ranks=1", "keep=1", phase="read")
    assert "of the tensor model.tok_embeddings.weight differs" in refused(product, done)
    mine = product.write("storebench-data/llama3-8b/global_epoch1_step1/__0_0.distcp", "my own")
    assert "Removed 3 files" in product.cli("clean").stdout
    assert mine.exists()
