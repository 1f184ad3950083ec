"""Background saves, commits and retention, run as a user runs them."""

import json

import pytest

from cluster import cluster as cluster
from fuse_mounts import mounts as mounts
from product import TINY, counts, refused
from storebench.results.reader import read_results
from storebench.units import GIB, MIB

ASYNC, RENAME = "--sb-param=checkpoint.async=true", "--sb-param=checkpoint.commit=rename"
KEEP = "--sb-param=checkpoint.keep=2"
ALL = (ASYNC, RENAME, KEEP)


def steps(product):
    return sorted(path.name.removeprefix("global_epoch1_") for path in product.storage.glob("*/g*"))


def test_a_later_command_reads_the_checkpoints_that_were_kept(product):
    for phase in (("-k", "write", *ALL, counts(4, 0)[0]), ("-k", "read", KEEP)):
        done = product.suite("checkpointing", *TINY, *phase)
        assert done.returncode == 0, done.output
    assert steps(product) == ["step3", "step4"]
    manifest = json.loads((product.storage / "llama3-8b/storebench-manifest.json").read_text())
    assert (manifest["schema"], manifest["count"]) == ("storebench-checkpoints/2", 2)
    (result,) = product.report()["results"]
    found = result["metrics"]
    assert (found["writes"], found["reads"]) == (4, 2)
    assert found["write_gib_per_s"] == pytest.approx(found["checkpoint_gib"] / found["write_s"])
    assert found["blocked_s"] == pytest.approx(found["blocked_wait_s"] + found["blocked_staging_s"])
    assert found["durable_s"] > found["write_s"] + found["commit_s"] > found["write_s"]
    assert found["delete_s"] > 0


def test_a_background_failure_fails_the_run_and_its_leftovers_are_cleaned(product):
    # The weights fit under the limit, and the optimizer's state does not.
    limited, long = ("prlimit", f"--fsize={20 * MIB}"), "checkpoint.time_between_checkpoints=86400"
    options = ("--sb-ranks=1", "--sb-scale=0.005", *ALL, f"--sb-param={long}")
    done = product.suite("checkpointing", *options, prefix=limited)
    assert "step1.storebench-tmp/zero_pp_rank_0_mp_rank_0_optim" in refused(product, done)
    assert steps(product) == ["step1.storebench-tmp"]
    assert "Removed 1 file" in product.cli("clean").stdout
    assert not list(product.storage.iterdir())


@pytest.mark.extended
def test_a_rename_is_refused_before_it_can_meet_someone_elses_file(product):
    notes = product.write(product.storage / "llama3-8b/global_epoch1_step2/notes.txt", "mine")
    assert str(notes) in refused(product, product.suite("checkpointing", *TINY, RENAME))
    assert steps(product) == ["step2"]


@pytest.mark.extended
def test_staging_a_large_share_takes_little_memory(product):
    options = ("--sb-storage=null://", "--sb-ranks=1", "--sb-scale=0.1", *counts(1, 0), *ALL)
    done = product.suite("checkpointing", *options)
    assert done.returncode == 0, done.output
    (run,) = read_results([product.results]).runs
    assert run.windows("write")[0].written_bytes > GIB
    assert 64 * MIB < run.phases[0].peak_memory_bytes < 150 * MIB


@pytest.mark.extended
def test_a_stalled_background_save_is_blamed_on_its_rank(product):
    slow = f"--sb-storage=throttled://{product.storage}?slow=fsync&ms=60000&rank=1"
    done = product.suite("checkpointing", *TINY, ASYNC, slow, "--sb-timeout=2")
    assert "No progress on rank 1 " in refused(product, done)


@pytest.mark.extended
def test_a_mount_that_renames_no_folder_is_refused(mounts):
    point = mounts.limited("rename=ENOSYS:-folder")
    done = mounts.product.suite("checkpointing", *TINY, RENAME, f"--sb-storage={point}")
    assert "the mount has no folder rename" in refused(mounts.product, done)
    assert not list(mounts.disk.iterdir())


@pytest.mark.extended
def test_s3_keeps_the_last_checkpoints(product, s3_prefix):
    options = (*TINY, ASYNC, KEEP, *counts(3, 2), f"--sb-storage={s3_prefix.url}")
    done = product.suite("checkpointing", *options, env=s3_prefix.server.env())
    assert done.returncode == 0, done.output
    kept = {name.split("/")[-2] for name in s3_prefix.objects() if name.endswith(".pt")}
    assert kept == {"global_epoch1_step2", "global_epoch1_step3"}


@pytest.mark.extended
def test_each_host_commits_and_deletes_on_node_local_storage(cluster):
    cluster.hide(cluster.storage)
    options = (
        TINY[1],
        *ALL,
        *counts(3, 2),
        "--sb-hosts=alpha:1,beta:2",
        f"--sb-storage={cluster.storage}",
    )
    done = cluster.product.suite("checkpointing", *options, prefix=cluster.prefix())
    assert done.returncode == 0, done.output
    for host in ("alpha", "beta"):
        left = cluster.run(host, f"cd {cluster.storage}/llama3-8b; echo g*")
        assert left.split() == ["global_epoch1_step2", "global_epoch1_step3"]
